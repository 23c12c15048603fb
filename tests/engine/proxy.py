"""Stands between a controller and the real Engine, to hold up or drop what passes."""

import os
import socket
import socketserver
import threading
from contextlib import suppress

ENGINE = os.environ.get("DOCKER_HOST", "unix:///var/run/docker.sock").removeprefix("unix://")


class Relay(socketserver.BaseRequestHandler):
    def handle(self):
        proxy, self.first = self.server, b""
        with socket.socket(socket.AF_UNIX) as engine:
            engine.connect(ENGINE)
            proxy.relays[self] = engine
            replies = threading.Thread(target=self.copy, args=(engine, self.request, False), daemon=True)
            replies.start()
            self.copy(self.request, engine, True)
            replies.join()

    def copy(self, source, sink, is_request):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                if is_request and data.startswith((b"GET ", b"POST ", b"DELETE ")):
                    self.first = data.partition(b"\r\n")[0]
                    if self.server.hold and self.server.hold in self.first:
                        self.server.holding.set()
                        self.server.released.wait(120)
                if is_request or not (self.server.mute and b"/events" in self.first):
                    sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)


class Proxy(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Relay)
        self.env = {"DOCKER_HOST": f"tcp://127.0.0.1:{self.server_address[1]}"}
        self.relays = {}
        self.hold = None  # requests with this in their first line wait for `released`
        self.mute = False  # events are dropped
        self.holding, self.released = threading.Event(), threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def cut(self, fragment=b""):
        for relay, engine in list(self.relays.items()):
            for end in (relay.request, engine) if fragment in relay.first else ():
                with suppress(OSError):
                    end.shutdown(socket.SHUT_RDWR)

    def close(self):
        self.released.set()
        self.shutdown()
        self.server_close()
        self.cut()
