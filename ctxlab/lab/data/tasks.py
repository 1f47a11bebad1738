"""Task dialogues whose users' slot values are labelled: SGD, CrossWOZ, and MultiWOZ in English and Chinese.

One dialogue fits any window, so `chain` joins them into conversations that do not.
"""

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from ctxlab.lab.data.samples import Sample, Value, holds, normal
from ctxlab.messages import content_text
from ctxlab.text.tokens import load_tokenizer
from ctxlab.text.words import has_chinese

CHAIN_TOKENS = 6_000

_NO_VALUE = {"", "none", "?", "dontcare", "do nt care", "do n't care", "不在意"}
_LOOSE_SPACE = re.compile(r" (?=[.,?!;%]|n't\b|'(?:s|d|m|ll|re|ve)\b)")  # MultiWOZ is stored tokenised


class _Turn(NamedTuple):
    from_user: bool
    text: str
    acts: list[str]
    slots: list[tuple[str, str]]


def read_sgd(record: dict[str, Any]) -> Sample:
    turns = []
    for turn in record["turns"]:
        actions = [(frame["service"], action) for frame in turn["frames"] for action in frame["actions"]]
        slots = [
            (f"{service}.{action['slot']}", value)
            for service, action in actions
            if action["act"] == "INFORM"
            for value in action["values"]
        ]
        acts = [action["act"] for _, action in actions]
        turns.append(_Turn(turn["speaker"] == "USER", turn["utterance"], acts, slots))
    return _sample(record["dialogue_id"], "sgd", turns)


def read_crosswoz(record: dict[str, Any]) -> Sample:
    turns = []
    for turn in record["messages"]:
        acts = turn["dialog_act"]  # user_state would include goals that were never spoken
        slots = [(f"{domain}.{slot}", value) for act, domain, slot, value in acts if act == "Inform"]
        turns.append(_Turn(turn["role"] == "usr", turn["content"], [act[0] for act in acts], slots))
    return _sample(record["id"], "crosswoz", turns)


def read_multiwoz(record: dict[str, Any]) -> Sample:
    turns = []
    for number, turn in enumerate(record["log"]):
        acts = turn.get("dialog_act") or {}
        slots = [
            (f"{act.partition('-')[0]}.{slot}".lower(), _LOOSE_SPACE.sub("", value))
            for act, pairs in acts.items()
            if act.endswith(("-Inform", "-通知"))
            for slot, value in pairs
        ]
        turns.append(_Turn(number % 2 == 0, _LOOSE_SPACE.sub("", turn["text"]), list(acts), slots))
    return _sample(record["id"], "multiwoz-zh" if has_chinese(turns[0].text) else "multiwoz", turns)


def _sample(name: str, origin: str, turns: Sequence[_Turn]) -> Sample:
    stated = [
        (index, attribute, value)
        for index, turn in enumerate(turns)
        if turn.from_user
        for attribute, value in turn.slots
        if value not in _NO_VALUE
    ]
    last = {attribute: index for index, attribute, _ in stated}
    standing = {(attribute, normal(value)) for index, attribute, value in stated if index == last[attribute]}
    values = (
        Value(
            text=value,
            source=index,
            attribute=attribute,
            replaced=(attribute, normal(value)) not in standing,
            verbatim=holds(normal(turns[index].text), value),
        )
        for index, attribute, value in stated
    )
    return Sample(
        id=name,
        messages=tuple({"role": "user" if turn.from_user else "assistant", "content": turn.text} for turn in turns),
        values=tuple(values),
        acts=tuple(tuple(dict.fromkeys(turn.acts)) for turn in turns),
        origin=origin,
    )


def chain(dialogues: Iterable[Sample], tokens: int = CHAIN_TOKENS) -> list[Sample]:
    """Join dialogues, in order, until each chain has `tokens` under the default tokenizer.

    A short remainder is dropped, unless it is all there is.
    """
    tokenizer = load_tokenizer()
    chains: list[Sample] = []
    links: list[Sample] = []
    size = 0
    for dialogue in dialogues:
        links.append(dialogue)
        size += sum(map(tokenizer.count_message, dialogue.messages))
        if size >= tokens:
            chains.append(_joined(links))
            links, size = [], 0
    return chains or ([_joined(links)] if links else [])


def _joined(links: Sequence[Sample]) -> Sample:
    """Only values found in a single dialogue are kept: any other could reach the prompt by accident."""
    texts = [normal(" ".join(map(content_text, link.messages))) for link in links]
    values: dict[str, Value] = {}
    offset = 0
    for link in links:
        for value in link.values:
            if value.verbatim and sum(holds(text, value.text) for text in texts) == 1:
                values.setdefault(normal(value.text), value.model_copy(update={"source": value.source + offset}))
        offset += len(link.messages)
    return Sample(
        id=f"{links[0].id}+{len(links) - 1}",
        messages=tuple(message for link in links for message in link.messages),
        values=tuple(values.values()),
        acts=tuple(acts for link in links for acts in link.acts),
        origin=links[0].origin,
    )
