"""Fact cards written by a language model as constrained JSON, and kept only if the message says them."""

import json
import re
from collections.abc import Iterator
from typing import Any

from ctxlab.layers.facts import Statement
from ctxlab.layers.facts.wording import USER
from ctxlab.layers.summaries.grounding import unsupported
from ctxlab.messages import Message, MessageDict
from ctxlab.models.writer import PromptedModel, finished_part, record
from ctxlab.text.words import fold, sentences, squeeze, stem

CONFIDENCE = 0.5  # below the rules', so that a model's card is the first to go under budget pressure
REPLY_TOKENS = 96
_TEXT = {"type": "string", "maxLength": 60}
SCHEMA = record(facts={"type": "array", "maxItems": 4, "items": record(about=_TEXT, attribute=_TEXT, value=_TEXT)})
INSTRUCTION = (
    "List the lasting facts, constraints and decisions that each message states, as JSON. "
    "Copy each value word for word. Leave out moods and small talk."
)
_EXAMPLES: tuple[tuple[str, list[tuple[str, str, str]]], ...] = (
    ("We land in Porto on 9 May.", [(USER, "destination", "Porto"), (USER, "arrival date", "9 May")]),
    ("Thanks, that sounds great!", []),
    ("My uncle drives a Skoda.", [("uncle", "car", "Skoda")]),
)
# What a small model most often drops: "I don't work at Fir", and whose employer "my sister works at Cedar" gives.
_DENIAL = re.compile(r"n't\b|\b(?:not|never|no longer|if|might|used to)\b|不|没|如果")
_OWNER = re.compile(r"\b(?:my|our|his|her|their) (\w+)|([他她爸妈哥姐弟妹]|朋友|同事)")


class ModelExtractor(PromptedModel):
    """For `Chat(extractor=...)`: one call for each message in which a person asserts something.

    Its first argument is the model that writes the cards.

    >>> chat = ctxlab.Chat(extractor=ModelExtractor(Local("HuggingFaceTB/SmolLM2-360M-Instruct")))  # doctest: +SKIP
    """

    def extract(self, message: Message, previous: Message | None) -> list[Statement]:
        """The cards that the model wrote for `message` and that its words support. `previous` is not read."""
        if not message.from_person:
            return []
        asserted = [sentence for sentence in sentences(message.text) if not sentence.endswith(("?", "？"))]
        shown = _shown()
        room = self.window - self.tokenizer.count_prompt([*shown, {"role": "user", "content": ""}]) - REPLY_TOKENS
        found: dict[Statement, None] = {}
        for piece in self._pieces(asserted, max(room, 16)):
            reply = self._ask([*shown, {"role": "user", "content": piece}], REPLY_TOKENS, SCHEMA)
            for about, attribute, value in _cards(finished_part(reply).get("facts")):
                if statement := _supported(about, attribute, value, piece, message):
                    found[statement] = None
                else:
                    self._count(rejected=1)
        return list(found)


def _shown() -> list[MessageDict]:
    shown = [{"role": "system", "content": INSTRUCTION}]
    for said, cards in _EXAMPLES:
        facts = [{"about": about, "attribute": attribute, "value": value} for about, attribute, value in cards]
        shown += [{"role": "user", "content": said}, {"role": "assistant", "content": json.dumps({"facts": facts})}]
    return shown


def _cards(written: Any) -> Iterator[list[str]]:
    """The well-formed cards. A server may ignore the schema."""
    for card in written if isinstance(written, list) else ():
        parts = [card.get(key) for key in ("about", "attribute", "value")] if isinstance(card, dict) else [None]
        if all(isinstance(part, str) and part.strip() for part in parts):
            yield [squeeze(str(part)) for part in parts]


def _says(text: str, phrase: str) -> bool:
    """Whether the phrase is there whole: "400" is not in "2,400"."""
    return bool(re.search(rf"(?<![a-z\d])(?<!\d[.,]){re.escape(fold(phrase))}(?![a-z\d]|[.,]\d)", fold(text)))


def _supported(about: str, attribute: str, value: str, source: str, message: Message) -> Statement | None:
    quote = next((sentence for sentence in source.splitlines() if _says(sentence, value)), None)
    own = fold(about) in (USER, "i", "me", "we", "我")
    if quote is None or not (own or _says(quote, about)) or unsupported(attribute.lower(), source):
        return None
    card, before = fold(f"{about} {attribute} {value}"), fold(quote).partition(fold(value))[0]
    if _DENIAL.search(before) and not _DENIAL.search(card):
        return None
    if own and (owner := _OWNER.search(before)) and stem(owner[1] or owner[2]) not in card:
        return None
    return Statement(
        attribute.lower(),
        value,
        subject=(message.name or USER) if own else about,
        confidence=CONFIDENCE,
        source=message.index,
        time=message.time.isoformat() if message.time else None,
        quote=quote,
        holds="unsure",  # a small model's reading joins an earlier value, dated, and does not overturn it
    )
