"""Checks an agent's request, rewrites it for the provider, and bounds what it can use. Pure."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from orchestrator.gateway import dialects
from orchestrator.gateway.dialects import CHAT, MESSAGES, RESPONSES, Dialect
from orchestrator.gateway.readings import sealed_parts
from orchestrator.plan.prices import Price
from orchestrator.plan.providers import Provider
from orchestrator.plan.records import digest

MAX_VALUES = 1_000_000
LEAST_OUTPUT = 16  # some servers round a smaller limit up
STANDARD_TIERS = {"api.openai.com": "default", "api.anthropic.com": "standard_only"}  # an account's default may not be


class Denied(Exception):
    def __init__(self, reason: str, status: int = 403) -> None:
        super().__init__(reason)
        self.status = status


@dataclass(frozen=True)
class Terms:
    provider: Provider
    prices: Mapping[str, Price]  # of the models that are allowed
    max_output_tokens: int
    unseal: Callable[[str], int | None]  # the most tokens that an encrypted part can hold, if it came from here


@dataclass(frozen=True)
class Screened:
    dialect: Dialect
    body: bytes
    model: str
    input_tokens: int
    output_tokens: int
    nano_usd: int | None
    hide_usage: bool  # we asked for a usage chunk that the agent does not expect
    settings: dict[str, str | None]
    unbounded: str | None  # what made it reserve the whole context window


def screen(dialect: Dialect, raw: bytes, terms: Terms, describe: bool = False) -> Screened:
    """The body is encoded anew, so the provider cannot read in it anything that we did not."""
    if sum(map(raw.count, (b",", b"[", b"{"))) > MAX_VALUES:
        raise Denied(f"a request may hold {MAX_VALUES} values", 413)
    try:
        body = {name: value for name, value in json.loads(raw).items() if value is not None}
        model = check_fields(dialect, body, terms)
        survey = Survey(dialect, terms, terms.prices[model])
        survey.visit([body.get("input"), *(value for name, value in body.items() if name not in dialects.DATA)])
        output = clamp(dialect, body, terms)
        hide_usage = pin(dialect, body, terms.provider)
        encoded = json.dumps(body, separators=(",", ":"), allow_nan=False).encode()
        settings = settings_of(body, output) if describe else {}
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise Denied(f"the body is not a well-formed {dialect.name} request", 400) from error
    bound = max(len(encoded) + terms.provider.input_allowance_tokens + survey.extra, survey.floor)
    cost = terms.prices[model].worst(bound, output := max(output, LEAST_OUTPUT), survey.long_cache)
    return Screened(dialect, encoded, model, bound, output, cost, hide_usage, settings, survey.unbounded)


def check_fields(dialect: Dialect, body: dict[str, Any], terms: Terms) -> str:
    if (model := body.get("model")) not in terms.prices:
        raise Denied(f"the plan allows {', '.join(terms.prices)}, and not the model {model!r:.80}; see other_models")
    for name, value in body.items():
        if name not in dialect.fields and name not in dialect.output_fields:
            raise Denied(f"the field {name!r:.80} is not allowed")
        if name in dialects.HARMLESS and value not in dialects.HARMLESS[name]:
            raise Denied(f"{name} = {value!r:.80} is not allowed")
    if body.get("reasoning", {}).get("mode") not in (None, "standard"):
        raise Denied("reasoning.mode is not allowed")
    for item in body["input"] if isinstance(body.get("input"), list) else ():
        given = {name for name, value in item.items() if value or (name == "content" and value is not None)}
        if "id" in given and (given <= {"id", "type", "role", "status", "summary"} or not given & {"type", "role"}):
            raise Denied("an input item refers to stored state; send its content, or its encrypted_content")
    return str(model)


class Survey:
    """Walks a body for what reaches outside it, and for input that its bytes do not bound."""

    def __init__(self, dialect: Dialect, terms: Terms, price: Price) -> None:
        self.dialect, self.terms, self.price = dialect, terms, price
        self.extra = self.floor = 0
        self.long_cache = False
        self.unbounded: str | None = None

    def visit(self, values: list[Any]) -> None:
        for value in values:
            if isinstance(value, dict):
                self.inspect(value)
                self.visit([inner for name, inner in value.items() if name not in dialects.DATA])
            elif isinstance(value, list):
                self.visit(value)

    def inspect(self, node: dict[str, Any]) -> None:
        kind = node.get("type")
        if kind is not None and kind not in self.dialect.types:
            raise Denied(f"the type {kind!r:.80} is not allowed")
        if kind == "tool_search" and node.get("execution") != "client":
            raise Denied("tool_search must run in the client")
        for name, value in node.items():
            if name != name.casefold() and name.casefold() in ("type", "url", "image_url", "ttl", *dialects.OUTSIDE):
                raise Denied(f"the field {name!r:.80} is not allowed")  # some parsers ignore letter case
            link = name in ("url", "image_url") or (name == "file_data" and ":" in str(value)[:32])
            if (name in dialects.OUTSIDE and value) or (link and isinstance(value, str) and value[:5] != "data:"):
                raise Denied(f"{name} reaches outside the request; send the content itself")
        self.long_cache |= node.get("ttl") not in (None, "5m", "30m")
        if kind in dialects.IMAGES or "image_url" in node:
            self.opaque("an image with no image_tokens", self.price.image_tokens)
        elif kind in dialects.DOCUMENTS or "file_data" in node:
            self.opaque("a document or a deferred tool", None)
        for part in sealed_parts(node):
            if (tokens := self.terms.unseal(part)) is not None:
                self.extra -= len(part)
            self.opaque("encrypted content from elsewhere", tokens)

    def opaque(self, what: str, tokens: int | None) -> None:
        if tokens is not None:
            self.extra += tokens
        elif self.price.context_tokens:
            self.floor, self.unbounded = self.price.context_tokens, what
        else:
            raise Denied(f"the cost of {what} has no bound unless the manifest gives the model's context_tokens")


def clamp(dialect: Dialect, body: dict[str, Any], terms: Terms) -> int:
    asked = [body.pop(name) for name in dialect.output_fields if name in body]
    if any(type(count) is not int or count < 1 for count in asked):
        raise Denied("a limit on output must be a positive whole number", 400)
    output: int = min([*asked, terms.max_output_tokens])
    body.update(dict.fromkeys(chat_fields(terms.provider) if dialect is CHAT else dialect.output_fields, output))
    if (
        dialect is MESSAGES
        and output < max(asked, default=0)
        and body.get("thinking", {}).get("budget_tokens", 0) >= output
    ):
        body["thinking"]["budget_tokens"] = output - 1
    return output


def chat_fields(provider: Provider) -> tuple[str, ...]:
    """Servers ignore the name that they do not know, so they get both. OpenAI's own refuse the older."""
    if provider.output_limit_field:
        return (provider.output_limit_field,)
    ours = provider.host.endswith((".openai.com", ".azure.com", ".azure-api.net"))
    return CHAT.output_fields[ours:]


