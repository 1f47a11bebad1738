"""Replays a conversation through a real `Chat`, and keeps the prompt of every turn."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from ctxlab.chat import Chat
from ctxlab.errors import InputError
from ctxlab.lab import plots
from ctxlab.lab.compare.trial import awaits_reply
from ctxlab.lab.metrics import new_tokens
from ctxlab.lab.timeline.frames import Condensed, Replay, picture_of
from ctxlab.lab.timeline.view import Picture
from ctxlab.messages import checked
from ctxlab.policy import LAYERS, Policy
from ctxlab.prompt.context import COLOURS, Context
from ctxlab.redact import Redactor


class Timeline:
    """A conversation under one policy. A turn is each moment at which the model is called.

    `df` has a row for each turn, `contexts` has its prompt, and `chat` is the chat after the last message.

    Args:
        messages: The conversation, oldest first.
        policy: By default, `Policy()`.
        options: Further arguments for `Chat`, such as `system` and `tokenizer`.

    >>> Timeline([{"role": "user", "content": "Hello"}], tokenizer=len).df["turn"].tolist()
    [1]
    """

    def __init__(self, messages: Iterable[Mapping[str, Any]], policy: Policy | None = None, **options: Any) -> None:
        self.chat = chat = Chat((policy or Policy()).replace(background=False), **options)
        self.contexts: list[Context] = []
        self._redactor = options.get("redactor") or Redactor()
        self._condensed: list[Condensed] = []
        history = [checked(message) for message in messages]
        rows: list[dict[str, Any]] = []
        said = compactions = 0
        for index, message in enumerate(history):
            chat.add(message)
            said += chat.tokenizer.count_message(message)
            if not awaits_reply(history, index):
                continue
            context, previous = chat.context(), self.contexts[-1].messages if self.contexts else []
            rows.append(
                {
                    "turn": len(rows) + 1,
                    "state": context.state,
                    "history_tokens": said,
                    "prompt_tokens": context.tokens,
                    "prefill": new_tokens(previous, context.messages, chat.tokenizer, chat.tools),
                    "compactions": len(chat.compactions) - compactions,
                    **{layer.name: layer.tokens for layer in context.layers},
                }
            )
            compactions += rows[-1]["compactions"]
            self.contexts.append(context)
            self._condensed.append(Condensed(chat.facts, chat.summaries))
        if not rows:
            raise InputError("the conversation has no user message, so it has no turns to show")
        self.df = pd.DataFrame(rows)

    def replay(self) -> Replay:
        """What a picture is drawn from."""
        return Replay(self.chat, self.df, self.contexts, self._condensed, self._redactor)

    def slider(self) -> Picture:
        """The conversation's picture, with a slider for its turns. `ctxlab.picture` sets policies side by side."""
        return picture_of({"policy": ["policy"]}, [self.replay()], policies=self.chat.policy)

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
        """The sizes, compactions and cache reuse of the whole replay, in words."""
        table = self.df
        return (
            f"Over {len(table)} turns the history grew to {table['history_tokens'].iloc[-1]:,} tokens, and the largest "
            f"prompt had {table['prompt_tokens'].max():,} of a budget of {self.chat.policy.budget:,}. The chat "
            f"compacted {table['compactions'].sum()} times, and "
            f"{1 - table['prefill'].sum() / table['prompt_tokens'].sum():.0%} of all prompt tokens repeated the start "
            "of the prompt before, where a KV cache can reuse them."
        )
