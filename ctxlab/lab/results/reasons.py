"""Why a message is or is not in a prompt, in plain words, with what to do about it.

A strategy explains itself tersely, as `layer: detail`. The picture of a conversation and a report's misses both
reword that here.
"""

from typing import NamedTuple

from ctxlab.lab.language import say

PLACES = {
    "system": "system prompt",
    "raw": "raw",
    "recalled": "recalled",
    "card": "card",
    "summary": "summary",
    "out": "left out",
}
_VERBATIM = {"system": "system", "recent": "raw", "recall": "recalled"}


class Reason(NamedTuple):
    cause: str
    advice: str


_LARGER = "Use a larger window."
_SEARCH = "Use a strategy that searches the older messages, such as default."
# By a phrase of the detail. These are tried first, in order.
_BY_DETAIL = {
    "an excerpt is": Reason("Only part of the message is in the prompt.", _LARGER),
    "it is in the prompt": Reason(
        "The message is in the prompt, but not as it was written.", "Check whether a secret was removed from it."
    ),
    "below the cut": Reason(
        "The search found it, but better matches filled the room.", "Use a larger window, or raise recall_share."
    ),
    "no match": Reason(
        "The search did not match it with the latest message.", "Name the subject in the question, or pin it as a fact."
    ),
    "asks for nothing": Reason(
        "The latest message asks nothing about it, so it was not searched for.",
        "Raise facts_share, or pin it as a fact.",
    ),
    "only a condensed form": Reason(
        "Only a fact card or a summary of it was kept, and no search brought it back.", "Turn recall on."
    ),
    "no note of it": Reason(
        "It was summarised away, and no search brought it back.", "Turn recall on, or raise summaries_share."
    ),
    "no room": Reason("Newer messages took the room.", _LARGER),
    "was in the prompt": Reason("The prompt held the answer, and the model got it wrong.", "Try a stronger model."),
    "raise answer_tokens": Reason("The model's reply was cut short.", "Raise answer_tokens."),
}
_BY_LAYER = {
    "window": Reason("It is older than the recent messages that are kept.", _SEARCH),
    "truncation": Reason("It comes after the point where the chat was cut off.", _SEARCH),
    "summary": Reason("It is old, and the summary does not have its words.", _SEARCH),
    "role filter": Reason("This strategy drops that speaker's messages.", "Use a strategy that keeps both speakers."),
    "retrieval": Reason("The search ranked other messages higher.", _LARGER),
    "mask": Reason("It is an old tool output, which this strategy hides.", _SEARCH),
    "not selected": Reason("The strategy left it out.", _LARGER),
    "reader": Reason("The model gave no right answer.", "Try a stronger model."),
    "budget": Reason("No prompt fitted the budget.", _LARGER),
    "overflow": Reason("The prompt was longer than the model can read.", "Use a model with a longer window."),
}
_KEPT = {
    "system": "It is the system prompt, which opens every prompt.",
    "raw": "It is recent, or the reply depends on it, so it is sent word for word.",
    "recalled": "It bears on the latest message, so the search brought it back word for word.",
    "card": "What it says is kept as a fact card.",
    "summary": "A summary keeps a note of it.",
    "out": "Nothing of it is in this prompt. It is still stored, and a later question can bring it back.",
}


def reason_for(layer: str, detail: str) -> Reason:
    """The cause of a miss, and advice. An explanation that is not known here, such as a user's own, is passed on."""
    known = next((reason for phrase, reason in _BY_DETAIL.items() if phrase in detail), _BY_LAYER.get(layer))
    return Reason(*map(say, known)) if known else Reason(layer, "")


def place_of(why: str) -> str:
    """The key in PLACES for an answer of `Context.why`."""
    layer, _, detail = why.partition(": ")
    if "condensed" in detail:
        return "card" if "facts" in why else "summary"
    return _VERBATIM[layer] if detail.endswith("in the prompt") else "out"


def is_excerpt(why: str) -> bool:
    return "an excerpt" in why


def in_words(why: str, searchable: bool = True) -> str:
    """An answer of `Context.why` as whole sentences. `searchable` is whether the policy has recall."""
    place, (layer, _, detail) = place_of(why), why.partition(": ")
    if place in _VERBATIM.values():
        return f"{say(_KEPT[place])} {say('Only part of it is in the prompt.') * is_excerpt(why)}".strip()
    opening = say(_KEPT[place] if searchable or place != "out" else "Nothing of it is in this prompt.")
    if layer != "recall":
        return opening if searchable else f"{opening} {say('This policy never searches older messages.')}"
    return f"{opening} {reason_for(layer, detail).cause}"
