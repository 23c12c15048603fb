"""Writes a move in each API's own form: as one object, and as the events of a stream."""

import json
import secrets
from typing import Any

from orchestrator.gateway.readings import SCRIPTED_ID
from orchestrator.plan.prices import Usage
from orchestrator.scripted.script import Move

Json = dict[str, Any]
Forms = tuple[Json, list[Json]]
DONE = "The script has ended."


def new_id() -> str:
    return SCRIPTED_ID + secrets.token_hex(8)


def messages(model: str, move: Move, usage: Usage) -> Forms:
    read, written = usage.cache_read or 0, usage.cache_write or 0
    counts = {"input_tokens": usage.input - read - written, "output_tokens": usage.output}
    counts |= {"cache_read_input_tokens": read, "cache_creation_input_tokens": written}
    thought = {"type": "thinking", "thinking": "Following the script.", "signature": secrets.token_hex(200)}
    steps = [
        {"type": "thinking_delta", "thinking": thought["thinking"]},
        {"type": "signature_delta", "signature": thought["signature"]},
    ]
    block: Json = {"type": "text", "text": DONE}
    empty, delta, stop = block | {"text": ""}, {"type": "text_delta", "text": DONE}, "end_turn"
    if move.tool:
        block = {"type": "tool_use", "id": f"toolu_{secrets.token_hex(8)}", "name": move.tool, "input": move.arguments}
        block["caller"] = {"type": "direct"}
        empty, stop = block | {"input": {}}, "tool_use"
        delta = {"type": "input_json_delta", "partial_json": json.dumps(move.arguments)}
    head = {"id": new_id(), "type": "message", "role": "assistant", "model": model}
    events: list[Json] = [
        {"type": "message_start", "message": head | {"content": [], "usage": counts | {"output_tokens": 1}}}
    ]
    for index, (start, deltas) in enumerate([(thought | {"thinking": "", "signature": ""}, steps), (empty, [delta])]):
        events.append({"type": "content_block_start", "index": index, "content_block": start})
        events += [{"type": "content_block_delta", "index": index, "delta": each} for each in deltas]
        events.append({"type": "content_block_stop", "index": index})
    events.append({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": usage.output}})
    events.append({"type": "message_stop"})
    return head | {"content": [thought, block], "stop_reason": stop, "usage": counts}, events


def openai_counts(usage: Usage, sent: str, made: str) -> Json:
    return {
        f"{sent}_tokens": usage.input,
        f"{sent}_tokens_details": {"cached_tokens": usage.cache_read, "cache_write_tokens": usage.cache_write},
        f"{made}_tokens": usage.output,
        f"{made}_tokens_details": {"reasoning_tokens": usage.reasoning},
        "total_tokens": usage.total,
    }


def responses(model: str, move: Move, usage: Usage) -> Forms:
    call = {"id": f"fc_{secrets.token_hex(8)}", "call_id": new_id(), "name": move.tool, "status": "completed"}
    if not move.tool:
        text = {"type": "output_text", "text": DONE, "annotations": []}
        item: Json = {"type": "message", "id": new_id(), "role": "assistant", "status": "completed", "content": [text]}
    elif isinstance(move.arguments, str):
        item = {"type": "custom_tool_call", **call, "input": move.arguments}
    else:
        item = {"type": "function_call", **call, "arguments": json.dumps(move.arguments)}
    items = [{"type": "reasoning", "id": new_id(), "summary": [], "encrypted_content": secrets.token_hex(200)}, item]
    head = {"id": new_id(), "object": "response", "created_at": 0, "model": model}
    whole = head | {"status": "completed", "output": items, "usage": openai_counts(usage, "input", "output")}
    return whole, [
        {"type": "response.created", "response": head | {"status": "in_progress", "output": []}},
        *({"type": "response.output_item.done", "output_index": n, "item": each} for n, each in enumerate(items)),
        {"type": "response.completed", "response": whole},
    ]


def chat(model: str, move: Move, usage: Usage) -> Forms:
    call = {
        "index": 0,
        "id": new_id(),
        "type": "function",
        "function": {"name": move.tool, "arguments": json.dumps(move.arguments)},
    }
    message = {"role": "assistant", **({"content": None, "tool_calls": [call]} if move.tool else {"content": DONE})}
    stop, counts = "tool_calls" if move.tool else "stop", openai_counts(usage, "prompt", "completion")
    head = {"id": new_id(), "object": "chat.completion.chunk", "created": 0, "model": model}
    whole = head | {"object": "chat.completion", "choices": [{"index": 0, "message": message, "finish_reason": stop}]}
    return whole | {"usage": counts}, [
        head | {"choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        head | {"choices": [{"index": 0, "delta": {}, "finish_reason": stop}]},
        head | {"choices": [], "usage": counts},
    ]


WRITERS = {"messages": messages, "responses": responses, "chat": chat}


def frames(events: list[Json]) -> list[bytes]:
    """Chat's events have no type, and end with a word of their own."""
    lines = [
        (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}" for event in events
    ]
    return [f"{line}\n\n".encode() for line in (*lines, *["data: [DONE]"] * ("type" not in events[0]))]
