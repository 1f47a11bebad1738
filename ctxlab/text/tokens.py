"""Exact token counts under a model's own chat template.

A tokenizer never merges across a special token, and a byte-level one never across the start of a line or the end of a
word. A rendered prompt is therefore cut at those places and each piece is counted once, so counting the next turn's
prompt costs only what is new in it.
"""

import copy
import hashlib
import json
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence, Sized
from contextlib import suppress
from functools import cache
from itertools import pairwise, repeat
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from ctxlab.content import encrypted_size, valid_unicode
from ctxlab.errors import ModelError
from ctxlab.messages import (
    THINKING_KEYS,
    MessageDict,
    as_openai,
    for_prompt,
    is_all_text,
    is_plain,
    media_parts,
    sent_text,
    thinking_text,
)
from ctxlab.text.memo import remembered
from ctxlab.text.templates import ChatTemplate
from ctxlab.text.templates import Tools as Tools

DEFAULT_TOKENIZER = "HuggingFaceTB/SmolLM2-360M-Instruct"
FRAME_TOKENS = 4  # a message's role and delimiters, when there is no template to measure them in

_LINE_START = re.compile(r"\n(?<=\S\n)()[^\W_]")
_WORD_END = re.compile(r" (?<=\S )")
_CLAUSE_MARKS = ";."  # a summary is a long line of clauses that earlier ones held too
_CLAUSE_CHARS = 120
_PROBE = 'One line of the text.\nand 2  by the way, "it is"\n3 more: 1 000\n住在 南山\nend'
_SHORT_CHARS = 2_000  # long texts get a small cache of their own, which bounds its memory
_SPLIT_CHARS = 50_000  # the lines of a longer text would only flush the cache
_PIECE_CHARS = 200_000  # encoding takes hundreds of bytes for each token, so no more is encoded at once
_ENCRYPTED_CHARS = 4  # for each token: base64 has 3 bytes in 4 characters, and a token is seldom under 3 bytes
_OPENAI_REPLY_TOKENS = 3  # OpenAI adds these to each prompt, to open the reply
_OPENAI_NAME = re.compile(r"(?:gpt-|chatgpt-|o\d|ft:)[^/]*|\w+k_base")
_UNPUBLISHED_NAME = re.compile(r"(?:claude|gemini)-[^/]*")


