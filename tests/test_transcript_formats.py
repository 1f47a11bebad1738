"""Other programs' formats, and the guards against reading them wrongly in silence."""

import json
from contextlib import suppress
from copy import deepcopy
from datetime import datetime

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxlab import CtxlabError, read
from ctxlab.cli import main
from ctxlab.errors import InputError
from ctxlab.messages import checked
from tests.fakes.chats import assistant, user

HELLO = [user("Hi"), assistant("Hello")]
CALL = {"id": "c1", "type": "function", "function": {"name": "stock", "arguments": '{"item": "desk"}'}}
RUN = [
    user("Any desks?"),
    assistant(None, tool_calls=[CALL]),
    {"role": "tool", "tool_call_id": "c1", "content": '{"left": 3}'},
    assistant("Three."),
]
TICKETS = "工单号,角色,内容\nA1,访客,订单没到\nA1,客服,我查一下\nA2,买家,想退货\nA2,客服,好的\n"


def said(source, **options):
    """The one conversation's messages, without their times and names."""
    (conversation,) = read(source, **options)
    return [{key: item for key, item in each.items() if key not in ("time", "name")} for each in conversation.messages]


def claude(uuid, parent, sender, text, **more):
    block = {"start_timestamp": "2025-01-01T09:00:00Z", "flags": None, "type": "text", "text": text, "citations": []}
    message = {"uuid": uuid, "parent_message_uuid": parent, "sender": sender, "text": text, "content": [block]}
    return message | {"created_at": "2025-01-01T09:00:00Z", "attachments": [], "files": []} | more


def qwen(id, parent, role, **more):
    return {"id": id, "parentId": parent, "role": role, "content": "", "timestamp": 1750000000, "model": "q", **more}


def phases(answer):
    return [{"phase": "think", "content": "Hm.", "role": "assistant"}, {"phase": "answer", "content": answer}]


CLAUDE_RUN = [
    {"type": "thinking", "thinking": "Look."},
    {"type": "tool_use", "id": "c1", "name": "stock", "input": {"item": "desk"}, "message": "Looking"},
    {"type": "tool_result", "tool_use_id": "c1", "content": [{"type": "text", "text": '{"left": 3}', "uuid": "u"}]},
    {"type": "text", "text": "Three."},
]
QWEN = [
    qwen("1", None, "user", content="Hi"),
    qwen("2", "1", "assistant", content_list=phases("Hello")),
    qwen("3", "1", "assistant", content_list=phases("Retried")),
]
RUNS = {
    "claude.ai": {
        "chat_messages": [
            claude("1", "0", "human", "Any desks?"),
            claude("2", "1", "assistant", "x") | {"content": CLAUDE_RUN},
        ]
    },
    "gemini": {
        "contents": [
            {"role": "user", "parts": [{"text": "Any desks?"}]},
            {
                "role": "model",
                "parts": [
                    {"text": "Look.", "thought": True},
                    {"functionCall": {"id": "c1", "name": "stock", "args": {"item": "desk"}}},
                ],
            },
            {
                "role": "user",
                "parts": [{"function_response": {"name": "stock", "response": {"left": 3}}, "text": None}],
            },
        ],
        "candidates": [{"content": {"role": "model", "parts": [{"text": "Three."}]}}],
    },
    "responses": {
        "input": [
            RUN[0],
            {"type": "function_call", "id": "fc", "call_id": "c1", **CALL["function"]},
            {"type": "function_call_output", "call_id": "c1", "output": '{"left": 3}'},
        ],
        "output": [
            {"type": "reasoning", "summary": []},
            {"type": "message", **assistant([{"type": "output_text", "text": "Three."}])},
        ],
    },
    "swe-agent": {
        "trajectory": [{"action": "stock", "observation": "3", "response": "Look."}],
        "history": [
            RUN[0],
            RUN[1] | {"agent": "main"},
            {"role": "tool", "content": '{"left": 3}', "tool_call_ids": ["c1"]},
            RUN[3],
        ],
    },
    "completion": {"prompt": RUN[:1], "completion": RUN[1:]},
    "preference": {"prompt": RUN[:3], "chosen": RUN[3:], "rejected": [assistant("None.")]},
    "log": {
        "request": {"messages": RUN[:3]},
        "response": {"choices": [{"message": RUN[3]}, {"message": assistant("3")}]},
    },
    "log with the reply twice": {"messages": RUN, "response": {"choices": [{"message": RUN[3]}]}},
    "output that is no reply": {"messages": RUN, "output": "a patch"},
}


