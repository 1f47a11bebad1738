"""Exact token counts under a model's own chat template.

A tokenizer never merges across a special token, and a byte-level one never across the start of a line or the end of a
word. A rendered prompt is therefore cut at those places and each piece is counted once, so counting the next turn's
prompt costs only what is new in it.
"""

import copy
import hashlib
import json
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache
from itertools import pairwise
from os import PathLike, fspath
from typing import Any

from jinja2 import TemplateError

from ctxlab.errors import ModelError
from ctxlab.messages import SYSTEM_ROLES, MessageDict, content_text, for_prompt, full_text, media_parts

DEFAULT_TOKENIZER = "HuggingFaceTB/SmolLM2-360M-Instruct"
FRAME_TOKENS = 4  # a message's role and delimiters, when there is no template to measure them in

Tools = Sequence[Mapping[str, Any]] | None
_LINE_START = re.compile(r"\n(?<=\S\n)()[^\W_]")
_WORD_END = re.compile(r" (?<=\S )")
_SPLIT_CHARS = 50_000  # a longer text is no prompt, and its lines would only flush the cache
_PROBE = 'One line of the text.\nand 2  by the way, "it is"\n3 more: 1 000\n住在 南山\nend'
_SHORT_CHARS = 2_000  # long texts get a small cache of their own, which bounds its memory


