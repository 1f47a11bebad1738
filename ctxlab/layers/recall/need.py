"""How much an input needs the past. Recall spends tokens, and the KV cache, in proportion.

Signs add up to the log-odds that the input asks about something said before. Their weights are rounded from a fit that
tells such questions from the ordinary user turns of the tuned-on data, in both languages.
"""

import re
from collections.abc import Iterable
from enum import Enum
from math import inf

from ctxlab.layers.recall import phrasing
from ctxlab.text.words import STOP_WORDS, has_chinese, sentences, terms, words


class Need(Enum):
    """The most that recall may take: a share of the budget, a number of tokens, and a number of hits.

    Phrasing misleads often, so even a seeming new request gets enough hits to hold most answers. Those take as many
    tokens in a small window as in a large one.
    """

    NONE = 0.0, 0, 0
    HINT = 0.04, inf, 2  # a statement: only what matches it closely
    ASIDE = 0.08, inf, 4  # a follow-up, or a question among other talk
    LOOKUP = 0.25, 350, 12  # a new request, or a search
    DOUBT = 0.45, 700, 24  # a question with signs both ways, or an order or remark that cites the chat
    QUESTION = 1.0, 1400, 20  # a plain question, which may be about the chat or about the world
    MEMORY = 1.0, inf, inf  # a question that points back

    def __init__(self, share: float, tokens: float, hits: float) -> None:
        self.share, self.tokens, self.hits = share, tokens, hits

    @property
    def asks(self) -> bool:
        """Whether recall comes before the earlier turns, and before summaries that borrow its room."""
        return self.share == 1


_SIGNS = (
    (phrasing.SINGLES_OUT, 1.2),
    (phrasing.ADDRESSES, -1.6),
    (phrasing.POINTS, -2.2),
    (phrasing.REQUESTS, -1.6),
    (phrasing.REACTS, -1.6),
)
_LEAST_ODDS = ((2.0, Need.MEMORY), (1.0, Need.QUESTION), (-0.5, Need.DOUBT), (-inf, Need.LOOKUP))
_MOSTLY = 0.5  # of an input's terms
_KEYWORDS = 8  # the most words of a search; twice as many if it states nothing
_FOLLOW_UP_WORDS = 3  # a question with more content words than this has a subject of its own
MAX_QUERY_CHARS = 2_000


def query_of(text: str) -> str:
    """A pasted document comes with its request at one end."""
    half = MAX_QUERY_CHARS // 2
    return text if len(text) <= MAX_QUERY_CHARS else f"{text[:half]}\n{text[-half:]}"


def without_names(text: str, speakers: Iterable[str]) -> tuple[list[str], str]:
    """The speakers whom a text names, and the rest of it. A name says who spoke, not what about."""
    named = []
    for name in speakers:
        forms = "|".join(map(re.escape, dict.fromkeys([name, *name.split()[:1]])))
        pattern = f"(?:{forms})的?" if has_chinese(name) else rf"(?<![a-z])(?:{forms})(?:['’]s)?(?![a-z]) ?"
        text, found = re.subn(pattern, "", text, flags=re.IGNORECASE)
        named += [name] if found else []
    return named, text


def follows_up(text: str) -> bool:
    """Whether a question leaves its subject to the last exchange: "and what was its address?"."""
    points = phrasing.SOMETHING.search(text) or (
        phrasing.SOMEONE.search(text) and not phrasing.OWN_SUBJECT.search(text)
    )
    return bool(points) and sum(word not in STOP_WORDS for word in words(text)) <= _FOLLOW_UP_WORDS


def wants_overview(text: str) -> bool:
    """Summaries answer such an input better than any few messages do."""
    return phrasing.OVERVIEW.search(text) is not None


def need_of(text: str, speakers: Iterable[str] = ()) -> Need:
    if not (content := terms(text)):
        return Need.NONE
    if phrasing.FORGOT.search(text):
        return Need.MEMORY
    if not (asked := " ".join(filter(phrasing.ASKS.search, sentences(text)))):
        return _unasked(text)
    if phrasing.LOOKS_BACK.search(asked) or phrasing.WE_SAID.search(text) or phrasing.CITES.search(text):
        return Need.MEMORY
    part = len(terms(asked)) / len(content)
    odds = (
        3 * part
        + 2 * bool(phrasing.PAST.search(asked))
        + 2.5 * bool(without_names(asked, speakers)[0])
        + sum(weight for sign, weight in _SIGNS if sign.search(text))
        - 1.5
    )
    need = next(need for least, need in _LEAST_ODDS if odds >= least)
    return Need.ASIDE if need == Need.LOOKUP and (part < _MOSTLY or follows_up(asked)) else need


def _unasked(text: str) -> Need:
    if phrasing.CITES.search(text):
        return Need.DOUBT
    return Need.LOOKUP if _is_search(text) or phrasing.ORDERS.match(text) else Need.HINT


def _is_search(text: str) -> bool:
    """A few words with no closing mark, such as "hotel name"."""
    if not text[-1].isalnum():
        return False
    most = _KEYWORDS if phrasing.STATES.search(text) else 2 * _KEYWORDS
    return len(words(text)) <= most and not (phrasing.REACTS.search(text) or phrasing.POINTS.search(text))
