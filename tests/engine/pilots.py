"""Campaigns with a provider: the scripted one as users start it, or one that the test writes."""

import json
import re
import subprocess
from contextlib import contextmanager

from tests.engine.harness import COMMAND, ENV, Yard
from tests.loopback import serving

KEY = "sk-made-up-4f1c9a7be2d05368"
WITH_KEY = {"PILOT_KEY": KEY}
# For a python3 agent: one request through the gateway, giving its status and body.
ASK = """
import http.client, json, os
def ask(**body):
    gateway = http.client.HTTPConnection(os.environ["OPENAI_BASE_URL"].split("/")[2])
    headers = {"authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
    gateway.request("POST", "/v1/responses", json.dumps({"model": os.environ["TRIAL_MODEL"], **body}), headers)
    reply = gateway.getresponse()
    try: return reply.status, reply.read()
    except http.client.IncompleteRead: return 0, b""
"""


def asking_agent(script, name="asks", **more):
    return {
        "kind": "command",
        "name": name,
        "command": ["python3", "-c", ASK + script],
        "provider": "openai",
        "model": "gpt-5.5",
        **more,
    }


class Pilot(Yard):
    def __init__(self, place, url, agents, **settings):
        providers = {api: {"api": api, "base_url": url, "key_env": "PILOT_KEY"} for api in ("openai", "anthropic")}
        defaults = {"providers": providers, "budget": {"max_usd": 50}, "isolation_attested": True}
        super().__init__(place, agents, **defaults | settings)

    def launch(self, *args, command="run", **options):
        return self(command, "--enable-real", *args, env=WITH_KEY, **options)


@contextmanager
def scripted(place, *options):
    """Gives its URL, and a function that reads its own record of its replies."""
    with (place / "replies").open("w") as log:
        argv = [*COMMAND, "provider", "--port", "0", *map(str, options)]
        with subprocess.Popen(argv, env=ENV, stdout=log, stderr=subprocess.PIPE, text=True) as server:
            try:
                url = re.search(r"http://\S+", server.stderr.readline())[0]
                yield url, lambda: [json.loads(line) for line in (place / "replies").read_text().splitlines()]
            finally:
                server.terminate()


@contextmanager
def provider(answer):
    """`answer` takes the handler and the request's body, and gives a status, a content type and a body."""

    def reply(request):
        status, kind, body = answer(request, request.body)
        return status, body, ("content-type", kind)

    with serving(reply) as url:
        yield f"{url}/v1"
