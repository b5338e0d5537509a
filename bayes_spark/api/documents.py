"""Writes a report or an export as one file, on any storage that Spark can reach."""

import os

from bayes_spark.api.models import Address
from bayes_spark.errors import BayesError
from bayes_spark.lake.files import open_folder, redacted, scheme
from bayes_spark.spark.failures import plain_errors
from bayes_spark.spark.session import existing_session, session


def write_document(address: Address, text: str) -> None:
    """A reader sees the old file or the new one, whole."""
    uri = os.fspath(address)
    parent, slash, name = uri.rpartition("/")
    with plain_errors():
        spark = existing_session() if scheme(uri) in ("", "file") else session()
        folder = open_folder(parent + slash or ".", spark)
        if not name or (folder.exists(name) and not folder.is_file(name)):
            raise BayesError(f"--output {redacted(uri)} is a folder. Give the name of a file.")
        try:
            folder.write(name, text.encode())
        except OSError as error:
            raise BayesError(
                f"Cannot write {redacted(uri)}: {error.strerror}. Give another --output."
            ) from None
