"""Turns Spark's report of a user's mistake into a plain error."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pkgutil import resolve_name

from bayes_spark.errors import BayesError
from bayes_spark.storage.files import redacted

#: A traceback ends in the path of the error's class, and its message.
_FROM_TASK = re.compile(r"(bayes_spark\.[\w.]+Error): (.*?)(?:\n\s*\n|\n\s+at |\n?$)", re.S)
_BAD_DATA = re.compile(
    r"\[(FAILED_READ_FILE|MALFORMED_RECORD|CANNOT_READ_FILE_FOOTER|CAST_INVALID_INPUT"
    r"|INVALID_JSON|DATA_SOURCE_NOT_FOUND|CONFLICTING_)[^\n]*"
    r"|Encountered error while reading file [^\n]*|Could not read footer for file[^\n]*"
    r"|[^\s]+ is not a Parquet file[^\n]*|Malformed records are detected[^\n]*"
    r"|No FileSystem for scheme[^\n]*|Class \S+FileSystem not found"
)
#: SQL's classes 22 and 42 are faults in the data and in the query.
_BAD_QUERY = re.compile(r"(\[[A-Z_.]+\] (?:[^\n]|\n(?!\t))*?)\s+SQLSTATE: (?:22|42)\w{3}")
#: Spark 3.5 prints no SQLSTATE for a task's failure.
_BAD_VALUE = re.compile(r"Spark(?:Arithmetic|DateTime|ArrayIndex\w+|Upgrade)Exception: (\[[^\n]*)")
_DENIED = re.compile(r"SQLSTATE: 42501|\.Access(Denied|Control)Exception|\(Permission denied\)")
_BAD_ADDRESS = re.compile(
    r"Can not create a Path from an empty string|Illegal file pattern: [^\n]*"
    r"|(?<=ParentNotDirectoryException: )[^\n]*"
)
_COLON = re.compile(r"Relative path in absolute URI: ([^\n]*)")
_OTHER_TYPE = re.compile(r"column: \[([^\n]*?)\], physicalType: (\w+), logicalType: (\S+)")
_UNMERGED = re.compile(r'Failed to merge incompatible data types "?([^\n]+?)"? and "?([^\n".]+)')
_FILE = re.compile(r"(?:reading|converted in) file (\S+?)\.?\s")
_CAUSE = re.compile(r"^Caused by: (?:[\w.$]+: )+((?:.|\n(?=\S)(?!Caused by))+)", re.M)
#: Advice on an option that a user cannot give.
_PARSE_MODE = re.compile(r"\s*Parse Mode: FAILFAST\..*?'PERMISSIVE'\.")
_ONE_TYPE = "Read one partition at a time with --partition, or rewrite the files with one type."


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except BayesError:
        raise
    except Exception as error:
        if not type(error).__module__.startswith(("pyspark", "py4j")):
            raise
        for path, message in reversed(_FROM_TASK.findall(str(error))):
            if issubclass(kind := resolve_name(path), BayesError):
                # Any other subclass has arguments of its own, and the plain exit status.
                public = kind if kind.__module__ == BayesError.__module__ else BayesError
                raise public(redacted(message.strip())) from None
        if said := _mistake(error):
            raise BayesError(redacted(said)) from None
        raise


def _mistake(error: Exception) -> str | None:
    from pyspark.errors import AnalysisException, ParseException, PySparkException

    report = str(error)
    # Spark's own classes of error keep the Java trace, and so the causes, out of their text.
    trace = getattr(error, "_stackTrace", None) or getattr(error, "stackTrace", None) or ""
    whole = f"{report}\n{trace}"
    state = error.getSqlState() if isinstance(error, PySparkException) else None
    if state == "42501" or _DENIED.search(whole):
        return None
    if said := _changed_type(whole) or _bad_address(whole):
        return said
    first_line = report.strip().partition("\n")[0]
    if isinstance(error, AnalysisException | ParseException):
        return f"Spark refused the query: {_plain(first_line)}"
    if found := _BAD_DATA.search(report):
        said, causes = _plain(found[0]), _CAUSE.findall(whole)
        if causes and (cause := _plain(_PARSE_MODE.sub("", causes[-1]))) not in said:
            said += f" The cause: {cause}"
        return f"Spark could not read the input: {said}"
    if (state or "").startswith(("22", "42")):
        message = re.split(r"\n(?:\s|==|JVM stacktrace)", report.strip())[0]
        return f"Spark could not run the query: {_plain(message)}"
    if found := _BAD_QUERY.search(report) or _BAD_VALUE.search(report):
        return f"Spark could not run the query: {_plain(found[1])}"
    return None


def _changed_type(report: str) -> str | None:
    if found := _OTHER_TYPE.search(report):
        column, stored, wanted = found[1].replace(", ", "."), found[2], found[3]
        file = named[1] if (named := _FILE.search(report)) else "one file"
        return (
            f'Column "{column}" is stored as {stored} in {file}, and is {wanted} in another. '
            f"{_ONE_TYPE}"
        )
    if found := _UNMERGED.search(report):
        return (
            f"A column is {found[1]} in one file and {found[2]} in another, so mergeSchema cannot "
            f"merge them; a run without it names the column. {_ONE_TYPE}"
        )
    return None


def _bad_address(report: str) -> str | None:
    if found := _COLON.search(report):
        return f"Spark reads the colon in {found[1]} as ending a scheme. Use a name without one."
    if found := _BAD_ADDRESS.search(report):
        return f"Spark cannot use an address: {found[0].rstrip('.')}. Correct it."
    return None


def _plain(message: str) -> str:
    return re.sub(r"\s+SQLSTATE: .*|;$", "", message.replace("\n", " "))
