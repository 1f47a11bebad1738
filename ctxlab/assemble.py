"""Assembly: from a log and its memory to one prompt within the budget.

The prompt is a stable front (system prompt, facts, summaries), the recent turns, and a volatile end (recall, fact
updates, the state marker) inside the current user message. A KV cache holds everything before that end.
Room goes in this order: system prompt, input, latest exchange, marker, front, updates, recall, earlier turns.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice

from ctxlab import recalled
from ctxlab.budget import Budget
from ctxlab.context import Context, Layer
from ctxlab.errors import BudgetError
from ctxlab.front import choose_facts, fact_lines, facts_room
from ctxlab.layers.need import Need, need_of, query_of
from ctxlab.layers.notes import Note
from ctxlab.layers.passages import Hit
from ctxlab.log import Log, Unit
from ctxlab.memory import FactLine, Memory
from ctxlab.messages import Message, MessageDict
from ctxlab.recent import shown
from ctxlab.sections import LABELS, section
from ctxlab.text import has_chinese

_LEAST_EXCERPT = 32
_LABEL_TOKENS = 20
_UPDATES = 0.1  # of the room


@dataclass(frozen=True)
class Turn:
    """What assembly is told about the present: the dialogue state, and a question that has not been added."""

    state: str
    marker: str
    question: Message | None = None


@dataclass
class _Draft:
    """What goes into the prompt. `units` run newest first, each with the tokens that it may take."""

    facts: Sequence[FactLine] = ()
    summaries: Sequence[str] = ()
    units: list[tuple[Unit, int]] = field(default_factory=list)
    hits: Sequence[Hit] = ()
    updates: Sequence[FactLine] = ()
    marker: str = ""

    @property
    def visible(self) -> set[int]:
        return {message.index for unit, room in self.units if unit.tokens <= room for message in unit.messages}


def assemble(memory: Memory, log: Log, budget: Budget, turn: Turn) -> Context:
    return _Assembly(memory, log, budget, turn).context()


class _Assembly:
    def __init__(self, memory: Memory, log: Log, budget: Budget, turn: Turn) -> None:
        self.memory, self.log, self.budget, self.turn, self.policy = memory, log, budget, turn, budget.policy
        asked = [Unit((turn.question,), turn.question.tokens)] if turn.question else []
        self.units = [*asked, *log.newest_first(memory.folded)]
        self.input = self._input()
        # The input and important turns may lie before the fold.
        older = sorted({*memory.important, *([self.input.index] if self.input else [])}, reverse=True)
        held = {unit.first.index for unit in self.units}
        self.units += [Unit((log.messages[at],), log.messages[at].tokens) for at in older if at not in held]
        self.chinese = has_chinese(self.input.text) if self.input else log.chinese
        self.facts = memory.facts
        if not self.policy.stable_front:
            self.facts = choose_facts(log, budget, facts_room(memory, log, budget) - _LABEL_TOKENS // 2)
        self.need = Need.NONE
        self._hits: Sequence[Hit] | None = None

    def _input(self) -> Message | None:
        """The user message that the next reply serves; None once a reply has closed the turn."""
        if self.turn.question or not self.log.turns:
            return self.turn.question
        last = self.log.messages[-1]
        closed = last.role == "assistant" and not last.data.get("tool_calls")
        return None if closed else self.log.messages[self.log.turns[-1]]

    def context(self) -> Context:
        """Layers plan with each message's own count. The template's count decides, and any excess is taken back."""
        limit, room = self.policy.budget, self.budget.room
        while True:
            draft = self._draft(room)
            messages, texts = self._render(draft)
            tokens = self.budget.count(messages)
            if tokens <= limit:
                return self._describe(draft, messages, texts, tokens)
            if room <= 0 or (self.units[0].first is self.input and self.input.tokens > 2 * limit):
                what = "current message" if self.units[0].first is self.input else "latest turn, cut to excerpts,"
                raise BudgetError(
                    f"the {what} takes {self.units[0].tokens if self.units[0].first is self.input else tokens} tokens "
                    f"and the system prompt {self.budget.fixed}, together {tokens}; the budget is {limit}"
                )
            room -= max(tokens - limit, (self.budget.room - room) // 2)

    def _draft(self, room: int) -> _Draft:
        budget, draft = self.budget, _Draft()
        summaries = [summary.text for summary in self.memory.summaries if summary.text]
        front = self._front_tokens(self.facts, summaries)
        rooms = self._latest(room, front)
        room -= sum(rooms.values())
        marker = budget.tokenizer.count(self.turn.marker) + 2
        if self.turn.marker and marker <= room and (self.input or self.policy.marker == "system"):
            draft.marker, room = self.turn.marker, room - marker
        facts = list(self.facts)
        while front > room and (facts or summaries):  # only an outsize input cuts into the front
            if summaries:
                summaries.pop(0)
            else:
                facts = facts[: len(facts) * 3 // 4]
            front = self._front_tokens(facts, summaries)
        draft.facts, draft.summaries = facts, summaries
        room -= front
        # Recall displaces earlier turns, which it may then have to bring back, so repeat until both settle.
        end = 0
        while True:
            draft.units = self._with_earlier(rooms, room - end)
            draft.updates = self._updates(draft, min(room - _LABEL_TOKENS, int(_UPDATES * budget.room)))
            needed = sum(budget.tokenizer.count(line.text) + 1 for line in draft.updates)
            draft.hits, used = self._recall(draft, room - needed - _LABEL_TOKENS)
            needed += used + (_LABEL_TOKENS if draft.hits or draft.updates else 0)
            if needed <= end or needed <= room - sum(r for unit, r in draft.units if unit.end not in rooms):
                return draft
            end = needed

    def _front_tokens(self, facts: Sequence[FactLine], summaries: Sequence[str]) -> int:
        texts = self._front(facts, summaries).values()
        return sum(self.budget.tokenizer.count(text) + 2 for text in texts if text)

    def _latest(self, room: int, front: int) -> dict[int, int]:
        """The tokens for what is never left out, by the index at which each unit ends."""
        budget, rooms = self.budget, {}
        if not self.units:
            return {}
        last = self.units[0]
        if self.input and last.first is not self.input:
            fits = self.input.tokens <= room - min(last.tokens, max(_LEAST_EXCERPT * len(last.messages), room // 4))
            rooms[self.input.index] = self.input.tokens if fits else room // 2
            room -= rooms[self.input.index]
        whole = last.first is self.input or last.tokens <= room
        rooms[last.end] = last.tokens if whole else max(room - front - 2 * _LABEL_TOKENS, room // 2)
        room -= rooms[last.end]
        # The exchange before the input may take what the front leaves, or else the recent share.
        spare = min(room, max(room - front - 2 * _LABEL_TOKENS, budget.allowance("recent")))
        before = [unit for unit in islice(self.units, 1, 3) if unit.end not in rooms]
        for done, unit in enumerate(sorted(before, key=budget.cost)):
            part = min(budget.cost(unit), spare // (len(before) - done))
            if part >= min(unit.tokens, _LEAST_EXCERPT * len(unit.messages)):
                rooms[unit.end], spare = part, spare - part
        return rooms

    def _with_earlier(self, rooms: dict[int, int], room: int) -> list[tuple[Unit, int]]:
        """The latest units, and before them an unbroken run of earlier ones that opens with a user message."""
        if not self.policy.lend:
            room = min(room, self.budget.allowance("recent") - sum(rooms.values()))
        units = []
        for unit in self.units:
            if unit.end in rooms:
                units.append((unit, rooms[unit.end]))
            elif (room := room - self.budget.cost(unit)) >= 0:
                units.append((unit, self.budget.cost(unit)))
        while (
            len(units) < len(self.units)
            and units
            and units[-1][0].first.role != "user"
            and units[-1][0].end not in rooms
        ):
            units.pop()
        return units

    def _updates(self, draft: _Draft, room: int) -> list[FactLine]:
        """Changes to facts that the front shows, and new facts whose message has left the prompt."""
        if not (self.policy.facts and self.policy.stable_front):
            return []
        stated, visible = {line.key for line in draft.facts}, draft.visible
        cards = reversed(self.log.ledger.changed_since(self.memory.facts_at))
        news = [
            card
            for card in cards
            if card.key in stated
            or (card.history and card.history[-1].source < self.memory.folded)
            or (card.source not in visible and not card.ended)
        ]
        news.sort(key=lambda card: card.key not in stated)
        lines = [line for line in fact_lines(news, self.budget, room) if line not in draft.facts]
        return sorted(lines, key=lambda line: line.source)

    def _recall(self, draft: _Draft, room: int) -> tuple[list[Hit], int]:
        log, budget, visible = self.log, self.budget, draft.visible
        everything = len(log.messages) - log.start + bool(self.turn.question)
        if not (self.input and log.retriever and self.policy.recall) or len(visible) == everything:
            return [], 0
        if self._hits is None:
            text = query_of(self.input.text)
            self.need = need_of(text, log.names) if self.policy.recall_gate else Need.MEMORY
            # A question without a time is asked now, which in this chat is when the last message was sent.
            query = Message(self.input.index, "user", text, self.input.name, self.input.time or log.messages[-1].time)
            self._hits = log.retriever.search(query, thorough=self.need != Need.HINT) if self.need.value else []
        share = budget.allowance("recall")
        if self.policy.lend and share:
            share = max(share, room - max(0, budget.allowance("recent") - _LABEL_TOKENS * 4))
        room = min(room, share, int(self.need.value * budget.room))
        return recalled.choose(self._hits, log, budget, room, visible)

    def _front(self, facts: Sequence[FactLine], summaries: Sequence[str]) -> dict[str, str]:
        chinese = self.memory.chinese if self.policy.stable_front else self.log.chinese
        parts = [("facts", [line.text for line in facts]), ("summaries", summaries)]
        return {
            name: section(name, lines, chinese=chinese, labels=self.policy.labels)
            for name, lines in (parts if self.policy.facts_first else parts[::-1])
        }

    def _render(self, draft: _Draft) -> tuple[list[MessageDict], dict[str, str]]:
        policy, budget, chinese = self.policy, self.budget, self.chinese
        front = self._front(draft.facts, draft.summaries)
        found = recalled.lines(draft.hits, self.log, budget, chinese)
        end = {
            "recall": section("recall", found, chinese=chinese, labels=policy.labels),
            "updates": section("updates", [line.text for line in draft.updates], chinese=chinese, labels=policy.labels),
        }
        early, late = (draft.marker, "") if policy.marker == "system" else ("", draft.marker)
        opening = "\n\n".join(filter(None, [self.log.system, *front.values(), early]))
        closing = "\n\n".join(filter(None, [*end.values(), late]))
        if any(end.values()) and policy.labels:
            closing += f"\n\n{LABELS['input'][chinese]}"
        messages = [{"role": "system", "content": opening}] if opening else []
        for unit, room in reversed(draft.units):
            rendered = shown(unit, budget, room, last=unit is self.units[0])
            messages += [_prefixed(closing, rendered[0])] if closing and unit.first is self.input else rendered
        if closing and not self.input:
            messages.append({"role": "system", "content": closing})
        return budget.tokenizer.conform(messages), {**front, **end}

    def _describe(self, draft: _Draft, messages: list[MessageDict], texts: dict[str, str], tokens: int) -> Context:
        budget, count = self.budget, self.budget.tokenizer.count
        kept = [summary for summary in self.memory.summaries if summary.text in draft.summaries]
        held = {
            "facts": (chain(draft.facts, draft.updates), "\n".join(filter(None, (texts["facts"], texts["updates"])))),
            "summaries": ((note for summary in kept for note in summary.notes), texts["summaries"]),
        }
        layers = {
            name: Layer(name, sum(map(count, filter(None, [text]))), budget.allowance(name), _sorted(items), text)
            for name, (items, text) in held.items()
        }
        found = tuple(sorted({hit.message for hit in draft.hits}))
        size = count(texts["recall"]) if found else 0
        layers["recall"] = Layer("recall", size, budget.allowance("recall"), found, texts["recall"])
        fixed = min(tokens, budget.fixed + (count(draft.marker) if draft.marker else 0))
        text = "\n\n".join(filter(None, (self.log.system, draft.marker)))
        layers["system"] = Layer("system", fixed, budget.allowance("system"), tuple(range(self.log.start)), text)
        recent = [message for unit, _ in reversed(draft.units) for message in unit.messages]
        layers["recent"] = Layer(
            "recent",
            tokens - sum(layer.tokens for layer in layers.values()),
            budget.allowance("recent"),
            tuple(message.index for message in recent if message is not self.turn.question),
            "\n".join(f"{message.speaker}: {message.text[:500]}" for message in recent),
        )
        partial = {hit.message for hit in draft.hits if hit.end - hit.start < len(self.log.messages[hit.message].text)}
        return Context(
            messages,
            tokens,
            self.policy.budget,
            self.turn.state,
            tuple(layers[name] for name in self.policy.shares),
            size=len(self.log.messages),
            folded=self.memory.folded,
            excerpts=frozenset({message.index for message in recent} - draft.visible | partial),
            need=self.need.name.lower() if self.policy.recall else "off",
            ranking=tuple(hit.message for hit in self._hits or ()),
        )


def _sorted(items: Iterable[FactLine | Note]) -> tuple[int, ...]:
    return tuple(sorted({item.source for item in items}))


def _prefixed(text: str, message: MessageDict) -> MessageDict:
    content = message["content"]
    joined = f"{text}\n{content}" if isinstance(content, str) else [{"type": "text", "text": text}, *content]
    return {**message, "content": joined}
