"""The pipeline decorator."""

from __future__ import annotations

import json
import logging
import math
import random
import threading
import time
from collections.abc import Callable
from pathlib import Path
from urllib.parse import quote

from cobald.daemon import service
from cobald.interfaces import Pool, PoolDecorator

from .client import Client
from .limit import MOST_CORES, Limit, is_cores

logger = logging.getLogger("cobald.runtime.fairsync")


@service(flavour=threading)
class FairsyncLimiter(PoolDecorator):
    """Caps the demand on `target` at the limit of `pool` on `cluster`.

    A mistake in the arguments raises at once. Nothing raises later, since that would end COBalD.
    Reading `demand` gives the capped value, so a controller that adds to it does not wind up.
    """

    def __init__(
        self,
        target: Pool,
        *,
        url: str,
        cluster: str,
        pool: str,
        state_file: str,
        token_file: str | None = None,
        ca_file: str | None = None,
        cert_file: str | None = None,
        key_file: str | None = None,
        interval: float = 30,
        timeout: float = 10,
        initial_limit: int | None = None,
    ) -> None:
        super().__init__(target)
        if not (1 <= interval <= 3600 and 0 < timeout <= 3600):
            raise ValueError("interval must be 1 to 3600 seconds, and timeout above 0, up to 3600")
        if initial_limit is not None and not is_cores(initial_limit):
            raise ValueError(f"initial_limit must be a whole number from 0 to {MOST_CORES}")
        self._client = Client(url, timeout, token_file, ca_file, cert_file, key_file)
        self._path = f"/api/v1/pools/{quote(cluster, safe='')}/{quote(pool, safe='')}"
        self._interval = interval
        self._state_file = Path(state_file)
        self._wanted: float = target.demand
        # By default a pool with no known limit neither grows nor drains.
        self._initial = _whole(self._wanted) if initial_limit is None else initial_limit
        self._limit = self._saved = Limit(cluster, pool, None)
        #: The cap that the target's demand is known to keep to.
        self._enforced: int | None = None
        #: The controller and the poll run in different threads.
        self._lock = threading.RLock()
        self._problems: dict[str, str] = {}
        self._attempt(f"read {state_file}", self._load)
        self._enforce()

    @property
    def max_cores(self) -> int:
        """The cap in force."""
        return self._initial if self._limit.max_cores is None else self._limit.max_cores

    @property
    def demand(self) -> float:
        demand: float = self.target.demand
        return demand

    @demand.setter
    def demand(self, value: float) -> None:
        with self._lock:
            self._wanted = value
            self._enforce()

    def run(self) -> None:
        """COBalD calls this in a thread of its own, so no event loop waits for the daemon."""
        while True:
            self.poll()
            time.sleep(self._interval * random.uniform(0.8, 1.2))

    def poll(self) -> None:
        """One round. A step that fails is tried again in the next."""
        self._attempt("fetch the limit", self._fetch)
        if self._enforced != self.max_cores:
            self._enforce()
        if self._saved != self._limit:
            self._attempt(f"write {self._state_file}", self._save)
        self._attempt("report", self._report)

    def _load(self) -> None:
        if self._state_file.exists():
            self._limit = self._saved = self._limit.parse(self._state_file.read_bytes())

    def _save(self) -> None:
        self._limit.save(self._state_file)
        self._saved = self._limit

    def _fetch(self) -> None:
        limit = self._limit.parse(self._client.call("GET", self._path))
        if limit != self._limit:
            self._limit = limit
            logger.info("pool %s: the limit is now %d", limit.pool, self.max_cores)

    def _enforce(self) -> None:
        def pass_on() -> None:
            cap, self._enforced = self.max_cores, None
            self.target.demand = min(float(cap), self._wanted)
            self._enforced = cap

        with self._lock:
            self._attempt("set the demand", pass_on)

    def _report(self) -> None:
        with self._lock:
            enforced, wanted = self._enforced, self._wanted
        if enforced is None:
            raise ValueError("no limit is enforced")
        interval = math.ceil(self._interval)
        report = {"max_cores": enforced, "demand": _whole(wanted), "interval": interval}
        self._client.call("PUT", f"{self._path}/report", json.dumps(report))

    def _attempt(self, what: str, step: Callable[[], None]) -> None:
        """Logs a problem when it begins, changes and ends."""
        pool = self._limit.pool
        try:
            step()
        except Exception as error:
            problem = f"{type(error).__name__}: {error}"
            if self._problems.get(what) != problem:
                message = "pool %s: cannot %s, and the limit stays %d: %s"
                logger.warning(message, pool, what, self.max_cores, problem)
            self._problems[what] = problem
        else:
            if self._problems.pop(what, None):
                logger.info("pool %s: can %s again", pool, what)


def _whole(demand: float) -> int:
    """Controllers may ask for fractions, for less than nothing, or for infinity."""
    return math.ceil(min(MOST_CORES, max(0, demand)))
