"""Stands where Apache does: ends TLS, and tells the CSV2 double of a good client certificate.

Arguments: the double's port, and the header to add. It prints its own port.
"""

import contextlib
import socket
import ssl
import sys


def relay(client: ssl.SSLSocket, port: int, header: str) -> None:
    """Passes on one request and its answer."""
    with client.makefile("rb") as reader:
        head, length = b"", 0
        while (line := reader.readline()).strip():
            head += line
            if line.lower().startswith(b"content-length:"):
                length = int(line.split(b":")[1])
        body = reader.read(length)
    if client.getpeercert():
        head += f"{header}: 1\r\n".encode()
    with socket.create_connection(("127.0.0.1", port), timeout=30) as double:
        double.sendall(head + b"\r\n" + body)
        while chunk := double.recv(65536):
            client.sendall(chunk)


def main() -> None:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("server.crt", "server.key")
    context.load_verify_locations("ca.crt")
    context.verify_mode = ssl.CERT_OPTIONAL
    context.verify_flags |= ssl.VERIFY_ALLOW_PROXY_CERTS
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    while True:
        plain, _ = listener.accept()
        with (
            contextlib.suppress(OSError),
            context.wrap_socket(plain, server_side=True) as client,
        ):
            relay(client, int(sys.argv[1]), sys.argv[2])


if __name__ == "__main__":
    main()
