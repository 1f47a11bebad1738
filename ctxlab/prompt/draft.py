"""A draft is what assembly chose. This writes it out as messages, and accounts for it layer by layer."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ctxlab.layers.log import Log
from ctxlab.layers.memory import FactLine
from ctxlab.layers.recall.passages import Hit
from ctxlab.layers.steps import is_output
from ctxlab.layers.summaries.summary import Summary
from ctxlab.messages import Message, MessageDict
from ctxlab.policy import LAYERS, Policy
from ctxlab.prompt import recalled
from ctxlab.prompt.budget import Budget
from ctxlab.prompt.context import Layer
from ctxlab.prompt.recent import prefixed, shown
from ctxlab.prompt.sections import LABELS, section
from ctxlab.prompt.turns import Placed

_PREVIEW_CHARS = 500


class Front:
    """The facts and summaries of one prompt, as `sections` of text with their `sizes`."""

    def __init__(self, facts: Sequence[FactLine], summaries: Sequence[Summary], chinese: bool, budget: Budget) -> None:
        self.facts, self.summaries, self._chinese, self._budget = facts, summaries, chinese, budget
        parts = {"facts": [line.text for line in facts], "summaries": [each.text for each in summaries]}
        self.sections = {
            name: section(name, parts[name], chinese=chinese, labels=budget.policy.labels)
            for name in sorted(parts, reverse=not budget.policy.facts_first)
        }
        self.sizes = {name: budget.tokenizer.count(text) + 2 if text else 0 for name, text in self.sections.items()}
        self.tokens = sum(self.sizes.values())

    def shortened(self, facts: int | None = None) -> "Front":
        """Without its oldest summary, and with only so many `facts`."""
        return Front(self.facts[:facts], self.summaries[1:], self._chinese, self._budget)


def summaries_apart(policy: Policy) -> bool:
    """Whether summaries open the first user message. Recall can then displace them, and leave the system message be."""
    return policy.recall and policy.facts_first


@dataclass
class Draft:
    log: Log
    budget: Budget
    request: Message | None
    front: Front
    units: Sequence[Placed]  # newest first
    hits: Sequence[Hit]
    updates: Sequence[FactLine]
    marker: str
    asks: bool  # the input is a question about the past
    chinese: bool  # the language of the labels at the end

    def __post_init__(self) -> None:
        self._carrier, self._end = self._find_carrier(), self._last_sections()
        self._closing = self._volatile_end()

    def _last_sections(self) -> dict[str, str]:
        parts = {
            "recall": recalled.lines(self.hits, self.log, self.budget, self.chinese),
            "updates": [line.text for line in self.updates],
        }
        labels = self.budget.policy.labels
        return {name: section(name, lines, chinese=self.chinese, labels=labels) for name, lines in parts.items()}

    @property
    def volatile(self) -> int:
        """The number of last messages from the one with the volatile end on."""
        if not self._closing:
            return 0
        later = (message for unit, _ in self.units for message in unit.messages)
        return sum(message.index >= self._carrier.index for message in later) if self._carrier else 1

    def _opening(self) -> str:
        sections = self.front.sections
        front = [sections["facts"]] if summaries_apart(self.budget.policy) else sections.values()
        return _paragraphs(self.log.system, *front, self.marker if self.budget.policy.marker == "system" else "")

    def _find_carrier(self) -> Message | None:
        """The message that the volatile end opens. In a tool loop it is the last output, so the steps stay cached."""
        if not self.request or (last := self.units[0][0].messages[-1]) is self.request:
            return self.request
        return last if is_output(last, self.log.messages[last.index - 1]) else self.request

    def _volatile_end(self) -> str:
        policy = self.budget.policy
        closing = _paragraphs("" if policy.marker == "system" else self.marker, *self._end.values())
        if not (self.request and policy.labels and any(self._end.values())):
            return closing
        label = "output" if self._carrier is not self.request else "question" if self.asks else "input"
        return _paragraphs(closing, LABELS[label][self.chinese])

    def messages(self) -> list[MessageDict]:
        opening, closing = self._opening(), self._closing
        summaries = self.front.sections["summaries"] if summaries_apart(self.budget.policy) else ""
        messages = []
        for place in reversed(range(len(self.units))):
            unit, room = self.units[place]
            messages += shown(unit, self.budget, room, last=place == 0)
            if closing and unit.messages[-1] is self._carrier:
                messages[-1] = prefixed(closing, messages[-1])
        if summaries and messages and messages[0]["role"] == "user":
            messages[0] = prefixed(f"{summaries}\n", messages[0])
        elif summaries:
            messages.insert(0, {"role": "user", "content": summaries})
        if opening:
            messages.insert(0, {"role": "system", "content": opening})
        if closing and not self.request:
            messages.append({"role": "system", "content": closing})
        return self.budget.tokenizer.conform(messages)

    def layers(self, tokens: int) -> tuple[Layer, ...]:
        """The recent turns are charged with whatever of the prompt's `tokens` the other layers do not hold."""
        budget, log, front = self.budget, self.log, self.front.sections
        noted = [note.source for summary in self.front.summaries for note in summary.notes]
        recent = [message for unit, _ in reversed(self.units) for message in unit.messages]
        held: dict[str, tuple[Iterable[int], list[str]]] = {
            "system": (range(log.start), [self.marker]),
            "facts": (
                [line.source for line in (*self.front.facts, *self.updates)],
                [front["facts"], self._end["updates"]],
            ),
            "summaries": (noted, [front["summaries"]]),
            "recall": ([hit.message for hit in self.hits], [self._end["recall"]]),
        }
        sizes = {name: sum(map(budget.tokenizer.count, filter(None, texts))) for name, (_, texts) in held.items()}
        sizes["system"] = min(tokens, sizes["system"] + budget.fixed)
        sizes["recent"] = tokens - sum(sizes.values())
        held["system"][1].insert(0, log.system)
        previews = "\n".join([f"{message.speaker}: {message.text[:_PREVIEW_CHARS]}" for message in recent])
        held["recent"] = ([message.index for message in recent if message.index < len(log.messages)], [previews])
        return tuple(
            Layer(
                name,
                sizes[name],
                budget.allowance(name),
                tuple(sorted(set(held[name][0]))),
                _paragraphs(*held[name][1]),
            )
            for name in LAYERS
        )

    def excerpts(self) -> frozenset[int]:
        cut = {message.index for unit, room in self.units if unit.tokens > room for message in unit.messages}
        lengths: dict[int, int] = {}
        for hit in self.hits:
            lengths[hit.message] = lengths.get(hit.message, 0) + hit.end - hit.start
        return frozenset(cut | {index for index, size in lengths.items() if size < len(self.log.messages[index].text)})


def _paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))
