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
from ctxlab.text.tokens import DEFAULT_TOKENIZER, TemplateTokenizer, Tools, load_tokenizer

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from ctxlab.models.kv import PrefixCache
    from ctxlab.models.weights import Setup

FLOATS = ("fp32", "bf16", "fp16")
PRECISIONS = (*FLOATS, "int8", "nf4", "fp4")


@dataclass(frozen=True)
class Local(Model):
    """A chat model from the hub or a folder.

    `precision` is that of the weights. `compute` is the float type of a quantised model's activations and KV cache.
    Equal models share their weights; each object has its own KV cache.
    """

    name: str = DEFAULT_TOKENIZER
    precision: str = "auto"
    device: str = "auto"
    compute: str = "auto"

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
            borrowed = self.__dict__.pop("_idle", None) or PrefixCache(weights.network)
        try:
            yield borrowed
        finally:
            self.__dict__["_idle"] = borrowed

    def encode(self, messages: Sequence[MessageDict], tools: Tools = None) -> list[int]:
        if any(map(media_parts, messages)):
            raise ModelError(f"{self.name} runs as a text model, and this prompt holds an image or other media")
        return self.tokenizer.encode_prompt(messages, tools)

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
        backend = self.tokenizer.backend
        stops = self.setup.weights().stops | {backend.eos_token_id}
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
        return [self.complete(prompt, max_tokens=max_tokens, tools=tools) for prompt in prompts]

    def score(
        self, messages: Sequence[MessageDict], answer: str, *, start: str = ""
    ) -> tuple[list[int], "NDArray[np.float32]"]:
        """The tokens of `answer` in a reply that opens with `start`, and the log-probabilities at each of them.

        One forward pass gives a row over the whole vocabulary for each token, with the earlier ones forced.
        """
        backend = self.tokenizer.backend
        opening, whole = (backend.encode(text, add_special_tokens=False) for text in (start, start + answer))
        if whole[: len(opening)] != opening or len(whole) == len(opening):
            raise ModelError(f"the answer {answer!r} must begin a new token after {start!r}; start it with a space")
        tokens, gold = self.encode(messages) + whole[:-1], whole[len(opening) :]
        self._check_fits(len(tokens))
        with self.cache() as cache:
            return gold, cache.read(tokens, keep=len(gold)).logits.log_softmax(-1).numpy()


def load_config(name: str) -> Any:
    """The language part of a model's configuration, without its weights."""
    from transformers import AutoConfig

    try:
        return AutoConfig.from_pretrained(name, trust_remote_code=False).get_text_config(decoder=True)
    except (OSError, ValueError) as error:
        raise ModelError(f"cannot load the model {name!r}: {str(error).splitlines()[0]}") from error
