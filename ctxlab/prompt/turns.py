"""Which turns a prompt shows raw, and how many tokens each may take."""

from collections.abc import Iterable, Mapping

from ctxlab.layers.log import Log, Unit
from ctxlab.layers.memory import Memory
from ctxlab.layers.recall import Hit
from ctxlab.messages import Message
from ctxlab.prompt.budget import Budget
from ctxlab.prompt.selection import working_room

Placed = tuple[Unit, int]  # with the tokens that it may take
Parts = dict[int, int]  # tokens, by the index at which a unit ends

_LEAST_EXCERPT = 32
_TASK_AMONG = 8  # an agent's task is the longest of so many last requests
_MOST_TASK = 0.45  # of the room
_BESIDE_RECALL = 0.12  # of the room: what the last exchange keeps, however much recall wants


def whole_in(units: Iterable[Placed]) -> set[int]:
    """The indexes of the messages that these units show uncut."""
    return {message.index for unit, room in units if unit.tokens <= room for message in unit.messages}


class Turns:
    """`request` is the person's message that the next reply serves, and `units` what may be raw, newest first."""

    def __init__(self, memory: Memory, log: Log, budget: Budget, question: Message | None) -> None:
        self._log, self._budget = log, budget
        self.request = question or self._open_request()
        self._pinned = self._pinned_units(question)
        self.units = [Unit((question,), question.tokens)] if question else []
        self.units += log.newest_first(memory.folded)
        kept = [log.unit_of(index) for index in memory.important] + self._pinned
        folded = {unit.end: unit for unit in kept if unit.end < memory.folded}
        self.units += [folded[end] for end in sorted(folded, reverse=True)]
        self._costs = [(unit, unit.end, budget.cost(unit)) for unit in self.units]

    @property
    def ends_with_request(self) -> bool:
        return bool(self.units) and self.units[0].messages[-1] is self.request

    def latest(self, room: int, *, facts: int, front: int, recall: int) -> Parts:
        """What is never left out, given the tokens that the facts, the whole front and recall want beside it."""
        if not self.units:
            return {}
        budget, last, parts = self._budget, self.units[0], Parts()
        for unit in self._pinned:
            if unit.end != last.end and unit.end not in parts:
                fits = unit.tokens <= room - min(last.tokens, max(_LEAST_EXCERPT * len(last.messages), room // 4))
                parts[unit.end] = unit.tokens if fits else room // 2
                room -= parts[unit.end]
        # A user's message is never cut. A tool's result is, so that the rules and some recall stay.
        beside_result = room - min(recall, room // 4)
        whole = last.first is self.request or last.tokens <= max(beside_result - facts, room // 2)
        parts[last.end] = last.tokens if whole else max(beside_result - front, room // 2)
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

    def with_earlier(self, latest: Parts, room: int, hits: Mapping[Hit, int] | None = None) -> list[Placed]:
        """The latest units, and before them an unbroken run of earlier ones that opens with a user message.

        A unit that is shown whole gives back the tokens of its `hits`.
        """
        budget, placed = self._budget, list[Placed]()
        if not budget.policy.lend:
            room = min(room, budget.allowance("recent") - sum(latest.values()))
        refunds: dict[int, int] = {}
        for hit, tokens in hits.items() if hits else ():
            end = self._log.end_of(hit.message)
            refunds[end] = refunds.get(end, 0) + tokens
        for place, (unit, end, cost) in enumerate(self._costs):
            if end in latest:
                placed.append((unit, latest[end]))
                continue
            room -= cost - refunds[end] if end in refunds and cost == unit.tokens else cost
            if room < 0:
                placed += [(older, latest[end]) for older, end, _ in self._costs[place:] if end in latest]
                break
            placed.append((unit, cost))
        while (
            0 < len(placed) < len(self.units) and placed[-1][0].first.role != "user" and placed[-1][0].end not in latest
        ):
            placed.pop()
        return placed

    def _open_request(self) -> Message | None:
        """None once a reply has closed the turn."""
        log = self._log
        if not log.turns or (log.messages[-1].role == "assistant" and not log.messages[-1].calls):
            return None
        return log.messages[log.requests[-1] if log.requests else log.turns[0]]

    def _pinned_units(self, question: Message | None) -> list[Unit]:
        """However long an agent runs, it needs its request, its task, and the call whose thinking opened the loop."""
        log = self._log
        if not self.request:
            return []
        units = [] if question else [log.unit_of(self.request.index), log.loop_opener]
        if log.turns and working_room(log, self._budget):
            # "Go on" or a harness's complaint is a request too, and the task is seldom that short.
            requests = map(log.unit_of, reversed(log.requests[-_TASK_AMONG:]))
            task = max(requests, key=lambda unit: unit.tokens, default=None)
            units.append(task if task and task.tokens <= _MOST_TASK * self._budget.room else None)
        return list(filter(None, units))
