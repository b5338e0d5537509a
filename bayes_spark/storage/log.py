"""An append-only log of numbered JSON files. Creating the next one is an atomic commit."""

import json
import re
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import Any

from bayes_spark.errors import BayesError
from bayes_spark.storage.files import Folder, redacted

Entry = dict[str, Any]

#: Raised whenever an older release would misread an entry. An entry that states none has 1.
LOG_FORMAT = 1


@dataclass(frozen=True)
class Log:
    folder: Folder
    path: str

    def numbers(self) -> list[int]:
        names = self.folder.children(self.path)
        return sorted(int(name[:-5]) for name in names if re.fullmatch(r"\d{8}\.json", name))

    def head(self) -> int:
        """The latest entry's number, or 0."""
        return max(self.numbers(), default=0)

    def read(self, number: int) -> Entry:
        name = f"{redacted(self.folder.uri)}/{self._file(number)}"
        try:
            entry = json.loads(self.folder.read(self._file(number)) or b"")
            is_newer = entry.get("log_format", 1) > LOG_FORMAT
        except (ValueError, AttributeError, TypeError):
            raise BayesError(
                f"{name} is damaged. "
                "Restore it from a backup, or remove it to go back to the entry before."
            ) from None
        if is_newer:
            raise BayesError(
                f"{name} has format {entry['log_format']}, and this bayes-spark reads formats up "
                f"to {LOG_FORMAT}. Upgrade bayes-spark."
            )
        return entry

    def append(self, after: int, entry: Entry) -> bool:
        """Commit the entry, unless another has followed `after` in the meantime."""
        time = datetime.now(timezone.utc).isoformat(timespec="seconds")
        stamped = {"log_format": LOG_FORMAT, "time": time, **entry}
        return self.folder.create(self._file(after + 1), to_json(stamped))

    def _file(self, number: int) -> str:
        return f"{self.path}/{number:08d}.json"


def to_json(value: Any) -> bytes:
    return json.dumps(value, indent=1, default=str, ensure_ascii=False).encode()
