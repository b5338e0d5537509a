"""Knows Spark's errors by their conditions and classes, and tells a user's mistake plainly."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pkgutil import resolve_name
from typing import Any, NamedTuple

from bayes_spark.errors import BayesError
from bayes_spark.storage.files import redacted

#: Our own error, where it had to fail the query: a traceback ends in its class and its message.
_SPELLED_OUT = re.compile(r"(bayes_spark\.[\w.]+Error): (.*?)(?:\n\s*\n|\n\s+at |\n?$)", re.S)
#: Spark Connect sends the causes only as a Java trace.
_IN_TRACE = re.compile(r"^(?:Caused by: )?(?:\w+\.)+([\w$]+)(?:: (.*))?$", re.M)
_DENIED = ("AccessDeniedException", "AccessControlException")
_BAD_ADDRESS = ("PatternSyntaxException", "ParentNotDirectoryException")
_BAD_INPUT = (
    *("FAILED_READ_FILE", "CANNOT_READ_FILE_FOOTER", "MALFORMED_RECORD", "INVALID_JSON"),
    *("CAST_INVALID_INPUT", "DATA_SOURCE_NOT_FOUND", "CONFLICTING_"),
    *("UnsupportedFileSystemException", "ClassNotFoundException"),
    # Spark 3.5's names for a file that it cannot read, and for malformed records.
    *("_LEGACY_ERROR_TEMP_2064", "_LEGACY_ERROR_TEMP_2165", "_LEGACY_ERROR_TEMP_2167"),
)
#: In Spark 4 and in 3.5, the condition of a column of another type, and its parameters.
_OTHER_TYPE = {
    "FAILED_READ_FILE.PARQUET_COLUMN_DATA_TYPE_MISMATCH": ("path", "actualType", "expectedType"),
    "_LEGACY_ERROR_TEMP_2063": ("filePath", "physicalType", "logicalType"),
}
_UNMERGED = "CANNOT_MERGE_INCOMPATIBLE_DATA_TYPE"
#: SQL's classes for faults in the data and in the query.
_BAD_QUERY = ("22", "42")
#: Advice on an option that a user cannot give, and what follows the message proper.
_NOISE = re.compile(
    r"\s*Parse Mode: FAILFAST\..*?'PERMISSIVE'\.|(\s+SQLSTATE: |;?\n(\s|==|JVM stacktrace)).*|;$",
    re.S,
)
_ONE_TYPE = "Read one partition at a time with --partition, or rewrite the files with one type."


class Cause(NamedTuple):
    """`kind` is the simple name of its class. Only Spark's own errors have a condition."""

    kind: str
    message: str
    condition: str = ""
    state: str = ""
    parameters: Mapping[str, str] = {}

    def is_one_of(self, *names: str) -> bool:
        """Each name is a class, or the start of a condition."""
        return self.kind in names or self.condition.startswith(names)


def causes(error: BaseException) -> list[Cause]:
    """The error, and then its causes from the outermost in."""
    # PySpark raises its own classes while it handles Py4J's, or Delta's once those are imported.
    is_converted = type(error).__module__.startswith(("pyspark", "delta."))
    java = getattr(error.__context__ if is_converted else error, "java_exception", None)
    if java is None:
        trace = getattr(error, "getStackTrace", str)() or ""
        behind = (Cause(*found) for found in _IN_TRACE.findall(trace))
        return [_cause(error, type(error).__name__, str(error)), *behind]
    found = []
    while java is not None:
        found.append(_cause(java, java.getClass().getSimpleName(), java.getMessage() or ""))
        java = java.getCause()
    return found


def is_caused_by(error: BaseException, *names: str) -> bool:
    return any(cause.is_one_of(*names) for cause in causes(error))


def _cause(error: Any, kind: str, message: str) -> Cause:
    methods = dir(error)
    if "getSqlState" not in methods:
        return Cause(kind, message)
    condition = error.getCondition() if "getCondition" in methods else error.getErrorClass()
    # Py4J lists this method for Delta 3's errors, and cannot call it.
    parameters = error.getMessageParameters() if condition in (*_OTHER_TYPE, _UNMERGED) else {}
    return Cause(kind, message, condition or "", error.getSqlState() or "", parameters)


def portable(kind: type[BayesError], message: str) -> BayesError:
    """For its way from a task. A subclass from elsewhere has arguments of its own."""
    return (kind if kind.__module__ == BayesError.__module__ else BayesError)(redacted(message))


def spelled_out(error: BayesError) -> str:
    """A message with which a query may fail, and from which `plain_errors` recovers the error."""
    return f"{type(error).__module__}.{type(error).__name__}: {error}\n\n"


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not type(error).__module__.startswith(("pyspark", "py4j")):
            raise
        for path, message in reversed(_SPELLED_OUT.findall(str(error))):
            if issubclass(kind := resolve_name(path), BayesError):
                raise portable(kind, message.strip()) from None
        if said := _mistake(error):
            raise BayesError(redacted(said)) from None
        raise


def _mistake(error: Exception) -> str | None:
    from pyspark.errors import AnalysisException

    chain = causes(error)
    for cause in chain:
        # Java has no class for a local file that may not be opened.
        if cause.state == "42501" or cause.kind in _DENIED or "(Permission den" in cause.message:
            return None
    if said := next(filter(None, map(_particular, chain)), None):
        return said
    if isinstance(error, AnalysisException):
        return "Spark refused the query: " + _plain(str(error).strip().partition("\n")[0])
    for cause in chain:
        said, root = _plain(cause.message), _plain(chain[-1].message)
        # Nor has Parquet one for a file that is cut short, which Spark 3.5 passes on bare.
        if cause.is_one_of(*_BAD_INPUT) or (cause is chain[-1] and "not a Parquet file" in said):
            because = "" if root in said else f" The cause: {root}"
            return f"Spark could not read the input: {said}{because}"
        if cause.state.startswith(_BAD_QUERY):
            return f"Spark could not run the query: {said}"
    return None


def _particular(cause: Cause) -> str | None:
    """For the errors whose own words would not tell a user what to do."""
    given = cause.parameters
    if cause.condition in _OTHER_TYPE:
        file, stored, wanted = (given[name] for name in _OTHER_TYPE[cause.condition])
        column = given["column"].strip("[]").replace(", ", ".")
        return (
            f'Column "{column}" is stored as {stored} in {file}, and is {wanted} in another. '
            f"{_ONE_TYPE}"
        )
    if cause.condition == _UNMERGED:
        return (
            f"A column is {given['left']} in one file and {given['right']} in another, so "
            f"mergeSchema cannot merge them; a run without it names the column. {_ONE_TYPE}"
        )
    if cause.kind == "URISyntaxException":
        address = cause.message.partition(": ")[2]
        return f"Spark reads the colon in {address} as ending a scheme. Use a name without one."
    if cause.kind in _BAD_ADDRESS:
        return f"Spark cannot use an address or its pattern: {_plain(cause.message)}. Correct it."
    return None


def _plain(message: str) -> str:
    return _NOISE.sub("", message.strip()).replace("\n", " ")