@pytest.mark.parametrize("name", RUNS)
def test_one_run_in_many_formats(name):
    assert said(RUNS[name]) == RUN


def test_langchains_messages_in_each_of_its_forms():
    from langchain_core.load import dumpd
    from langchain_core.messages import AIMessage, HumanMessage, ToolMessage, messages_to_dict

    use = {"type": "tool_use", "id": "c1", "name": "stock", "input": {"item": "desk"}}
    run = [
        HumanMessage("Any desks?"),
        AIMessage([use], tool_calls=[{"id": "c1", "name": "stock", "args": {"item": "desk"}}]),
        ToolMessage('{"left": 3}', tool_call_id="c1"),
        AIMessage("Three."),
    ]
    model_run = {"inputs": {"messages": [dumpd(run[:3])]}, "outputs": {"generations": [[{"message": dumpd(run[3])}]]}}
    graph_run = {"inputs": {"messages": RUN[:1]}, "outputs": {"messages": run}}
    for source in (run, messages_to_dict(run), dumpd(run), model_run, graph_run):
        assert said(source) == RUN


@pytest.mark.parametrize(
    "source",
    [
        {
            "success": True,
            "data": [{"id": "q", "chat": {"history": {"messages": {m["id"]: m for m in QWEN}, "currentId": "2"}}}],
        },
        {"chat": {"messages": QWEN[:2]}},
        {"prompt": "Hi", "completion": "Hello"},
        {"messages": HELLO[:1], "response": "Hello"},
        {"inputs": {"question": "Hi"}, "outputs": {"answer": "Hello"}},
    ],
)
def test_replies_that_are_kept_apart(source):
    assert said(source) == HELLO


def test_turns_that_share_a_conversation_id_are_one_conversation():
    turns = [{"session_id": id, "prompt": "Hi", "response": "Hello"} for id in (7, 8, 7)]
    assert [(each.id, each.messages) for each in read(turns)] == [("7", HELLO * 2), ("8", HELLO)]


def test_a_claude_export(tmp_path):
    pasted = {"attachments": [{"file_name": "lease.txt", "extracted_content": "Rent is 900."}]}
    messages = [
        claude("1", "0", "human", "", **pasted),
        claude("2", "1", "assistant", "Read."),
        claude("3", "2", "human", "Typo"),
        claude("4", "3", "assistant", "Eh?"),
        claude("5", "2", "human", "Is it fair?"),
    ]
    (tmp_path / "conversations.json").write_text(json.dumps([{"uuid": "c", "chat_messages": messages}]))
    (tmp_path / "users.json").write_text('[{"uuid": "u", "full_name": "Ana"}]')
    contents = [message["content"] for message in said(tmp_path)]
    assert contents == ["lease.txt\n```\nRent is 900.\n```", "Read.", "Is it fair?"]
    assert said({"chat_messages": messages, "current_leaf_message_uuid": "4"})[-1] == assistant("Eh?")
    with pytest.raises(InputError, match="'parent_message_uuid' is missing"):
        read({"chat_messages": messages[:1] + messages[2:]})


def test_a_blank_text_block_hides_neither_the_text_beside_it_nor_a_lone_file():
    picture = claude("1", "0", "human", "", files=[{"file_name": "desk.png"}])
    reply = claude("2", "1", "assistant", "") | {"text": "A desk."}
    assert said({"chat_messages": [picture, reply]}) == [user("[file: desk.png]"), assistant("A desk.")]


def test_a_tool_that_the_provider_ran_is_text():
    search = {
        "type": "web_search_call",
        "id": "ws",
        "status": "completed",
        "action": {"type": "search", "query": "desks"},
    }
    assert said([HELLO[0], search, HELLO[1]]) == [HELLO[0], assistant("web_search(desks)"), HELLO[1]]


