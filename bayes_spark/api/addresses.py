"""Opens the address of a model or of a single file, starting Spark only if it must."""

from bayes_spark.errors import BayesError
from bayes_spark.spark.failures import plain_errors
from bayes_spark.spark.folders import open_folder
from bayes_spark.spark.session import existing_session, session
from bayes_spark.storage.files import Folder, is_within, redacted, scheme


def open_address(uri: str) -> Folder:
    """A path without a scheme is local with no session, and else on Spark's default file system.

    So a run opens its addresses before it starts Spark, and keeps what it opened.
    """
    with plain_errors():
        return open_folder(uri, existing_session() if scheme(uri) in ("", "file") else session())


def absolute(uri: str) -> str:
    """The address in full. Never starts Spark."""
    return open_address(uri).uri if scheme(uri) in ("", "file") else uri


def keep_rejects_apart(rejects: str | None, uri: str, named_by: str) -> None:
    """Rejected rows among scores or models would make later runs refuse that place."""
    if rejects:
        folder, other = absolute(rejects), absolute(uri)
        if is_within(folder, other) or is_within(other, folder):
            raise BayesError(
                f"--rejects {redacted(rejects)} is, holds or lies within {named_by}. "
                "Give it a separate folder."
            )
