"""Reads usage, tool calls and the model's name out of a provider's reply, whole or as events. Pure."""

import json
import re
from contextlib import suppress
from typing import Any

from orchestrator.gateway.dialects import CHAT, MESSAGES, RESPONSES, Dialect
from orchestrator.plan.prices import Usage

SCRIPTED_ID, SCRIPTED_HEADER = "scripted-", "x-trialyard-scripted"
MALFORMED = (ValueError, TypeError, AttributeError, KeyError, RecursionError)
DEARER = ("priority", "fast", "ultrafast")


def sealed_parts(node: dict[str, Any]) -> list[str]:
    """Reasoning that is encrypted. When it is sent back, it counts as the tokens that it hides."""
    hidden = node.get("type") in ("redacted_thinking", "reasoning.encrypted")
    parts = (node.get("signature"), node.get("encrypted_content"), hidden and node.get("data"))
    return [part for part in parts if part and isinstance(part, str)]


class Reading:
    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self.model: str | None = None
        self.error: dict[str, Any] | None = None
        self.surcharge: str | None = None
        self.in_us = False  # which a workspace at Anthropic can ask for by default, at a tenth more
        self.scripted = False
        self.ended = False  # the reply says that it is complete
        self.sealed: list[str] = []
        self.calls: set[object] = set()
        self._counts: dict[str, Any] = {}
        self._final = False

    def event(self, block: bytes) -> bool:
        """Takes one server-sent event. True if it holds only usage."""
        data = b"\n".join(re.findall(rb"^data:(.*)", block, re.M)).strip()
        if data == b"[DONE]" and self.dialect is CHAT:
            self.ended = self._final = True
        return self.take(data, whole=False)

    def take(self, data: bytes, whole: bool) -> bool:
        with suppress(*MALFORMED):
            event = json.loads(data)
            inner = event.get("message" if self.dialect is MESSAGES else "response")
            reply = inner if isinstance(inner, dict) else event
            if error := reply.get("error") or (event.get("type") == "error" and event):
                self.error = error if isinstance(error, dict) else {"message": error}
            if reply.get("model"):
                self.model = ascii(reply["model"]).strip("'")[:200]
            self.scripted |= str(reply.get("id")).startswith(SCRIPTED_ID)
            self.ended |= whole
            {MESSAGES: self._messages, RESPONSES: self._responses, CHAT: self._chat}[self.dialect](event, reply)
            counts = reply.get("usage") or {}
            self._counts |= {name: count for name, count in counts.items() if count is not None}  # never a sum
            self._final |= self.ended and bool(counts)
            tiers = (reply.get("service_tier"), counts.get("service_tier"), counts.get("speed"))
            self.surcharge = next((tier for tier in tiers if tier in DEARER), self.surcharge)
            self.in_us |= counts.get("inference_geo") == "us"
            return bool(counts) and event.get("choices") == []
        return False

    def _messages(self, event: Any, reply: Any) -> None:
        self.ended |= bool(event.get("delta", {}).get("stop_reason")) or event.get("type") == "message_stop"
        for block in (*(reply.get("content") or ()), event.get("content_block", {}), event.get("delta", {})):
            self.sealed += sealed_parts(block)
            if block.get("type") == "tool_use":
                self.calls.add(block.get("id"))

    def _responses(self, event: Any, reply: Any) -> None:
        self.ended |= event.get("type") in ("response.completed", "response.incomplete", "response.failed")
        for item in (*(reply.get("output") or ()), event.get("item", {})):
            self.sealed += sealed_parts(item)
            if item.get("type", "").endswith("_call"):
                self.calls.add(item.get("call_id") or item.get("id"))

    def _chat(self, event: Any, reply: Any) -> None:
        for choice in reply.get("choices") or ():
            message = choice.get("message") or choice.get("delta") or {}
            self.ended |= bool(choice.get("finish_reason"))
            self.calls |= {call.get("id") for call in message.get("tool_calls") or ()} - {None, ""}
            self.sealed += [part for detail in message.get("reasoning_details") or () for part in sealed_parts(detail)]

    @property
    def usage(self) -> Usage | None:
        """None unless the provider gave final counts that make sense. No request has an input of zero."""
        with suppress(*MALFORMED):
            usage = anthropic_usage(self._counts) if self.dialect is MESSAGES else openai_usage(self._counts)
            return usage if self._final and usage.input else None
        return None


def anthropic_usage(counts: Any) -> Usage:
    read, written = counts.get("cache_read_input_tokens"), counts.get("cache_creation_input_tokens")
    usage = Usage(
        input=counts["input_tokens"] + (read or 0) + (written or 0),
        output=counts["output_tokens"],
        cache_read=read,
        cache_write=written,
        cache_write_long=(counts.get("cache_creation") or {}).get("ephemeral_1h_input_tokens"),
        reasoning=(counts.get("output_tokens_details") or {}).get("thinking_tokens"),
    )
    for step in counts.get("iterations") or ():
        if step["type"] != "message":  # such as compaction, which is billed and is outside the totals
            usage = usage.plus(anthropic_usage(step))
    return usage


def openai_usage(counts: Any) -> Usage:
    sent, made = ("prompt", "completion") if "prompt_tokens" in counts else ("input", "output")
    details, tokens = counts.get(f"{sent}_tokens_details") or {}, counts[f"{sent}_tokens"]
    return Usage(
        input=tokens,
        output=max(counts[f"{made}_tokens"], counts.get("total_tokens", 0) - tokens),  # some leave reasoning out
        cache_read=details.get("cached_tokens"),
        cache_write=details.get("cache_write_tokens"),
        cache_write_long=(details.get("cache_write_tokens_details") or {}).get("ttl_12h_tokens"),
        reasoning=(counts.get(f"{made}_tokens_details") or {}).get("reasoning_tokens"),
    )
