"""The budget arithmetic: what the system prompt leaves, each layer's part of it, and the triggers."""

from dataclasses import dataclass
from functools import cached_property

from ctxlab.errors import BudgetError
from ctxlab.layers.log import Unit
from ctxlab.messages import MessageDict
from ctxlab.policy import LAYERS, Policy
from ctxlab.text.tokens import Tokenizer, Tools

_OVERSIZE = 0.6  # of the room; an earlier message past this shows as an excerpt
_EXCERPT = 0.2
_RECALL_PER_FOLDED = 0.15  # of the folded tokens beyond those that summaries can stand for alone
_SUMMARISABLE = 1.5  # budgets
_STEP = 0.12  # of the room; kept free for new turns, so that compactions are far apart


@dataclass(frozen=True)
class Budget:
    policy: Policy
    tokenizer: Tokenizer
    tools: Tools
    fixed: int  # the system prompt, the tool schemas and the template's own tokens

    @classmethod
    def of(cls, policy: Policy, tokenizer: Tokenizer, system: str, tools: Tools) -> "Budget":
        opening = [{"role": "system", "content": system}] if system else []
        smallest = tokenizer.count_prompt([*opening, {"role": "user", "content": ""}], tools)
        if smallest > policy.budget:
            less_reply = f" (window {policy.window} - reply {policy.reply})" if policy.reply else ""
            raise BudgetError(
                f"the system prompt{' with the tool schemas' if tools else ''} takes {smallest} tokens, and the "
                f"budget is {policy.budget}{less_reply}"
            )
        return cls(policy, tokenizer, tools, smallest - tokenizer.frame)

    def count(self, messages: list[MessageDict]) -> int:
        return self.tokenizer.count_prompt(messages, self.tools, self.policy.image_tokens)

    @cached_property
    def room(self) -> int:
        return self.policy.budget - self.fixed

    @cached_property
    def _excess(self) -> int:
        """A system prompt is never cut, so what it takes beyond its share comes off the other layers evenly."""
        return max(0, self.fixed - self.policy.allowance("system"))

    @cached_property
    def _allowances(self) -> dict[str, int]:
        shares = self.policy.shares
        whole = self.room / (sum(shares[layer] for layer in LAYERS[1:]) or 1) if self._excess else self.policy.budget
        return {**{layer: int(whole * shares[layer]) for layer in LAYERS}, "system": self.policy.allowance("system")}

    def allowance(self, layer: str) -> int:
        return self._allowances[layer]

    def level(self, share: float) -> int:
        """The held tokens at which a trigger fires: a share of the window, and for up to 100% within the budget."""
        tokens = int(self._excess + share * (self.policy.window - self._excess))
        return min(tokens, self.policy.budget) if share <= 1 else tokens

    @cached_property
    def trigger(self) -> int:
        return self.level(self.policy.compact_at)

    @property
    def excerpt(self) -> int:
        return int(_EXCERPT * self.room)

    @cached_property
    def _largest_whole(self) -> int:
        return int(_OVERSIZE * self.room)

    def cost(self, unit: Unit) -> int:
        """What an earlier unit takes in the prompt."""
        return self.excerpt if unit.tokens > self._largest_whole else unit.tokens

    def front(self, folded_tokens: int, *, borrow: bool = True) -> int:
        """The room for facts and summaries. They borrow what recall cannot use while little has been folded."""
        policy = self.policy
        own = self.allowance("facts") + self.allowance("summaries")
        if not (policy.lend and borrow):
            return own
        spare = max(0, self.allowance("system") - self.fixed)
        if policy.recall:
            spare += max(
                0,
                self.allowance("recall")
                - int(_RECALL_PER_FOLDED * max(0, folded_tokens - _SUMMARISABLE * policy.budget)),
            )
        ceiling = self.trigger - self.fixed - self.allowance("recent") - int(_STEP * self.room)
        return max(own, min(own + spare, ceiling))
