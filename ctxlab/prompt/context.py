"""A prompt, with an account of what is in it, what is not, and why."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from html import escape
from itertools import groupby
from typing import Any, Literal

from ctxlab.errors import InputError, PolicyError, unknown
from ctxlab.messages import MessageDict
from ctxlab.prompt.caching import takes_breakpoints
from ctxlab.prompt.requests import for_anthropic, for_openai
from ctxlab.text.tokens import Tools

COLOURS = {"system": "#8c8c8c", "facts": "#009e73", "summaries": "#e69f00", "recent": "#0072b2", "recall": "#cc79a7"}
_LISTED_RANGES = 6


@dataclass(frozen=True, slots=True)
class Layer:
    """`allowance` is the layer's share in tokens, which it passes only by borrowing. `sources` index the history."""

    name: str
    tokens: int
    allowance: int
    sources: tuple[int, ...]
    text: str = field(repr=False)


class Explanation(str):
    """Text that a notebook or prompt shows as lines, without quotes."""

    def __repr__(self) -> str:
        return str(self)


@dataclass(frozen=True, repr=False)
class Context:
    """The prompt for one reply, as `Chat.context` returns it. In a notebook it shows as a bar of its layers.

    `messages` is the prompt, in the dialect in which the messages were added. It takes `tokens` of the `budget`, with
    the `tools`. `state` is the dialogue state, and `layers` account for the tokens.

    >>> from ctxlab import Chat
    >>> ctx = Chat(system="Be brief.", tokenizer=len).context("Hello")
    >>> [message["role"] for message in ctx.messages]
    ['system', 'user']
    """

    messages: list[MessageDict]
    tokens: int
    budget: int
    state: str
    layers: tuple[Layer, ...]
    tools: Tools
    reply: int  # tokens kept for the reply
    stable: int  # how many of the messages the next prompt will open with, unless a compaction comes first
    size: int  # messages in the history
    folded: int
    excerpts: frozenset[int]
    need: str
    ranking: tuple[int, ...]
    system: str = ""  # the user's own system prompt, with which the system message opens
    model: str = ""  # the model that the tokenizer belongs to, if it was named
    warning: str = ""  # why recall went by words alone, if the embedder could not be had

    def __repr__(self) -> str:
        return f"Context({len(self.messages)} messages, {self.tokens} of {self.budget} tokens, {self.state})"

    def request(
        self, provider: Literal["anthropic", "openai"], *, cache: bool | None = None, **options: Any
    ) -> dict[str, Any]:
        """The keyword arguments for a client's `create` call: the prompt and tools in its dialect, with breakpoints.

        provider: "anthropic" for `client.messages.create`, or "openai" for `client.chat.completions.create`.
        cache: whether to set cache breakpoints. OpenAI takes them from GPT-5.6 on, so they are left out if `model`,
            or else the chat's tokenizer, names any other model.
        options: more arguments for the client, such as `model`. The reply's limit is the policy's unless given here.

        >>> from ctxlab import Chat
        >>> ctx = Chat(system="Be brief.", tokenizer=len).context("Hello")
        >>> ctx.request("anthropic", model="claude-sonnet-4-5")["system"]
        [{'type': 'text', 'text': 'Be brief.', 'cache_control': {'type': 'ephemeral'}}]
        """
        if provider == "anthropic":
            request = for_anthropic(self.messages, self.tools, self.stable, self.system, cache=cache is not False)
        elif provider == "openai":
            if cache is None:
                model = options.get("model") or self.model
                cache = not model or takes_breakpoints(model)
            request = for_openai(self.messages, self.tools, self.stable, cache=cache)
        else:
            raise PolicyError(unknown("provider", provider, ("anthropic", "openai")))
        if self.reply and "max_tokens" not in options:
            request["max_tokens" if provider == "anthropic" else "max_completion_tokens"] = self.reply
        return request | options

    def layer(self, name: str) -> Layer:
        """The layer with this `name`: "system", "facts", "summaries", "recent" or "recall".

        >>> from ctxlab import Chat
        >>> Chat(tokenizer=len).context("Hello").layer("recent").text
        'user: Hello'
        """
        return {layer.name: layer for layer in self.layers}[name]

    def why(self, index: int) -> str:
        """Where the message at `index` of the history is, or what lost it, as `layer: reason`.

        >>> from ctxlab import Chat
        >>> chat = Chat(tokenizer=len)
        >>> chat.add({"role": "user", "content": "Hello"})
        >>> chat.context().why(0)
        'recent: it is in the prompt'
        """
        if not 0 <= index < self.size:
            raise InputError(f"the history has {self.size} messages, and no message {index}")
        for name in ("system", "recent", "recall"):
            if index in self.layer(name).sources:
                return f"{name}: {'an excerpt is' if index in self.excerpts else 'it is'} in the prompt"
        condensed = next((name for name in ("facts", "summaries") if index in self.layer(name).sources), None)
        if self.need in ("off", "none"):
            if condensed:
                return f"{condensed}: only a condensed form is in the prompt"
            return "summaries: folded, and no note of it was kept" if index < self.folded else "recent: no room"
        also = f"; the {condensed} hold a condensed form" if condensed else ""
        if index in self.ranking:
            return f"recall: ranked {self.ranking.index(index) + 1}, below the cut{also}"
        return f"recall: {'the input asks for nothing' if self.need == 'remark' else 'no match'}{also}"

    def explain(self) -> Explanation:
        """Each layer's tokens and messages, the text of the memory, and what was left out and why.

        >>> from ctxlab import Chat
        >>> Chat(tokenizer=len).context("Hello").explain().splitlines()[-1]
        'nothing is left out'
        """
        lines = [f"{self.tokens} of {self.budget} tokens; state {self.state}"]
        for layer in self.layers:
            sources = f"  {_counted(layer.sources)}" if layer.sources else ""
            borrowed = f" ({layer.tokens - layer.allowance} borrowed)" if layer.tokens > layer.allowance else ""
            lines.append(f"{layer.name:<10}{layer.tokens:>6} of {layer.allowance}{borrowed}{sources}")
            if layer.name not in ("system", "recent"):
                lines += [f"    {line}" for line in layer.text.splitlines()]
        lines += [f"recall went by words alone: {self.warning}"] if self.warning else []
        return Explanation("\n".join(lines + self._left_out()))

    def _left_out(self) -> list[str]:
        out = sorted(set(range(self.size)).difference(*(layer.sources for layer in self.layers)))
        recall = {
            "off": "recall is off",
            "none": "no input asks for them",
            "remark": "the input asks for nothing and does not match them closely",
        }.get(self.need, "they rank below what was recalled")
        reasons = {
            "shown as an excerpt, being too long": sorted(self.excerpts),
            f"left out: folded with no note kept, and {recall}": [index for index in out if index < self.folded],
            f"left out: no room among the recent turns, and {recall}": [index for index in out if index >= self.folded],
        }
        found = [f"{_counted(indexes)} {reason}" for reason, indexes in reasons.items() if indexes]
        return found or ["nothing is left out"]

    def _repr_html_(self) -> str:
        bar = "".join(
            f'<div title="{layer.name}: {layer.tokens} tokens" '
            f'style="width:{100 * layer.tokens / self.budget:.2f}%;background:{COLOURS[layer.name]}"></div>'
            for layer in self.layers
        )
        layers = "".join(
            f'<details><summary><span style="color:{COLOURS[layer.name]}">■</span> <b>{layer.name}</b> '
            f"{layer.tokens} tokens (share {layer.allowance}), {len(layer.sources)} messages</summary>"
            f'<pre style="white-space:pre-wrap;margin:4px 0 8px 2em">{escape(layer.text)}</pre></details>'
            for layer in self.layers
        )
        return (
            f'<div class="tex2jax_ignore mathjax_ignore" style="max-width:52em"><b>{self.tokens} of {self.budget} '
            f'tokens</b>, state {escape(self.state)}<div style="display:flex;height:22px;margin:6px 0;'
            f'border:1px solid #8c8c8c">{bar}</div>{layers}'
            f'<div style="opacity:.7">{"<br>".join(self._left_out())}</div></div>'
        )


def _counted(indexes: Sequence[int]) -> str:
    """Messages by their indexes, or only how many if they are scattered. `ctxlab.picture` shows each one."""
    runs = [[index for _, index in run] for _, run in groupby(enumerate(indexes), lambda pair: pair[1] - pair[0])]
    if len(runs) > _LISTED_RANGES:
        return f"{len(indexes)} messages"
    return "messages " + ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
