"""One attempt in Harbor's Agent Trajectory Interchange Format. What is unknown is left out."""

from collections.abc import Mapping
from typing import Any

from orchestrator.analysis.transcripts import Step, read_transcript
from orchestrator.journal.row import Row

NOTES = "The steps are the agent's own output. The totals are the gateway's, and the outcome is the evaluator's."


def known(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def agent_step(step: Step) -> dict[str, Any]:
    results = [result.model_dump(exclude_none=True) for result in step.results]
    return known(
        source="agent",
        message=step.message,
        reasoning_content=step.reasoning_content,
        tool_calls=[call.model_dump() for call in step.tool_calls] or None,
        observation={"results": results} if results else None,
    )


def trajectory(row: Row, kind: str, plan_sha256: str, texts: Mapping[str, str]) -> dict[str, Any]:
    transcript = read_transcript(kind, texts.get("stdout", ""))
    steps = [{"source": "user", "message": texts.get("prompt.txt", "")}, *map(agent_step, transcript.steps.values())]
    usage = row.metering.observed if row.metering and row.tokens is not None else None
    return {
        "schema_version": "ATIF-v1.7",
        "session_id": f"{plan_sha256[:16]}-{row.trial_id}",
        "agent": known(name=kind, version=row.agent_version or "unknown", model_name=row.model),
        "steps": [{"step_id": number, **step} for number, step in enumerate(steps, 1)],
        "notes": NOTES,
        "final_metrics": known(
            total_prompt_tokens=usage and usage.input,
            total_completion_tokens=usage and usage.output,
            total_cached_tokens=usage and usage.cache_read,
            total_cost_usd=row.usd,
            total_steps=len(steps),
        ),
        "extra": {"unread_lines": transcript.unread_lines, "row": row.model_dump(mode="json")},
    }
