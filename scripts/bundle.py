"""Build the zip for ``--py-files``: the package and the dependencies that a cluster lacks.

The dependencies are copied from the running environment, so they have the pinned versions.
"""

import sys
import zipfile
from collections.abc import Iterable, Iterator
from importlib import metadata
from pathlib import Path

import tomli
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).resolve().parent.parent
ON_THE_CLUSTER = {"numba", "numpy", "pandas", "pyarrow", "pyspark", "scipy"}
OLDEST_PYTHON = {"python_version": "3.10", "python_full_version": "3.10.0", "extra": ""}

# Python cannot import compiled modules from a zip. Each bundled package that has some
# (MarkupSafe, charset-normalizer, tomli) ships the same code as Python source too.
COMPILED = {".so", ".pyd", ".pyc"}
INSTALLER_NOTES = {"INSTALLER", "RECORD", "REQUESTED", "WHEEL", "direct_url.json"}


def dependencies(requirements: Iterable[str]) -> set[str]:
    """The distributions that `requirements` need, directly or not, and a cluster lacks."""
    names = set()
    for requirement in map(Requirement, requirements):
        name = canonicalize_name(requirement.name)
        applies = requirement.marker is None or requirement.marker.evaluate(OLDEST_PYTHON)
        if applies and name not in ON_THE_CLUSTER:
            names |= {name} | dependencies(metadata.requires(name) or [])
    return names


def installed_files(name: str) -> Iterator[tuple[str, Path]]:
    """A distribution's source, data, version and licence, as (name in the zip, file)."""
    for file in metadata.files(name) or []:
        if file.parts[0] != ".." and file.name not in INSTALLER_NOTES:
            yield file.as_posix(), Path(file.locate())


def contents() -> dict[str, Path]:
    project = tomli.loads((ROOT / "pyproject.toml").read_text())["project"]
    files = {
        file.relative_to(ROOT).as_posix(): file
        for file in (ROOT / "bayes_spark").rglob("*")
        if file.is_file() and file.parent.name != "__pycache__"
    }
    for name in dependencies(project["dependencies"]):
        files.update(installed_files(name))
    return {name: file for name, file in files.items() if file.suffix not in COMPILED}


def main(target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(target, "w") as bundle:
        for name, file in sorted(contents().items()):
            # ZipInfo's fixed date makes the same sources give the same bytes.
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o644 << 16
            bundle.writestr(entry, file.read_bytes(), zipfile.ZIP_DEFLATED)
    print(f"{target} ({target.stat().st_size / 1e6:.1f} MB)")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT / "dist" / "bayes_spark.zip")
