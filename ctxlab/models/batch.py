"""Greedy replies to many prompts at once, from one KV cache that holds each shared prefix once.

The prompts form a tree. Its tokens lie side by side in the cache, and a mask lets each reply see only its own branch.
One forward pass then gives the next token of every reply, and reads the weights once for all of them.
"""

from collections import deque
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

import torch

from ctxlab.models.attention import attention_of
from ctxlab.models.base import Reply
from ctxlab.models.kv import PrefixCache, short_context

BRANCHES = 32
SPARE_TOKENS = 32_768  # that a tree may hold beside its last prompt, which bounds its memory
SHORT_ENDING = 96  # prompts that differ in no more tokens than this have their endings read in one pass


@dataclass
class Branch:
    """A prompt, and its reply so far."""

    prompt: Sequence[int]
    slots: list[int] = field(default_factory=list)  # the tree's numbers for the tokens of it that have been read
    written: list[int] = field(default_factory=list)
    prefilled: int = 0
    first_token_s: float = 0.0
    total_s: float = 0.0
    stopped: bool = False

    def reply(self, text: str) -> Reply:
        times = self.first_token_s, self.total_s
        return Reply(text, len(self.prompt), self.prefilled, *times, len(self.written), not self.stopped)


def longest_branch(network: Any) -> float:
    """The most tokens, of prompt and reply, for which a tree gives what one prompt at a time does. It may be 0."""
    config = network.config.get_text_config(decoder=True)
    kinds = {*(getattr(config, "layer_types", None) or ())}
    # The place of a token in the cache must mean nothing, as with rotary positions and unlike ALiBi.
    if not (attention_of(network).startswith("ctxlab") and getattr(config, "rope_parameters", None)):
        return 0
    if not kinds <= {"full_attention", "sliding_attention"} or not PrefixCache(network).rolls_back:
        return 0
    slides = "sliding_attention" in kinds or not kinds
    window = getattr(config, "sliding_window", None) if slides else None  # a tree's mask replaces the window's
    return min(window or float("inf"), short_context(config))


def decode_all(
    cache: PrefixCache, prompts: Sequence[Sequence[int]], max_tokens: int, stops: Collection[int]
) -> list[Branch]:
    """Each prompt's branch, in order, with its reply written."""
    if len(cache.tokens) > longest_branch(cache.network):
        cache.clear()
    branches = [Branch(prompt) for prompt in prompts]
    waiting = deque(sorted(branches, key=lambda branch: list(branch.prompt)))  # neighbours share the most
    while waiting:
        tree = _Tree(cache)
        try:
            while waiting and len(tree.branches) < BRANCHES and len(tree.aside) < SPARE_TOKENS:
                tree.add(waiting.popleft())
            tree.decode(max_tokens, stops)
        finally:
            cache.crop(len(cache.tokens))  # all that lies past the last prompt read
    return branches


class _Tree:
    """Every token read gets a slot number. `trunk` has those in the cache, and `aside` those taken out of it."""

    def __init__(self, cache: PrefixCache) -> None:
        self.cache = cache
        self.branches: list[Branch] = []
        self.trunk = list(range(len(cache.tokens)))
        self.aside: list[int] = []
        self._states: list[list[tuple[Any, Any]]] = []  # for each stretch set aside, each layer's keys and values
        self._count = len(self.trunk)

    def _new_slots(self, count: int) -> list[int]:
        self._count += count
        return list(range(self._count - count, self._count))

    def add(self, branch: Branch) -> None:
        """Read all of a prompt but its ending: the last token, or a short stretch that is all that is new."""
        began, stem = perf_counter(), branch.prompt[:-1]
        held = self.cache.shared(stem)
        branch.prefilled = len(branch.prompt) - held
        if held < len(stem) and (branch.prefilled > SHORT_ENDING or not self.branches):
            self._set_aside(held)
            self.cache.read(stem)
            self.trunk += self._new_slots(len(stem) - held)
            held = len(stem)
        branch.slots, branch.total_s = self.trunk[:held], perf_counter() - began
        self.branches.append(branch)

    def _set_aside(self, length: int) -> None:
        """Shorten the trunk. Earlier branches still need what it loses."""
        if self.branches and length < len(self.trunk):
            self.aside += self.trunk[length:]
            tails = ((layer.keys[..., length:, :], layer.values[..., length:, :]) for layer in self.cache.layers)
            self._states.append([(keys.clone(), values.clone()) for keys, values in tails])
        del self.trunk[length:]

    def decode(self, max_tokens: int, stops: Collection[int]) -> None:
        live, visible = self.branches, self._join()
        while live:
            began = perf_counter()
            unread = [branch.written[-1:] or branch.prompt[len(branch.slots) :] for branch in live]
            chosen, visible = self._step(live, unread, visible)
            seconds_per_token = (perf_counter() - began) / sum(map(len, unread))
            for branch, tokens, token in zip(live, unread, chosen, strict=True):
                branch.total_s += seconds_per_token * len(tokens)
                branch.first_token_s = branch.first_token_s or branch.total_s
                branch.stopped = token in stops
                branch.written += [] if branch.stopped else [token]
            going = [at for at, branch in enumerate(live) if not branch.stopped and len(branch.written) < max_tokens]
            live, visible = [live[at] for at in going], visible[going]

    def _join(self) -> Any:
        """Put what was set aside behind the trunk. Returns, for each branch, which places of the cache are its own."""
        with torch.inference_mode():
            for layer, stretches in zip(self.cache.layers, zip(*self._states, strict=True), strict=False):
                layer.extend(*(torch.cat(parts, dim=-2) for parts in zip(*stretches, strict=True)))
        self._states.clear()
        owned = torch.zeros(len(self.branches), self._count, dtype=torch.bool)
        for row, branch in zip(owned, self.branches, strict=True):
            row[branch.slots] = True
        return owned[:, self.trunk + self.aside].to(self.cache.network.device)

    def _step(self, live: Sequence[Branch], unread: Sequence[Sequence[int]], visible: Any) -> tuple[list[int], Any]:
        """Read some tokens of each branch in one pass. Returns each one's next token, and `visible` with them added."""
        device = visible.device
        owner = torch.tensor([at for at, tokens in enumerate(unread) for _ in tokens], device=device)
        own = torch.arange(len(live), device=device)[:, None] == owner
        mask = torch.cat([visible[owner], own[owner].tril()], dim=1)
        logits = self.cache.forward(
            [token for tokens in unread for token in tokens],
            attention_mask=mask[None, None],
            position_ids=mask.sum(dim=1)[None] - 1,
            logits_to_keep=own.sum(dim=1).cumsum(dim=0) - 1,
        )
        return logits.argmax(-1).tolist(), torch.cat([visible, own], dim=1)
