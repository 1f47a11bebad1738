"""Fits facts and summaries into the front of the prompt."""

from bisect import bisect_left
from collections.abc import Sequence, Set

from ctxlab.layers.log import Log
from ctxlab.layers.memory import Memory
from ctxlab.layers.summaries.notes import Note
from ctxlab.layers.summaries.summary import Summary, best_notes, render
from ctxlab.prompt.budget import Budget
from ctxlab.prompt.escaping import escaped
from ctxlab.prompt.facts import change_log, choose_facts, rules_room, without_replaced
from ctxlab.prompt.sections import day, section
from ctxlab.prompt.selection import working_room
from ctxlab.text.words import squeeze

_CHANGES = 0.1  # of the summaries' room, for the log of changed decisions


def front_room(memory: Memory, log: Log, budget: Budget) -> int:
    """The tokens for facts and summaries. They borrow nothing from an agent's working set."""
    return budget.front(log.totals[memory.folded], borrow=not working_room(log, budget))


def facts_room(front: int, label: int, log: Log, budget: Budget) -> int:
    """The cards' part of the `front`, less their `label`. Standing rules may take half of the summaries' part too."""
    policy = budget.policy
    if policy.lend and not policy.summaries:
        return front - label
    own = int(front * policy.facts_share / (policy.facts_share + policy.summaries_share or 1)) - label
    return max(own, min(rules_room(log, budget), (front - label + own) // 2)) if policy.lend else own


def refit(memory: Memory, log: Log, budget: Budget) -> Memory:
    """The memory with today's facts, and its summaries cut to the room that those leave."""
    policy, count, chinese = budget.policy, budget.tokenizer.count, log.chinese

    def size(name: str, lines: Sequence[str]) -> int:
        return count(section(name, lines, chinese=chinese, labels=policy.labels)) + 2 if lines else 0

    front = front_room(memory, log, budget)
    for_facts, for_summaries = budget.allowance("facts"), budget.allowance("summaries")
    label, heading = size("facts", [""]), size("summaries", [""]) - 1
    facts = choose_facts(log, budget, facts_room(front, label, log, budget), lasting=policy.summaries and policy.lend)
    stated = [line.text for line in facts]
    facts_size = size("facts", stated)
    room = front - facts_size if policy.lend else for_summaries
    changes = change_log(log, budget, int(_CHANGES * room)) if memory.overall else ""
    known = [changes, *stated] if policy.stable_front else [changes]
    current = [without_replaced(summary, log) for summary in memory.summaries]
    borrowed = front - for_facts - for_summaries
    chosen = best_notes(current, room - count(changes), known, count, borrowed, for_summaries)
    # Labels and headings cost tokens that depend on which notes stay, so drop the least until the text fits.
    while True:
        kept = {id(note) for note, _ in chosen}
        summaries = [_written(each, kept, log, budget, "" if at else changes) for at, each in enumerate(current)]
        lines = sum([summary.tokens + 1 for summary in summaries if summary.text])
        used = lines and heading + lines
        if (over := used - room) <= 0 or not (chosen or changes):
            break
        changes = changes if chosen else ""
        while chosen and over > 0:
            over -= chosen.pop()[1]
    if policy.lend:
        spare = max(front - borrowed - used, min(for_facts, front - used)) - label
        if (more := choose_facts(log, budget, spare)) != facts and set(facts) <= set(more):
            facts, facts_size = more, size("facts", [line.text for line in more])
    return Memory(
        folded=memory.folded,
        important=memory.important,
        chinese=chinese,
        facts_at=len(log.messages),
        overall=summaries[0] if memory.overall else None,
        anchors=tuple(summaries[bool(memory.overall) :]),
        facts=facts,
        tokens=used + facts_size + sum(log.messages[index].tokens for index in memory.important),
    )


def _written(summary: Summary, kept: Set[int], log: Log, budget: Budget, changes: str) -> Summary:
    """The summary with its text, and with only the notes whose ids are `kept`."""
    notes = tuple([note for note in summary.notes if id(note) in kept])
    # The result holds the notes, so that no others take their ids.
    key = "summary", summary.first, summary.last, log.chinese, changes, budget.policy.summary_style, *map(id, notes)
    return log.once(key, lambda: _newly_written(summary, notes, log, budget, changes), settled=True)


def _newly_written(summary: Summary, notes: tuple[Note, ...], log: Log, budget: Budget, changes: str) -> Summary:
    body = "\n".join(filter(None, (render(notes, budget.policy.summary_style), squeeze(changes))))
    if not body:
        return Summary(summary.first, summary.last, notes)
    gap = "\n" if body.startswith("- ") else " "
    heading = log.shared_calls(_heading)(summary.first, summary.last)
    text = escaped(f"{heading}.{gap}{body}", budget.tokenizer.special)
    return Summary(summary.first, summary.last, notes, text, budget.tokenizer.count(text))


def _heading(log: Log, start: int, end: int) -> str:
    first, last = (bisect_left(log.turns, index + 1) for index in (start, end))
    turns = f"{max(1, first)}-{last}" if max(1, first) < last else str(max(1, last))
    heading = f"第{turns}轮" if log.chinese else f"Turn{'s' * ('-' in turns)} {turns}"
    if sent := log.messages[end].time:
        heading += f"，至{day(sent, True)}" if log.chinese else f", to {day(sent, False)}"
    return heading
