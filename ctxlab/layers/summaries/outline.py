"""One readable line for an exchange with a long reply, or for an agent's step: what was asked, produced and failed."""

import re
from collections.abc import Iterator

from ctxlab.layers.steps import brief, failures
from ctxlab.layers.summaries.salience import keys
from ctxlab.messages import Message
from ctxlab.text.blocks import BlockKind, blocks
from ctxlab.text.code import definitions
from ctxlab.text.memo import remembered
from ctxlab.text.words import SPEAKS_OF_SELF, clipped, has_chinese, sentences, squeeze, terms

OUTCOME = " → "  # between a step's command and what came of it

_PLAIN_BYTES = 700  # a longer message is no turn of ordinary talk
_ASKED_BYTES, _TITLE_BYTES, _COMMAND_BYTES, _RESULT_BYTES = 200, 60, 110, 130
_OUTLINED_CHARS = 1_200  # a shorter reply is told by a sentence of its own, and not by its headings
_READ_CHARS = 1_000  # of a paragraph
_LISTED = 3
_OPENING_SENTENCES = 3
_TITLE = re.compile(r"\s*(?:#+ +|(?:[-*]|\d+[.)]) +(?=\*\*))(?:\*\*)?(?:(?:Step )?\d+[.):] *)?(?:\*\*)?([^*\n]+)")
_TAGS = re.compile(r"</?\w[^<>\n]{0,60}>")
_EXIT_CODE = re.compile(r"(?:return|exit)[ _]?(?:code|status)\W{1,3}(-?\d+)", re.IGNORECASE)


def is_talk(message: Message) -> bool:
    """Whether a message is a few sentences of talk, with no Markdown, code or pasted text."""
    return len(message.text) <= _PLAIN_BYTES and _is_prose(message.text)


@remembered(2**10)
def _is_prose(text: str) -> bool:
    return len(text.encode()) <= _PLAIN_BYTES and all(block.kind == "prose" for block in blocks(text))


def exchange_line(request: Message | None, reply: Message | None) -> str:
    chinese = has_chinese((request or reply or Message(0, "user", "")).text[:_PLAIN_BYTES])
    parts = []
    if request and (asked := _gist(request.text)):
        parts.append(f"{request.name or '用户'}：“{asked}”" if chinese else f'{request.name or "User"}: "{asked}"')
    if reply and (produced := _produced(reply.text, chinese)):
        parts.append(f"助手{produced}。" if chinese else f"The assistant {produced}.")
    return " ".join(parts)


def step_line(command: str, output: Message) -> tuple[str, bool]:
    """The line, and whether the step failed."""
    called = brief(command or output.speaker, _COMMAND_BYTES)
    code, reported = _EXIT_CODE.search(output.text, 0, 200), failures(output.text)
    if reported:
        more = f" (and {len(reported) - 1} more)" if len(reported) > 1 else ""
        outcome = clipped(_TAGS.sub("", reported[-1]), _RESULT_BYTES) + more
    elif code and int(code[1]):
        outcome = f"exit code {code[1]}"
    else:
        printed = _TAGS.sub("", output.text[code.end() if code else 0 :]).strip()
        many = printed.count("\n") > 1
        outcome = f"{len(printed.splitlines())} lines" if many else clipped(printed, _RESULT_BYTES) or "no output"
    return f"Ran `{called}`{OUTCOME}{outcome}", bool(reported or (code and int(code[1])))


def _parts(text: str, *kinds: BlockKind) -> Iterator[str]:
    return (text[block.start : block.end] for block in blocks(text) if block.kind in kinds)


def _gist(text: str) -> str:
    """The sentence that says most, of those that open and close a message, where a request stands."""
    found = list(_parts(text, "prose")) or list(_parts(text, "item", "heading", "data"))
    if not (paragraphs := [said for part in found if (said := _TAGS.sub("", part[:_READ_CHARS]).strip())]):
        return ""
    if len(paragraphs) == 1 and len(paragraphs[0].encode()) <= _ASKED_BYTES:
        return squeeze(paragraphs[0])
    opening, closing = "\n".join(paragraphs[:2]), paragraphs[-1]
    found = sentences(opening)[:_OPENING_SENTENCES] + sentences(closing)[-1:]

    def worth(place: int) -> float:
        said = clipped(found[place], _ASKED_BYTES)
        return sum(keys(said).values()) * (1 + bool(SPEAKS_OF_SELF.search(said))) / (1 + place)

    return clipped(found[max(range(len(found)), key=worth)], _ASKED_BYTES) if found else ""


def _produced(text: str, chinese: bool) -> str:
    code = list(_parts(text, "code"))
    names = list(dict.fromkeys(name for part in code for _, name in definitions(part) if not name.startswith("__")))
    titled = (_TITLE.match(part) for part in _parts(text, "heading", "item"))
    titles = [title[1].strip(" :：\r") for title in titled if title and len(title[1].encode()) <= _TITLE_BYTES]
    # Headings such as "Explanation" say nothing of the subject.
    titles = list(dict.fromkeys(title for title in titles if len(terms(title)) > 1))
    done = []
    if code:
        listed = _listed([f"`{name}`" for name in names], chinese)
        done.append(f"写了{listed or '代码'}" if chinese else f"wrote {listed or 'code'}")
    if titles and not names and len(text) > _OUTLINED_CHARS:
        done.append(f"讲了{_listed(titles, chinese)}" if chinese else f"covered {_listed(titles, chinese)}")
    if not done and (said := _gist(text)):
        done.append(f"答：“{said}”" if chinese else f'said "{said}"')
    return ("，并" if chinese else " and ").join(done)


def _listed(items: list[str], chinese: bool) -> str:
    more = ("等" if chinese else ", etc") if len(items) > _LISTED else ""
    return ("、" if chinese else ", ").join(items[:_LISTED]) + more
