"""Says how far a long Spark job has come."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

log = logging.getLogger("bayes_spark")

_SECONDS_BETWEEN_LINES = 10


@contextmanager
def progress(spark: Any, title: str) -> Iterator[None]:
    started, finished = time.monotonic(), threading.Event()

    def report() -> None:
        while not finished.wait(_SECONDS_BETWEEN_LINES):
            log.info("%s: %s after %.0f s", title, _tasks(spark), time.monotonic() - started)

    if log.isEnabledFor(logging.INFO):
        threading.Thread(target=report, daemon=True).start()
    try:
        yield
    finally:
        finished.set()
    log.info("%s: done in %.1f s", title, time.monotonic() - started)


def _tasks(spark: Any) -> str:
    with suppress(Exception):  # Spark Connect has no tracker, and a stage may have just ended.
        tracker = spark.sparkContext.statusTracker()
        stage = tracker.getStageInfo(max(tracker.getActiveStageIds()))
        return f"{stage.numCompletedTasks:,} of {stage.numTasks:,} tasks"
    return "running"