def pin(dialect: Dialect, body: dict[str, Any], provider: Provider) -> bool:
    """Sets what must not be left to a default. True if it asked for usage, and the agent had not."""
    if tier := STANDARD_TIERS.get(".".join(provider.host.split(".")[-3:])):
        body["service_tier"] = tier
    if dialect is RESPONSES or "store" in body:
        body["store"] = False
    if dialect is CHAT and body.get("stream"):
        asked, body["stream_options"] = body.get("stream_options", {}).get("include_usage"), {"include_usage": True}
        return not asked
    return False


def settings_of(body: dict[str, Any], output: int) -> dict[str, str | None]:
    """As sent, whatever the agent's flags say. What it did not send is None."""
    turns = body.get("messages") or body.get("input") or ()
    items = [] if isinstance(turns, str) else [item for item in turns if isinstance(item, dict)]
    system = [body[name] for name in ("system", "instructions") if name in body]
    system += [item["content"] for item in items if item.get("role") in ("system", "developer") and "content" in item]
    tools = body.get("tools") or [item["tools"] for item in items if "tools" in item]
    settings = {
        "effort": body.get("reasoning_effort")
        or (body.get("reasoning") or body.get("output_config", {})).get("effort"),
        "temperature": body.get("temperature"),
        "top_p": body.get("top_p"),
        "max_output_tokens": output,
        "system_prompt_sha256": digest(system) if system else None,
        "tools_sha256": digest(tools) if tools else None,
    }
    return {name: None if value is None else ascii(value).strip("'")[:64] for name, value in settings.items()}
