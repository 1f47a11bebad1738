"""Assembly: from a log and its memory to one prompt within the budget.

The prompt is a stable front (system prompt, facts, summaries), the recent turns, and a volatile end (the state
marker, recall, fact updates) inside the current user message. A KV cache holds everything before that end.
Room goes in this order: system prompt, input, latest exchange, marker, front, updates, recall, earlier turns.
Summaries that borrow recall's room come after recall, like the earlier turns, when a question is about the past.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ctxlab.errors import BudgetError
from ctxlab.layers.log import Log, Unit
from ctxlab.layers.memory import Memory
from ctxlab.layers.recall.need import Need, need_of, query_of, wants_overview
from ctxlab.layers.recall.passages import Hit, Ranking
from ctxlab.messages import Message
from ctxlab.prompt import facts, recalled
from ctxlab.prompt.budget import Budget
from ctxlab.prompt.context import Context
from ctxlab.prompt.draft import Draft, Front, Placed, whole_in
from ctxlab.prompt.front import facts_room
from ctxlab.prompt.sections import LABELS
from ctxlab.text.words import has_chinese

_LEAST_EXCERPT = 32
_LABEL_TOKENS = 20
_UPDATES = 0.1  # of the room
_BESIDE_RECALL = 0.3  # of the room: what the exchange before a question about the past may take


@dataclass(frozen=True)
class Present:
    """What assembly is told about the present: the dialogue state, and a question that has not been added."""

    state: str
    marker: str
    question: Message | None = None


def assemble(memory: Memory, log: Log, budget: Budget, turn: Present) -> Context:
    """Layers plan with each message's own count. The template's count decides, and any excess is taken back."""
    assembly, limit, room = _Assembly(memory, log, budget, turn), budget.policy.budget, budget.room
    while True:
        draft = assembly.draft(room)
        messages = draft.messages()
        if (tokens := budget.count(messages)) <= limit:
            break
        last = assembly.units[0]
        if room <= 0 or (last.first is assembly.input and last.tokens > 2 * limit):
            what = "current message" if last.first is assembly.input else "latest turn"
            raise BudgetError(
                f"the {what} takes {last.tokens} tokens and the system prompt {budget.fixed}; the budget is {limit}"
            )
        room -= max(tokens - limit, (budget.room - room) // 2)
    hits = assembly.hits or ()
    return Context(
        messages,
        tokens,
        limit,
        turn.state,
        draft.layers(tokens),
        tools=budget.tools,
        reply=budget.policy.reply,
        stable=len(messages) - 1,
        size=len(log.messages),
        folded=memory.folded,
        excerpts=draft.excerpts(),
        need=assembly.need.name.lower() if budget.policy.recall else "off",
        ranking=tuple(hits.messages if isinstance(hits, Ranking) else (hit.message for hit in hits)),
    )


def _input(log: Log, turn: Present) -> Message | None:
    """The user message that the next reply serves; None once a reply has closed the turn."""
    if turn.question or not log.turns:
        return turn.question
    last = log.messages[-1]
    closed = last.role == "assistant" and not last.data.get("tool_calls")
    return None if closed else log.messages[log.turns[-1]]


class _Assembly:
    def __init__(self, memory: Memory, log: Log, budget: Budget, turn: Present) -> None:
        self.memory, self.log, self.budget, self.turn, self.policy = memory, log, budget, turn, budget.policy
        self.input = _input(log, turn)
        asked = [Unit((turn.question,), turn.question.tokens)] if turn.question else []
        self.units = [*asked, *log.newest_first(memory.folded)]
        # The input and important turns may lie before the fold.
        older = {*memory.important, *([self.input.index] if self.input else [])} - {u.first.index for u in self.units}
        self.units += [Unit((log.messages[at],), log.messages[at].tokens) for at in sorted(older, reverse=True)]
        self.front = Front(memory.facts, [summary for summary in memory.summaries if summary.text], memory.chinese)
        if not self.policy.stable_front:
            chosen = facts.choose_facts(log, budget, facts_room(memory, log, budget) - _LABEL_TOKENS // 2)
            self.front = replace(self.front, facts=chosen, chinese=log.chinese)
        own = sum(map(budget.allowance, ("system", "facts", "summaries")))
        if self.policy.recall and self.policy.facts_first and self._size(self.front) > own:
            self.front = replace(self.front, borrowing=True)
        self.need, self.displaces = Need.NONE, False
        if self.input and log.retriever and self.policy.recall and self.policy.recall_share:
            need = need_of(query := query_of(self.input.text), log.names)
            self.need = need if self.policy.recall_gate else Need.MEMORY
            self.displaces = self.front.borrowing and need.asks and not wants_overview(query)
        self.hits: Sequence[Hit] | None = None
        self.chinese = chinese = has_chinese(self.input.text) if self.input else log.chinese
        self.labels = sum(budget.tokenizer.count(LABELS[name][chinese]) + 2 for name in ("recall", "best", "input"))

    def draft(self, room: int) -> Draft:
        budget, front, marker = self.budget, self.front, ""
        latest = self._latest(room, self._size(front))
        room -= sum(latest.values())
        cost = budget.tokenizer.count(self.turn.marker) + 2
        if self.turn.marker and cost <= room and (self.input or self.policy.marker == "system"):
            marker, room = self.turn.marker, room - cost
        while self._size(front) > room and (front.facts or front.summaries):  # only an outsize input cuts into it
            fewer = front.facts if front.summaries else front.facts[: len(front.facts) * 3 // 4]
            front = replace(front, facts=fewer, summaries=front.summaries[1:])
        owed = max(0, budget.allowance("recent") - sum(latest.values()))
        if self.displaces:
            front = self._giving_way(front, room - owed - self.labels, whole_in(self._with_earlier(latest, owed)))
        room -= self._size(front)
        # Recall displaces earlier turns, which it may then have to bring back, so repeat until both settle.
        reserved = 0
        while True:
            units = self._with_earlier(latest, room - reserved)
            visible = whole_in(units)
            updates = facts.updates(
                self.memory,
                front.facts,
                self.log,
                budget,
                visible,
                min(room - self.labels, int(_UPDATES * budget.room)),
            )
            needed = sum(budget.tokenizer.count(line.text) + 1 for line in updates)
            hits, cost = self._recall(visible, room - needed - self.labels - owed)
            needed += cost + (self.labels if hits or updates else 0)
            if needed <= max(reserved, room - sum(part for unit, part in units if unit.end not in latest)):
                return Draft(
                    self.log, budget, self.input, front, units, hits, updates, marker, self.need.asks, self.chinese
                )
            reserved = needed

    def _giving_way(self, front: Front, room: int, visible: set[int]) -> Front:
        """The front without as many of its oldest summaries as stand in the way of the hits worth fetching."""
        _, wanted = self._recall(visible, room - self._size(replace(front, summaries=())))
        while front.summaries and self._size(front) + wanted > room:
            front = replace(front, summaries=front.summaries[1:])
        return front

    def _size(self, front: Front) -> int:
        return sum(self.budget.tokenizer.count(text) + 2 for text in front.sections(self.policy).values() if text)

    def _latest(self, room: int, front: int) -> dict[int, int]:
        """The tokens for what is never left out, by the index at which each unit ends."""
        if not self.units:
            return {}
        budget, last, parts = self.budget, self.units[0], {}
        front += 2 * _LABEL_TOKENS
        if self.input and last.first is not self.input:
            fits = self.input.tokens <= room - min(last.tokens, max(_LEAST_EXCERPT * len(last.messages), room // 4))
            parts[self.input.index] = self.input.tokens if fits else room // 2
            room -= parts[self.input.index]
        whole = last.first is self.input or last.tokens <= room
        parts[last.end] = last.tokens if whole else max(room - front, room // 2)
        room -= parts[last.end]
        # The exchange before may take what the front and recall leave, or else the recent share.
        spare = room - front
        if self.need.asks and self.memory.folded:
            spare = min(spare, int(_BESIDE_RECALL * budget.room))
        spare = min(room, max(spare, budget.allowance("recent")))
        before = [unit for unit in self.units[1:3] if unit.end not in parts]
        for done, unit in enumerate(sorted(before, key=budget.cost)):
            part = min(budget.cost(unit), spare // (len(before) - done))
            if part >= min(unit.tokens, _LEAST_EXCERPT * len(unit.messages)):
                parts[unit.end], spare = part, spare - part
        return parts

    def _with_earlier(self, latest: dict[int, int], room: int) -> list[Placed]:
        """The latest units, and before them an unbroken run of earlier ones that opens with a user message."""
        if not self.policy.lend:
            room = min(room, self.budget.allowance("recent") - sum(latest.values()))
        units = []
        for unit in self.units:
            if unit.end in latest:
                units.append((unit, latest[unit.end]))
            elif room >= 0 and (room := room - (cost := self.budget.cost(unit))) >= 0:
                units.append((unit, cost))
        while 0 < len(units) < len(self.units) and units[-1][0].first.role != "user" and units[-1][0].end not in latest:
            units.pop()
        return units

    def _recall(self, visible: set[int], room: int) -> tuple[list[Hit], int]:
        log, budget, asked = self.log, self.budget, self.input
        everything = len(log.messages) - log.start + bool(self.turn.question)
        if not (asked and log.retriever and self.need.share) or len(visible) == everything:
            return [], 0
        if self.hits is None:
            # A question without a time is asked now, which in this chat is when the last message was sent.
            query = Message(asked.index, "user", query_of(asked.text), asked.name, asked.time or log.messages[-1].time)
            self.hits = log.retriever.search(query, thorough=self.need != Need.HINT)
        room = room if self.policy.lend else min(room, budget.allowance("recall"))
        return recalled.choose(self.hits, log, budget, room, visible, self.need)
