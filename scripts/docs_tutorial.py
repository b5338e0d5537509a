"""Run the tutorial and the README's first commands, and renew their outputs and pictures.

A `text` block holds the output of the example before it. If it has a line `...`, it keeps as many
lines before and after that one as it has now.
"""

import io
import os
import re
import shlex
import shutil
import sys
import tempfile
import textwrap
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any

from playwright.sync_api import sync_playwright

from bayes_spark.cli.main import run

DOCS = Path(__file__).resolve().parents[1] / "docs"
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.M | re.S)
#: For each picture, the report's section and the height in pixels.
PICTURES = {"report.png": ("evidence", 830), "tutorial-performance.png": ("performance", 1060)}
QUIET = "--disable-gpu --disable-quic --disable-background-networking --disable-component-update"


def output_of(language: str, example: str, names: dict[str, Any]) -> list[str]:
    """What the example prints or, of several commands, the last."""
    for step in [example] if language == "python" else example.replace("\\\n", "").splitlines():
        words = shlex.split(step, comments=True) if language != "python" else []
        is_refused = step.endswith("# is refused")
        with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
            if language == "python":
                exec(step, names)
            elif words[0] == "bayes-spark" and run(words[1:]) != 3 * is_refused:
                sys.exit(f"{step}\n{err.getvalue()}")
    text = (err if is_refused else out).getvalue().replace(f"{Path.cwd()}/", "")
    lines = (wrapped(line.rstrip()) for line in text.strip("\n").splitlines())
    return "\n".join(lines).splitlines()


def wrapped(line: str) -> str:
    """A long sentence, as a terminal shows it. The rows of a table stay whole."""
    return line if "  " in line or "─" in line else textwrap.fill(line, 100, break_on_hyphens=False)


def with_outputs(page: str) -> str:
    names: dict[str, Any] = {}
    latest: list[str] = []

    def refreshed(block: re.Match[str]) -> str:
        language, text = block.groups()
        if language != "text":
            latest[:] = output_of(language, text, names)
            return block[0]
        old, lines = text.splitlines(), list(latest)
        if "..." in old:
            before = old.index("...")
            lines[before : len(lines) - len(old[before + 1 :])] = ["..."]
        return "\n".join(["```text", *lines, "```"])

    return BLOCK.sub(refreshed, page)


def take_pictures(chromium: str) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET.split())
        for name, (section, height) in PICTURES.items():
            page = browser.new_page(viewport={"width": 1280, "height": height})
            page.goto(Path("report.html").resolve().as_uri())
            page.wait_for_selector("#columns *")
            if section != "evidence":
                page.evaluate(f"document.getElementById('{section}').scrollIntoView()")
            page.wait_for_selector("body:not([aria-busy=true])")
            page.screenshot(path=DOCS / name)


def main() -> None:
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        sys.exit("The pictures need Chromium on PATH. Install it, and run this again.")
    tutorial, readme = DOCS / "tutorial.md", DOCS.parent / "README.md"
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        tutorial.write_text(with_outputs(tutorial.read_text("utf-8")), "utf-8")
        take_pictures(chromium)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        opening, heading, rest = readme.read_text("utf-8").partition("\n## ")
        readme.write_text(with_outputs(opening) + heading + rest, "utf-8")


if __name__ == "__main__":
    main()
