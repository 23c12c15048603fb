"""What a server costs a trial, and how fast the relay carries. Usage: python -m benchmarks.remote [ROUNDS]"""

import asyncio
import os
import secrets
import statistics
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path

from benchmarks.job import manifest
from benchmarks.process import TRIALYARD, run
from orchestrator.campaign.folder import Campaign
from orchestrator.campaign.host import Host
from orchestrator.plan.manifest import Limits, Network
from orchestrator.remote.faults import Faults
from orchestrator.remote.relay import Relay
from orchestrator.remote.server import Server
from orchestrator.sandbox import recipes
from orchestrator.sandbox.images import BuildOptions
from orchestrator.sandbox.policy import PYTHON, Policy
from orchestrator.sandbox.site import Site
from orchestrator.sandbox.workspace import Layout
from orchestrator.tasks.subjects import load_subject

TRIALS, MEGABYTES = 12, 1024
FIXTURE = """def build(repo, rng):
    for number in range(200):
        repo.write(f"files/{number}", "1")
    repo.commit("Start")
    repo.expect("files/0", "2")
"""
# Two ends that do nothing but send and receive, so that the relay is what is timed.
SOURCE = """from http.server import *
class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    def do_GET(self):
        left, count = int(self.headers.get("content-length", 0)), int(self.headers.get("megabytes", 0))
        while left: left -= len(self.rfile.read1(min(left, 1 << 20)))
        self.send_response_only(200); self.send_header("content-length", count * 10**6); self.end_headers()
        for _ in range(count): self.wfile.write(bytes(10**6))
HTTPServer(("127.0.0.1", 7801), Handler).serve_forever()"""
CLIENT = """import http.client, sys, time
for up, down in ((0, int(sys.argv[2])), (int(sys.argv[2]), 0)):
    began, relay = time.monotonic(), http.client.HTTPConnection("127.0.0.1", 7801)
    headers = {"authorization": "Bearer " + sys.argv[1], "megabytes": down, "content-length": up * 10**6}
    relay.request("GET", "/", (bytes(10**6) for _ in range(up)), headers)
    reply, got = relay.getresponse(), 0
    while data := reply.read1(1 << 20): got += len(data)
    assert got == down * 10**6
    print((up + down) / (time.monotonic() - began))"""


def overhead(place: Path, subject: str, remote: bool) -> float:
    """Seconds a trial of a whole `run`, less the agent's own."""
    (task := place / "task").mkdir(parents=True)
    files = {
        "fixture.py": FIXTURE,
        "prompt.md": "Change it.",
        "solution.sh": "printf 2 >files/0; vcs_commit x" + "; vcs_push" * remote,
        "task.toml": 'remote = "upload"' * remote,
    }
    for name, text in files.items():
        (task / name).write_text(text)
    path, folder = manifest(place / "m.json", TRIALS, workflows=["task"], subjects=[subject]), place / "campaign"
    run([TRIALYARD, "plan", "--manifest", path, "--campaign-dir", folder])
    seconds = run([TRIALYARD, "run", "--campaign-dir", folder]).seconds
    return (seconds - sum(row.agent_seconds or 0 for row in Campaign(folder).state.rows)) / TRIALS


async def throughput(host: Host) -> list[float]:
    image = host.images.for_trials(recipes.subject(recipes.base(), recipes.git()))
    layout = Layout("benchmark", Policy(Limits(), None, 600), {"agent": image, "server": image})
    async with Site(host.engine, secrets.token_hex(8), "", lambda _: None) as site, site.workspace(layout) as place:
        await place.ready()
        source = load_subject("git").model_copy(update={"serve": [*PYTHON, "-c", SOURCE]})
        await (server := Server(place.containers["server"], "git", source)).start()
        relay = Relay(server, "work", Network(), Faults("benchmark", "none", "upload", lambda _: None))
        relay.attach(agent := place.containers["agent"])
        rates = await agent.run("the client", [*PYTHON, "-c", CLIENT, server.token, str(MEGABYTES)]).result()
        await relay.close()
    return [*map(float, rates.split())]


def main(rounds: int) -> None:
    for subject in ("git", "oak"):
        with tempfile.TemporaryDirectory() as folder:
            runs = [[overhead(Path(folder, f"{n}{far}"), subject, far) for far in (False, True)] for n in range(rounds)]
        local, remote = map(statistics.median, zip(*runs, strict=True))
        print(f"{subject}: {local:.3f} s a local trial, {remote:.3f} s a remote one, {remote / local:.2f} times")
    host = Host(os.environ, BuildOptions(Path.home() / ".cache/trialyard"), lambda _: nullcontext())
    down, up = map(statistics.median, zip(*(asyncio.run(throughput(host)) for _ in range(rounds)), strict=True))
    print(f"through the relay: {down:.0f} MB/s down, {up:.0f} MB/s up")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 3)