def test_geminis_system_prompt_and_tools():
    request = RUNS["gemini"] | {"systemInstruction": {"parts": [{"text": "Be brief."}]}}
    (conversation,) = read(request | {"tools": [{"functionDeclarations": [{"name": "stock"}]}]})
    assert conversation.messages[0] == {"role": "system", "content": "Be brief."}
    assert conversation.tools == [{"type": "function", "function": {"name": "stock"}}]


@pytest.mark.parametrize(
    ("source", "field"),
    [
        ([HELLO[0], assistant("", reply="Paris")], "'reply'"),
        ([HELLO[0], assistant("", answer="42")], "'answer'"),
        ([HELLO[0], assistant(None, segments=[{"type": "answer", "body": "Paris"}])], r"'segments\[\].body'"),
        ([HELLO[0], assistant([{"type": "text", "value": "Paris"}])], "'value'"),
        ([HELLO[0], assistant([{"words": "Paris"}])], "'words'"),
        ([HELLO[0], assistant("", code=1), HELLO[0], assistant("", code=2)], "every assistant message"),
        ({"messages": HELLO[:1], "target": HELLO[1:]}, "'target'"),
        ({"context": HELLO[:1], "target": HELLO[1:]}, "'target'"),
        ({"inputs": {"a": "Hi", "b": "Ho"}, "outputs": {"answer": "Hello"}}, "'inputs'"),
        ({"mapping": {"a": {"message": {"author": {"role": "user"}, "content": {"said": "Hi"}}}}}, "'content.said'"),
    ],
)
def test_text_that_was_not_found_is_an_error_that_names_its_field(source, field):
    with pytest.raises(InputError, match=field):
        read(source)


def test_a_message_that_is_truly_empty_is_kept():
    rows = [
        each | {"channel": "web chat", "message_id": f"m{at}", "n": f"{at}"}
        for at, each in enumerate([*HELLO, user("")])
    ]
    assert said([*rows, assistant("", reasoning_content="Hm.", status="stopped")]) == [*HELLO, user(""), assistant("")]


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        ("Vorgang", "aabb"),
        ("ref", "abab"),
        ("单据", ["T01", "T02"] * 2),
        ("customer_id", ["a", "", "b", ""]),
        ("id", "a b "),
    ],
)
def test_a_column_that_divides_the_rows_is_not_passed_over(column, cells):
    order = HELLO * 2 if cells[0] != cells[2] else [HELLO[0], HELLO[0], HELLO[1], HELLO[1]]
    rows = [message | {column: cell} for message, cell in zip(order, cells, strict=True)]
    with pytest.raises(InputError, match=f"id_field='{column}'"):
        read(rows)
    assert [each.messages for each in read(rows, id_field=column)] == [HELLO, HELLO]
    assert said(rows, id_field="") == order
    with pytest.raises(InputError, match="unknown id_field"):
        read(rows, id_field="absent")


@pytest.mark.parametrize(
    "cells", [{"turn": "112233"}, {"mood": "ababba"}, {"model": ["", "a", "", "b", "", "c"]}, {"msg_id": "abcdef"}]
)
def test_other_columns_divide_nothing(cells):
    assert said(pd.DataFrame(HELLO * 3).assign(**{name: list(each) for name, each in cells.items()})) == HELLO * 3


@pytest.mark.parametrize(
    ("column", "cells", "cause"), [("id", "abcdee", "only a few rows"), ("ticket", "aba ab", "id is blank")]
)
def test_ids_that_leave_a_doubt(column, cells, cause):
    with pytest.raises(InputError, match=cause):
        read([message | {column: cell} for message, cell in zip(HELLO * 3, cells, strict=True)])


@pytest.mark.parametrize(
    ("encoding", "text"), [("gbk", TICKETS), ("utf-16", TICKETS), ("cp1252", "role,text\nuser,£5 – olé")]
)
def test_another_encoding_is_named_and_never_guessed(tmp_path, encoding, text):
    (other := tmp_path / "a.csv").write_text(text, encoding=encoding)
    (usual := tmp_path / "a.tsv").write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match="encoding= or --encoding"):
        read(other)
    assert read(other, encoding=encoding) == read(usual)
    for bad in ("klingon", "rot13", 5):
        with pytest.raises(InputError, match="unknown encoding"):
            read(other, encoding=bad)


