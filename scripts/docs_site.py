"""MkDocs hooks: the README is the home page, and its links give the order of the pages."""

import re
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File

ROOT = Path(__file__).parents[1]


def on_config(config: Any) -> None:
    table = (ROOT / "README.md").read_text("utf-8").rpartition("\n## ")[2]
    listed = re.findall(r"\]\(docs/([\w-]+\.md)", table)
    others = sorted(page.name for page in (ROOT / "docs").glob("*.md"))
    config.nav = [{"Overview": "index.md"}, *dict.fromkeys([*listed, *others])]


def on_files(files: Any, config: Any) -> None:
    readme = (ROOT / "README.md").read_text("utf-8")
    home = re.sub(r"\]\((?!http|#)", "](../", readme).replace("](../docs/", "](")
    files.append(File.generated(config, "index.md", content=home))


def on_page_markdown(markdown: str, **_: Any) -> str:
    """The site has no copy of the repository's other files, so a link to one becomes its text."""
    return re.sub(r"\[([^\]]+)\]\(\.\./[^)]*\)", r"\1", markdown)
