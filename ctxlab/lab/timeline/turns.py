"""Replays a conversation through a real `Chat`, and keeps the prompt of every turn."""

from collections.abc import Iterable, Mapping
from html import escape
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from ctxlab.chat import Chat
from ctxlab.errors import InputError
from ctxlab.lab import plots
from ctxlab.lab.metrics import new_tokens
from ctxlab.messages import full_text
from ctxlab.policy import LAYERS, Policy
from ctxlab.prompt.context import COLOURS, Context
from ctxlab.redact import redact

_QUOTED_CHARS = 300


class Timeline:
    """`df` has a row per user turn, `contexts` its prompts, and `chat` is the chat after the last message.

    `options` go to `Chat`.
    """

    def __init__(self, messages: Iterable[Mapping[str, Any]], policy: Policy | None = None, **options: Any) -> None:
        self.chat = chat = Chat((policy or Policy()).replace(background=False), **options)
        self.contexts: list[Context] = []
        self._captions: list[str] = []
        rows: list[dict[str, Any]] = []
        said = compactions = moves = 0
        before = ""
        for message in messages:
            chat.add(message)
            said += chat.tokenizer.count_message(message)
            text, before = redact(full_text(message), before), full_text(message)
            if message["role"] != "user":
                continue
            context, previous = chat.context(), self.contexts[-1].messages if self.contexts else []
            folded, moved = chat.compactions[compactions:], chat.trace[moves:]
            compactions, moves = compactions + len(folded), moves + len(moved)
            rows.append(
                {
                    "turn": len(rows) + 1,
                    "state": context.state,
                    "history_tokens": said,
                    "prompt_tokens": context.tokens,
                    "prefill": new_tokens(previous, context.messages, chat.tokenizer, chat.tools),
                    "compactions": len(folded),
                    **{layer.name: layer.tokens for layer in context.layers},
                }
            )
            path = " → ".join([moved[0].source, *(move.target for move in moved)]) if moved else context.state
            news = f"Just compacted: messages {folded[0].first} to {folded[-1].last}. " if folded else ""
            self._captions.append(
                f"<p><b>User:</b> {escape(text[:_QUOTED_CHARS])}<br><b>Dialogue state:</b> {escape(path)}<br>"
                f"<b>Compactions so far:</b> {compactions}. {news}The history holds {said:,} tokens.</p>"
            )
            self.contexts.append(context)
        if not rows:
            raise InputError("the conversation has no user message, so it has no turns to show")
        self.df = pd.DataFrame(rows)

    def html(self, turn: int) -> str:
        """One turn, counted from 1: what was said, the state, compactions and the layers."""
        caption = f'<div class="tex2jax_ignore mathjax_ignore" style="line-height:1.5">{self._captions[turn - 1]}</div>'
        return caption + self.contexts[turn - 1]._repr_html_()

    def slider(self) -> Any:
        """A notebook widget that steps through the turns."""
        import ipywidgets

        last = len(self.contexts)
        turn = ipywidgets.IntSlider(last, min=1, max=last, description="Turn", layout={"width": "95%"})
        view = ipywidgets.HTML(self.html(last))
        turn.observe(lambda change: setattr(view, "value", self.html(change["new"])), "value")

        class TurnSlider(ipywidgets.VBox):  # type: ignore[misc]
            def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
                # A viewer with no kernel, such as GitHub's, shows the current turn in place of the widget.
                return {**super()._repr_mimebundle_(**options), "text/html": view.value, "text/plain": "Turn slider"}

        return TurnSlider([turn, view])

    @plots.styled
    def plot(self) -> Figure:
        """Each layer's tokens by turn, under the budget and the growing history."""
        table, budget = self.df, self.chat.policy.budget
        figure, axes = plots.chart("What the prompt holds, turn by turn", "Turn", "Tokens", height=4.2)
        layers = [table[layer] for layer in LAYERS]
        axes.stackplot(table["turn"], layers, labels=LAYERS, colors=[COLOURS[name] for name in LAYERS], step="mid")
        axes.plot(table["turn"], table["history_tokens"], ":", color=plots.INK, label="full history")
        axes.axhline(budget, color=plots.INK, linewidth=1, label="budget")
        if len(compacted := table.loc[table["compactions"] > 0, "turn"]):
            axes.plot(compacted, [budget * 1.05] * len(compacted), "v", color=plots.INK, ms=4, label="compaction")
        axes.set_ylim(0, budget * 1.3)
        axes.margins(x=0)
        figure.legend(loc="outside lower center", ncols=4, columnspacing=1.2)
        return figure

    def finding(self) -> str:
        table = self.df
        return (
            f"Over {len(table)} turns the history grew to {table['history_tokens'].iloc[-1]:,} tokens, and the largest "
            f"prompt had {table['prompt_tokens'].max():,} of a budget of {self.chat.policy.budget:,}. The chat "
            f"compacted {table['compactions'].sum()} times, and "
            f"{1 - table['prefill'].sum() / table['prompt_tokens'].sum():.0%} of all prompt tokens repeated the start "
            "of the prompt before, where a KV cache can reuse them."
        )
