"""Calls to the daemon. They use no proxy and follow no redirect, so the token goes nowhere else."""

from __future__ import annotations

import re
import socket
import ssl
import threading
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPSConnection
from pathlib import Path
from urllib.parse import urlsplit

LONGEST_ANSWER = 4096
HINTS = {
    401: "check token_file or cert_file",
    403: "the credential needs `role: [node, report]`",
    404: "no rule has set this pool's limit; check cluster and pool",
}


@dataclass(frozen=True)
class Client:
    """Its files are read for each call, so they can be renewed without a restart."""

    url: str
    timeout: float
    token_file: str | None
    ca_file: str | None
    cert_file: str | None
    key_file: str | None

    def __post_init__(self) -> None:
        url = urlsplit(self.url)
        if url.scheme not in ("http", "https") or not url.hostname or url.port == 0:
            raise ValueError("url must be like https://fairsync.example.org:8000")
        if "@" in url.netloc or url.query or url.fragment:
            raise ValueError("url takes no user, query or fragment; give a token in token_file")
        if url.scheme == "http" and (self.ca_file or self.cert_file):
            raise ValueError("ca_file and cert_file need an https url")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        self._headers()
        self._connection()

    def call(self, method: str, path: str, body: str | None = None) -> bytes:
        deadline = time.monotonic() + self.timeout
        with closing(self._connection()) as connection:
            connection.connect()
            # A socket's timeout starts anew with each byte, so it cannot end a trickle.
            watchdog = threading.Timer(deadline - time.monotonic(), _cut, [connection.sock])
            watchdog.daemon = True
            watchdog.start()
            try:
                prefix = urlsplit(self.url).path.rstrip("/")
                connection.request(method, prefix + path, body, self._headers())
                with connection.getresponse() as response:
                    status, answer = response.status, response.read(LONGEST_ANSWER + 1)
            finally:
                watchdog.cancel()
                if time.monotonic() >= deadline:
                    raise TimeoutError(f"no whole answer within {self.timeout} s")
        if status not in (200, 204):
            raise ValueError(f"status {status}: {HINTS.get(status, 'see the log of the daemon')}")
        if len(answer) > LONGEST_ANSWER:
            raise ValueError(f"the answer is longer than {LONGEST_ANSWER} bytes")
        return answer

    def _headers(self) -> dict[str, str]:
        headers = {"Content-Type": "application/json"}
        if self.token_file:
            token = Path(self.token_file).read_text("utf-8-sig", "replace").strip()
            # http.client's own complaint would quote the token.
            if not re.fullmatch(r"[ -~]+", token):
                raise ValueError(f"{self.token_file} must hold one line of ASCII: the token")
            headers["Authorization"] = f"Bearer {token}"
        return headers

    def _connection(self) -> HTTPConnection:
        url = urlsplit(self.url)
        if url.scheme == "http":
            return HTTPConnection(url.netloc, timeout=self.timeout)
        try:
            context = ssl.create_default_context(cafile=self.ca_file)
            if self.cert_file:
                # With no password given, OpenSSL would ask the terminal for one.
                context.load_cert_chain(self.cert_file, self.key_file, password="")
        except OSError as error:
            files = ", ".join(filter(None, [self.ca_file, self.cert_file, self.key_file]))
            raise ValueError(f"cannot load {files}: {error}") from error
        return HTTPSConnection(url.netloc, timeout=self.timeout, context=context)


def _cut(connection: socket.socket) -> None:
    with suppress(OSError):
        # Beneath TLS, whose state belongs to the thread that is reading.
        socket.socket.shutdown(connection, socket.SHUT_RDWR)
