"""Writes a report or an export as one file, on any storage that Spark can reach."""

import os
from typing import Any

from bayes_spark.api.addresses import absolute, open_address
from bayes_spark.api.models import Address
from bayes_spark.errors import BayesError
from bayes_spark.formats.detect import format_by_ending
from bayes_spark.spark.failures import plain_errors
from bayes_spark.storage.files import is_within, redacted
from bayes_spark.storage.store import is_store_file

_SCORECARD = b"column,bin,from,to,rows,"


class Document:
    """Opening one refuses a place where it would harm data, a model or the input `data`."""

    def __init__(self, address: Address, data: Any = None) -> None:
        self._uri = os.fspath(address)
        parent, slash, self._name = self._uri.rpartition("/")
        self._folder = open_address(parent + slash or ".")
        with plain_errors():
            if fault := self._fault(data):
                raise BayesError(f"--output {redacted(self._uri)} {fault}. Name another file.")

    def write(self, content: str | bytes) -> None:
        """A reader sees the old file or the new one, whole."""
        with plain_errors():
            try:
                self._folder.write(
                    self._name, content.encode() if isinstance(content, str) else content
                )
            except OSError as error:
                raise BayesError(
                    f"Cannot write {redacted(self._uri)}: {error.strerror}. Give another --output."
                ) from None

    def _fault(self, data: Any) -> str | None:
        file = open_address(self._uri)
        if not self._name or (file.exists() and not file.is_file()):
            return "is a folder"
        source = os.fspath(data) if isinstance(data, str | os.PathLike) else ""
        is_path = source and not source.startswith(("table:", "sql:"))
        if is_path and is_within(file.uri, absolute(source)):
            return "is the input, or lies within it"
        if is_store_file(file.uri):
            return "is one of a model's own files"
        # An export may well be named .txt, and a scorecard replaces the one before it.
        if format_by_ending(self._name) and not self._name.endswith(".txt") and file.exists():
            if _SCORECARD in (self._folder.read(self._name, 64) or b""):
                return None
            return "exists, and is named like data"
        return None
