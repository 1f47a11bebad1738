"""How many tokens recall may spend on an input, and which passages they buy."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import date
from functools import cached_property, partial
from math import prod

from ctxlab.layers.log import Log
from ctxlab.layers.recall.need import Need, need_of, query_of
from ctxlab.layers.recall.passages import BEST, Hit, MinorHit, Ranking
from ctxlab.layers.recall.working_set import Usages, lines_by_name, working_lines
from ctxlab.messages import Message
from ctxlab.prompt import recalled
from ctxlab.prompt.budget import Budget
from ctxlab.text.code import definitions_named
from ctxlab.text.tokens import Tokenizer
from ctxlab.text.words import terms

# Recalled tokens are never cached, so an ordinary input gets only so much beside what an exchange costs anyway.
_PER_EXCHANGE, _MOST_ORDINARY = 0.6, 0.25  # of the mean exchange, and of the room
_REQUEST_TOKENS = 300  # enough for most answers, should a question about the past read like a request
_MEMORY_ROOMS = 2  # more than there is, so that an input need not be sure to point back to get it all
_SURE_REMARK = 0.7  # from this chance on, an input gets only close matches of its words
_LEAST_CHANCE = 0.01  # stop once a whole allowance of hits like the next would add less chance than this
_DISTRACTION = 40  # tokens; however short a hit is, it distracts a reader about this much
_LIKELY = 0.2  # a hit with this chance is fetched even past the input's allowance
_STANDING = 0.5  # of an ordinary input's allowance, for rules and preferences
_STANDING_AMONG = 100  # hits; a rule that ranks lower has no bearing on the input
_MISSES = 8  # hits in a row that do not fit or are not worth their tokens, after which no more are tried
_REPEATED = 0.8  # a model's passage is left out if so much of it is in the prompt already, line for line
_AGENT_STEPS, _AGENT_MESSAGES = 2, 20  # a chat with so many steps among so many last messages is an agent's
_WORKING_SHARE, _WORKING_TOKENS = 0.45, 2_400  # the most of the room, and the most tokens, for the working set
_LEAST_USE = 5e-5  # per token: the least chance of being used for which an old line is fetched


def working_room(log: Log, budget: Budget) -> int:
    """The tokens for an agent's working set. 0 for a chat that has not been taking steps."""
    stepping = len(log.outputs) >= _AGENT_STEPS and log.outputs[-_AGENT_STEPS] > len(log.messages) - _AGENT_MESSAGES
    if not (stepping and budget.policy.recall):
        return 0
    return min(int(_WORKING_SHARE * budget.room), _WORKING_TOKENS, budget.allowance("recall"))


