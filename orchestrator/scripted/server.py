"""Serves the script on loopback, in all three APIs. It takes any key, and counts a token for every four bytes."""

import asyncio
import json
from collections.abc import Callable
from itertools import count
from typing import Any

from aiohttp import web

from orchestrator.errors import Refusal
from orchestrator.gateway.dialects import DIALECTS
from orchestrator.gateway.readings import MALFORMED, SCRIPTED_HEADER
from orchestrator.plan.prices import Usage
from orchestrator.scripted import replies
from orchestrator.scripted.script import Script

MARK = {SCRIPTED_HEADER: "1"}
REASONING_TOKENS = 100


def error(status: int, message: str, **headers: str) -> web.Response:
    return web.json_response({"type": "error", "error": {"message": message}}, status=status, headers=MARK | headers)


class Scripted:
    def __init__(self, script: Script, rate_limit_every: int, log: Callable[[dict[str, Any]], None]) -> None:
        self._script, self._every, self._log = script, rate_limit_every, log
        self._numbers = count(1)

    async def answer(self, request: web.BaseRequest) -> web.StreamResponse:
        if not (dialect := next((each for each in DIALECTS if request.path.endswith(each.path)), None)):
            return error(404, "no such path")
        if self._every and next(self._numbers) % self._every == 0:
            self._log({"status": 429})
            return error(429, "a scripted rate limit", **{"retry-after": "1"})
        raw = await request.content.read()
        try:
            move = self._script.move(body := json.loads(raw))
            limit = min(body.get(name) or 1 << 30 for name in dialect.output_fields)
            sent, made = max(1, len(raw) // 4), min(limit, REASONING_TOKENS + len(str(move.arguments)) // 4)
            cached = {"cache_read": sent // 2 * bool(move.turn), "cache_write": sent // 4}
            usage = Usage(input=sent, output=made, reasoning=min(made, REASONING_TOKENS), **cached)
            whole, events = replies.WRITERS[dialect.name](body["model"], move, usage)
        except (Refusal, *MALFORMED) as problem:
            return error(400, f"the scripted provider cannot answer: {problem}")
        self._log({"status": 200, "api": dialect.name, "turn": move.turn, "usage": usage.model_dump(exclude_none=True)})
        if not body.get("stream"):
            return web.json_response(whole, headers=MARK)
        return web.Response(body=b"".join(replies.frames(events)), content_type="text/event-stream", headers=MARK)

    async def serve(self, port: int, ready: Callable[[int], None]) -> None:
        try:
            server = await asyncio.get_running_loop().create_server(web.Server(self.answer), "127.0.0.1", port)
        except OSError as problem:
            raise Refusal(f"cannot listen on port {port}: {problem.strerror}. Choose another --port.") from problem
        ready(server.sockets[0].getsockname()[1])
        await server.serve_forever()