class Tokenizer:
    """Counts with a plain function. With no template, a message costs its text plus `FRAME_TOKENS`."""

    def __init__(self, count: Callable[[str], int], name: str = "") -> None:
        self.name = name or getattr(count, "__name__", type(count).__name__)
        self._count_short = lru_cache(maxsize=2**15)(count)
        self._count_long = lru_cache(maxsize=32)(count)
        self.special: tuple[str, ...] = ()
        self.frame = FRAME_TOKENS

    def count(self, text: str) -> int:
        return (self._count_short if len(text) < _SHORT_CHARS else self._count_long)(text)

    @property
    def fingerprint(self) -> str:
        """Differs between tokenizers that count differently, so stored counts are known to be stale."""
        samples = ("Tokenizers differ: 1,234.56 naïve  \n", "我住在南山区。🙂", '{"a_b": [10000, null]}' * 3)
        return f"{self.name}:{self.frame}:{[self.count(sample) for sample in samples]}"

    def count_message(self, message: Mapping[str, Any], image_tokens: int = 0) -> int:
        """What one message adds to a prompt. Layers plan with this; `count_prompt` has the last word."""
        return self.count(full_text(message)) + self.frame + image_tokens * len(media_parts(message))

    def count_prompt(self, messages: Sequence[MessageDict], tools: Tools = None, image_tokens: int = 0) -> int:
        schemas = self.count(json.dumps(tools, ensure_ascii=False)) if tools else 0
        return schemas + sum(self.count_message(message, image_tokens) for message in messages)

    def conform(self, messages: Sequence[MessageDict]) -> list[MessageDict]:
        """The messages in a shape that the chat template accepts."""
        return list(messages)

    def clip(self, text: str, tokens: int, *, from_end: bool = False) -> str:
        """A start (or end) of the text that nearly fills a number of tokens."""
        size = min(len(text), max(0, tokens) * 8)
        while (found := self.count(part := text[len(text) - size :] if from_end else text[:size])) > tokens and size:
            size = max(0, size * tokens // found)
        return part


class TemplateTokenizer(Tokenizer):
    """A transformers tokenizer with a chat template.

    What the template would drop (tool schemas, tool calls) is written into the text, so it is counted and a
    local model sees it.
    """

    def __init__(self, backend: Any) -> None:
        super().__init__(self._count_new, backend.name_or_path or type(backend).__name__)
        self.backend = backend
        if not hasattr(backend, "backend_tokenizer"):
            raise ModelError(
                f"{self.name} is not a fast tokenizer; load it with AutoTokenizer, or pass a counting function"
            )
        self._rust = copy.copy(backend.backend_tokenizer)  # transformers sets truncation on its own at each call
        self._rust.no_truncation()
        self._rust.no_padding()
        added = backend.added_tokens_decoder.values()
        lines, words = _cut_at(_LINE_START, _PROBE), re.split("(?= )(?<! )", _PROBE)
        self._by_line = self._cuts_alike(lines)
        spans_words = any(token.rstrip or _WORD_END.search(token.content) for token in added)
        self._by_word = self._cuts_alike(words) and not spans_words
        self._count_word = lru_cache(maxsize=2**16)(lambda word: len(self._encode(f" {word}")))
        self.special = tuple(token.content for token in added if token.special or token.content.startswith("<"))
        cuts = [t.content for t in added if not (t.lstrip or t.single_word or t.normalized or t.content.isspace())]
        cuts = [cut for cut in cuts if cut in backend.get_chat_template() or cut == backend.eos_token]
        self._cut = re.compile(f"()(?:{'|'.join(map(re.escape, cuts)) or '(?!)'})")

        user, reply = {"role": "user", "content": "QUESTION"}, {"role": "assistant", "content": "REPLY"}
        call = {"id": "call12345", "type": "function", "function": {"name": "CALLED", "arguments": "{}"}}
        answer = {"role": "tool", "tool_call_id": "call12345", "content": "RESULT"}
        calling: list[MessageDict] = [user, {**reply, "tool_calls": [call]}, answer]
        schema = {"name": "SCHEMA", "description": "", "parameters": {"type": "object", "properties": {}}}
        system = {"role": "system", "content": "RULES"}
        self._has_system = "RULES" in self._try([system, user])
        self._has_late_system = "RULES" in self._try([user, reply, system, user])
        self._alternates = not (self._try([user, user]) and self._try([reply, user]))
        self._has_tool_role = "RESULT" in self._try(calling)
        roles = self._has_system and self._has_late_system and self._has_tool_role
        self._takes_any_order = roles and not self._alternates
        self._shows_calls = "CALLED" in self._try(calling)
        self._shows_schemas = "SCHEMA" in self._try([user], [{"type": "function", "function": schema}])
        two_more = self.count_prompt([user, reply, user]) - self.count_prompt([user])
        self.frame = -(-(two_more - self.count("QUESTION") - self.count("REPLY")) // 2)

    def _encode(self, text: str) -> list[int]:
        return list(self._rust.encode_batch_fast([text], add_special_tokens=False)[0].ids)

    def _cuts_alike(self, pieces: Sequence[str]) -> bool:
        apart = [token for piece in pieces for token in self._encode(piece)]
        return "ByteLevel" in repr(self._rust.pre_tokenizer) and apart == self._encode("".join(pieces))

    def _count_new(self, text: str) -> int:
        if self._by_line and len(text) < _SPLIT_CHARS and len(lines := _cut_at(_LINE_START, text)) > 1:
            return sum(map(self.count, lines))
        if self._by_word and len(text) < _SHORT_CHARS and len(words := _WORD_END.split(text)) > 1:
            return self.count(words[0]) + sum(map(self._count_word, words[1:]))
        return len(self._encode(text))

    def _apply(self, messages: Sequence[MessageDict], tools: Tools) -> str:
        return str(self.backend.apply_chat_template(messages, tools=tools, tokenize=False, add_generation_prompt=True))

    def _try(self, messages: Sequence[MessageDict], tools: Tools = None) -> str:
        try:
            return self._apply(messages, tools)
        except (TemplateError, TypeError):
            return ""

    @property
    def fingerprint(self) -> str:
        template = hashlib.sha256(self.backend.get_chat_template().encode()).hexdigest()[:12]
        return f"{super().fingerprint}:{len(self.backend)}:{template}"

    def conform(self, messages: Sequence[MessageDict]) -> list[MessageDict]:
        if self._takes_any_order:
            return list(messages)
        shaped: list[MessageDict] = []
        for message in messages:
            role = message["role"]
            if role in SYSTEM_ROLES and not (self._has_late_system if shaped else self._has_system):
                message = {"role": "user", "content": message["content"]}
            elif not self._has_tool_role and (role == "tool" or message.get("tool_calls")):
                message = {"role": "user" if role == "tool" else role, "content": full_text(message)}
            if self._alternates or not self._has_system:
                if message["role"] == "assistant" and all(earlier["role"] == "system" for earlier in shaped):
                    shaped.append({"role": "user", "content": "..."})
                if shaped and shaped[-1]["role"] == message["role"] != "tool":
                    message = _joined(shaped.pop(), message)
            shaped.append(message)
        return shaped

    def render(self, messages: Sequence[MessageDict], tools: Tools = None) -> str:
        """The prompt as the model reads it, ending where its reply begins."""
        plain = [self._as_text(message) for message in messages]
        if tools and not self._shows_schemas:
            schemas = {"role": "system", "content": f"Tools: {json.dumps(tools, ensure_ascii=False)}"}
            opened = bool(plain) and plain[0]["role"] == "system"
            plain[:opened] = [_joined(plain[0], schemas) if opened else schemas]
            tools = None
        try:
            return self._apply(self.conform(plain), tools or None) if plain else ""
        except (TemplateError, TypeError) as error:
            raise ModelError(f"the chat template of {self.name} cannot render this prompt: {error}") from error

    def _as_text(self, message: MessageDict) -> MessageDict:
        if message.get("tool_calls") and not self._shows_calls:
            return {"role": message["role"], "content": full_text(message)}
        return message if isinstance(message.get("content"), str) else {**message, "content": content_text(message)}

    def encode_prompt(self, messages: Sequence[MessageDict], tools: Tools = None) -> list[int]:
        return self._encode(self.render(messages, tools))

    def count_prompt(self, messages: Sequence[MessageDict], tools: Tools = None, image_tokens: int = 0) -> int:
        media = sum([len(media_parts(message)) for message in messages]) if image_tokens else 0
        return sum(map(self.count, _cut_at(self._cut, self.render(messages, tools)))) + image_tokens * media


def _cut_at(pattern: re.Pattern[str], text: str) -> list[str]:
    """Cut where the pattern's first group starts. Far faster than splitting on a lookahead."""
    edges = [0, *[found.start(1) for found in pattern.finditer(text)], len(text)]
    return [text[start:end] for start, end in pairwise(edges)]


def _joined(first: MessageDict, second: MessageDict) -> MessageDict:
    merged = for_prompt({**second, **first, "content": f"{content_text(first)}\n\n{content_text(second)}"})
    if media := media_parts(first) + media_parts(second):
        merged["content"] = [{"type": "text", "text": merged["content"]}, *media]
    return merged


def load_tokenizer(source: Any = None) -> Tokenizer:
    """A tokenizer from a hub name, a folder, a tokenizer object or a function that counts a string's tokens."""
    if isinstance(source, Tokenizer):
        return source
    if source is None or isinstance(source, str | PathLike):
        return _pretrained(fspath(source or DEFAULT_TOKENIZER))
    if getattr(source, "chat_template", None):
        return TemplateTokenizer(source)
    if hasattr(source, "encode"):  # transformers without a template, tokenizers or tiktoken
        if hasattr(source, "encode_ordinary"):
            return Tokenizer(lambda text: len(source.encode_ordinary(text)), source.name)
        name = getattr(source, "name_or_path", type(source).__name__)
        return Tokenizer(lambda text: len(source.encode(text, add_special_tokens=False)), name)
    if callable(source):
        return Tokenizer(source)
    raise ModelError(f"a tokenizer is a hub name, a folder, a tokenizer or a counting function, not {source!r}")


@cache
def _pretrained(name: str) -> Tokenizer:
    import transformers

    # AutoTokenizer imports torch, which takes seconds and 300 MB, so it is spared where the class is known.
    loader = transformers.GPT2Tokenizer if name == DEFAULT_TOKENIZER else transformers.AutoTokenizer
    try:
        return load_tokenizer(loader.from_pretrained(name))
    except (OSError, ValueError) as error:
        raise ModelError(f"cannot load the tokenizer {name!r}: {str(error).splitlines()[0]}") from error
