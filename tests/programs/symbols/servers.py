"""Serves the folder `store` until standard input ends. It needs a network namespace of its own,
since debuginfod listens on every interface. It is ready once it has the files in its
arguments, such as BUILD-ID/debuginfo.

Port 8002 is debuginfod. Ports 8003 (http) and 8443 (https) stand in front of it, log to
`requests`, and misbehave as the first part of the path says.
"""

import fcntl
import gzip
import socket
import ssl
import struct
import subprocess
import sys
import threading
import time
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

SIOCSIFFLAGS = 0x8914
IFF_UP = 1


def ask_debuginfod(path: str) -> tuple[int, bytes]:
    connection = HTTPConnection("127.0.0.1", 8002)
    connection.request("GET", path)
    response = connection.getresponse()
    return response.status, response.read()


class Front(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        with Path("requests").open("a") as log:
            print(self.path, file=log)
        _, manner, rest = self.path.split("/", 2)
        status, body = ask_debuginfod(f"/{rest}")
        if manner == "silent":
            threading.Event().wait()
        elif manner == "wrong":
            body = Path("two.so").read_bytes()
        elif manner == "junk":
            body = b"<html>Please log in</html>"
        elif manner == "packed":
            body = gzip.compress(body)
        elif manner == "private" and self.headers["X-Key"] != "open sesame":
            status, body = 403, b""
        elif manner == "flaky" and not Path("has-failed").exists():
            Path("has-failed").touch()
            return
        self.send_response({"empty": 404, "broken": 503, "moved": 302}.get(manner, status))
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Location", f"/plain/{rest}")
        if manner == "packed":
            self.send_header("Content-Encoding", "gzip")
        self.end_headers()
        half = len(body) // 2
        self.wfile.write(body[:half])
        if manner == "stalled":
            threading.Event().wait()
        elif manner == "slow":
            time.sleep(0.5)
        if manner != "cut":
            self.wfile.write(body[half:])


def has_indexed(file: str) -> bool:
    try:
        return ask_debuginfod(f"/buildid/{file}")[0] == 200
    except ConnectionError:
        return False


def main() -> None:
    fcntl.ioctl(socket.socket(), SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    command = ["debuginfod", "-p", "8002", "-d", "index.sqlite", "-c", "1", "-F", "store"]
    debuginfod = subprocess.Popen(command, stdout=sys.stderr)
    plain, secure = (ThreadingHTTPServer(("127.0.0.1", port), Front) for port in (8003, 8443))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("certificate.pem", "key.pem")
    secure.socket = context.wrap_socket(secure.socket, server_side=True)
    for server in (plain, secure):
        threading.Thread(target=server.serve_forever, daemon=True).start()
    for _ in range(1200):
        if all(has_indexed(file) for file in sys.argv[1:]):
            print("ready", flush=True)
            sys.stdin.read()
            break
        time.sleep(0.05)
    debuginfod.kill()


if __name__ == "__main__":
    main()
