"""Assembly: from a log and its memory to one prompt within the budget.

The prompt is a stable front (system prompt, facts, summaries), the recent turns, and a volatile end (the state
marker, recall, fact updates) inside its last message. A KV cache holds everything before that end.
Room goes in this order: system prompt, input, latest exchange, marker, front, updates, recall, earlier turns.
Summaries come after recall, like the earlier turns, when a question is about the past.
"""

from functools import cached_property
from typing import NamedTuple

from ctxlab.errors import BudgetError
from ctxlab.layers.log import Log
from ctxlab.layers.memory import NO_MEMORY, FactLine, Memory
from ctxlab.layers.recall import Hit, HybridRetriever
from ctxlab.messages import Message, MessageDict
from ctxlab.prompt import facts
from ctxlab.prompt.budget import Budget
from ctxlab.prompt.context import Context
from ctxlab.prompt.draft import Draft, Front, summaries_apart
from ctxlab.prompt.front import facts_room, front_room
from ctxlab.prompt.sections import LABELS
from ctxlab.prompt.selection import Selection
from ctxlab.prompt.turns import Parts, Placed, Turns, whole_in
from ctxlab.text.words import has_chinese

_LABEL_TOKENS = 20
# Shares of the room.
_UPDATES = 0.1
_BESIDE_EXCHANGE = 0.15  # what recall keeps beside a long last exchange, unless the input points back


class Present(NamedTuple):
    """What assembly is told about the present: the dialogue state, and a question that has not been added."""

    state: str
    marker: str
    question: Message | None = None


class Prompt:
    """Messages within the budget. Their `context`, which the lab seldom needs, must be read before the log changes."""

    def __init__(self, assembly: "_Assembly", draft: Draft, messages: list[MessageDict], tokens: int) -> None:
        self._assembly, self._draft, self.messages, self._tokens = assembly, draft, messages, tokens
        self._ranked = assembly.selection.ranked if assembly.selection else ()
        retriever = assembly.log.retriever
        self.warning = retriever.failure if self._ranked and isinstance(retriever, HybridRetriever) else ""

    @property
    def stable(self) -> int:
        return self._assembly.stable(self._draft, self.messages)

    def why(self, index: int) -> str:
        return self.context.why(index)

    @cached_property
    def context(self) -> Context:
        assembly, draft = self._assembly, self._draft
        budget, selection = assembly.budget, assembly.selection
        return Context(
            self.messages,
            self._tokens,
            budget.policy.budget,
            assembly.present.state,
            draft.layers(self._tokens),
            tools=budget.tools,
            reply=budget.policy.reply,
            stable=self.stable,
            size=len(assembly.log.messages),
            folded=assembly.memory.folded,
            excerpts=draft.excerpts(),
            need=selection.need.kind if selection else "none" if budget.policy.recall else "off",
            ranking=tuple(self._ranked),
            system=assembly.log.system,
            model=budget.tokenizer.model,
            warning=self.warning,
        )


