"""Chooses between the local engine and Spark."""

import logging
from collections.abc import Callable

import pyarrow as pa

from bayes_spark.features.schema import Hints
from bayes_spark.formats.detect import locate
from bayes_spark.formats.footers import BadFooter
from bayes_spark.formats.local import LocalInput, local_partitions, needs_spark, open_files
from bayes_spark.formats.scan import NotDirect, unreadable
from bayes_spark.options.reading import Reading
from bayes_spark.spark.session import asks_for_spark
from bayes_spark.storage.files import expand_home, local_folder, scheme

log = logging.getLogger("bayes_spark")

#: Why the caller needs Spark for an input with these columns, if it does.
WhySpark = Callable[[pa.Schema], str]
#: `auto` leaves larger inputs to Spark.
MOST_LOCAL_BYTES = 2**30


def open_locally(
    data: object, options: Reading, hints: Hints, why_spark: WhySpark
) -> LocalInput | None:
    """The input on the local engine, or None if Spark is to read it. The log says which and why."""
    try:
        opened = _open(data, options, hints, why_spark)
    except BadFooter as bad:
        if "encrypt" not in bad.cause.lower():
            raise unreadable(bad.uri, bad.cause) from None
        reason: Exception = bad
    except NotDirect as found:
        reason = found
    else:
        why = "--engine is local" if options.engine == "local" else "the files are small and local"
        log.info("Running on the local engine, with no JVM, because %s.", why)
        return opened
    if options.engine == "local":
        raise needs_spark(reason)
    log.info("Running on Spark, because %s.", reason)
    return None


def _open(data: object, options: Reading, hints: Hints, why_spark: WhySpark) -> LocalInput:
    is_auto = options.engine == "auto"
    if options.engine == "spark":
        raise NotDirect("--engine is spark")
    if not isinstance(data, str):
        raise NotDirect("the input is a Spark DataFrame")
    reasons = {
        "the input is a catalog table or a query": data.startswith(("table:", "sql:")),
        "the input is not on local disk": scheme(expand_home(data)) not in ("", "file"),
        "--where is Spark SQL": options.where,
        f"--reader is {options.reader}": options.reader != "auto",
    }
    reason = next((reason for reason, holds in reasons.items() if holds), why_spark(pa.schema([])))
    if reason := reason or (asks_for_spark() if is_auto else ""):
        raise NotDirect(reason)
    found = locate(data, options.format, local_folder)
    parts = local_partitions(found, options, hints)
    if is_auto and sum(piece.size for piece in parts.chosen) > MOST_LOCAL_BYTES:
        raise NotDirect("the files hold more than 1 GiB")
    opened = open_files(found, parts, options, hints)
    if reason := why_spark(opened.schema.arrow):
        raise NotDirect(reason)
    if is_auto and opened.doubts:
        raise NotDirect(next(iter(opened.doubts.values())))
    return opened
