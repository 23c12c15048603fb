"""PID 1 of every container: starts what the controller asks for, and carries its I/O over stdio.

Requests, each on a channel of its own:

    stderr                                            carries the next process's standard error
    run DIRECTORY ROWSxCOLUMNS|"" COUNT ARGV... ENV...  standard input and output, then the status
    aside ...                                         the same, for a process that runs beside that one
    kill                                              kills every process
    connect PORT                                      carries a connection to that loopback port
    pipe PATH                                         makes a named pipe, and carries what is written to it
    listen PORT                                       opens a `connection PORT` channel for each client

An ARGV of "", a module and its arguments calls that module. One process runs at a time, and its descendants
are killed when it ends. When the stream closes, falls silent or the deadline passes, this exits, and the
kernel kills everything else in the container.

Every import here is paid for twice in each trial, hence the C modules in place of their wrappers.
"""

import _ctypes
import _socket
import gc
import os
import select
import sys
import time

from images import framing, resolver
from images.framing import Channel, Mux

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
else:
    import _signal as signal

PR_SET_DUMPABLE = 4


class CFunction(_ctypes.CFuncPtr):
    _flags_ = _ctypes.FUNCFLAG_CDECL


class Pump:
    """Copies between a channel and file descriptors, which it owns."""

    def __init__(self, mux: Mux, channel: Channel, source: int, sink: int | None) -> None:
        self.mux, self.channel = mux, channel
        self.source: int | None = source
        self.sink = sink
        for fd in (source, sink):
            if fd is not None:
                os.set_blocking(fd, False)

    def step(self, readable: list[int], writable: list[int]) -> None:
        channel = self.channel
        if self.source is not None and self.source in readable and not channel.closed:
            data = attempt_read(self.source, min(channel.credit, 1 << 18))
            if data:
                self.mux.send(channel, data)
            elif data is not None:
                self.mux.finish(channel)
        if self.sink is not None and self.sink in writable:
            try:
                self.mux.consume(channel, os.write(self.sink, channel.inbox))
            except BlockingIOError:
                pass
            except OSError:
                self.close_sink()
        if self.sink is None:
            self.mux.consume(channel, len(channel.inbox))
        elif not channel.receiving and not channel.inbox:
            self.close_sink()
        if self.source is not None and not channel.sending:
            os.close(self.source)
            self.source = None

    def close_sink(self) -> None:
        if self.sink is not None and self.channel.request[0] in (b"connection", b"connect"):
            connection = _socket.socket(fileno=self.sink)
            try:
                connection.shutdown(_socket.SHUT_WR)
            except OSError:
                pass
            connection.close()
        elif self.sink is not None:
            os.close(self.sink)
        self.sink = None


def attempt_read(fd: int, count: int) -> bytes | None:
    """None if there is nothing yet. A reset connection or a closed terminal reads as the end."""
    try:
        return os.read(fd, count)
    except BlockingIOError:
        return None
    except OSError:
        return b""


def bind(kind: int, port: int) -> _socket.socket:
    server = _socket.socket(_socket.AF_INET, kind)
    server.bind(("127.0.0.1", port))
    server.setblocking(False)
    return server


def kill_all() -> None:
    try:
        os.kill(-1, signal.SIGKILL)
    except ProcessLookupError:
        pass


def call(module: str, *arguments: str) -> None:
    """Run a module's `main` in this forked process, which saves starting a second Python."""
    gc.freeze()  # collecting would copy the pages that we share with our parent
    gc.set_threshold(50_000)
    signal.set_wakeup_fd(-1)
    os.closerange(3, 1024)
    try:
        __import__(module, fromlist=["main"]).main(*arguments)
    except BaseException:
        sys.excepthook(*sys.exc_info())
        os._exit(1)
    os._exit(0)


def become(directory: bytes, argv: list[bytes], env: list[bytes]) -> None:
    try:
        for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored, signal.SIG_DFL)
        os.chdir(directory)
        if argv[0] == b"":
            call(*map(os.fsdecode, argv[1:]))
        os.execvpe(argv[0], argv, {**os.environb, **dict(pair.split(b"=", 1) for pair in env)})
    except OSError as error:
        os.write(2, b"cannot start %s in %s: %s\n" % (argv[0], directory, str(error.strerror).encode()))
    finally:
        os._exit(127)


