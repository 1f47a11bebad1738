"""The one reading of content blocks: OpenAI's parts, Anthropic's, LangChain's and Bedrock's blocks.

Every string in a block is text unless it is known to be bookkeeping or media, so a kind of block that is new to
ctxlab is still counted and remembered. Nothing here refuses a block, since stored chats must always open.
"""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from enum import Enum, auto
from functools import lru_cache
from typing import Any, NamedTuple

ContentBlock = dict[str, Any]
Change = Callable[[str], str]


class Kind(Enum):
    TEXT = auto()  # also documents, search results and tools that the provider ran itself
    THINKING = auto()
    CALL = auto()
    RESULT = auto()
    MEDIA = auto()
    CACHE_POINT = auto()


TEXT_KEYS = {"text": "text", "input_text": "text", "output_text": "text", "refusal": "refusal"}
CACHE_KEYS = ("cache_control", "prompt_cache_breakpoint")
_KINDS = {
    **dict.fromkeys(TEXT_KEYS, Kind.TEXT),
    **dict.fromkeys(("thinking", "redacted_thinking", "reasoning", "reasoning_content"), Kind.THINKING),
    "tool_use": Kind.CALL,
    "tool_result": Kind.RESULT,
    "cachePoint": Kind.CACHE_POINT,
}
# Bedrock's blocks have no `type`: their one key says what they are.
_BEDROCK = {
    **{key: key for key in ("text", "json", "image", "audio", "video", "document", "cachePoint")},
    **{key: key for key in ("searchResult", "guardContent", "citationsContent")},
    "toolUse": "tool_use",
    "toolResult": "tool_result",
    "reasoningContent": "reasoning",
}
_MEDIA = re.compile(r"(?:input_)?(?:image|audio|video|file|document|media|text-plain)(?:_url|_file)?|container_upload")
_BOOKKEEPING = re.compile(
    r"type|id|.+_id|.+Id|index|status|format|phase|(?:media|mime)_type|toolset_name|caller|citations|annotations"
    r"|logprobs|extras|cache_control|prompt_cache_breakpoint"
)
_ENCRYPTED = re.compile(r"signature|encrypted_.+|redacted_?[Cc]ontent")


class Call(NamedTuple):
    """A tool call in any dialect. `arguments` is JSON, or the free text that a custom tool takes."""

    id: str
    name: str
    arguments: str

    @classmethod
    def of(cls, call: Mapping[str, Any]) -> "Call":
        """Read an entry of `tool_calls`, or a block of the kind `CALL`."""
        body = fields(call.get("function") or call.get("custom") or call.get("toolUse") or call)
        arguments = next((body[key] for key in ("arguments", "input", "args") if body.get(key) is not None), "")
        return cls(identifier(call.get("id", body.get("toolUseId"))), str(body.get("name")), as_json(arguments))

    def __str__(self) -> str:
        return f"{self.name}({self.arguments})"

    def mapping(self) -> dict[str, Any]:
        """A copy of the arguments for an API or template that takes only an object. Any others go under `input`."""
        parsed = parsed_arguments(self.arguments or "{}")
        return rewritten_json(parsed, str) if isinstance(parsed, dict) else {"input": self.arguments}

    def as_openai(self) -> dict[str, Any]:
        return {"id": self.id, "type": "function", "function": {"name": self.name, "arguments": self.arguments or "{}"}}


class Result(NamedTuple):
    """A block of the kind `RESULT`."""

    id: str
    blocks: list[ContentBlock]
    failed: bool

    @classmethod
    def of(cls, block: ContentBlock) -> "Result":
        body = fields(block.get("toolResult", block))
        failed = bool(body.get("is_error")) or body.get("status") in ("error", "failed")
        return cls(identifier(body.get("tool_use_id", body.get("toolUseId"))), blocks_in(body.get("content")), failed)


def valid_unicode(text: str) -> str:
    """The text with U+FFFD for half a character, which JSON allows and no tokenizer, store or API takes."""
    try:
        text.encode()
    except UnicodeEncodeError:
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text


def identifier(value: object) -> str:
    return "" if value is None else str(value)


def as_json(value: object) -> str:
    """A string as it is, and anything else as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def fields(value: object) -> Mapping[str, Any]:
    """The value if it is an object, and otherwise an empty one."""
    return value if isinstance(value, Mapping) else {}


def text_block(text: str) -> ContentBlock:
    return {"type": "text", "text": text}


def blocks_in(content: object) -> list[ContentBlock]:
    """A `content` of any shape as a list of blocks."""
    items = content if isinstance(content, list) else [] if content in (None, "") else [content]
    return [item if isinstance(item, dict) else text_block(as_json(item)) for item in items]


def type_of(block: Mapping[str, Any]) -> str:
    """The block's `type`, or what stands for one in Bedrock's blocks. Empty if it has neither."""
    if isinstance(named := block.get("type"), str):
        return named
    return _BEDROCK.get(next(iter(block)), "") if len(block) == 1 else ""


def kind_of(block: Mapping[str, Any]) -> Kind:
    if kind := _KINDS.get(name := type_of(block)):
        return kind
    return Kind.MEDIA if _MEDIA.fullmatch(name) and not _holds_text(block) else Kind.TEXT


def _holds_text(document: Mapping[str, Any]) -> bool:
    """Tells a plain-text document from a PDF."""
    source = fields(fields(document.get("document", document)).get("source"))
    return source.get("type") in ("text", "content") or "text" in source or "content" in source or "text" in document


def _is_call(block: Mapping[str, Any]) -> bool:
    """True also of a call that the provider ran itself, which no message will answer."""
    return type_of(block).endswith(("tool_use", "tool_call"))


def text_of(block: ContentBlock) -> str:
    """What a model reads in a block, one string to a line. Media has no text."""
    if isinstance(text := block.get("text"), str) and len(block) <= 2:
        return text
    return "\n".join(filter(None, _strings(block)))


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item)
    elif isinstance(value, dict) and kind_of(value) is not Kind.MEDIA:
        if _is_call(value):
            yield str(Call.of(value))
        elif "json" in value:
            yield as_json(value["json"])
        else:
            yield from _strings([value[key] for key in value if _is_text(value, key)])


def _is_text(block: ContentBlock, key: str) -> bool:
    return not (_BOOKKEEPING.fullmatch(key) or _is_encrypted(block, key))


def _is_encrypted(block: ContentBlock, key: str) -> bool:
    sealed = key == "data" and type_of(block) in ("redacted_thinking", "reasoning.encrypted")
    return sealed or bool(_ENCRYPTED.fullmatch(key))


def nested(value: Any) -> Iterator[ContentBlock]:
    """Every object in some content, outermost first, but for those inside media and a tool's own JSON."""
    if isinstance(value, list):
        for item in value:
            yield from nested(item)
    elif isinstance(value, dict):
        yield value
        if not (kind_of(value) is Kind.MEDIA or _is_call(value) or "json" in value):
            yield from nested([value[key] for key in value if _is_text(value, key)])


