"""What a clause holds that is worth remembering: names, numbers and dates in full, other content words a little."""

import re
from collections.abc import Mapping
from itertools import groupby

from ctxlab.text.memo import remembered
from ctxlab.text.words import STOP_WORDS, fold, has_chinese, stem, tagged, words

VALUE, TOPIC = 1.0, 0.15

_NAME = re.compile(r"(?<=[^\s.!?:] )[A-Z][\w'’&-]*|\b[A-Z]{2,}\w*|\b[^\W_]+(?:[_@][^\W_]+)+")
_TIMELY = re.compile(
    r"(?:mon|tues|wednes|thurs|fri|satur|sun)day|today|tomorrow|tonight|yesterday|weekend|week|month|morning|afternoon"
    r"|evening|noon|night|january|february|march|april|june|july|august|(?:septem|octo|novem|decem)ber|two|three|four"
    r"|five|six|seven|eight|nine|ten|eleven|twelve|half|quarter|hundred|thousand|\w+teen|(?:twen|thir|for|fif)ty"
)
_PLAIN = frozenset(
    stem(word)
    for word in """like want need know think thanks thank please good great nice fine sounds sound really get go help
    right correct works work looking find tell let make sure yes yeah okay ok something anything nothing thing one much
    well see else perfect awesome cool wow glad love hope bye time day lot way appreciate everything information sorry
    excellent amazing wonderful moment guess try suits seems wait""".split()  # noqa: SIM905
)
_READING = re.compile(r"\([^()]{0,20}\d{4}[^()]{0,10}\)")  # of a relative date: it adds nothing to the date itself
_EMPHASIS = re.compile(r"\b(?:BTW|FYI|OMG|LOL|TBH|IMO|IDK|OK|SO|100%)(?!\w)|<3\b")  # not names or numbers
_MEASURE = re.compile(rf"{_TIMELY.pattern}|\d+|last|next|past|since|ago|already|times|(?:day|week|month|year)s?")
_VAGUE_TIMES = frozenset(
    ["今天", "昨天", "最近", "现在", "平时", "当时", "以前", "下次", "之前", "过去", "未来", "晚上"]
)
_AMOUNT = re.compile(r"\d[\d.,:]*(?:[^\W\d]{0,2} ?[-~到至] ?\d[\d.,:]*)?[^\W\d]?")
_OBJECT = re.compile(r"(?:(?<=[吃喝买])|(?<=[吃喝买]到))(?![到完过饭了的点])[^\W\d的]{2,6}(?=的|$)|\w\w[型式级]")
_PROPER_TAGS = ("nr", "ns", "nt", "nz", "t", "eng")
_GRAMMAR_TAGS = ("u", "p", "c", "r", "d", "y", "e", "o", "m", "q", "f")


@remembered(2**14)
def keys(text: str) -> Mapping[str, float]:
    """The weight of each thing that a text says. A run of values is a key too: 4 March is not told by 4 May."""
    text = _EMPHASIS.sub("", _READING.sub("", text))
    return _chinese_keys(text) if has_chinese(text) else _english_keys(text)


def only_measures(text: str) -> bool:
    """Whether a text gives a time or a number in English, and nothing that it is the time or number of."""
    content = [word for word in words(text) if word not in STOP_WORDS]
    return bool(content) and all(map(_MEASURE.fullmatch, content))


def _english_keys(text: str) -> dict[str, float]:
    names = {word for name in _NAME.findall(text) for word in words(name)}
    if answer := text.partition("? ")[2]:  # a bare answer needs no capital to be a value
        names.update(word for word in words(answer) if stem(word) not in _PLAIN)
    content = [word for word in words(text) if word not in STOP_WORDS]
    found: dict[str, float] = {}
    for word, following in zip(content, [*content[1:], ""], strict=False):
        if word in names or _TIMELY.fullmatch(word) or any(map(str.isdigit, word)):
            bare = word.isdigit() and len(word) < 3  # 2 rooms is not 2 pm
            found[f"{word} {following}" if bare else word] = VALUE
        elif stem(word) not in _PLAIN:
            found.setdefault(stem(word), TOPIC)
    for valued, run in groupby(content, lambda word: found.get(word, 0) == VALUE or word.isdigit()):
        if valued and len(parts := sorted(run)) > 1:
            found[" ".join(parts)] = VALUE
            found.update({part: VALUE / len(parts) for part in parts if part in found})
    return found


def _chinese_keys(text: str) -> dict[str, float]:
    """Segmentation breaks up the names that it does not know, so a run of nouns and stray characters is one key."""
    text = fold(text)
    found = dict.fromkeys(_AMOUNT.findall(text), VALUE)
    for naming, run in groupby(tagged(_AMOUNT.sub("，", text)), lambda pair: _may_name(*pair)):
        parts = list(run)
        if not naming:
            found.update({word: TOPIC / 2 for word, tag in parts if len(word) > 1 and tag.startswith(("v", "a"))})
        elif len(name := "".join(word for word, _ in parts)) > 1:
            proper = any(tag.startswith(_PROPER_TAGS) for _, tag in parts)
            noun = any(tag.startswith(("n", "x")) for _, tag in parts)
            found[name] = VALUE if proper or (noun and len(name) > 2) else 2 * TOPIC if noun else TOPIC
    return found | dict.fromkeys(_OBJECT.findall(text), VALUE)


def _may_name(word: str, tag: str) -> bool:
    if (
        word in STOP_WORDS
        or word in _VAGUE_TIMES
        or word in "想找去吃住玩看说来好先再"
        or not word.isalnum()
        or tag.startswith(_GRAMMAR_TAGS)
    ):
        return False
    return len(word) == 1 or tag == "vn" or not tag.startswith(("v", "a", "l", "i", "z"))
