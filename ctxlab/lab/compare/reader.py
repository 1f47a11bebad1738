"""A model that answers prompts. Each answer is kept on disk, so runs resume and an identical prompt costs once."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ctxlab.lab.cache import ResultCache
from ctxlab.messages import MessageDict
from ctxlab.models import MODEL_CODE, Endpoint, Local, Model, Reply
from ctxlab.models.base import NoAnswerError
from ctxlab.text.tokens import Tools

ANSWER_TOKENS = 32
BATCH = 32  # prompts answered together, which is also the most that an interrupted run loses
_CODE = (*MODEL_CODE, "models.endpoint", "models.streamed", "text.tokens", "lab.compare.reader")
_REASONING = re.compile(r"\A\s*<think>.*?(?:</think>|\Z)", re.DOTALL)
_SENTENCE_END = re.compile(r"[.!?][\"')]?(?:\s|\Z)|[。！？]|\S\n")

Cache = str | os.PathLike[str] | bool
Prompt = Sequence[MessageDict]
Answer = dict[str, Any]


class Reader:
    """One conversation's reader. It starts with an empty KV cache, so no strategy gains from another's prefix."""

    def __init__(self, model: Model, cache: Cache = True, clean: Callable[[str], str] = str) -> None:
        self.model, self._clean = model, clean
        self._stored = ResultCache(cache, code=_CODE)
        self._identity = model.identity()
        self._cold = True

    def answer(self, prompt: Prompt, tools: Tools = None, tokens: int = ANSWER_TOKENS) -> Answer:
        """The answer to one prompt, as in `answer_all`."""
        return next(self.answer_all([prompt], tools, tokens))

    def answer_all(
        self, prompts: Sequence[Prompt], tools: Tools = None, tokens: int = ANSWER_TOKENS
    ) -> Iterator[Answer]:
        """Each prompt's `reply` and timings, in order. If `reused` from disk, they are those of the earlier run.

        An empty or refused reply has the cause under `unanswered`. One that the token limit cut off before it had
        finished a sentence is `truncated`. Neither is a wrong answer.
        """
        for first in range(0, len(prompts), BATCH):
            batch = prompts[first : first + BATCH]
            keys = [self._stored.key("answer", self._identity, prompt, tools, tokens) for prompt in batch]
            known = {key: {**answer, "reused": True} for key in keys if (answer := self._stored.get(key))}
            missing = {key: prompt for key, prompt in zip(keys, batch, strict=True) if key not in known}
            for key, answer in zip(missing, self._computed(list(missing.values()), tools, tokens), strict=True):
                known[key] = {**answer, "reused": False}
                if "unanswered" not in answer:  # a server may answer next time
                    self._stored.put(key, answer)
            yield from (dict(known[key]) for key in keys)

    def _computed(self, prompts: Sequence[Prompt], tools: Tools, tokens: int) -> list[Answer]:
        if not prompts:
            return []
        replies = self._replies(prompts, tools, tokens)
        # A local model reads a batch in an order of its own, and the prompt that it read first had nothing cached.
        cached = [r.prompt_tokens - r.prefilled_tokens if isinstance(r, Reply) else 0 for r in replies]
        cold = cached.index(min(cached)) if self._cold else None
        self._cold = False
        return [self._recorded(reply, place == cold) for place, reply in enumerate(replies)]

    def _replies(self, prompts: Sequence[Prompt], tools: Tools, tokens: int) -> Sequence[Reply | NoAnswerError]:
        model = self.model
        if isinstance(model, Local):
            if self._cold:
                model.clear_cache()
            return model.complete_all(prompts, max_tokens=tokens, tools=tools)

        def attempt(prompt: Prompt) -> Reply | NoAnswerError:
            try:
                return model.complete(prompt, max_tokens=tokens, tools=tools)
            except NoAnswerError as error:
                return error

        first = attempt(prompts[0])  # alone, so that the rest find its prefix in the server's cache
        with ThreadPoolExecutor(model.concurrency if isinstance(model, Endpoint) else 1) as pool:
            return [first, *pool.map(attempt, prompts[1:])]

    def _recorded(self, reply: Reply | NoAnswerError, cold: bool) -> Answer:
        if isinstance(reply, NoAnswerError):
            return {"reply": "", "unanswered": str(reply)}
        text = _REASONING.sub("", reply.text).strip()
        if not text:
            cause = "spent its tokens on reasoning; raise answer_tokens" if reply.text.strip() else "wrote no text"
            return {"reply": "", "unanswered": f"{self.model.name} {cause}"}
        answer: Answer = {
            "reply": self._clean(text),
            "latency_s": round(reply.total_s, 6),
            "cold_first_token_s" if cold else "warm_first_token_s": round(reply.first_token_s, 6),
            "prefilled_tokens": reply.prefilled_tokens,
        }
        return answer | ({"truncated": True} if reply.truncated and not _SENTENCE_END.search(text) else {})
