"""A model that answers prompts. Each answer is kept on disk, so runs resume and an identical prompt costs once."""

import os
from collections.abc import Callable, Sequence
from typing import Any

from ctxlab.lab.cache import ResultCache
from ctxlab.messages import MessageDict
from ctxlab.models import MODEL_CODE, Local, Model
from ctxlab.text.tokens import Tools

ANSWER_TOKENS = 32
_CODE = (*MODEL_CODE, "models.endpoint", "text.tokens")
Cache = str | os.PathLike[str] | bool


class Reader:
    """One conversation's reader. It starts with an empty KV cache, so no strategy gains from another's prefix."""

    def __init__(self, model: Model, cache: Cache = True, clean: Callable[[str], str] = str) -> None:
        self.model, self._clean = model, clean
        self._cells = ResultCache(cache, code=_CODE)
        self._identity = model.identity()
        self._cold = True

    def answer(self, prompt: Sequence[MessageDict], tools: Tools = None, tokens: int = ANSWER_TOKENS) -> dict[str, Any]:
        """The reply and its timings. If it is `reused` from disk, they are those of the run that computed it."""
        key = self._cells.key("answer", self._identity, prompt, tools, tokens)
        if (stored := self._cells.get(key)) is not None:
            return {**stored, "reused": True}
        if self._cold and isinstance(self.model, Local):
            self.model.clear_cache()
        reply = self.model.complete(prompt, max_tokens=tokens, tools=tools)
        answer = {
            "reply": self._clean(reply.text.strip()),
            "latency_s": round(reply.total_s, 6),
            "cold_first_token_s" if self._cold else "warm_first_token_s": round(reply.first_token_s, 6),
            "prefilled_tokens": reply.prefilled_tokens,
        }
        self._cold = False
        self._cells.put(key, answer)
        return {**answer, "reused": False}
