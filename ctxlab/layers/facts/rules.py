"""The default extractor: grammar rules, with no model."""

import re
from collections.abc import Sequence

from ctxlab.layers.facts.cards import Statement
from ctxlab.layers.facts.wording import USER
from ctxlab.messages import Message
from ctxlab.text import sentences

_POSSESSIVE = re.compile(r"[Mm]y ((?:\w+ ){1,3})is (.{1,60})\.")


class RuleExtractor:
    def extract(self, message: Message, previous: Message | None) -> Sequence[Statement]:
        if not message.from_person:
            return []
        time = message.time.isoformat() if message.time else None
        return [
            Statement(match[1].strip(), match[2], message.name or USER, source=message.index, time=time, quote=match[0])
            for match in map(_POSSESSIVE.fullmatch, sentences(message.text))
            if match
        ]
