"""The picture of a conversation as a result, and as HTML that needs nothing but a browser.

The HTML holds the last turn as plain markup, which is what shows where scripts are stripped. `picture.js` replaces
that with the live view.
"""

import hashlib
from collections.abc import Sequence
from importlib.resources import files
from itertools import product
from math import sqrt
from typing import Any

import pandas as pd

from ctxlab.lab.language import closed_up, say
from ctxlab.lab.results import Result
from ctxlab.lab.results.markup import Embed, template
from ctxlab.lab.results.reasons import PLACES, in_words, is_excerpt, place_of
from ctxlab.lab.results.tables import printable
from ctxlab.prompt.context import COLOURS

_LAYERS = {"system": "system", "card": "facts", "summary": "summaries", "recalled": "recall", "raw": "recent"}
_COLOURS = {**{place: COLOURS[layer] for place, layer in _LAYERS.items()}, "out": "rgba(140,148,158,0.28)"}
_MEANINGS = {
    "system": "the standing instructions",
    "raw": "recent, sent word for word",
    "recalled": "older, brought back by a search",
    "card": "kept as a short fact",
    "summary": "kept as a note in a summary",
    "out": "stored, but not in this prompt",
}
_STILL_MESSAGES = 300  # in the view without scripts
_FIRST_LETTER = ord("a")


def letter(number: int) -> str:
    return chr(_FIRST_LETTER + number)


