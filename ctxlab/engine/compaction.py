"""Compaction: from one memory to the next.

`plan` picks the range to fold, `write` summarises it and `front.refit` fits the result into the front. Only `write`
can be slow, and it reads nothing but the plan, so it can run while the chat goes on.
"""

import re
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from ctxlab.layers.facts import Statement
from ctxlab.layers.log import Log
from ctxlab.layers.memory import Memory
from ctxlab.layers.summaries.notes import Note, take_notes
from ctxlab.layers.summaries.summary import Summary, merge
from ctxlab.layers.summaries.written import ModelCalls
from ctxlab.messages import Message
from ctxlab.policy import Policy
from ctxlab.prompt.budget import Budget
from ctxlab.prompt.front import front_room
from ctxlab.prompt.selection import working_room

_LATEST_UNITS = 3  # the last exchange and the input that follows it are never folded
_KEPT_RAW = 0.35  # of the room for turns; more would bring the next compaction, and its prefill, sooner
_CONFIRMS = re.compile(
    r"\b(?:confirmed|booked|reserved|agreed|decided|it['’]s settled|we['’]ll go with|I(?:['’]ve| have) (?:noted|"
    r"recorded|updated|changed|scheduled|cancell?ed))\b|已?确认|已为您|已经?(?:预订|记录|安排|修改|取消)|就这么定|决定",
    re.IGNORECASE,
)


class Plan(NamedTuple):
    memory: Memory
    rounds: tuple[tuple[Message, ...], ...]  # each becomes one anchor
    important: tuple[int, ...]
    facts: tuple[str, ...]
    held: int
    renew: bool  # merge the earlier anchors into the global summary
    rewrite: bool  # and the new ones too
    anchor_tokens: int

    @property
    def end(self) -> int:
        return self.rounds[-1][-1].index + 1


def held(memory: Memory, log: Log, budget: Budget) -> int:
    """The running total that the triggers watch: the front, and every message not yet folded."""
    return budget.fixed + memory.tokens + sum(map(budget.cost, log.newest_first(memory.folded)))


def _trigger(log: Log, budget: Budget) -> int:
    """An agent compacts sooner, or its working set would push out another step, and break the cache, every time."""
    working = working_room(log, budget)
    return min(budget.trigger, budget.policy.budget - working) if working else budget.trigger


def headroom(memory: Memory, log: Log, budget: Budget) -> int:
    """No trigger fires before this many more tokens have come, unless a step or a system message is among them."""
    unfolded = log.totals[-1] - log.totals[max(memory.folded, log.start)]
    return _trigger(log, budget) - budget.fixed - memory.tokens - unfolded


