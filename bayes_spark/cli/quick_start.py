"""Starts the commands that read no table a third sooner."""

import sys

_QUICK = ("show", "query", "versions", "promote")


class _NoPandas:
    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def skip_pandas(command: str) -> None:
    """pyarrow imports pandas as it makes its first array, unless it finds none at that moment."""
    if command not in _QUICK:
        return
    import pyarrow as pa

    finder = _NoPandas()
    sys.meta_path.insert(0, finder)
    try:
        pa.array([0])
    finally:
        sys.meta_path.remove(finder)
