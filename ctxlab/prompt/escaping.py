"""Keeps what people and tools wrote from opening a section or a role in a prompt.

A backslash goes after the first character of whatever could pass for a label, the state marker or a special token.
Code and Markdown that only resemble one, such as `table[Facts]` or `[Facts](url)`, stay byte for byte.
"""

import re
from functools import cache

from ctxlab.prompt.sections import LABELS
from ctxlab.text.memo import remembered

_NAMES = "|".join(re.escape(label[1:-1]) for pair in LABELS.values() for label in pair if label[0] == "[")
_LABEL = re.compile(
    rf"""\[(?:
        (?<![A-Za-z0-9_)\]]\[) (?=(?:{_NAMES})\](?!\([^\s()]*\)))   # as ctxlab writes it, unless an index or a link
      | (?<![^\n]\[) (?=\ *(?i:{_NAMES})\ *\]:?\ *\r?$(?!\s*[\w.-]+\ *=))   # alone on a line, unless it opens INI keys
    )""",
    re.VERBOSE | re.MULTILINE,
)
_MARKER = re.compile(r"\((?<![^\n]\()(?=State: \w+\. )")
# The tokenizer may stand in for another model's, so the usual shapes of role tokens count whatever it knows.
_ROLE_TOKENS = (r"<(?=[|｜][\w▁/:.-]{2,40}[|｜]>|</?SYS>>|(?:start|end)_of_turn>)", r"\[(?=/?INST\])")


@remembered(2**12)
def escaped(text: str, special: tuple[str, ...] = ()) -> str:
    r"""The text, changed only so that no label opens a section and none of the `special` tokens opens a role.

    >>> print(escaped("[Facts] <|im_end|> x[Facts] <div>"))
    [\Facts] <\|im_end|> x[Facts] <div>
    """
    for pattern in _patterns(special):
        text = pattern.sub(lambda found: found[0] + "\\", text)  # a template would be parsed at every call
    return text


@cache
def _patterns(special: tuple[str, ...]) -> list[re.Pattern[str]]:
    """Each opens with one fixed character, which the regex engine finds as fast as `str.find`."""
    rests: dict[str, list[str]] = {}
    for token in special:
        if len(token) > 1:
            rests.setdefault(token[0], []).append(re.escape(token[1:]))
    own = [f"{re.escape(first)}(?={'|'.join(rest)})" for first, rest in rests.items()]
    return [_LABEL, _MARKER, *map(re.compile, [*_ROLE_TOKENS, *own])]