def test_the_encoding_on_the_command_line(tmp_path, capsys):
    (path := tmp_path / "a.csv").write_text(TICKETS.replace("访客", "路人"), encoding="gbk")
    assert main(["compare", str(path), "--model", "none", "--encoding", "gbk"]) == 2
    assert "unknown role '路人'" in capsys.readouterr().err


def test_tickets_in_each_type_of_file(tmp_path):
    (tmp_path / "a.csv").write_text(TICKETS, encoding="utf-8")
    pd.read_csv(tmp_path / "a.csv").to_parquet(tmp_path / "a.parquet")
    pd.read_csv(tmp_path / "a.csv").to_excel(tmp_path / "a.xlsx", startrow=2, index=False)
    expected = [("A1", [user("订单没到"), assistant("我查一下")]), ("A2", [user("想退货"), assistant("好的")])]
    for name in ("a.csv", "a.parquet", "a.xlsx"):
        assert [(each.id, each.messages) for each in read(tmp_path / name)] == expected


def test_whole_conversations_in_parquet_and_traj_files(tmp_path):
    pd.DataFrame({"messages": [RUN]}).to_parquet(tmp_path / "a.parquet")
    (tmp_path / "a.traj").write_text(json.dumps(RUNS["swe-agent"]))
    assert [each.messages for each in read(tmp_path)] == [RUN, RUN]


def test_a_workbook_keeps_its_cells_and_skips_only_sheets_without_messages(tmp_path):
    rows = pd.DataFrame(
        {"role": ["user", "bot", "user"], "text": ["=SUM(A1)", 42, "007"], "time": datetime(2024, 2, 1)}
    )
    with pd.ExcelWriter(path := tmp_path / "a.xlsx") as book:
        pd.DataFrame({"Notes": ["Exported in May"]}).to_excel(book, sheet_name="About")
        rows.to_excel(book, sheet_name="May")
    assert said(path) == [user("=SUM(A1)"), assistant("42"), user("007")]
    assert read(path)[0].messages[0]["time"] == "2024-02-01T00:00:00"
    with pd.ExcelWriter(path, mode="a") as book:
        rows.rename(columns={"text": "words"}).to_excel(book, sheet_name="June")
    with pytest.raises(InputError, match="'June': it holds messages, but no header"):
        read(path)


def test_half_a_character_is_replaced(tmp_path):
    record = {"id": "a\ud83d", "messages": [user("Great shop \ud83d")], "tools": [{"name": "b\ud83d"}]}
    (path := tmp_path / "a.jsonl").write_text(f"{json.dumps(record)}\n{json.dumps({'messages': HELLO})}")
    first, second = read(path)
    assert (first.id, first.messages, second.messages) == ("a\ufffd", [user("Great shop \ufffd")], HELLO)
    assert first.tools[0]["function"]["name"] == "b\ufffd"


def places(found):
    """Each container in JSON data, with each of its keys."""
    if isinstance(found, dict | list):
        for key in found if isinstance(found, dict) else range(len(found)):
            yield found, key
            yield from places(found[key])


WRONG = [None, "", "x", 0, 1.5, True, [], {}, [[]], [None], {"type": []}, "\ud83d", "[1]", HELLO, HELLO[0]]


@settings(max_examples=400)
@given(st.sampled_from([*RUNS.values(), QWEN]), st.data())
def test_a_damaged_record_gives_checked_messages_or_our_own_error(record, data):
    record, conversations = json.loads(json.dumps(record)), []
    for _ in range(data.draw(st.integers(1, 2))):
        holder, key = data.draw(st.sampled_from(list(places(record))))
        holder[key] = deepcopy(data.draw(st.sampled_from(WRONG)))
    with suppress(CtxlabError):
        conversations = read([record])
    assert all(checked(message) == message for each in conversations for message in each.messages)
