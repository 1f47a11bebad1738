"""A transformers chat model in this process, which reuses the KV cache of the longest common prefix."""

import hashlib
import threading
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from os import fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ctxlab.errors import ModelError, require, unknown
from ctxlab.messages import MessageDict, media_parts
from ctxlab.models.base import Model, Reply, Schema, Usage
from ctxlab.models.hub import load_config
from ctxlab.text.tokens import DEFAULT_TOKENIZER, TemplateTokenizer, Tools, load_tokenizer

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from ctxlab.models.kv import PrefixCache
    from ctxlab.models.weights import Setup

FLOATS = ("fp32", "bf16", "fp16")
PRECISIONS = (*FLOATS, "int8", "nf4", "fp4")
KV_BITS = (8, 4)


@dataclass(frozen=True)
class Local(Model):
    """A chat model from the hub or a folder. It loads on first use.

    Equal models share their weights; each object has its own KV cache.

    Args:
        name: A hub name or a folder. A model that has been downloaded loads without the network.
        precision: Of the weights: fp32, bf16, fp16, int8, nf4 or fp4. "auto" is the device's fastest float type.
        device: cpu, cuda, cuda:N or mps. "auto" is the accelerator if there is one.
        compute: The float type of a quantised model's activations and KV cache.
        kv_bits: 8 or 4 rounds the KV cache to that many bits. This shows what such a cache costs in accuracy, and
            saves no memory.

    >>> model = Local("HuggingFaceTB/SmolLM2-135M-Instruct")
    >>> model.complete([{"role": "user", "content": "What is the capital of France?"}], max_tokens=7).text
    'The capital of France is Paris.'
    """

    name: str = DEFAULT_TOKENIZER
    precision: str = "auto"
    device: str = "auto"
    compute: str = "auto"
    kv_bits: int | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "name", fspath(self.name))
        if self.precision == "int4":
            raise ModelError("int4 has two formats: choose 'nf4' (the usual one) or 'fp4'")
        if self.precision not in ("auto", *PRECISIONS):
            raise ModelError(unknown("precision", self.precision, PRECISIONS))
        if self.compute not in ("auto", *FLOATS):
            raise ModelError(unknown("compute type", self.compute, FLOATS))
        if self.precision in ("auto", *FLOATS) and self.compute not in ("auto", self.precision):
            raise ModelError(f"compute={self.compute!r} is for quantised models, and this one is {self.precision}")
        if self.kv_bits not in (None, *KV_BITS):
            raise ModelError(f"kv_bits is 8, 4 or None, not {self.kv_bits!r}")

    @cached_property
    def setup(self) -> "Setup":
        """This description with every "auto" decided for this machine."""
        require("torch", "models")
        from ctxlab.models.weights import decide

        return decide(self.name, self.precision, self.compute, self.device)

    @cached_property
    def config(self) -> Any:
        return load_config(self.name)

    @property
    def window(self) -> int:
        return int(getattr(self.config, "max_position_embeddings", None) or self.tokenizer.backend.model_max_length)

    @cached_property
    def tokenizer(self) -> TemplateTokenizer:
        tokenizer = load_tokenizer(self.name)
        if not isinstance(tokenizer, TemplateTokenizer):
            raise ModelError(f"{self.name} has no chat template; choose a chat or instruct model")
        return tokenizer

    @cached_property
    def revision(self) -> str:
        """The hub commit or, for a folder, a digest of its files' names, sizes and times."""
        self.config  # noqa: B018 (fetches the file, or says why it cannot)
        if not Path(self.name).is_dir():
            from transformers.utils import cached_file

            return Path(cached_file(self.name, "config.json", local_files_only=True)).parent.name
        files = sorted((file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in Path(self.name).iterdir())
        return hashlib.sha256(repr(files).encode()).hexdigest()[:16]

    def identity(self) -> dict[str, Any]:
        setup = self.setup
        return {
            "name": self.name,
            "revision": self.revision,
            "precision": setup.precision,
            "compute": setup.compute,
            "device": setup.device.partition(":")[0],
            **({"kv_bits": self.kv_bits} if self.kv_bits else {}),
        }

    def info(self) -> dict[str, Any]:
        libraries = ["torch", "transformers", *(["bitsandbytes"] if self.setup.precision not in FLOATS else [])]
        versions = {library: version(library) for library in libraries}
        return {**self.identity(), **self.setup.weights().facts, "window": self.window, "versions": versions}

    def load(self) -> None:
        self.tokenizer  # noqa: B018
        self.setup.weights()

    def unload(self) -> None:
        """Free the weights and the KV cache. The next call loads them again."""
        self.clear_cache()
        self.setup.release()

    def clear_cache(self) -> None:
        """Forget the last prompt, so that the next is read from its start."""
        self.__dict__.pop("_idle", None)

    @property
    def _lock(self) -> "threading.RLock":
        lock: threading.RLock = self.__dict__.setdefault("_rlock", threading.RLock())
        return lock

    @contextmanager
    def cache(self) -> Iterator["PrefixCache"]:
        """Borrow the KV cache. A caller that finds it lent out starts an empty one, so threads never share one."""
        weights = self.setup.weights()
        from ctxlab.models.kv import PrefixCache

        with self._lock:
            borrowed = self.__dict__.pop("_idle", None) or PrefixCache(weights.network, self.kv_bits)
        try:
            yield borrowed
        finally:
            self.__dict__["_idle"] = borrowed

    def encode(self, messages: Sequence[MessageDict], tools: Tools = None) -> list[int]:
        """The token ids of a prompt under the model's chat template."""
        if any(map(media_parts, messages)):
            raise ModelError(f"{self.name} runs as a text model, and this prompt holds an image or other media")
        return self.tokenizer.encode_prompt(messages, tools)

    @property
    def stops(self) -> frozenset[int]:
        """The tokens that end a reply."""
        return self.setup.weights().stops | {self.tokenizer.backend.eos_token_id}

    def prefill(self, messages: Sequence[MessageDict], tools: Tools = None) -> int:
        prompt = self.encode(messages, tools)
        self._check_fits(len(prompt))
        with self._lock, self.cache() as cache:  # a reply that starts meanwhile waits, and then finds the cache warm
            return cache.read(prompt).computed

    def generate(
        self, messages: Sequence[MessageDict], max_tokens: int, tools: Tools, schema: Schema
    ) -> Generator[str, None, Usage]:
        from tokenizers.decoders import DecodeStream

        prompt = self.encode(messages, tools)
        self._check_fits(len(prompt), max_tokens)
        backend, stops = self.tokenizer.backend, self.stops
        from ctxlab.models.grammar import chooser

        choose, decoder, written = chooser(backend, schema), DecodeStream(skip_special_tokens=True), 0
        with self.cache() as cache:
            logits, prefilled = cache.read(prompt)
            while (token := choose(logits[-1])) not in stops:
                written += 1
                yield decoder.step(backend.backend_tokenizer, token) or ""
                if written == min(max_tokens, self.window - len(prompt)):
                    break
                logits = cache.append([token])
        return Usage(len(prompt), prefilled, written, truncated=token not in stops)

    def complete_all(
        self, prompts: Sequence[Sequence[MessageDict]], *, max_tokens: int = 64, tools: Tools = None
    ) -> list[Reply]:
        """A reply to each prompt, in order. What prompts share is read once, and the replies are decoded together.

        A reply's times are its share of the batch's, so they add up to the time that the call took.

        Args:
            prompts: Lists of messages.
            max_tokens: The longest reply.
            tools: Tool schemas to show with every prompt.

        >>> model = Local("HuggingFaceTB/SmolLM2-135M-Instruct")
        >>> asked = [[{"role": "user", "content": f"What is the capital of {land}?"}] for land in ("France", "Italy")]
        >>> [reply.text for reply in model.complete_all(asked, max_tokens=7)]
        ['The capital of France is Paris.', 'The capital of Italy is Rome.']
        """
        encoded = [self.encode(prompt, tools) for prompt in prompts]
        for tokens in encoded:
            self._check_fits(len(tokens), max_tokens)
        stops, backend = self.stops, self.tokenizer.backend
        from ctxlab.models import batch

        longest = max(map(len, encoded), default=0) + max_tokens
        if len(prompts) < 2 or longest > min(self.window, batch.longest_branch(self.setup.weights().network)):
            return [self.complete(prompt, max_tokens=max_tokens, tools=tools) for prompt in prompts]
        with self.cache() as cache:
            branches = batch.decode_all(cache, encoded, max_tokens, stops)
        return [branch.reply(backend.backend_tokenizer.decode(branch.written)) for branch in branches]

    def score(
        self, messages: Sequence[MessageDict], answer: str, *, start: str = ""
    ) -> tuple[list[int], "NDArray[np.float32]"]:
        """The tokens of `answer` in a reply that opens with `start`, and the log-probabilities at each of them.

        One forward pass gives a row over the whole vocabulary for each token, with the earlier ones forced.

        Args:
            messages: The prompt.
            answer: The text to score. After a `start`, it begins with a space.
            start: The opening of the reply, which is not scored.

        >>> model = Local("HuggingFaceTB/SmolLM2-135M-Instruct")
        >>> asked = [{"role": "user", "content": "What is the capital of France?"}]
        >>> tokens, log_p = model.score(asked, " Paris", start="The capital of France is")
        >>> log_p.argmax(-1).tolist() == tokens
        True
        """
        backend = self.tokenizer.backend
        opening, whole = (backend.encode(text, add_special_tokens=False) for text in (start, start + answer))
        if whole[: len(opening)] != opening or len(whole) == len(opening):
            raise ModelError(f"the answer {answer!r} must begin a new token after {start!r}; start it with a space")
        tokens, gold = self.encode(messages) + whole[:-1], whole[len(opening) :]
        self._check_fits(len(tokens))
        with self.cache() as cache:
            return gold, cache.read(tokens, keep=len(gold)).logits.log_softmax(-1).numpy()