class Selection:
    """Recall for one input: the user's request or, in a tool loop, the request and the step just taken."""

    def __init__(self, log: Log, budget: Budget, request: Message, in_loop: bool) -> None:
        self.log, self.budget, self.request, self.in_loop = log, budget, request, in_loop
        self.need = Need(0, 1, 0, 0) if in_loop else need_of(query_of(request.text))
        self.asks = self.need.kind in ("memory", "overview")
        self.ranked: Sequence[int] = ()  # the message of each hit, best first, once there has been a search
        self.working = working_room(log, budget)
        self.thorough = self.need.remark < _SURE_REMARK or not budget.policy.recall_gate

    @cached_property
    def allowance(self) -> int:
        """The tokens for hits: the geometric mean, by chance, of what each kind of input deserves."""
        log, room = self.log, self.budget.room
        if not self.budget.policy.recall_gate:
            return room
        exchange = (log.totals[-1] - log.totals[log.start]) / max(1, len(log.turns) + self.in_loop)
        ordinary = min(_PER_EXCHANGE * exchange * (not self.working), _MOST_ORDINARY * room)
        sizes = ordinary, max(ordinary, _REQUEST_TOKENS), _MEMORY_ROOMS * room, _MEMORY_ROOMS * room
        return min(room, int(prod((1 + size) ** chance for chance, size in zip(self.need, sizes, strict=True))))

    @cached_property
    def ranking(self) -> Sequence[Hit]:
        log, asked = self.log, self.request
        text, index = query_of(asked.text), asked.index
        if self.in_loop:
            step = next((message for message in reversed(log.messages) if message.role == "assistant"), asked)
            text, index = query_of(f"{text[:500]}\n{step.text}"), step.index
        if not log.retriever or not (self.thorough or terms(text)):
            return ()
        # A question without a time is asked now, which in this chat is when the last message was sent.
        query = Message(index, "user", text, asked.name, asked.time or log.messages[-1].time)
        search = partial(log.retriever.search, query, thorough=self.thorough)
        hits = log.once(("search", id(log.retriever), index, text, asked.name, query.local_time, self.thorough), search)
        self.ranked = hits.messages if isinstance(hits, Ranking) else [hit.message for hit in hits]
        return hits

    def choose(self, visible: Collection[int], front: str, room: int, free: int) -> dict[Hit, int]:
        """The best of what is not in the prompt already, with the tokens of each.

        The `visible` messages are there whole. Of the `room`, `free` tokens push none of them out.
        """
        policy = self.budget.policy
        room = room if policy.lend else min(room, self.budget.allowance("recall"))
        sizes = room, free if self.working else 0, self.allowance, self.working, policy.recall_gate
        # The result is kept with its ranking, so that no other takes that id.
        key = "hits", id(self.ranking), self.request.text, frozenset(visible), front, *sizes
        return self.log.once(key, lambda: (self._chosen(visible, front, room, free), self.ranking))[0]

    def _chosen(self, visible: Collection[int], front: str, room: int, free: int) -> dict[Hit, int]:
        log, policy = self.log, self.budget.policy
        whole = [log.messages[at] for at in visible if at < len(log.messages)]
        basket = _Basket(log, self.budget, whole, front, query_of(self.request.text))
        least = _LEAST_CHANCE / (self.allowance + 1) if policy.recall_gate else 0
        allowance = min(self.allowance, room - min(self.working, room * 2 // 3) * (not self.asks))
        ranking = self.ranking
        standing = [] if self.asks else list(self._standing(front))
        for_standing = min(int(_STANDING * allowance), sum(hit.end - hit.start for hit in standing) // 3)
        basket.fill(ranking, allowance - for_standing, room if self.thorough and not self.in_loop else 0, least)
        basket.fill(standing, min(room, basket.tokens + for_standing), 0, 0)
        if self.working:
            shown = [front, self.request.text, *basket.texts]
            usages = log.once(("usages", self.request.index), lambda: Usages(log.messages, self.request))
            lines = working_lines(usages, {name for text in shown for name in lines_by_name(text)})
            most = max(basket.tokens + self.working, min(free, _WORKING_TOKENS))
            basket.fill(lines, min(room, most), 0, _LEAST_USE)
        return basket.hits

    def _standing(self, front: str) -> Iterator[Hit]:
        """The rules and preferences for which the front had no room, those that bear most on the input first."""
        for index in dict.fromkeys(self.ranked[:_STANDING_AMONG]):
            for sentence in self.log.ledger.standing(index):
                if sentence not in front and (start := self.log.messages[index].text.find(sentence)) >= 0:
                    yield MinorHit(index, start, start + len(sentence))


def _entry_tokens(log: Log, message: int, start: int, end: int, best: bool, tokenizer: Tokenizer) -> int:
    return tokenizer.count(recalled.written(log, [Hit(message, start, end)], tokenizer.special, best) + "\n") + best


class _Basket:
    """The hits chosen so far."""

    def __init__(self, log: Log, budget: Budget, visible: Sequence[Message], front: str, query: str) -> None:
        self.log, self.budget, self._visible, self._front, self._query = log, budget, visible, front, query
        self._entry_tokens = log.shared_calls(_entry_tokens)
        self.hits: dict[Hit, int] = {}
        self.tokens = 0
        self.texts = [message.text for message in visible]
        self._spans = {message.index: [(0, len(message.text))] for message in visible}
        self._said = {(message.speaker, recalled.sent(message), message.text) for message in visible}
        self._days: set[date | None] = {None}

    @cached_property
    def _lines(self) -> set[str]:
        return {line.strip() for text in self.texts for line in text.splitlines()}

    def fill(self, hits: Iterable[Hit], room: int, room_if_likely: int, least: float) -> None:
        """Take hits in order while they fit, and while their chance per token is at `least`."""
        misses, faintest = 0, least * _DISTRACTION
        for hit in hits.likelier_than(faintest) if isinstance(hits, Ranking) else hits:
            minor = isinstance(hit, MinorHit)
            if 0 < hit.chance < faintest and not minor:
                continue
            message = self.log.messages[hit.message]
            text, day = message.text[hit.start : hit.end], recalled.sent(message)
            if self._is_shown(message, hit, text, day):
                continue
            best = not minor and len(self._spans) - len(self._visible) < BEST
            cost = self._cost(hit, text, None if best else day, best)
            worthwhile = not 0 < hit.chance < least * cost
            if worthwhile and self.tokens + cost <= max(room, room_if_likely * (hit.chance >= _LIKELY)):
                self._take(hit, text, cost)
                self._said.add((message.speaker, day, text))
                self._days.add(None if best else day)
                misses = 0
                continue
            if room_if_likely and hit.chance >= _LIKELY:
                self.fill(self._named_parts(hit, text), room, room_if_likely, least)
            if (misses := misses + 1) > _MISSES:
                break

    def _named_parts(self, hit: Hit, text: str) -> list[Hit]:
        """Of code that is too long, such as a class, the functions that the input names may still fit."""
        spans = (span for span in definitions_named(text, self._query) if span != (0, len(text)))
        return [hit._replace(start=hit.start + start, end=hit.start + end) for start, end in spans]

    def _is_shown(self, message: Message, hit: Hit, text: str, day: date | None) -> bool:
        """A person's repeats are recalled once a day. A model repeats itself far more, with small changes."""
        for start, end in self._spans.get(hit.message, ()):
            if start < hit.end and hit.start < end:
                return True
        if (message.speaker, day, text) in self._said:
            return True
        if text in self._front and (f'"{text}"' in self._front or f"“{text}”" in self._front):
            return True  # a card or a summary quotes it whole
        if message.role != "assistant" or message.from_person or "\n" not in text.strip():
            return False
        lines = [line.strip() for line in text.splitlines()]
        repeated = sum(len(line) for line in lines if line in self._lines)
        return hit.chance < _LIKELY and repeated >= _REPEATED * sum(map(len, lines))

    def _cost(self, hit: Hit, text: str, under: date | None, best: bool) -> int:
        """With the heading that it goes `under`, if that is new."""
        count = self.budget.tokenizer.count
        if hit.message in self._spans:
            return count(text) + 3
        cost = self._entry_tokens(hit.message, hit.start, hit.end, best, self.budget.tokenizer)
        return cost if under in self._days else cost + count(recalled.heading(under, self.log.chinese)) + 1

    def _take(self, hit: Hit, text: str, cost: int) -> None:
        self.hits[hit] = cost
        self.tokens += cost
        self.texts.append(text)
        self._spans.setdefault(hit.message, []).append((hit.start, hit.end))
        if "\n" in text:
            self._lines.update(line.strip() for line in text.splitlines())
