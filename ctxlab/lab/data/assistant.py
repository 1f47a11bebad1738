"""Seeded generators of chats with an assistant that writes Markdown and code, and of an agent's runs."""

import json
import random
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.resources import files
from itertools import cycle, product
from typing import Any

from ctxlab.lab.data.agents import call_steps
from ctxlab.lab.data.samples import Question, Quote, Sample, Value
from ctxlab.messages import MessageDict

_EPISODES = {"rules": 2, "facts": 3, "functions": 2, "advice": 2}  # how many of each a chat has
_LABELLED_SHARE = 0.6  # of the rounds; the rest come after every answer, so that no window holds one by luck
_SERVICES = ("billing", "search", "mailer", "gateway", "reports", "uploads", "accounts", "calendar")


def assistant_chat(name: str, rounds: int, draw: random.Random) -> Sample:
    """Standing instructions, facts, functions that are written twice, and advice, among routine Markdown replies."""
    phrases = tomllib.loads(files("ctxlab.lab.data").joinpath("phrases/assistant.toml").read_text("utf-8"))
    chat = _AssistantChat(phrases, draw)
    writers = {"rules": chat.rule, "facts": chat.fact, "functions": chat.function, "advice": chat.advice}
    episodes = [
        writers[kind](entry) for kind, count in _EPISODES.items() for entry in draw.sample(phrases[kind], count)
    ]
    routine, labelled_rounds = chat.routine(), int(rounds * _LABELLED_SHARE)
    while episodes:
        episode = draw.choice(episodes)
        if next(episode, None) is None:
            episodes.remove(episode)
        elif len(chat.messages) // 2 + len(episodes) < labelled_rounds:
            next(routine)
    while len(chat.messages) < 2 * rounds:
        next(routine)
    questions = sorted(chat.questions, key=lambda question: question.evidence)
    labels = {"questions": questions, "values": chat.values, "system": phrases["system"]}
    return Sample.model_validate({"id": name, "messages": chat.messages, "origin": "synthetic", **labels})


@dataclass
class _AssistantChat:
    """An episode yields after each of its rounds, so that other rounds can come between them."""

    phrases: dict[str, Any]
    draw: random.Random
    messages: list[MessageDict] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)
    values: list[Value] = field(default_factory=list)

    def _round(self, said: str, reply: str = "") -> int:
        """Add a round, and give the index of the user's message."""
        reply = reply or self.draw.choice(self.phrases["noted"])
        self.messages += [{"role": "user", "content": said}, {"role": "assistant", "content": reply}]
        return len(self.messages) - 2

    def _ask(self, text: str, kind: str, index: int, needed: str) -> None:
        start = self.messages[index]["content"].index(needed)
        quote = Quote(message=index, start=start, end=start + len(needed), exact=kind == "code")
        self.questions.append(Question(text=text, evidence=(index,), quotes=(quote,), kind=kind, scoring="judge"))

    def rule(self, entry: dict[str, str]) -> Iterator[int]:
        yield (index := self._round(entry["say"]))
        self._ask(entry["ask"], "standing", index, entry["say"])

    def advice(self, entry: dict[str, str]) -> Iterator[int]:
        yield (index := self._round(entry["say"], entry["reply"]))
        self._ask(entry["ask"], "advice", index + 1, entry["reply"])

    def fact(self, entry: dict[str, Any]) -> Iterator[int]:
        value, old = self.draw.sample(entry["values"], 2)
        if changed := self.draw.random() < 0.5:
            yield self._round(_filled(entry["say"], v=old))
        yield (index := self._round(_filled(entry["change" if changed else "say"], v=value)))
        stale = (old,) if changed else ()
        self.questions.append(
            Question(text=entry["ask"], answers=(value,), evidence=(index,), kind="asked", stale=stale)
        )
        self.values.append(Value(text=value, source=index))
        yield self._round(entry["prompt"], _filled(entry["use"], v=value))

    def function(self, entry: dict[str, str]) -> Iterator[int]:
        self._round(entry["ask"], f"Here is a simple version:\n\n```python\n{entry['first']}\n```")
        reply = f"You're right. This version fixes that:\n\n```python\n{entry['second']}\n```"
        yield (index := self._round(entry["reject"], reply))
        self._ask(entry["order"], "code", index + 1, entry["second"])

    def routine(self) -> Iterator[int]:
        phrases, draw = self.phrases, self.draw
        pairs = list(product(phrases["topics"], phrases["layouts"]))
        for (topic, *points), layout in cycle(draw.sample(pairs, len(pairs))):
            body = _filled(layout, topic=topic, **dict(zip("abc", points, strict=True)))
            reply = "\n\n".join((draw.choice(phrases["openers"]), body, draw.choice(phrases["closers"])))
            yield self._round(_filled(draw.choice(phrases["requests"]), topic=topic), reply)


def _filled(template: str, **slots: str) -> str:
    return re.sub(r"<(\w+)>", lambda slot: slots[slot[1]], template)


def agent_run(name: str, rounds: int, draw: random.Random) -> Sample:
    """An agent checks builds, and then acts on ids that it was given many long outputs before."""
    ticket = f"OPS-{draw.randrange(1000, 10_000)}"
    task = f"Test every build, roll back those that fail, and then close {ticket}."
    messages: list[MessageDict] = [{"role": "user", "content": task}]

    def call(tool: str, result: Any, **arguments: str) -> None:
        id, function = f"call_{len(messages)}", {"name": tool, "arguments": json.dumps(arguments)}
        calling = {
            "role": "assistant",
            "content": "",
            "tool_calls": [{"id": id, "type": "function", "function": function}],
        }
        content = result if isinstance(result, str) else json.dumps(result, indent=1)
        messages.extend([calling, {"role": "tool", "tool_call_id": id, "content": content}])

    services = [
        f"{_SERVICES[place % len(_SERVICES)]}-{place // len(_SERVICES) + 1}" for place in range(rounds * 2 // 5)
    ]
    builds = {service: f"bld_{draw.getrandbits(24):06x}" for service in services}
    call("list_builds", [{"service": service, "build_id": build} for service, build in builds.items()])
    failed = {}
    for service in draw.sample(services, len(services)):
        release = f"rel_{draw.getrandbits(24):06x}"
        call("get_build", {"service": service, "state": "live", "previous_release": release}, build_id=builds[service])
        lines = [f"tests/test_{service.partition('-')[0]}.py::test_case_{number} PASSED" for number in range(1, 11)]
        if draw.random() < 0.4:
            place, failed[service] = draw.randrange(len(lines)), release
            lines[place] = lines[place].replace("PASSED", "FAILED - AssertionError: expected 200, got 503")
        call("run_tests", "\n".join(lines), build_id=builds[service])
    for service, release in failed.items():
        call("roll_back", {"service": service, "state": "rolled back"}, build_id=builds[service], release_id=release)
    call("close_ticket", {"state": "closed"}, ticket=ticket)
    messages.append({"role": "assistant", "content": f"I rolled back {len(failed)} builds and closed {ticket}."})
    system = "You are a release agent. Use the tools, and never invent an id."
    return Sample(id=name, messages=tuple(messages), steps=call_steps(messages), system=system, origin="synthetic")