class Picture(Result):
    """What `ctxlab.picture` returns. In a notebook it shows as the strip of messages, with its controls.

    `df` has a row for each message, for each turn under each policy, and for each card or note (the `entry` column).

    >>> import ctxlab
    >>> ctxlab.picture([{"role": "user", "content": "Hello"}], tokenizer=len).table()["left_out"].tolist()
    [0]
    """

    kind = "timeline.picture"
    title = "Where each message is"
    text_columns = ("text",)

    def table(self) -> pd.DataFrame:
        """Each policy at the last turn: the messages in each place, and the prompt's size."""
        last = self._entries("turn").groupby("variant").last()
        counts = {PLACES[place].replace(" ", "_"): last[f"{place}_messages"] for place in PLACES if place != "system"}
        sizes = {"prompt_tokens": last["prompt_tokens"], "compactions": last["compactions"]}
        table = pd.DataFrame({**counts, **sizes, "prefill_per_turn": last["prefill"].round()}).astype(int)
        return table.reset_index(drop=True).assign(policy=self._names())[["policy", *table]]

    def finding(self) -> str:
        """The totals at the last turn, for the policies that the picture opens with."""
        table, last = self.table(), self._entries("turn").iloc[-1]
        said = say(
            "This is what the model is shown of a chat of {messages:,.0f} messages and {tokens:,.0f} tokens.",
            messages=last["message"] + 1,
            tokens=last["history_tokens"],
        )
        totals = [
            say(
                "At the last turn, {policy} fits it into {prompt_tokens:,} tokens: {raw:,} messages raw, {recalled:,} "
                "recalled, {card:,} as cards, {summary:,} in summaries and {left_out:,} left out.",
                **table.iloc[variant],
            )
            for variant in self._opening()
        ]
        return " ".join([said, *totals])

    def method(self) -> str:
        return say(
            "The conversation was replayed through a real chat under each policy, with no language model. A message "
            "that is in several places has the colour of the fullest: raw, recalled, card, then summary. Secrets are "
            "removed, long texts are cut, and on a long chat the slider skips turns."
        )

    def embed(self) -> Embed:
        script = (files(__package__) / "picture.js").read_text("utf-8")
        css = (files(__package__) / "picture.css").read_text("utf-8")
        # A notebook may hold pictures from two releases, and a page can define an element only once.
        tag = f"ctxlab-picture-{hashlib.sha256((script + css).encode()).hexdigest()[:8]}"
        data = self._data()
        markup = template(__package__, "picture.html").render(tag=tag, data=data, stills=self._stills(data))
        return Embed(markup, f"((TAG, STYLE) => {{\n{script}}})({tag!r}, `{css}`);")

    def _repr_html_(self) -> str:
        markup, script = self.embed()
        return f"{markup}<script>{script}</script>"

    def _entries(self, entry: str) -> pd.DataFrame:
        return self.rows[self.rows["entry"] == entry]

    def _names(self) -> list[str]:
        names, *axes = self.meta["controls"]
        return [
            ", ".join([point[0], *(f"{axis}={value}" for axis, value in zip(axes, point[1:], strict=True))])
            for point in product(self.meta["controls"][names], *(self.meta["controls"][axis] for axis in axes))
        ]

    def _opening(self) -> list[int]:
        """The variants that are shown first: two policies if several are named, or else the ends of the grid."""
        count, named = len(self.meta["policies"]), len(self.meta["controls"]["policy"])
        return sorted({0, count // named if named > 1 else count - 1})

    def _data(self) -> dict[str, Any]:
        messages, turns = self._entries("message"), self._entries("turn")
        return {
            "words": _words(),
            "places": [
                {"key": key, "name": say(PLACES[key]), "meaning": say(_MEANINGS[key]), "colour": _COLOURS[key]}
                for key in PLACES
            ],
            "stack": [list(PLACES).index(place) for place in _LAYERS],
            "start": int(messages["message"].iloc[0]),
            "messages": [
                [say(str(row.role)), row.role == "user", _width(row.tokens), printable(row.text)]
                for row in messages.itertuples()
            ],
            "turns": _whole(turns[turns["variant"] == 0], ["turn", "message", "history_tokens"]),
            "controls": [[say(name), values] for name, values in self.meta["controls"].items()],
            "opening": self._opening(),
            "variants": [self._variant(number, **policy) for number, policy in enumerate(self.meta["policies"])],
        }

    def _variant(self, number: int, budget: int, recall: bool) -> dict[str, Any]:
        turns, notes = (rows[rows["variant"] == number] for rows in map(self._entries, ("turn", "note")))
        used = set("".join(turns["marks"]))
        return {
            "budget": budget,
            "reasons": {
                letter(place): [list(PLACES).index(place_of(why)), is_excerpt(why), closed_up(in_words(why, recall))]
                for place, why in enumerate(self.meta["reasons"])
                if letter(place) in used
            },
            "marks": turns["marks"].tolist(),
            "states": turns["state"].tolist(),
            "totals": _whole(turns, [f"{place}_messages" for place in PLACES]),
            "tokens": _whole(turns, list(_LAYERS.values())),
            "work": _whole(turns, ["compactions", "prefill"]),
            "notes": [
                [*place, printable(text)]
                for place, text in zip(_whole(notes, ["turn", "message"]), notes["text"], strict=True)
                if text
            ],
        }

    def _stills(self, data: dict[str, Any]) -> list[dict[str, Any]]:
        """The last turn of each opening policy."""
        stills = []
        for number in data["opening"]:
            variant = data["variants"][number]
            marked = list(zip(data["messages"], variant["marks"][-1], strict=True))[-_STILL_MESSAGES:]
            cells = [(*message, data["places"][variant["reasons"][mark][0]]) for message, mark in marked]
            totals = [pair for pair in zip(data["places"], variant["totals"][-1], strict=True) if pair[1]]
            stills.append({"name": self._names()[number], "cells": cells, "totals": totals})
        return stills


def _whole(rows: pd.DataFrame, names: Sequence[str]) -> Any:
    return rows[list(names)].to_numpy(dtype=float).round().astype(int).tolist()


def _width(tokens: Any) -> int:
    """In pixels. The root keeps a one-word message clickable beside a pasted file."""
    return min(64, round(6 + 1.6 * sqrt(tokens)))


def _words() -> dict[str, str]:
    """The script's own phrases. It fills in their fields."""
    return {
        "turn": say("Turn {turn} of {turns}"),
        "history": say("{messages} messages, {tokens} tokens so far"),
        "prompt": say("{tokens} of {budget} tokens"),
        "work": say("Compactions: {compactions} · prefill: {prefill} tokens a turn · state: {state}"),
        "chart": say("Tokens in the prompt, turn by turn; ▾ is a compaction"),
        "message": say("Message {index}, {role}"),
        "later": say("It has not been said yet at this turn."),
        "hidden": say("The text is left out of this file."),
        "earlier": say("The first {count} messages are counted, but not drawn."),
        "help": say("Each mark is a message: round for the user's, wider for a longer one, striped if only part is "
                    "sent. Click one, or use the arrow keys."),
        "still": say("This is the last turn; point at a message to see how it begins. For the slider and the reasons, "
                     "run the cell or trust the notebook."),
    }  # fmt: skip
