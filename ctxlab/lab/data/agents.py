"""Runs of an agent. Each call labels itself: the identifiers that it reuses had to be in the prompt before it."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ctxlab.lab.data.markup import code_ranges, identifiers
from ctxlab.lab.data.samples import Sample, Step
from ctxlab.messages import MessageDict, content_text, full_text
from ctxlab.transcripts.files import load_records

RUN_FILES = "*.traj.json"


def read_tau_bench(record: dict[str, Any]) -> Sample:
    """A run of tau-bench (Yao et al. 2024, MIT). Its task and reward are annotations, and are never read."""
    messages = [{key: value for key, value in each.items() if value is not None} for each in record["traj"]]
    name = f"task-{record['task_id']}-trial-{record.get('trial', 0)}"
    return Sample(id=name, messages=tuple(messages), steps=call_steps(messages), origin="tau-bench")


def read_coding_run(path: Path) -> Sample:
    """A run of mini-swe-agent: a command is the fenced block that ends a reply, and its output is the next message."""
    [record] = load_records(path)
    messages = [{"role": each["role"], "content": content_text(each)} for each in record["messages"]]
    steps = call_steps(_with_calls(messages))
    return Sample(id=path.name.split(".traj")[0], messages=tuple(messages), steps=steps, origin="coding-agent")


def as_tool_calls(run: Sample) -> Sample:
    """A coding agent's run with each command as a call of a `bash` tool, and each output as its result."""
    return run.model_copy(update={"messages": tuple(_with_calls(run.messages))})


def _with_calls(messages: Sequence[MessageDict]) -> list[MessageDict]:
    converted: list[MessageDict] = []
    for index, message in enumerate(messages):
        text = content_text(message)
        if converted and (calls := converted[-1].get("tool_calls")):
            message = {"role": "tool", "tool_call_id": calls[0]["id"], "content": text}
        elif message["role"] == "assistant" and index + 1 < len(messages) and (blocks := code_ranges(text)):
            start, end = blocks[-1]
            function = {"name": "bash", "arguments": json.dumps({"command": text[start:end].strip()})}
            call = {"id": f"call_{index}", "type": "function", "function": function}
            message = {
                "role": "assistant",
                "content": text[: text.rfind("```", 0, start)].strip(),
                "tool_calls": [call],
            }
        converted.append(message)
    return converted


def call_steps(messages: Sequence[MessageDict]) -> tuple[Step, ...]:
    """A step for each message whose tool calls reuse an identifier from earlier."""
    steps, seen = [], set[str]()
    for index, message in enumerate(messages):
        called = identifiers(arguments_text(message))
        if reused := [name for name in called if name in seen]:
            steps.append(Step(reply=index, identifiers=tuple(reused)))
        seen.update(called, identifiers(content_text(message) if called else full_text(message)))
    return tuple(steps)


def arguments_text(message: MessageDict) -> str:
    """The values of a message's tool calls, one a line, without JSON's keys and escapes."""
    lines: list[str] = []
    for call in message.get("tool_calls") or ():
        arguments = call.get("function", {}).get("arguments", "")
        try:
            lines += _leaves(json.loads(arguments) if isinstance(arguments, str) else arguments)
        except (ValueError, RecursionError):  # models do write arguments that are not JSON
            lines.append(str(arguments))
    return "\n".join(lines)


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _leaves(inner)
    else:
        yield str(value)
