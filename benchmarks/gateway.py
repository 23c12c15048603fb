"""Times what the gateway adds to a request, as an agent in a real trial sees it. See docs/performance.md."""

import json
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import median, quantiles

from benchmarks.job import manifest
from benchmarks.process import TRIALYARD, run

SIZES = {"1 KB": 1000, "100 KB": 100_000, "2 MB": 2_000_000}
END = {"type": "response.completed", "response": {"usage": {"input_tokens": 9, "output_tokens": 9}}}
CLIENT = """
import http.client, json, os, socket, sys, time
server = http.client.HTTPConnection(os.environ["OPENAI_BASE_URL"].split("/")[2])
def post(body):
    server.request("POST", "/v1/responses", body, {"authorization": "Bearer " + os.environ["OPENAI_API_KEY"]})
    return server.getresponse()
times = {}
for name, size in json.loads(sys.argv[1]).items():
    turn = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "some words\\n" * 76}]}
    body = json.dumps({"model": "gpt-5.5", "input": [turn] * (size // 1000)}).encode()
    for _ in range(200):
        began = time.perf_counter()
        assert b"completed" in post(body).read()
        times.setdefault(name, []).append(time.perf_counter() - began)
lines = post(json.dumps({"model": "gpt-5.5", "stream": True}).encode())
times["stream event"] = [time.time() - json.loads(line[6:])["at"] for line in lines if b'"at"' in line]
print(json.dumps(times))
"""


class Provider(BaseHTTPRequestHandler):
    """Answers at once. A stream is 100 events, 20 ms apart, that each say when they were sent."""

    protocol_version, disable_nagle_algorithm, wbufsize = "HTTP/1.1", True, 1 << 16

    def do_POST(self) -> None:
        streamed = b'"stream"' in self.rfile.read(int(self.headers["content-length"]))[:99]
        whole = json.dumps(END).encode()
        self.send_response(200)
        self.send_header("content-type", "text/event-stream" if streamed else "application/json")
        self.send_header(*(("connection", "close") if streamed else ("content-length", str(len(whole)))))
        self.end_headers()
        for _ in range(100 * streamed):
            self.wfile.write(b'data: {"at": %f}\n\n' % time.time())
            self.wfile.flush()
            time.sleep(0.02)
        self.wfile.write(b"data: %s\n\n" % whole if streamed else whole)

    def log_message(self, *_: object) -> None: ...


def through_gateway(url: str, folder: Path) -> bytes:
    command = ["python3", "-c", CLIENT, json.dumps(SIZES)]
    path = manifest(
        folder / "job.json",
        agents=[{"kind": "command", "command": command, "provider": "local", "model": "gpt-5.5"}],
        providers={"local": {"api": "openai", "base_url": url, "key_env": "MADE_UP_KEY"}},
        budget={"max_usd": 1000},
        isolation_attested=True,
    )
    options = ["--manifest", path, "--campaign-dir", folder / "campaign", "--enable-real"]
    run([TRIALYARD, "run", *options], 1, MADE_UP_KEY="made-up-key")  # the agent leaves its task undone
    return next(folder.glob("campaign/trials/*/stdout")).read_bytes()


def main() -> None:
    with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as server, tempfile.TemporaryDirectory() as folder:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        env = {"OPENAI_BASE_URL": f"http://127.0.0.1:{server.server_port}/v1", "OPENAI_API_KEY": "made-up"}
        direct = json.loads(subprocess.check_output([sys.executable, "-c", CLIENT, json.dumps(SIZES)], env=env))
        gated = json.loads(through_gateway(env["OPENAI_BASE_URL"], Path(folder)))
    for name, seconds in gated.items():
        ours, theirs, slow = median(seconds) * 1000, median(direct[name]) * 1000, quantiles(seconds, n=20)[-1] * 1000
        print(f"{name:13} adds {ours - theirs:5.2f} ms: median {ours:.2f}, direct {theirs:.2f}, p95 {slow:.2f}")


if __name__ == "__main__":
    main()
