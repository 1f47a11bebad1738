"""A wallet's recovery phrase, known by its words: twelve or more in a row from the BIP-39 list."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import groupby

from ctxlab.redact.spans import Secret

_FEWEST_WORDS = 12
_WORD = re.compile("[a-z]+")
# Words of the list's lengths, with only spaces, commas, quotes or numbering between them.
_RUN = re.compile(rf"""\b[a-z]{{3,8}}+(?:[-\s,."'\d)、]{{1,8}}+[a-z]{{3,8}}+\b){{{_FEWEST_WORDS - 1},}}+""", re.ASCII)


def find(lowered: str) -> Iterator[Secret]:
    """The recovery phrases in a lower-case text."""
    for run in _RUN.finditer(lowered):
        for listed, group in groupby(_WORD.finditer(lowered, *run.span()), lambda word: word[0] in _word_list()):
            words = list(group)
            if listed and len(words) >= _FEWEST_WORDS and len({word[0] for word in words}) > 1:
                yield Secret(words[0].start(), words[-1].end(), "recovery phrase")


@cache
def _word_list() -> frozenset[str]:
    from mnemonic import Mnemonic

    return frozenset(Mnemonic("english").wordlist)
