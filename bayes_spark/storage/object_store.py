"""An exclusive create for storage on which checking and writing are two steps, as on S3.

A writer uploads a lease, lists the leases, and goes ahead only when it is alone. A listing shows
every finished upload, so of two writers at least one sees the other and steps back. A lease
lapses after LEASE_SECONDS by the store's own clock, in case its writer was killed.
"""

import posixpath
import random
import time
import uuid
from collections.abc import Callable
from typing import Protocol

from bayes_spark.errors import ConflictError
from bayes_spark.storage.files import Folder, redacted

LEASE_SECONDS = 60.0


class ObjectFolder(Folder, Protocol):
    def write_times(self, path: str) -> dict[str, float]:
        """When each file in a folder was written, in seconds by the store's clock."""


def create_once(folder: ObjectFolder, path: str, upload: Callable[[], bool]) -> bool:
    """Call `upload` unless `path` exists, while no other writer does."""
    parent, name = posixpath.split(path)
    leases = posixpath.join(parent, ".claims")
    give_up = time.monotonic() + 2 * LEASE_SECONDS
    while (started := time.monotonic()) < give_up:
        own = f"{name}.{uuid.uuid4().hex}"
        folder.write(f"{leases}/{own}", b"")
        try:
            times = folder.write_times(leases)
            lapsed = times.pop(own) - LEASE_SECONDS
            alone = not any(n.startswith(f"{name}.") and at > lapsed for n, at in times.items())
            if folder.exists(path):
                return False
            if alone and time.monotonic() - started < LEASE_SECONDS / 2:
                return upload()
        finally:
            folder.delete(f"{leases}/{own}")
        time.sleep(random.uniform(0, LEASE_SECONDS / 30))
    raise ConflictError(f"Other runs keep writing to {redacted(folder.uri)}. Run this again.")
