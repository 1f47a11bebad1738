"""Score fact cards against the slot labels of SGD, MultiWOZ and CrossWOZ.

    python benchmarks/facts.py DATA            # DATA holds sgd/, multiwoz/ and crosswoz/
    python benchmarks/facts.py DATA --speed    # time per message, on a quiet machine

Each dialogue is replayed alone, and the cards that stand at its end are scored. docs/facts.md defines the measures.
"""

import argparse
import re
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from ctxlab.lab import stats
from ctxlab.lab.data import Sample, holds, load, normal
from ctxlab.layers.facts import Extractor, Ledger, RuleExtractor, Statement
from ctxlab.layers.facts.values import SMALL
from ctxlab.layers.facts.values import typed_values as spans
from ctxlab.messages import Message
from ctxlab.text.words import terms

# Name, files, the part that rules were shaped on, and the part that was held out.
SETS = (
    ("SGD", "sgd/dialogues_*.json", "first", "second"),
    ("MultiWOZ", "multiwoz/val.json.zip", "0:50", "50:"),
    ("CrossWOZ", "crosswoz/val.json.zip", "first", "second"),
    ("MultiWOZ, Chinese", "multiwoz/zh_human_val.json.zip", "0:50", "50:"),
)
# How a card's attribute ends, and what the data sets call that slot.
SLOTS = {
    "origin|出发地": "depart$|origin|from_|出发地",
    "destination|目的地": "dest|to_|目的地",
    "departure time|出发时间|离开时间": "leav|depart|出发时间",
    "arrival time|到达时间|抵达时间": "arriv|到达时间",
    "time|时间": "time|leave|arrive|时间",
    "date|日期": "date|day|日期",
    "people|tickets|人数|票数": "people|seats|passengers|travelers|riders|tickets|adults|人数",
    "length|时长": "stay|days|时间|天数",
    "stars|星级|评分": "star|rating|星级|评分",
    "place": "city|location|area|destination|where",
    "价格|消费|门票": "价格|消费|门票",
}
DIGITS = {word: str(n) for row in (SMALL.split("|"), "一二三四五六七八九") for n, word in enumerate(row, 1)} | {
    "两": "2"
}


class TypedValues:
    """The baseline: a card for every number, date, time and amount that the user writes, with no grammar."""

    def extract(self, message: Message, previous: Message | None) -> Sequence[Statement]:
        found = spans(message.text) if message.from_person else ()
        return [Statement(span.shape, span.text, source=message.index) for span in found]


def messages_of(sample: Sample) -> list[Message]:
    return [Message.of(data, index) for index, data in enumerate(sample.messages)]


def replay(messages: list[Message], extractor: Extractor) -> Ledger:
    ledger = Ledger()
    for previous, message in zip([None, *messages], messages, strict=False):
        for statement in extractor.extract(message, previous):
            ledger.add(statement)
        ledger.mention(message)
    return ledger


def plain(text: str) -> str:
    """Labels write "four" and 四 as 4, 周一 as 星期一, and a range with a bare hyphen."""
    text = re.sub(r"\b[a-z]+\b|[一二两三四五六七八九]", lambda word: DIGITS.get(word[0], word[0]), normal(text))
    return re.sub(r" ?[-到至] ?(?=\d)", "-", text).replace("周", "星期").replace("星期天", "星期日")


def score(sample: Sample, extractor: Extractor) -> Iterator[tuple[str, bool]]:
    cards = replay(messages_of(sample), extractor).cards
    for card in cards:
        labels = [
            value
            for value in sample.values
            if holds(plain(card.value), plain(value.text)) or holds(plain(value.text), plain(card.value))
        ]
        yield "precision", bool(labels)
        slot = next((slot for ending, slot in SLOTS.items() if re.search(f"(?:{ending})$", card.attribute)), None)
        if labels and slot:
            yield "attribute", any(re.search(slot, value.attribute.partition(".")[2]) for value in labels)
    standing = {normal(value.text) for value in sample.values if not value.replaced}
    for value in {(normal(one.text), one.replaced): one for one in sample.values if one.verbatim}.values():
        current = any(holds(normal(card.value), value.text) for card in cards)
        if not value.replaced:
            yield "recall", current
        elif normal(value.text) not in standing:
            yield "stale", current
            # A value that never had a card cannot go stale, so that rate also rewards missing it.
            earlier = any(holds(normal(old.value), value.text) for card in cards for old in card.history)
            if current or earlier:
                yield "stale if carded", current


def accuracy(data: Path, parts: Sequence[str]) -> None:
    measures = ("precision", "attribute", "recall", "stale", "stale if carded")
    print(
        "| Set | Part | Dialogues | Extractor | "
        + " | ".join(map(str.capitalize, measures))
        + " |\n"
        + "|---" * 9
        + "|"
    )
    for part in parts:
        for name, files, tuned, held_out in SETS:
            chosen = tuned if part == "tuned" else held_out
            samples = [one for path in sorted(data.glob(files)) for one in load(path, part=chosen, chains=False)]
            for label, extractor in (("rules", RuleExtractor()), ("typed values", TypedValues())):
                scored = [(number, *row) for number, one in enumerate(samples) for row in score(one, extractor)]
                rows = pd.DataFrame(scored, columns=["dialogue", "measure", "hit"])
                cells = [cell(rows[rows.measure == measure]) for measure in measures]
                print(f"| {name} | {part} | {len(samples)} | {label} | {' | '.join(cells)} |")


def cell(rows: pd.DataFrame) -> str:
    if rows.empty:
        return "-"
    estimate = stats.mean(rows.hit, rows.dialogue)
    return f"{estimate.mean:.2f} ({estimate.low:.2f}-{estimate.high:.2f}, n={estimate.n:,})"


def speed(data: Path) -> None:
    """Extraction beside the splitting into search terms that every message needs anyway."""
    for name, files, tuned, _ in SETS:
        samples = [one for path in sorted(data.glob(files)) for one in load(path, part=tuned, chains=False)]
        dialogues = list(map(messages_of, samples))
        replay(dialogues[0], RuleExtractor())  # compiles the patterns
        count, start = sum(map(len, dialogues)), time.process_time()
        for messages in dialogues:
            replay(messages, RuleExtractor())
        middle = time.process_time()
        for messages in dialogues:
            for message in messages:
                terms(message.text)
        ratio = (middle - start) / (time.process_time() - middle)
        print(f"{name}: {(middle - start) / count * 1e3:.3f} ms a message, {ratio:.1f} times text.terms (n={count:,})")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", nargs="+", choices=["tuned", "held out"], default=["held out", "tuned"])
    parser.add_argument("--speed", action="store_true")
    arguments = parser.parse_args()
    if arguments.speed:
        speed(arguments.data)
    else:
        accuracy(arguments.data, arguments.parts)
