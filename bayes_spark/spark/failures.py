"""Turns Spark's report of a user's mistake into a plain error."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from bayes_spark.errors import BayesError
from bayes_spark.lake.files import redacted

_FROM_TASK = re.compile(r"bayes_spark\.errors\.BayesError: (.*?)(?:\n\s*\n|\n\s+at |\n?$)", re.S)
_BAD_DATA = re.compile(
    r"\[(FAILED_READ_FILE|MALFORMED_RECORD|CANNOT_READ_FILE_FOOTER|CAST_INVALID_INPUT"
    r"|INVALID_JSON|DATA_SOURCE_NOT_FOUND|CONFLICTING_)[^\n]*"
    r"|[^\s]+ is not a Parquet file[^\n]*|Malformed records are detected[^\n]*"
    r"|No FileSystem for scheme[^\n]*|Class \S+FileSystem not found"
)


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except BayesError:
        raise
    except Exception as error:
        if type(error).__module__.startswith(("pyspark", "py4j")) and (said := _mistake(error)):
            raise BayesError(redacted(said)) from None
        raise


def _mistake(error: Exception) -> str | None:
    from pyspark.errors import AnalysisException, ParseException

    report = str(error)
    if found := _FROM_TASK.search(report):
        return found[1].strip()
    if isinstance(error, AnalysisException | ParseException):
        first_line = report.strip().partition("\n")[0]
        return "Spark refused the query: " + re.sub(r" SQLSTATE: .*|;$", "", first_line)
    if found := _BAD_DATA.search(report):
        return "Spark could not read the input: " + re.sub(r"\s+SQLSTATE: .*", "", found[0])
    return None
