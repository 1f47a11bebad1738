"""The many names that formats and people give to the same field or role."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from ctxlab.content import valid_unicode
from ctxlab.errors import InputError, unknown
from ctxlab.messages import ROLES
from ctxlab.redact import redact
from ctxlab.text.words import fold

_CHINESE_THREADS = ("会话", "对话", "聊天", "工单", "咨询")
_THREADS = ("conversation", "conv", "chat", "session", "dialogue", "dialog", "thread", "ticket", "case")
# Where a record has several names for one field, the first in this order wins.
FIELDS = {
    "role": "role from sendertype authorrole speaker sender author who 角色 发言人 说话人 发送者 发送方",
    "text": "content text value message utterance body msg messagetext messagecontent parts contentlist"
    " 内容 文本 消息 消息内容",
    "name": "name speakername sendername authorname username 姓名 名字 昵称",
    "time": "time timestamp datetime createdat createtime created sentat 时间 发送时间",
    "date": "date 日期",
    "thread": " ".join(f"{word}{end}" for end in ("id", "number", "no", "") for word in _THREADS)
    + "".join(f" {word}{end}" for end in ("id", "编号", "号") for word in _CHINESE_THREADS)
    + " 会话 工单",
    "id": "id uuid customid sampleid taskid",
    "messages": "messages conversations conversation traj trajectory chatmessages turns dialogue dialog chat history"
    " transcript input contents chathistory",
    "calls": "toolcalls functioncall",
    "call_id": "toolcallid callid toolcallids",
    "tools": "tools functions",
    "system": "system systemprompt instructions systeminstruction",
}
_ROLES = {
    "user": "human customer client usr visitor buyer caller 用户 客户 顾客 访客 买家",
    "assistant": "gpt chatgpt claude bot chatbot ai model agent support seller operator"
    " 助手 助理 客服 机器人 卖家 商家 坐席",
    "system": "sys 系统",
    "tool": "function observation functionresponse toolresponse toolresult ipython 工具",
    "call": "functioncall toolcall",
}


@lru_cache(maxsize=4096)
def bare(name: str) -> str:
    """ "Conversation ID", "conversation_id" and "conversationId" are one name."""
    return re.sub(r"[\W_]+", "", fold(name))


@lru_cache(maxsize=1024)
def keys_for(keys: tuple[Any, ...]) -> dict[str, list[Any]]:
    """For each field, which of a record's keys can hold it, best first."""
    names = [(bare(str(key)), key) for key in keys]
    return {
        field: [key for alias in aliases.split() for name, key in names if name == alias]
        for field, aliases in FIELDS.items()
    }


def values(record: Mapping[Any, Any], field: str) -> list[Any]:
    """A field's values under each of its names, best first, without blanks."""
    found = (record[key] for key in keys_for(tuple(record))[field])
    return [value for value in found if value is not None and value != "" and value != []]


def value(record: Mapping[Any, Any], field: str) -> Any:
    return next(iter(values(record, field)), None)


def role_of(written: Any) -> str:
    """One of the chat roles, or "call" for ShareGPT's function call."""
    if written is None:
        raise InputError("the message has no role")
    if isinstance(written, str) and (role := known_role(written[:40])):
        return role
    raise InputError(unknown("role", quoted(written), ROLES))


@lru_cache(maxsize=256)
def known_role(written: str) -> str | None:
    name = bare(written)
    return name if name in ROLES else next((role for role, names in _ROLES.items() if name in names.split()), None)


def quoted_keys(record: Mapping[Any, Any]) -> str:
    return ", ".join(repr(quoted(key)) for key in list(record)[:8]) or "none"


def quoted(value: Any) -> str:
    """A value for an error to show. After a slip of columns it may be a whole message, secrets included."""
    text = redact(valid_unicode(str(value)[:500]))
    return text if len(text) <= 40 else f"{text[:39]}…"