def plan(memory: Memory, log: Log, budget: Budget) -> Plan | None:
    """What to fold now, or None while no trigger has fired."""
    if headroom(memory, log, budget) > 0 or (total := held(memory, log, budget)) < _trigger(log, budget):
        return None
    policy, start = budget.policy, max(memory.folded, log.start)
    if (end := _cut(memory, log, budget)) <= start:
        return None
    turns = log.requests[bisect_left(log.requests, start) : bisect_left(log.requests, end)]
    if len(turns) < policy.anchor_min_turns and total <= policy.budget and policy.anchor_min_turns > 1:
        return None
    anchors = max(1, -(-len(turns) // policy.anchor_turns))
    edges = [start, *(turns[len(turns) * number // anchors] for number in range(1, anchors)), end]
    return Plan(
        memory,
        tuple(tuple(log.messages[low:high]) for low, high in pairwise(edges)),
        _important(memory, log, budget, turns, end) if policy.keep_important else (),
        tuple(line.text for line in memory.facts),
        total,
        renew=total >= budget.level(policy.renew_at),
        rewrite=total >= budget.level(policy.rewrite_at),
        anchor_tokens=max(16, budget.allowance("summaries") // min(4, policy.max_anchors + policy.global_summary)),
    )


def _cut(memory: Memory, log: Log, budget: Budget) -> int:
    """The first message to stay raw: the start of a turn if one is within reach, else of a unit."""
    policy, recent = budget.policy, budget.allowance("recent")
    own = budget.allowance("facts") + budget.allowance("summaries")
    front = front_room(memory, log, budget) if memory.tokens > own else own  # summaries that borrow will grow
    free = _trigger(log, budget) - budget.fixed - front
    # Recall's share is idle between questions, so more turns than the recent share holds can stay raw.
    if policy.lend and policy.recall:
        recent = max(recent, int(_KEPT_RAW * free))
    cut, turn_cut, turns, used = len(log.messages), 0, 0, 0
    requests = set(log.requests[bisect_left(log.requests, memory.folded) :])
    wanted_turns = policy.keep_turns + (log.messages[-1].role == "user")
    limits = 0 if policy.keep_important else recent, max(recent, free // 2)  # by whether the turn is wanted
    for number, unit in enumerate(log.newest_first(memory.folded)):
        used += budget.cost(unit)
        wanted, first = turns < wanted_turns, unit.messages[0].index
        if used > limits[wanted] and number >= _LATEST_UNITS - (turn_cut > 0 and not wanted):
            break
        cut = min(cut, first) if first >= memory.folded else unit.end
        if first in requests:
            turn_cut, turns = cut, turns + 1
    if turn_cut or cut == len(log.messages):
        return turn_cut or cut
    return cut - (log.messages[cut].role == "user")  # a command stays with its output


def _important(memory: Memory, log: Log, budget: Budget, turns: list[int], end: int) -> tuple[int, ...]:
    """The messages of important turns, newest first into what the latest turns leave of the recent share."""
    policy, kept = budget.policy, list(memory.important)
    for low, high in pairwise([*turns, end]):
        turn = [m for m in log.messages[low:high] if m.role != "tool" and not m.calls]
        if len(turn[0].text) > policy.important_chars or any(_CONFIRMS.search(reply.text) for reply in turn[1:]):
            kept += [message.index for message in turn]
    room = budget.allowance("recent") - (log.totals[-1] - log.totals[end])
    first = len(kept)
    while first and (room := room - log.messages[kept[first - 1]].tokens) >= 0:
        first -= 1
    while first < len(kept) and log.messages[kept[first]].role != "user":
        first += 1
    return tuple(kept[first:])


def write(
    plan: Plan, policy: Policy, writer: ModelCalls, notes_of: Callable[[Sequence[Message]], list[Note]] = take_notes
) -> tuple[Memory, list[Statement]]:
    """Summarise each round once, merge what is past the limits, and run the extra extractor."""
    messages = [message for each in plan.rounds for message in each] if writer.extractor else []
    statements = [found for before, now in pairwise([None, *messages]) if now for found in writer.extract(now, before)]
    memory = plan.memory
    if not policy.summaries:
        return replace(memory, folded=plan.end, important=plan.important), statements

    def merged(summaries: Sequence[Summary]) -> Summary:
        joined = merge(summaries)
        written = writer.rewrite(summaries, policy.summary_style, list(plan.facts), plan.anchor_tokens)
        return replace(joined, notes=written) if written else joined

    anchors, overall = list(memory.anchors), memory.overall
    for each in plan.rounds:
        notes = writer.summarize(each, policy.summary_style, plan.anchor_tokens) or tuple(notes_of(each))
        anchors.append(Summary(each[0].index, each[-1].index, notes))
    extra = max(0, len(anchors) - policy.max_anchors)
    if policy.global_summary:
        old = len(anchors) if plan.rewrite else max(extra, len(memory.anchors) * plan.renew)
        if old:
            overall, anchors = merged([overall, *anchors[:old]] if overall else anchors[:old]), anchors[old:]
    elif extra:
        anchors[: extra + 1] = [merged(anchors[: extra + 1])]
    return Memory(plan.end, tuple(anchors), overall, plan.important), statements
