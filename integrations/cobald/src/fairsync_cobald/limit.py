"""A pool's limit, in the one form that the daemon serves and the state file keeps."""

from __future__ import annotations

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path

MOST_CORES = 2**31 - 1


def is_cores(value: object) -> bool:
    return type(value) is int and 0 <= value <= MOST_CORES


@dataclass(frozen=True)
class Limit:
    cluster: str
    pool: str
    #: None until fairsync has set one, and after a rollback to that time.
    max_cores: int | None

    def parse(self, text: bytes) -> Limit:
        """The limit that `text` gives this same pool."""
        try:
            found = json.loads(text)
            cluster, pool, cores = found["cluster"], found["pool"], found["max_cores"]
        except (ValueError, TypeError, KeyError):
            raise ValueError("it is not JSON with cluster, pool and max_cores") from None
        if (cluster, pool) != (self.cluster, self.pool):
            raise ValueError("it is the limit of another pool")
        if cores is not None and not is_cores(cores):
            raise ValueError(f"max_cores is not a whole number from 0 to {MOST_CORES}")
        return Limit(cluster, pool, cores)

    def save(self, path: Path) -> None:
        """A crash leaves the old file or the new one."""
        draft = path.with_name(f".{path.name}.new")
        with draft.open("w", encoding="utf-8") as file:
            json.dump(asdict(self), file)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, path)
        directory = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(directory)
        finally:
            os.close(directory)
