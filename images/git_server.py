"""Puts `git http-backend`, which is a CGI program, on a loopback port. Only the relay and the builder call it."""

import sys

# It starts twice in each trial. The standard library would load these, and does without them.
sys.modules.update(dict.fromkeys(["ssl", "bz2", "lzma"]))  # type: ignore[arg-type]

import os
import signal
import subprocess
import threading
from collections.abc import Iterator
from http.client import parse_headers
from http.server import BaseHTTPRequestHandler
from io import BufferedReader
from socketserver import ThreadingTCPServer
from typing import IO, cast

BACKEND = "/usr/lib/git-core/git-http-backend"
BLOCK = 1 << 18
PASSED_ON = {
    "Content-Type": "CONTENT_TYPE",
    "Content-Encoding": "HTTP_CONTENT_ENCODING",
    "Git-Protocol": "HTTP_GIT_PROTOCOL",
}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        env = {"REQUEST_METHOD": self.command, "PATH_INFO": path, "QUERY_STRING": query}
        env |= {variable: self.headers[name] for name, variable in PASSED_ON.items() if name in self.headers}
        pipe = subprocess.PIPE
        with subprocess.Popen([BACKEND], stdin=pipe, stdout=pipe, env={**os.environ, **env}) as backend:
            (feeder := threading.Thread(target=self.feed, args=[backend.stdin], daemon=True)).start()
            output = cast(BufferedReader, backend.stdout)
            headers = parse_headers(output)
            self.send_response_only(int(headers.get("Status", "200").split()[0]))
            for name, value in [*headers.items(), ("Transfer-Encoding", "chunked")]:
                if name not in ("Status", "Content-Length"):
                    self.send_header(name, value)
            self.end_headers()
            while data := output.read1(BLOCK):
                self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        self.wfile.write(b"0\r\n\r\n")
        feeder.join()

    do_POST = do_GET

    def feed(self, backend: IO[bytes]) -> None:
        try:
            with backend:
                for size in self.sizes():
                    while data := self.rfile.read(min(size, BLOCK)):
                        size -= backend.write(data)
        except (OSError, ValueError):  # either end gave up
            self.close_connection = True

    def sizes(self) -> Iterator[int]:
        if "Transfer-Encoding" not in self.headers:
            yield int(self.headers.get("Content-Length", 0))
            return
        while size := int(self.rfile.readline(), 16):
            yield size
            self.rfile.readline()
        self.rfile.readline()


class Server(ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 128


def main(root: str, port: str) -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_IGN)  # a client may hang up at any moment
    os.environ.update(GIT_PROJECT_ROOT=root, GIT_HTTP_EXPORT_ALL="1")
    Server(("127.0.0.1", int(port)), Handler).serve_forever()