def encrypted_size(content: Any) -> int:
    """The characters of signatures and other encrypted fields, which the provider decrypts and charges for."""
    return sum(len(str(block[key] or "")) for block in nested(content) for key in block if _is_encrypted(block, key))


def rewritten(value: Any, change: Change) -> Any:
    """Content with `change` applied to each of its texts. Thinking is left alone, since it may be signed."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, list):
        return [rewritten(item, change) for item in value]
    if not isinstance(value, dict) or kind_of(value) in (Kind.THINKING, Kind.MEDIA):
        return value
    if _is_call(value):
        return with_arguments(value, lambda arguments: rewritten_json(arguments, change))
    if "json" in value:
        return {**value, "json": rewritten_json(value["json"], change)}
    return {key: rewritten(item, change) if _is_text(value, key) else item for key, item in value.items()}


def with_arguments(call: ContentBlock, change: Callable[[Any], Any]) -> ContentBlock:
    """A call in any dialect, with `change` applied to its arguments. Arguments in a JSON string are given parsed."""
    for holder in ("function", "custom", "toolUse"):
        if isinstance(call.get(holder), dict):
            return {**call, holder: with_arguments(call[holder], change)}
    key = next((key for key in ("arguments", "input", "args") if call.get(key)), None)
    if key is None:
        return call
    parsed = parsed_arguments(call[key]) if key == "arguments" and isinstance(call[key], str) else None
    if parsed is None:
        return {**call, key: change(call[key])}
    changed = change(parsed)
    return call if changed == parsed else {**call, key: json.dumps(changed, ensure_ascii=False)}


def rewritten_json(value: Any, change: Change) -> Any:
    """JSON data with `change` applied to each string, keys included."""
    if isinstance(value, dict):
        return {change(key): rewritten_json(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [rewritten_json(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def too_deep(value: Any, levels: int = 64) -> bool:
    """Whether JSON data is nested so deeply that walking it could overflow the stack."""
    level = [value]
    for _ in range(levels + 1):
        if not (level := [item for item in level if isinstance(item, dict | list)]):
            return False
        level = [item for each in level for item in (each.values() if isinstance(each, dict) else each)]
    return True


@lru_cache(maxsize=2**10)
def parsed_arguments(arguments: str) -> Any:
    """None for what is not JSON, which models do write. The result is shared, so it must not be changed."""
    try:
        parsed = json.loads(arguments)
    except (ValueError, RecursionError):
        return None
    return None if too_deep(parsed) else rewritten_json(parsed, valid_unicode)


def as_openai_part(block: ContentBlock) -> ContentBlock:
    """A block of text or media as a part for OpenAI's API. Media that has no such form is returned as it is."""
    name, source = type_of(block), fields(block.get("source"))
    if kind_of(block) is not Kind.MEDIA:
        part = {"type": "refusal", "refusal": text_of(block)} if name == "refusal" else text_block(text_of(block))
        return part | {key: block[key] for key in ("prompt_cache_breakpoint",) if block.get(key)}
    url = source.get("url") or f"data:{source.get('media_type')};base64,{source.get('data')}"
    if name == "image" and source.get("type") in ("base64", "url"):
        return {"type": "image_url", "image_url": {"url": url}}
    if name == "document" and source.get("type") == "base64":
        return {"type": "file", "file": {"filename": block.get("title") or "document.pdf", "file_data": url}}
    return {key: item for key, item in block.items() if item is not None and key != "cache_control"}


def as_openai_tool(tool: Mapping[str, Any]) -> dict[str, Any]:
    """A tool's schema in OpenAI's shape. A provider's own tool, such as web search, is returned as it is."""
    body = fields(tool.get("function") or tool.get("toolSpec") or tool)
    if "name" not in body or tool.get("type") not in (None, "function", "custom"):
        return dict(tool)
    parameters = body.get("parameters", body.get("input_schema", fields(body.get("inputSchema")).get("json")))
    function = {"name": body["name"], "description": body.get("description"), "parameters": parameters}
    function["strict"] = body.get("strict")
    return {"type": "function", "function": {key: item for key, item in function.items() if item is not None}}