class Supervisor:
    def __init__(self) -> None:
        self.mux = Mux(first=2)
        self.pumps: list[Pump] = []
        self.listeners: dict[int, tuple[_socket.socket, bytes]] = {}
        self.running: dict[int, Channel] = {}
        self.stderr = 2

    def serve(self, channel: Channel) -> None:
        verb, *fields = channel.request
        if verb == b"stderr":
            source, self.stderr = os.pipe()
            self.pumps.append(Pump(self.mux, channel, source, None))
        elif verb == b"pipe":
            os.mkfifo(fields[0])
            self.pumps.append(Pump(self.mux, channel, os.open(fields[0], os.O_RDWR), None))
        elif verb == b"listen":
            server = bind(_socket.SOCK_STREAM, int(fields[0]))
            server.setsockopt(_socket.IPPROTO_TCP, _socket.TCP_NODELAY, 1)
            server.listen(framing.MAX_CHANNELS)
            self.listeners[server.fileno()] = server, fields[0]
        elif verb == b"connect":
            self.connect(channel, int(fields[0]))
        elif verb == b"kill":
            kill_all()
        else:
            directory, size, count, *rest = fields
            self.spawn(channel, directory, size, rest[: int(count)], rest[int(count) :])

    def connect(self, channel: Channel, port: int) -> None:
        client = _socket.socket()
        client.setsockopt(_socket.IPPROTO_TCP, _socket.TCP_NODELAY, 1)
        client.settimeout(1)
        if client.connect_ex(("127.0.0.1", port)):
            self.mux.close(channel)
        else:
            self.pumps.append(Pump(self.mux, channel, os.dup(client.fileno()), os.dup(client.fileno())))
        client.close()

    def spawn(self, channel: Channel, directory: bytes, size: bytes, argv: list[bytes], env: list[bytes]) -> None:
        if size:
            import termios

            source, stdin = os.openpty()
            sink, stdout = os.dup(source), os.dup(stdin)
            termios.tcsetwinsize(source, (int(size.split(b"x")[0]), int(size.split(b"x")[1])))
        else:
            (stdin, sink), (source, stdout) = os.pipe(), os.pipe()
        if not (pid := os.fork()):
            if size:
                os.login_tty(stdin)
            else:
                os.setsid()
                for target, fd in enumerate((stdin, stdout, self.stderr)):
                    os.dup2(fd, target)
            become(directory, argv, env)
        for fd in (stdin, stdout, self.stderr):
            os.close(fd)
        self.running[pid] = channel
        self.pumps.append(Pump(self.mux, channel, source, sink))

    def reap(self) -> None:
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if channel := self.running.pop(ended[0], None):
                    self.mux.report(channel, os.waitstatus_to_exitcode(ended[1]))
                    if channel.request[0] == b"run":
                        kill_all()
        except ChildProcessError:
            pass

    def accept(self, server: _socket.socket, port: bytes) -> None:
        try:
            fd = server._accept()[0]  # type: ignore[attr-defined]
        except OSError:
            return
        self.pumps.append(Pump(self.mux, self.mux.open([b"connection", port]), fd, os.dup(fd)))

    def loop(self, deadline: float) -> int:
        mux, heard = self.mux, time.monotonic()
        dns = bind(_socket.SOCK_DGRAM, 53)
        woken, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        os.set_blocking(1, False)
        while (now := time.monotonic()) < deadline:
            left = max(0, min(deadline, heard + framing.SILENCE_SECONDS) - now)
            sources = [p.source for p in self.pumps if p.source is not None and p.channel.credit]
            sinks = [p.sink for p in self.pumps if p.sink is not None and p.channel.inbox]
            if max(len(mux.channels), len(self.pumps)) < framing.MAX_CHANNELS - 8:
                sources += self.listeners  # else clients wait in the kernel's queue
            readable, writable, _ = select.select(
                [0, woken, dns.fileno(), *sources], [1, *sinks] if mux.outbox else sinks, [], left
            )
            if 0 in readable:
                if not (data := os.read(0, 1 << 20)):
                    return framing.EXIT_STREAM_CLOSED
                heard = time.monotonic()
                mux.feed(data)
            elif not left:  # only after looking: an agent can keep us off the CPU while heartbeats queue up
                break
            for pump in self.pumps:
                pump.step(readable, writable)
            self.pumps = [p for p in self.pumps if p.source is not None or p.sink is not None]
            while mux.accepted:
                self.serve(mux.accepted.pop(0))
            if woken in readable:
                os.read(woken, 1 << 16)
                self.reap()
            for fd in self.listeners.keys() & readable:
                self.accept(*self.listeners[fd])
            try:
                if mux.outbox:
                    del mux.outbox[: os.write(1, mux.outbox)]
            except BlockingIOError:
                pass
            except BrokenPipeError:
                return framing.EXIT_STREAM_CLOSED
            if dns.fileno() in readable:
                try:
                    query, client = dns.recvfrom(512)
                    dns.sendto(resolver.answer(query), client)
                except OSError:
                    pass
        return framing.EXIT_ABANDONED


def main() -> None:
    # Children share our uid. This closes /proc/1/fd and ptrace to them, and as PID 1 we get no signal
    # from them that has no handler.
    prctl = CFunction(_ctypes.dlsym(_ctypes.dlopen(None), "prctl"))  # type: ignore[arg-type]
    if os.getpid() != 1 or prctl(PR_SET_DUMPABLE, 0, 0, 0, 0):
        sys.exit("the supervisor must be PID 1 and able to protect itself")
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os._exit(Supervisor().loop(time.monotonic() + float(sys.argv[1])))
