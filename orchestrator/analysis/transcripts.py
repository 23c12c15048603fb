"""Reads an agent's output as steps. The agent wrote it, so it is an account and no evidence."""

from collections.abc import Callable
from typing import Any

from pydantic import BaseModel, JsonValue
from pydantic_core import from_json


class ToolCall(BaseModel):
    tool_call_id: str
    function_name: str
    arguments: dict[str, JsonValue]


class Result(BaseModel):
    source_call_id: str
    content: str
    extra: dict[str, JsonValue] | None = None


class Step(BaseModel):
    message: str = ""
    reasoning_content: str | None = None
    tool_calls: list[ToolCall] = []
    results: list[Result] = []


class Transcript:
    def __init__(self) -> None:
        self.steps: dict[object, Step] = {}  # by the id of a reply
        self.unread_lines = 0
        self._callers: dict[str, Step] = {}

    def add(self, reply: object, **parts: Any) -> None:
        """A CLI may print one reply in several parts."""
        new = Step(**parts)
        step = self.steps.setdefault(reply, Step())
        step.message += new.message
        if new.reasoning_content:
            step.reasoning_content = (step.reasoning_content or "") + new.reasoning_content
        step.tool_calls += new.tool_calls
        self._callers |= {call.tool_call_id: step for call in new.tool_calls}

    def call(self, reply: object, call_id: str, name: str, arguments: Any) -> None:
        self.add(reply, tool_calls=[ToolCall(tool_call_id=call_id, function_name=name, arguments=arguments)])

    def answer(self, call_id: str, content: Any, **extra: Any) -> None:
        if isinstance(content, list):
            content = "\n".join(part.get("text") or f"[{part['type']}]" for part in content)
        self._callers[call_id].results.append(Result(source_call_id=call_id, content=content, extra=extra or None))


def codex(event: Any, into: Transcript) -> None:
    if not event["type"].startswith("item."):
        return
    item = dict(event["item"])
    name, kind, done = item.pop("id"), item.pop("type"), event["type"] == "item.completed"
    if kind in ("agent_message", "reasoning"):
        if done:
            into.add(name, **{"message" if kind == "agent_message" else "reasoning_content": item["text"]})
    elif kind != "error":
        output, ending = item.pop("aggregated_output", ""), {k: item.pop(k) for k in {"exit_code", "status"} & {*item}}
        if name not in into.steps:  # a command that never ended has only its start
            into.call(name, name, kind, item)
        if done:
            into.answer(name, output, **dict(sorted(ending.items())))


def claude_code(event: Any, into: Transcript) -> None:
    if event["type"] not in ("assistant", "user"):
        return
    message = event["message"]
    for part in message["content"]:
        if part["type"] == "tool_result":
            into.answer(part["tool_use_id"], part.get("content", ""), is_error=part.get("is_error", False))
        elif part["type"] == "tool_use":
            into.call(message["id"], part["id"], part["name"], part["input"])
        elif event["type"] == "assistant":
            into.add(message["id"], message=part.get("text", ""), reasoning_content=part.get("thinking"))


READERS: dict[str, Callable[[Any, Transcript], None]] = {"codex": codex, "claude-code": claude_code}


def read_transcript(kind: str, output: str) -> Transcript:
    """Output that is no stream of events becomes one step."""
    transcript = Transcript()
    for line in filter(str.strip, output.split("\n")) if kind in READERS else ():
        try:
            READERS[kind](from_json(line, allow_inf_nan=False), transcript)
        except (ValueError, LookupError, TypeError, AttributeError):
            transcript.unread_lines += 1
    if not transcript.steps:
        transcript = Transcript()
        transcript.add(None, message=output)
    return transcript
