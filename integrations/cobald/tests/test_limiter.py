"""The decorator against a double of the daemon, which can misbehave."""

from __future__ import annotations

import json
import math
import os
import ssl
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import pytest
from cobald.controller.linear import LinearController
from cobald.interfaces import Pool

from fairsync_cobald import FairsyncLimiter


class Drones(Pool):
    supply = 0.0
    demand = 0.0
    utilisation = 1.0
    allocation = 1.0


def limit(cores: object, pool: str = "cms") -> bytes:
    return json.dumps({"cluster": "tardis", "pool": pool, "max_cores": cores}).encode()


def answer(body: bytes, status: str = "200 OK") -> bytes:
    return f"HTTP/1.0 {status}\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body


class Daemon(ThreadingHTTPServer):
    def __init__(self, directory: Path) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.state_file = directory / "limit.json"
        self.answer = answer(limit(16))
        self.pause_per_byte = 0.0
        self.asked: list[tuple[str, str | None]] = []
        self.reports: list[dict[str, int]] = []

    def limiter(self, drones: Pool, **options: Any) -> FairsyncLimiter:
        url = f"http://127.0.0.1:{self.server_port}"
        usual = {"url": url, "cluster": "tardis", "pool": "cms", "state_file": self.state_file}
        arguments: dict[str, Any] = usual | options
        return FairsyncLimiter(drones, **arguments)

    def capping(self, **options: Any) -> FairsyncLimiter:
        """One that has polled once, and whose controller wants 100."""
        limiter = self.limiter(Drones(), **options)
        limiter.demand = 100
        limiter.poll()
        return limiter


class Handler(BaseHTTPRequestHandler):
    server: Daemon

    def do_GET(self) -> None:
        self.server.asked.append((self.path, self.headers["Authorization"]))
        with suppress(OSError):
            for byte in self.server.answer:
                self.wfile.write(bytes([byte]))
                time.sleep(self.server.pause_per_byte)

    def do_PUT(self) -> None:
        self.server.reports.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.wfile.write(answer(b"", "204 No Content"))


@pytest.fixture
def daemon(tmp_path: Path) -> Iterator[Daemon]:
    with Daemon(tmp_path) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_the_last_demand_follows_the_limit_both_ways(daemon: Daemon) -> None:
    limiter = daemon.capping(initial_limit=4)
    for cores, enforced, passed in [(8, 8, 8), (0, 0, 0), (500, 500, 100), (None, 4, 4)]:
        daemon.answer = answer(limit(cores))
        limiter.poll()
        assert limiter.target.demand == passed
        assert daemon.reports[-1] == {"max_cores": enforced, "demand": 100, "interval": 30}


def test_a_controller_does_not_wind_up(daemon: Daemon) -> None:
    limiter = daemon.capping()
    for _ in range(100):
        LinearController(limiter).regulate(1)
    limiter.poll()
    assert (limiter.target.demand, daemon.reports[-1]["demand"]) == (16, 17)


@pytest.mark.parametrize(("demand", "passed"), [(math.inf, 16), (math.nan, 16), (-3, -3)])
def test_odd_demand_is_capped_and_reported(daemon: Daemon, demand: float, passed: int) -> None:
    limiter = daemon.capping()
    limiter.demand = demand
    limiter.poll()
    assert (limiter.target.demand, len(daemon.reports)) == (passed, 2)


NONSENSE = [
    *(answer(limit(cores)) for cores in [-1, 1.5, "8", True, math.nan, 2**31, [8]]),
    *(answer(body) for body in [b"", b"<html>", b"[]", b"{}", b"\xff", b"[" * 4000]),
    *(answer(limit(8), status) for status in ["401 No", "404 No", "503 No"]),
    answer(limit(8), "302 Found\r\nLocation: /elsewhere"),
    answer(limit(8, pool="atlas")),
    answer(limit(8) + b" " * 5000),
    answer(limit(80))[:-2],
    b"not HTTP\r\n",
    b"",
]


@pytest.mark.parametrize("nonsense", NONSENSE, ids=range(len(NONSENSE)))
def test_nonsense_keeps_the_limit_and_is_logged_once(
    daemon: Daemon, nonsense: bytes, caplog: pytest.LogCaptureFixture
) -> None:
    limiter = daemon.capping()
    daemon.answer = nonsense
    limiter.poll()
    limiter.poll()
    assert (limiter.target.demand, len(daemon.asked)) == (16, 3)
    assert daemon.state_file.read_bytes() == limit(16)
    assert caplog.text.count("cannot fetch the limit, and the limit stays 16") == 1