class Tokenizer:
    """Counts with a plain function. With no template, a message costs its text plus `FRAME_TOKENS`.

    A text that is not empty costs at least one token, and a fraction is rounded up, whatever the function says.
    """

    def __init__(self, count: Callable[[str], Any], name: str = "") -> None:
        self.name = name or getattr(count, "__name__", type(count).__name__)
        self.model = ""  # the model that will read the prompts, if the tokenizer tells
        self.special: tuple[str, ...] = ()  # tokens that give a prompt its structure
        self.special_in_replies: tuple[str, ...] = ()  # of those, the ones that a model does not write itself
        self.frame = FRAME_TOKENS
        self.overhead = 0  # of a whole prompt
        self._counts_names = True
        self._function = count
        self._count_short = remembered(2**15)(self._count_any)
        self._count_long = remembered(32)(self._count_any)
        if self._checked_count(_PROBE * 4) < 1:
            raise ModelError(f"the tokenizer {self.name} is empty: it finds no tokens in a text")

    def count(self, text: str) -> int:
        return (self._count_short if len(text) < _SHORT_CHARS else self._count_long)(text)

    def _count_any(self, text: str) -> int:
        return max(1, self._checked_count(valid_unicode(text))) if text else 0

    def _checked_count(self, text: str) -> int:
        try:
            found = self._function(text)
            return len(found) if isinstance(found, list | tuple) else int(math.ceil(found))  # noqa: RUF046
        except Exception as error:
            raise ModelError(f"the tokenizer {self.name} gave no count for a text: {error}") from error

    @property
    def fingerprint(self) -> str:
        """Differs between tokenizers that count differently, so stored counts are known to be stale."""
        samples = ("Tokenizers differ: 1,234.56 naïve  \n", "我住在南山区。🙂", '{"a_b": [10000, null]}' * 3)
        return f"{self.name}:{self.frame}:{[self.count(sample) for sample in samples]}"

    def count_message(self, message: Mapping[str, Any], image_tokens: int = 0) -> int:
        """What one message adds to a prompt. Layers plan with this; `count_prompt` has the last word."""
        sent = for_prompt(message)
        if is_plain(sent):
            return self.count(sent["content"]) + self.frame
        tokens = sum(self.count(sent_text(each)) + self.frame for each in as_openai(sent))
        name = self.count(sent["name"]) + 1 if self._counts_names and "name" in sent else 0
        return tokens + name + self.count(thinking_text(sent)) + _allowances(sent, image_tokens)

    def count_prompt(self, messages: Sequence[MessageDict], tools: Tools = None, image_tokens: int = 0) -> int:
        schemas = self.count(json.dumps(tools, ensure_ascii=False)) if tools else 0
        return self.overhead + schemas + sum(self.count_message(message, image_tokens) for message in messages)

    def conform(self, messages: Sequence[MessageDict]) -> list[MessageDict]:
        """The messages in a shape that the chat template accepts."""
        return list(messages)

    def clip(self, text: str, tokens: int, *, from_end: bool = False) -> str:
        """A start (or end) of the text that nearly fills a number of tokens."""
        size = min(len(text), max(0, tokens) * 8)
        while (found := self.count(part := text[len(text) - size :] if from_end else text[:size])) > tokens and size:
            size = max(0, size * tokens // found)
        return part


def _allowances(message: MessageDict, image_tokens: int) -> int:
    """The tokens for what cannot be read: media, and thinking or search results that the provider encrypted."""
    encrypted = encrypted_size([message.get(key) for key in ("content", *THINKING_KEYS)])
    return image_tokens * len(media_parts(message)) + math.ceil(encrypted / _ENCRYPTED_CHARS)


class TemplateTokenizer(Tokenizer):
    """A transformers tokenizer with a chat template."""

    def __init__(self, backend: Any) -> None:
        name = backend.name_or_path or type(backend).__name__
        if not hasattr(backend, "backend_tokenizer"):
            raise ModelError(f"{name} is not a fast tokenizer; load it with AutoTokenizer, or pass a counting function")
        self.backend = backend
        self._rust = copy.copy(backend.backend_tokenizer)  # transformers sets truncation on its own at each call
        self._rust.no_truncation()
        self._rust.no_padding()
        self._by_line = self._by_word = False
        super().__init__(self._count_new, name)
        self.model = "" if name == DEFAULT_TOKENIZER else name
        self._template = ChatTemplate(backend)
        self._count_flat = remembered(64)(lambda items: self._count_rendered(list(map(dict, items)), None, 0))
        self._counts_names = self._template.shows_names

        added = backend.added_tokens_decoder.values()
        self._by_line = self._cuts_alike(_cut_at(_LINE_START, _PROBE))
        spans_words = any(token.rstrip or _WORD_END.search(token.content) for token in added)
        self._by_word = self._cuts_alike(re.split("(?= )(?<! )", _PROBE)) and not spans_words
        self._count_word = remembered(2**16)(lambda word: len(self._encode(f" {word}")))
        self._count_clause = remembered(2**14)(lambda clause, mark: self.count(f" {clause}{mark}"))

        written = f"{backend.get_chat_template()} {self._template.tried} {backend.bos_token} {backend.eos_token}"
        used = [token for token in added if token.content in written and not token.content.isspace()]
        self.special = tuple(token.content for token in used if token.special or token.content[0] in "<[")
        self.special_in_replies = tuple(token.content for token in used if token.special)
        cuts = [token.content for token in used if not (token.lstrip or token.single_word or token.normalized)]
        self._cut = re.compile(f"()(?:{'|'.join(map(re.escape, cuts)) or '(?!)'})")

        user, reply = {"role": "user", "content": "QUESTION"}, {"role": "assistant", "content": "REPLY"}
        two_more = self.count_prompt([user, reply, user]) - self.count_prompt([user])
        self.frame = math.ceil((two_more - self.count("QUESTION") - self.count("REPLY")) / 2)

    def _encode(self, text: str) -> list[int]:
        ids: list[int] = self._rust.encode_batch_fast([text], add_special_tokens=False)[0].ids
        return ids

    def _cuts_alike(self, pieces: Sequence[str]) -> bool:
        apart = [token for piece in pieces for token in self._encode(piece)]
        return "ByteLevel" in repr(self._rust.pre_tokenizer) and apart == self._encode("".join(pieces))

    def _count_new(self, text: str) -> int:
        if self._by_line and len(text) < _SPLIT_CHARS and len(lines := _cut_at(_LINE_START, text)) > 1:
            return sum(map(self.count, lines))
        for mark in _CLAUSE_MARKS if self._by_word and _CLAUSE_CHARS < len(text) < _SPLIT_CHARS else "":
            if len(parts := text.split(f"{mark} ")) > 1:
                between = sum(map(self._count_clause, parts[1:-1], repeat(mark)))
                return self.count(parts[0] + mark) + between + self.count(f" {parts[-1]}")
        if self._by_word and len(text) < _SHORT_CHARS and len(words := _WORD_END.split(text)) > 1:
            return self.count(words[0]) + sum(map(self._count_word, words[1:]))
        return sum(len(self._encode(piece)) for piece in _pieces(text))

    @property
    def fingerprint(self) -> str:
        template = hashlib.sha256(self.backend.get_chat_template().encode()).hexdigest()[:12]
        return f"{super().fingerprint}:{len(self.backend)}:{template}"

    def conform(self, messages: Sequence[MessageDict]) -> list[MessageDict]:
        return self._template.conform(messages)

    def render(self, messages: Sequence[MessageDict], tools: Tools = None) -> str:
        """The prompt as the model reads it, ending where its reply begins."""
        return self._template.render(messages, tools)

    def encode_prompt(self, messages: Sequence[MessageDict], tools: Tools = None) -> list[int]:
        return self._encode(valid_unicode(self.render(messages, tools)))

    def count_prompt(self, messages: Sequence[MessageDict], tools: Tools = None, image_tokens: int = 0) -> int:
        """A prompt of nothing but text is remembered: the lab counts it again, and like policies often repeat it."""
        if not tools:
            with suppress(TypeError):  # a list of blocks or of calls cannot be a key
                return self._count_flat(tuple([tuple(message.items()) for message in messages]))
        return self._count_rendered(messages, tools, image_tokens)

    def _count_rendered(self, messages: Sequence[MessageDict], tools: Tools, image_tokens: int) -> int:
        tokens = sum(map(self.count, _cut_at(self._cut, self.render(messages, tools))))
        for message in messages:
            if not is_all_text(message):
                # A template that knows tool calls shows what thinking its model reads. Any other stands in for a
                # hosted model's, which is sent all of it.
                rendered = self._template.shows_calls and not isinstance(message.get("content"), list)
                tokens += _allowances(message, image_tokens) + (0 if rendered else self.count(thinking_text(message)))
        return tokens


def _cut_at(pattern: re.Pattern[str], text: str) -> list[str]:
    """Cut where the pattern's first group starts. Far faster than splitting on a lookahead."""
    edges = [0, *[found.start(1) for found in pattern.finditer(text)], len(text)]
    return [text[start:end] for start, end in pairwise(edges)]


def _pieces(text: str) -> Iterator[str]:
    """A text in pieces of a bounded size, cut at the end of a word wherever there is one."""
    start = 0
    while len(text) - start > _PIECE_CHARS:
        space = _WORD_END.search(text, start + _PIECE_CHARS // 2, start + _PIECE_CHARS)
        end = space.start() if space else start + _PIECE_CHARS
        yield text[start:end]
        start = end
    yield text[start:]


def load_tokenizer(source: Any = None) -> Tokenizer:
    """A tokenizer from a hub name, an OpenAI model's name, a folder, a tokenizer object or a counting function.

    >>> load_tokenizer(lambda text: len(text) / 4).count("Hello there")
    3
    """
    if isinstance(source, Tokenizer):
        return source
    if source is None or isinstance(source, str | PathLike):
        return _named(fspath(source or DEFAULT_TOKENIZER))
    if hasattr(source, "encode_ordinary"):
        return _from_tiktoken(source, source.name)
    if hasattr(source, "encode"):
        name = getattr(source, "name_or_path", type(source).__name__)
        if _is_empty(source):
            raise ModelError(f"the tokenizer {name} is empty: its vocabulary files were not found")
        if getattr(source, "chat_template", None):
            return TemplateTokenizer(source)
        return Tokenizer(lambda text: sum(len(_ids(source, piece)) for piece in _pieces(text)), name)
    if callable(source):
        return Tokenizer(source)
    raise ModelError(f"a tokenizer is a hub name, a folder, a tokenizer or a counting function, not {source!r}")


def _ids(source: Any, text: str) -> Sized:
    ids: Sized = source.encode(text, add_special_tokens=False)
    return ids


def _is_empty(source: Any) -> bool:
    """Without its files, a transformers class loads with a few special tokens, and no error."""
    if not hasattr(source, "added_tokens_decoder"):
        return False
    return len(set(source.encode(_PROBE, add_special_tokens=False)) - set(source.added_tokens_decoder)) < 2


def _from_tiktoken(encoding: Any, name: str) -> Tokenizer:
    tokenizer = Tokenizer(lambda text: sum(len(encoding.encode_ordinary(piece)) for piece in _pieces(text)), name)
    tokenizer.model, tokenizer.overhead = name, _OPENAI_REPLY_TOKENS
    return tokenizer


@cache
def _named(name: str) -> Tokenizer:
    if Path(name).is_dir():
        return _pretrained(name, name)
    if _OPENAI_NAME.fullmatch(name):
        return _from_tiktoken(_openai_encoding(name), name)
    if _UNPUBLISHED_NAME.fullmatch(name):
        raise ModelError(f"{name} has no public tokenizer; pass a counting function with a margin (see docs/deploy.md)")
    return _from_hub(name)


def _openai_encoding(name: str) -> Any:
    try:
        import tiktoken
    except ImportError as error:
        raise ModelError(f"the tokenizer {name!r} needs tiktoken: pip install tiktoken") from error
    try:
        return tiktoken.get_encoding(name if name.endswith("k_base") else tiktoken.encoding_name_for_model(name))
    except KeyError as error:
        raise ModelError(f'tiktoken knows no model {name!r}; upgrade it, or pass tokenizer="o200k_base"') from error
    except (OSError, ValueError) as error:
        hint = "on a machine with no network, set TIKTOKEN_CACHE_DIR to a copy of its cache"
        raise ModelError(f"tiktoken cannot load the tokenizer {name!r} ({_first_line(error)}); {hint}") from error


def _from_hub(name: str) -> Tokenizer:
    """Cached files are used as they are. Asking the hub whether they are current takes minutes when it is away."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import RemoteEntryNotFoundError

    try:
        if isinstance(cached := try_to_load_from_cache(name, "tokenizer_config.json"), str):
            with suppress(ModelError):  # an interrupted download leaves some of the files
                return _pretrained(name, str(Path(cached).parent))
        with suppress(RemoteEntryNotFoundError):  # one request finds a hub out of reach; transformers would make ten
            hf_hub_download(name, "tokenizer_config.json")
    except (OSError, ValueError) as error:
        raise ModelError(
            f"the tokenizer {name!r} is not in the model cache and cannot be downloaded: {_first_line(error)}"
        ) from error
    return _pretrained(name, name)


def _pretrained(name: str, source: str) -> Tokenizer:
    import transformers

    # AutoTokenizer imports torch, which takes seconds and 300 MB, so it is spared where the class is known.
    loader = transformers.GPT2Tokenizer if name == DEFAULT_TOKENIZER else transformers.AutoTokenizer
    try:
        backend = loader.from_pretrained(source)
    except Exception as error:  # the tokenizers library raises a bare Exception for a damaged file
        raise ModelError(f"cannot load the tokenizer {name!r}: {_first_line(error)}") from error
    backend.name_or_path = name
    return load_tokenizer(backend)


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
