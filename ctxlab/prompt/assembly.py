"""Assembly: from a log and its memory to one prompt within the budget.

The prompt is a stable front (system prompt, facts, summaries), the recent turns, and a volatile end (the state
marker, recall, fact updates) inside its last message. A KV cache holds everything before that end.
Room goes in this order: system prompt, input, latest exchange, marker, front, updates, recall, earlier turns.
Summaries come after recall, like the earlier turns, when a question is about the past.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice

from ctxlab.errors import BudgetError
from ctxlab.layers.log import Log, Unit
from ctxlab.layers.memory import FactLine, Memory
from ctxlab.layers.recall import Hit, HybridRetriever
from ctxlab.layers.steps import opens_turn
from ctxlab.messages import Message, MessageDict
from ctxlab.prompt import facts
from ctxlab.prompt.budget import Budget
from ctxlab.prompt.context import Context
from ctxlab.prompt.draft import Draft, Front, Placed, summaries_apart, whole_in
from ctxlab.prompt.front import facts_room
from ctxlab.prompt.sections import LABELS
from ctxlab.prompt.selection import Selection, working_room
from ctxlab.text.words import has_chinese

_LEAST_EXCERPT = 32
_LABEL_TOKENS = 20
_TASK_AMONG = 8  # an agent's task is the longest of so many last requests
# Shares of the room.
_TASK = 0.45
_UPDATES = 0.1
_BESIDE_RECALL = 0.12  # what the last exchange keeps beside a question about the past
_BESIDE_EXCHANGE = 0.15  # what recall keeps beside a long last exchange, for any other input


@dataclass(frozen=True)
class Present:
    """What assembly is told about the present: the dialogue state, and a question that has not been added."""

    state: str
    marker: str
    question: Message | None = None


def assemble(memory: Memory, log: Log, budget: Budget, present: Present) -> Context:
    """Layers plan with each message's own count. The template's count decides, and any excess is taken back."""
    assembly, limit, room = _Assembly(memory, log, budget, present), budget.policy.budget, budget.room
    while True:
        draft = assembly.draft(room)
        messages = draft.messages()
        if (tokens := budget.count(messages)) <= limit:
            break
        last = assembly.units[0]
        if room <= 0 or (assembly.is_request(last) and last.tokens > 2 * limit):
            what = "current message" if assembly.is_request(last) else "latest turn"
            sizes = f"takes {tokens - budget.fixed} tokens and the system prompt {budget.fixed}"
            raise BudgetError(f"the {what} {sizes}; the budget is {limit}")
        room -= max(tokens - limit, (budget.room - room) // 2)
    selection = assembly.selection
    ranked = tuple(selection.ranked) if selection else ()
    return Context(
        messages,
        tokens,
        limit,
        present.state,
        draft.layers(tokens),
        tools=budget.tools,
        reply=budget.policy.reply,
        stable=assembly.stable(draft, messages),
        size=len(log.messages),
        folded=memory.folded,
        excerpts=draft.excerpts(),
        need=selection.need.kind if selection else "none" if budget.policy.recall else "off",
        ranking=ranked,
        system=log.system,
        model=budget.tokenizer.model,
        warning=log.retriever.failure if ranked and isinstance(log.retriever, HybridRetriever) else "",
    )


def _open_request(log: Log) -> Message | None:
    """The person's message that the next reply serves; None once a reply has closed the turn."""
    if not log.turns or (log.messages[-1].role == "assistant" and not log.messages[-1].calls):
        return None
    return log.messages[next(_requests(log), log.turns[0])]


def _requests(log: Log) -> Iterator[int]:
    """The indexes of what the user wrote, newest first."""
    return (index for index in reversed(log.turns) if opens_turn(log.messages, index))