def test_a_trickle_is_cut_off(daemon: Daemon, caplog: pytest.LogCaptureFixture) -> None:
    daemon.pause_per_byte = 0.05
    assert daemon.capping(timeout=0.3).target.demand == 0
    assert "no whole answer within 0.3 s" in caplog.text


def test_the_limit_outlasts_a_restart_without_the_daemon(daemon: Daemon) -> None:
    daemon.capping()
    daemon.shutdown()
    daemon.server_close()
    assert daemon.capping().target.demand == 16


@pytest.mark.parametrize("state", [None, b"", b'{"max_co', limit(500, pool="atlas")])
@pytest.mark.parametrize(("initial_limit", "held"), [(None, 24), (0, 0), (64, 64)])
def test_before_any_limit_is_known(
    daemon: Daemon, state: bytes | None, initial_limit: int | None, held: int
) -> None:
    if state is not None:
        daemon.state_file.write_bytes(state)
    drones = Drones()
    drones.demand = 24
    daemon.limiter(drones, initial_limit=initial_limit).demand = 100
    assert drones.demand == held


def test_a_failed_save_keeps_the_old_file_and_is_retried(
    daemon: Daemon, monkeypatch: pytest.MonkeyPatch
) -> None:
    def disk_full(_: int) -> None:
        raise OSError("no space left")

    limiter = daemon.capping()
    daemon.answer = answer(limit(8))
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", disk_full)
        limiter.poll()
    assert (limiter.target.demand, daemon.state_file.read_bytes()) == (8, limit(16))
    limiter.poll()
    assert daemon.state_file.read_bytes() == limit(8)


def test_a_limit_that_the_pool_refuses_is_not_reported(
    daemon: Daemon, monkeypatch: pytest.MonkeyPatch
) -> None:
    with monkeypatch.context() as patch:
        patch.setattr(Drones, "demand", property(lambda _: 0))
        limiter = daemon.capping()
    assert daemon.reports == []
    limiter.poll()
    assert (limiter.target.demand, daemon.reports[0]["max_cores"]) == (16, 16)


def test_the_token_is_read_anew_and_never_logged(
    daemon: Daemon, tmp_path: Path, caplog: pytest.LogCaptureFixture
) -> None:
    token = tmp_path / "token"
    token.write_bytes(b"\xef\xbb\xbffirst\r\n")
    limiter = daemon.capping(token_file=str(token), pool="a/b c")
    for text in ["second", "hush\nhush"]:
        token.write_text(text)
        limiter.poll()
    path = "/api/v1/pools/tardis/a%2Fb%20c"
    assert daemon.asked == [(path, "Bearer first"), (path, "Bearer second")]
    assert "must hold one line" in caplog.text
    assert "hush" not in caplog.text


def test_tls_checks_both_sides(daemon: Daemon, tmp_path: Path) -> None:
    cert, key = str(tmp_path / "cert.pem"), str(tmp_path / "key.pem")
    make = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=pool"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", cert, "-keyout", key]
    subprocess.run(make.split() + names, check=True, capture_output=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=cert)
    context.load_cert_chain(cert, key)
    context.verify_mode = ssl.CERT_REQUIRED
    daemon.socket = context.wrap_socket(daemon.socket, server_side=True)
    url = f"https://127.0.0.1:{daemon.server_port}"
    assert daemon.capping(url=url, ca_file=cert).demand == 0
    assert daemon.capping(url=url, cert_file=cert, key_file=key).demand == 0
    assert daemon.capping(url=url, ca_file=cert, cert_file=cert, key_file=key).demand == 16


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"url": "127.0.0.1"}, "url must be like"),
        ({"url": "http://a:b@127.0.0.1"}, "takes no user"),
        ({"url": "https://127.0.0.1", "ca_file": "missing.pem"}, "cannot load missing.pem"),
        ({"ca_file": "ca.pem"}, "need an https url"),
        ({"token_file": "missing.token"}, "missing.token"),
        ({"interval": 0}, "interval must be"),
        ({"initial_limit": -1}, "initial_limit must be"),
    ],
)
def test_a_mistake_is_refused_at_the_start(
    daemon: Daemon, options: dict[str, Any], complaint: str
) -> None:
    with pytest.raises((ValueError, OSError), match=complaint):
        daemon.limiter(Drones(), **options)
