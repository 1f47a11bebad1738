"""Which sentences of a message are the speaker's own, and not pasted, quoted, imagined or printed by a tool."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice, pairwise
from typing import NamedTuple

from ctxlab.layers.facts.cards import Action
from ctxlab.layers.facts.claims import claims
from ctxlab.layers.facts.intents import intents, markers
from ctxlab.text.blocks import blocks
from ctxlab.text.words import sentences

MAX_CHARS = 20_000  # of a message that are read
MAX_SENTENCE = 400  # characters; anything longer is pasted
MAX_SENTENCES = 40  # a message with more is a document, and only its first line is the speaker's
FRAME = 0.4  # the probability from which a sentence is taken to present other people's words
_PLAIN_FRAME = 0.9  # from this, the words before a colon decide alone, and a last sentence announces a text
_NEWS = 6  # a frame must be this many times likelier than a change
_LEAST_MATERIAL = 12  # characters
_RUN_ON = 120  # characters
_BARE = 24  # bytes; a longer "..., just kidding" holds the joke itself

_QUOTED = re.compile(
    r'''"""(?s:.*?)(?:"""|\Z)|"[^"]{1,2000}"|“[^“”]{1,2000}”|「[^「」]{1,2000}」|`[^`\n]{1,200}`'''
    r"|(?<!\w)['‘](?:[^'‘’\n]|(?<=\w)['’](?=\w)){1,400}['’](?!\w)"
)
TAGGED = re.compile(r"^[ \t]*<([\w-]{1,40})[^<>\n]{0,200}>.*?(?:</\1>|\Z)", re.MULTILINE | re.DOTALL)
_HEAD = re.compile(r".*?(?::(?= )|：(?!$))")
_BLANKS = re.compile("_{2,}")
_BULLET = re.compile(r"\s*(?:[-*+•]|\d{1,3}[.)、])\s+")
# A mail header, or a greeting by name on a line of its own.
_LETTER = re.compile(
    r"(?:From|To|Subject|发件人|收件人|主题)[:：]|(?:Dear|Hi|Hello|Hey) (?:[A-Z][\w.]* ?){1,3}[,:]$|-{3,} ?\w"
)
_FIRST_PERSON = re.compile(r"(?:I|my|we|our)\b", re.IGNORECASE)
# A clause that opens with "but I" stays: "I love nuts" must not stand without "but I can't eat them".
_SPLICE = re.compile(
    r"(?<=,) (?=(?:(?:so|and) )?(?:I|my|we|considering)\b"
    r"|(?:(?:so|and|but) )?(?:can|could|how|what|should|do you|is there)\b)"
)


class Sentence(NamedTuple):
    text: str  # as written
    plain: str  # with whatever it quotes blanked out
    listed: bool = False
    encoder: str = ""  # the model that helps to judge it, if any

    @property
    def intents(self) -> Mapping[str, float]:
        return intents(self.plain, self.encoder)

    @property
    def intent(self) -> str:
        return max(self.intents, key=self.intents.__getitem__)

    @property
    def quotes(self) -> bool:
        """Whether it holds a quotation of more than a word or two."""
        return len(self.text) - len(self.plain) >= _LEAST_MATERIAL // (1 if self.text.isascii() else 2)


@dataclass
class Speech:
    """The speaker's own sentences, and what the rest of the message showed."""

    own: list[Sentence] = field(default_factory=list)
    whole: list[Sentence | None] = field(default_factory=list)  # the message, as `split` gives it
    acts: list[Action] = field(default_factory=list)  # what it does to other messages: undo, pretend or announce


def split(text: str, encoder: str = "") -> Iterator[Sentence | None]:
    """The sentences of a message's prose, with None for each block of code, data or quotation."""
    text = TAGGED.sub("\n> …\n\n", text[:MAX_CHARS])
    blanked = _QUOTED.sub(lambda quoted: f'"{"_" * (len(quoted[0]) - 2)}"', text)
    for kind, start, end in blocks(text):
        if kind not in ("prose", "item", "heading"):
            yield None
            continue
        if kind == "item" and (bullet := _BULLET.match(text, start)):
            start = bullet.end()
        for sentence in sentences(blanked[start:end]):
            for part in _parts(sentence):
                start = blanked.index(part, start) + len(part)
                fits = len(part) <= MAX_SENTENCE and part.strip('_"')
                written = text[start - len(part) : start]
                yield Sentence(written, _BLANKS.sub("_", part), kind == "item", encoder) if fits else None


def _parts(sentence: str) -> list[str]:
    """A run-on such as "I'm vegan, can you suggest a place?" is two sentences."""
    if not _FIRST_PERSON.match(sentence) or (len(sentence) < _RUN_ON and not sentence.endswith("?")):
        return [sentence]
    return [part.rstrip(",").removeprefix("and ").removeprefix("so ") for part in _SPLICE.split(sentence)]


def own_words(text: str, encoder: str = "") -> Speech:
    """Reads on until a sentence presents other people's words. Those run to the end, unless they are set apart."""
    found = list(islice(split(text, encoder), MAX_SENTENCES + 1))
    if len(found) > MAX_SENTENCES:
        found = [*islice(split(text[:MAX_CHARS].partition("\n")[0], encoder), 2), None]
    speech = Speech(whole=found)
    for place, (sentence, following) in enumerate(pairwise([*found, Sentence("", "")])):
        if sentence is None:
            continue
        odds = sentence.intents
        if odds["disown"] > FRAME:
            speech.own, speech.acts = [], ["undo"] if place == 0 and len(sentence.text.encode()) <= _BARE else []
        elif odds["pretend"] > FRAME or _presents(sentence):
            bare = sentence is found[-1] and not (sentence.quotes or _HEAD.match(sentence.plain))
            announces: list[Action] = ["announce"] if bare and odds["frame"] > _PLAIN_FRAME else []
            speech.acts += ["pretend"] if odds["pretend"] > 1 - FRAME else announces
            if following and not sentence.quotes:
                break
        else:
            speech.own.append(sentence)
    return speech


def _presents(sentence: Sentence) -> bool:
    head, odds = _HEAD.match(sentence.plain), sentence.intents
    cites = sentence.quotes and any(claims(quoted[1:-1], "")[0] for quoted in _QUOTED.findall(sentence.text))
    if cites or _LETTER.match(sentence.plain) or (head and intents(head[0])["frame"] > _PLAIN_FRAME > odds["change"]):
        return True
    if sentence.plain.endswith((":", "：")):
        return odds["frame"] + odds["pretend"] + odds["task"] > 0.5 and "<ever>" not in markers(sentence.plain)
    # "The clinic says they want me at four" reports someone's words, but they are news of the speaker's.
    framed = odds["frame"] + odds["pretend"] > max(FRAME, _NEWS * odds["change"])
    return framed and bool(claims(sentence.plain, "")[1])