class _Assembly:
    def __init__(self, memory: Memory, log: Log, budget: Budget, present: Present) -> None:
        self.memory, self.log, self.budget, self.present, self.policy = memory, log, budget, present, budget.policy
        self.request = present.question or _open_request(log)
        self._pinned = self._pinned_units()
        self.units = self._candidate_units()
        self.front = self._whole_front()
        self.selection = None
        if self.request and log.retriever and self.policy.recall and self.policy.recall_share:
            self.selection = Selection(log, budget, self.request, in_loop=not self.is_request(self.units[0]))
        self.asks = bool(self.selection and self.selection.asks)
        self.chinese = has_chinese(self.request.text) if self.request else log.chinese
        labels = (LABELS[name][self.chinese] for name in ("recall", "best", "input"))
        self.labels = sum(budget.tokenizer.count(label) + 2 for label in labels)

    def _pinned_units(self) -> list[Unit]:
        """However long an agent runs, it needs its request, its task, and the call whose thinking opened the loop."""
        log = self.log
        if not self.request:
            return []
        units = [] if self.present.question else [log.unit_of(self.request.index), log.loop_opener]
        if working_room(log, self.budget):
            # "Go on" or a harness's complaint is a request too, and the task is seldom that short.
            task = max(
                map(log.unit_of, islice(_requests(log), _TASK_AMONG)), key=lambda unit: unit.tokens, default=None
            )
            units.append(task if task and task.tokens <= _TASK * self.budget.room else None)
        return list(filter(None, units))

    def _candidate_units(self) -> list[Unit]:
        """What may be shown raw, newest first. The request and important turns may lie before the fold."""
        log, question = self.log, self.present.question
        units = [Unit((question,), question.tokens)] if question else []
        units += log.newest_first(self.memory.folded)
        pinned = [log.unit_of(index) for index in self.memory.important] + self._pinned
        older = {unit.end: unit for unit in pinned if unit.end < self.memory.folded}
        return units + [older[end] for end in sorted(older, reverse=True)]

    def is_request(self, unit: Unit) -> bool:
        return unit.messages[-1] is self.request

    def _whole_front(self) -> Front:
        memory, log, budget = self.memory, self.log, self.budget
        front = Front(memory.facts, [summary for summary in memory.summaries if summary.text], memory.chinese)
        if not self.policy.stable_front:
            chosen = facts.choose_facts(log, budget, facts_room(memory, log, budget) - _LABEL_TOKENS // 2)
            front = replace(front, facts=chosen, chinese=log.chinese)
        return front

    def draft(self, room: int) -> Draft:
        latest = self._latest(room)
        room -= sum(latest.values())
        marker, marker_tokens = self._marker(room)
        room -= marker_tokens
        front = self._fitted_front(room)
        room -= self._size(front)
        everything = self._with_earlier(latest, room)
        hits, displaced = self._recall(front, latest, everything, room)
        spent = sum(hits.values()) + self.labels * bool(hits)
        while displaced and spent > room - self._owed(latest) and front.summaries:
            shorter = replace(front, summaries=front.summaries[1:])
            front, room = shorter, room + self._size(front) - self._size(shorter)
        # An earlier turn that stays makes its hits, and the update of its facts, needless. So repeat until both settle.
        reserved = 0
        while True:
            units = self._with_earlier(latest, room - spent - reserved, hits) if spent or reserved else everything
            visible = whole_in(units)
            most = min(room - spent - self.labels * (not hits), int(_UPDATES * self.budget.room))
            updates = facts.updates(self.memory, front.facts, self.log, self.budget, visible, most)
            needed = self._tokens(updates) + self.labels * bool(updates and not hits)
            if needed <= reserved:
                break
            reserved = needed
        kept = [hit for hit in hits if hit.message not in visible]
        return Draft(self.log, self.budget, self.request, front, units, kept, updates, marker, self.asks, self.chinese)

    def stable(self, draft: Draft, messages: list[MessageDict]) -> int:
        """How many of a draft's messages the next prompt will open with: those before anything cut to fit this one."""
        if not self.policy.stable_front or self.policy.marker == "system" or draft.front.facts != self.front.facts:
            return 0
        cut = [place for place, (unit, tokens) in enumerate(draft.units) if tokens != self.budget.cost(unit)]
        if draft.front != self.front or len(draft.units) < len(self.units) or any(cut):
            return int(bool(messages) and messages[0]["role"] == "system")
        return max(0, len(messages) - (len(draft.units[0][0].messages) if cut else draft.volatile))

    def _size(self, front: Front) -> int:
        return sum(self.budget.tokenizer.count(text) + 2 for text in front.sections(self.policy).values() if text)

    def _latest(self, room: int) -> dict[int, int]:
        """The tokens for what is never left out, by the index at which each unit ends."""
        if not self.units:
            return {}
        budget, last, parts = self.budget, self.units[0], {}
        front = self._size(self.front) + 2 * _LABEL_TOKENS
        recall = self._recall_reserve()
        for unit in self._pinned:
            if unit.end != last.end and unit.end not in parts:
                fits = unit.tokens <= room - min(last.tokens, max(_LEAST_EXCERPT * len(last.messages), room // 4))
                parts[unit.end] = unit.tokens if fits else room // 2
                room -= parts[unit.end]
        whole = last.first is self.request or last.tokens <= room - min(recall, room // 4)
        parts[last.end] = last.tokens if whole else max(room - front - min(recall, room // 4), room // 2)
        room -= parts[last.end]
        # The exchange before may take what the front and recall leave, or else the recent share.
        spare = max(room - front - recall, min(room - front, int(_BESIDE_RECALL * budget.room)))
        spare = min(room, max(spare, budget.allowance("recent")))
        before = [unit for unit in self.units[1:3] if unit.end not in parts]
        for done, unit in enumerate(sorted(before, key=budget.cost)):
            part = min(budget.cost(unit), spare // (len(before) - done))
            if part >= min(unit.tokens, _LEAST_EXCERPT * len(unit.messages)):
                parts[unit.end], spare = part, spare - part
        return parts

    def _recall_reserve(self) -> int:
        """The tokens that the latest exchange must leave to recall."""
        if not (self.selection and self.memory.folded):
            return 0
        ordinary = min(self.selection.allowance, int(_BESIDE_EXCHANGE * self.budget.room))
        return self.selection.allowance if self.asks else max(ordinary, self.selection.working)

    def _marker(self, room: int) -> tuple[str, int]:
        marker = self.present.marker
        cost = self.budget.tokenizer.count(marker) + 2
        wanted = marker and (self.request or self.policy.marker == "system")
        return (marker, cost) if wanted and cost <= room else ("", 0)

    def _fitted_front(self, room: int) -> Front:
        """The front, less what an outsize input leaves no room for."""
        front = self.front
        while self._size(front) > room and (front.facts or front.summaries):
            fewer = front.facts if front.summaries else front.facts[: len(front.facts) * 3 // 4]
            front = replace(front, facts=fewer, summaries=front.summaries[1:])
        return front

    def _owed(self, latest: dict[int, int]) -> int:
        """What is left of the recent share, which recall may not displace."""
        return max(0, self.budget.allowance("recent") - sum(latest.values()))

    def _recall(
        self, front: Front, latest: dict[int, int], everything: list[Placed], room: int
    ) -> tuple[dict[Hit, int], bool]:
        """The hits with their tokens, and whether they may displace summaries. `everything` is raw without them."""
        log, selection, visible = self.log, self.selection, whole_in(everything)
        if not selection or len(visible) == len(log.messages) - log.start + bool(self.present.question):
            return {}, False
        if not (selection.ranking or selection.working):
            return {}, False
        displaces = self.policy.lend and summaries_apart(self.policy) and selection.need.kind == "memory"
        if displaces:
            room += self._size(front) - self._size(front := replace(front, summaries=()))
        updates = facts.updates(
            self.memory,
            front.facts,
            log,
            self.budget,
            whole_in(self._with_earlier(latest, 0)),
            int(_UPDATES * self.budget.room),
        )
        room -= self.labels + self._tokens(updates)
        staying = self._with_earlier(latest, max(self._owed(latest), room - selection.allowance - selection.working))
        shown = "\n".join(front.sections(self.policy).values())
        return selection.choose(whole_in(staying), shown, room - self._owed(latest)), displaces

    def _tokens(self, updates: list[FactLine]) -> int:
        return sum(self.budget.tokenizer.count(line.text) + 1 for line in updates)

    def _with_earlier(self, latest: dict[int, int], room: int, hits: Mapping[Hit, int] = {}) -> list[Placed]:
        """The latest units, and before them an unbroken run of earlier ones that opens with a user message.

        A unit that is shown whole gives back the tokens of its `hits`.
        """
        if not self.policy.lend:
            room = min(room, self.budget.allowance("recent") - sum(latest.values()))
        refunds: Counter[int] = Counter()
        for hit, tokens in hits.items():
            refunds[self.log.unit_of(hit.message).end] += tokens
        units, cost_of = [], self.budget.cost
        for place, unit in enumerate(self.units):
            if (tokens := latest.get(unit.end)) is None:
                tokens = cost_of(unit)
                room -= tokens - (refunds.get(unit.end, 0) if tokens == unit.tokens else 0)
                if room < 0:
                    units += [(older, latest[older.end]) for older in self.units[place:] if older.end in latest]
                    break
            units.append((unit, tokens))
        while 0 < len(units) < len(self.units) and units[-1][0].first.role != "user" and units[-1][0].end not in latest:
            units.pop()
        return units