def assemble(memory: Memory, log: Log, budget: Budget, present: Present) -> Prompt:
    """Layers plan with each message's own count. The template's count decides, and any excess is taken back."""
    assembly, limit, room = _Assembly(memory, log, budget, present), budget.policy.budget, budget.room
    while True:
        draft = assembly.draft(room)
        messages = draft.messages()
        if (tokens := budget.count(messages)) <= limit:
            return Prompt(assembly, draft, messages, tokens)
        last, is_request = assembly.turns.units[0], assembly.turns.ends_with_request
        if room <= 0 or (is_request and last.tokens > 2 * limit):
            what = "current message" if is_request else "latest turn"
            sizes = f"takes {tokens - budget.fixed} tokens and the system prompt {budget.fixed}"
            raise BudgetError(f"the {what} {sizes}; the budget is {limit}")
        room -= max(tokens - limit, (budget.room - room) // 2)


class _Assembly:
    def __init__(self, memory: Memory, log: Log, budget: Budget, present: Present) -> None:
        self.memory, self.log, self.budget, self.present, self.policy = memory, log, budget, present, budget.policy
        self.turns = turns = Turns(memory, log, budget, present.question)
        self.front = self._whole_front()
        self.selection = None
        if turns.request and log.retriever and self.policy.recall and self.policy.recall_share:
            self.selection = Selection(log, budget, turns.request, in_loop=not turns.ends_with_request)
        self.asks = bool(self.selection and self.selection.asks)
        self.chinese = has_chinese(turns.request.text) if turns.request else log.chinese
        labels = (LABELS[name][self.chinese] for name in ("recall", "best", "input"))
        self.labels = sum(budget.tokenizer.count(label) + 2 for label in labels)

    def draft(self, room: int) -> Draft:
        # What cannot give way: the input and the latest exchange, the marker, the front.
        latest = self._latest(room)
        room -= sum(latest.values())
        marker, marker_tokens = self._marker(room)
        room -= marker_tokens
        front = self._fitted_front(room)
        room -= front.tokens

        # Recall, which a question about the past may take the summaries' room for.
        lent = front.sizes["summaries"] * self._lends_summaries()
        is_everything = not self.memory.folded and self._is_everything(self.turns.with_earlier(latest, room))
        hits = {} if is_everything else self._hits(front, latest, room + lent)
        spent = sum(hits.values()) + self.labels * bool(hits)
        while hits and lent and front.summaries and spent > room - self._owed(latest):
            shorter = front.shortened()
            front, room = shorter, room + front.tokens - shorter.tokens

        # Earlier turns get the rest. One that drops out may need an update for its facts, so repeat until both settle.
        room, reserved = room - spent, 0
        while True:
            units = self.turns.with_earlier(latest, room - reserved, hits)
            updates, needed = self._updates(front, units, room - self.labels * (not hits))
            needed += self.labels * bool(updates and not hits)
            if needed <= reserved:
                break
            reserved = needed
        raw = whole_in(units)
        kept = [hit for hit in hits if hit.message not in raw]
        return Draft(
            self.log, self.budget, self.turns.request, front, units, kept, updates, marker, self.asks, self.chinese
        )

    def stable(self, draft: Draft, messages: list[MessageDict]) -> int:
        """How many of a draft's messages the next prompt will open with: those before anything cut to fit this one."""
        if not self.policy.stable_front or self.policy.marker == "system" or draft.front.facts != self.front.facts:
            return 0
        cut = [tokens != self.budget.cost(unit) for unit, tokens in draft.units]
        if draft.front is not self.front or len(draft.units) < len(self.turns.units) or any(cut[1:]):
            return int(bool(messages) and messages[0]["role"] == "system")
        return max(0, len(messages) - max(draft.volatile, len(draft.units[0][0].messages) if any(cut) else 0))

    def _whole_front(self) -> Front:
        memory, log, budget = self.memory, self.log, self.budget
        summaries = [summary for summary in memory.summaries if summary.text]
        if self.policy.stable_front:
            # The result is kept with the memory, so that no other takes that id.
            key = "front", id(memory), id(budget)
            return log.once(key, lambda: (Front(memory.facts, summaries, memory.chinese, budget), memory))[0]
        room = facts_room(front_room(memory, log, budget), _LABEL_TOKENS // 2, log, budget)
        return Front(facts.choose_facts(log, budget, room), summaries, log.chinese, budget)

    def _latest(self, room: int) -> Parts:
        recall = 0
        if self.selection and self.memory.folded:
            ordinary = min(self.selection.allowance, int(_BESIDE_EXCHANGE * self.budget.room))
            recall = self.selection.allowance if self.asks else max(ordinary, self.selection.working)
        front, cards = self.front.tokens, self.front.sizes["facts"]
        return self.turns.latest(room, facts=cards, front=front + 2 * _LABEL_TOKENS, recall=recall)

    def _marker(self, room: int) -> tuple[str, int]:
        marker = self.present.marker
        cost = self.budget.tokenizer.count(marker) + 2
        wanted = marker and (self.turns.request or self.policy.marker == "system")
        return (marker, cost) if wanted and cost <= room else ("", 0)

    def _fitted_front(self, room: int) -> Front:
        """The front, less what an outsize input leaves no room for."""
        front = self.front
        while front.tokens > room and (front.facts or front.summaries):
            front = front.shortened(None if front.summaries else len(front.facts) * 3 // 4)
        return front

    def _lends_summaries(self) -> bool:
        points_back = self.selection is not None and self.selection.need.kind == "memory"
        return points_back and self.policy.lend and summaries_apart(self.policy)

    def _is_everything(self, units: list[Placed]) -> bool:
        said = len(self.log.messages) - self.log.start + bool(self.present.question)
        return len(whole_in(units)) == said

    def _owed(self, latest: Parts) -> int:
        """What is left of the recent share, which recall may not displace."""
        return max(0, self.budget.allowance("recent") - sum(latest.values()))

    def _hits(self, front: Front, latest: Parts, room: int) -> dict[Hit, int]:
        """What recall fetches, with the tokens of each, from outside the turns that stay however much it spends."""
        if not (selection := self.selection) or not (selection.ranking or selection.working):
            return {}
        owed = self._owed(latest)
        if facts.changed(self.memory, self.log, self.budget):
            room -= self._updates(front, self.turns.with_earlier(latest, 0), room)[1]
        room -= self.labels
        staying = self.turns.with_earlier(latest, max(owed, room - selection.allowance - selection.working))
        free = room - sum(tokens for unit, tokens in staying if unit.end not in latest)
        kept = front.sections["facts"] if self._lends_summaries() else "\n".join(front.sections.values())
        return selection.choose(whole_in(staying), kept, room - owed, free)

    def _updates(self, front: Front, units: list[Placed], room: int) -> tuple[list[FactLine], int]:
        """The facts that have changed since the front was written, and their tokens."""
        is_everything = self.memory is NO_MEMORY and self._is_everything(units)  # then no fact need be read yet
        if is_everything or not (changed := facts.changed(self.memory, self.log, self.budget)):
            return [], 0
        room = min(room, int(_UPDATES * self.budget.room))
        lines = facts.updates(changed, self.memory, front.facts, self.budget, whole_in(units), room)
        return lines, sum(self.budget.tokenizer.count(line.text) + 1 for line in lines)
