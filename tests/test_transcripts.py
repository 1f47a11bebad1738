import csv
import io
import json
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxlab import CtxlabError, read
from ctxlab.messages import checked
from ctxlab.transcripts import files, from_records, load_records
from ctxlab.transcripts.pairing import NO_RESULT

FIXTURES = Path(__file__).parent / "fixtures" / "transcripts"
TABLE = (FIXTURES / "support.csv").read_text(encoding="utf-8")
HELLO = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]


@pytest.fixture
def saved(tmp_path):
    def save(name, content):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


def call(call_id, name="stock"):
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": "{}"}}


def calling(*calls):
    return {"role": "assistant", "content": None, "tool_calls": list(calls)}


def messages_of(source):
    (conversation,) = read(source)
    return conversation.messages


def rewritten(change=lambda rows: rows, **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows(change(list(csv.reader(io.StringIO(TABLE)))))
    return out.getvalue()


@pytest.mark.parametrize("name", ["openai.jsonl", "anthropic.json", "sharegpt.json"])
def test_three_dialects_give_the_same_conversation(name):
    expected = json.loads((FIXTURES / "openai.jsonl").read_text(encoding="utf-8").splitlines()[0])
    conversation = read(FIXTURES / name)[0]
    assert (conversation.messages, conversation.tools) == (expected["messages"], expected["tools"])


def test_chatgpt_export_follows_the_current_branch():
    (conversation,) = read(FIXTURES / "chatgpt.json")
    user, drawing, result, answer = conversation.messages
    assert conversation.id == "tree"
    assert user == {"role": "user", "content": "Draw a desk.", "time": "2024-05-24T09:31:00+00:00"}
    assert drawing["tool_calls"][0]["function"] == {"name": "draw_image", "arguments": '{"input": "desk"}'}
    assert (result["tool_call_id"], result["content"]) == (drawing["tool_calls"][0]["id"], "[image]\nShown.")
    assert answer["content"] == "Here it is."


def test_a_table_keeps_text_names_and_times():
    first, second = read(FIXTURES / "support.csv")
    assert (first.id, second.id) == ("c1", "c2")
    assert first.messages[1:] == [
        {
            "role": "assistant",
            "content": 'The "Alder" desk is 140 cm.\nIt costs $1,250.50.',
            "time": "2024-05-24T09:31:00",
        },
        {"role": "user", "content": "007", "name": "Ana", "time": "2024-06-03T14:05:00"},
    ]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + TABLE.replace("\n", "\r\n"),
        TABLE.replace("\n", "\r"),
        'Transcript\n"Exported, May\n\n' + TABLE,
        "sep=;\n" + rewritten(delimiter=";"),
        rewritten(delimiter="\t"),
        rewritten(quoting=csv.QUOTE_ALL).replace('","', '", "'),
        rewritten(lambda rows: [[*reversed(row), ""] for row in rows] + [[""] * 6]),
        rewritten(lambda rows: [["Conversation ID", "TIME ", "Role", "Name", "Message"], [], *rows[1:]]),
        rewritten(lambda rows: [["会话ID", "时间", "角色", "姓名", "内容"], *rows[1:]]),
        rewritten(lambda rows: [["id", *rows[0][1:]], *rows[1:]]),
        rewritten(lambda rows: [*rows[:4], rows[0], *rows[4:]]),
        rewritten(lambda rows: [rows[0], rows[1], ["", *rows[2][1:]], *rows[3:]]),
        rewritten(lambda rows: [rows[0], *reversed(rows[1:4]), *rows[4:]]),
        TABLE.replace(",user,", ", Customer ,").replace(",assistant,,", ",客服,Bot,"),
    ],
    ids=lambda text: "",
)
def test_a_table_as_people_save_it(saved, text):
    assert read(saved("chat.CSV", text)) == read(FIXTURES / "support.csv")


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("24/05/2024 9:30", "2024-05-24T09:30:00"),
        ("5/24/24 9:30 PM", "2024-05-24T21:30:00"),
        ("03.06.2024", "2024-06-03T00:00:00"),
        ("05/05/2024", "2024-05-05T00:00:00"),
        ("2024/6/3 14:05", "2024-06-03T14:05:00"),
        ("2024年6月3日 14:05", "2024-06-03T14:05:00"),
        ("2024年6月3日 下午2:05", "2024-06-03T14:05:00"),
        ("3 Jun 2024, 14:05", "2024-06-03T14:05:00"),
        ("2024-06-03T14:05:00Z", "2024-06-03T14:05:00+00:00"),
        ("20240603", "2024-06-03T00:00:00"),
        ("45446.5", "2024-06-03T12:00:00"),
        (1716543000, "2024-05-24T09:30:00+00:00"),
        (1716543000000, "2024-05-24T09:30:00+00:00"),
    ],
)
def test_time_spellings(written, expected):
    assert messages_of([{**HELLO[0], "time": written}])[0]["time"] == expected


def test_one_date_settles_the_order_of_the_others():
    rows = [{**HELLO[0], "Date": date, "Time": "9:30"} for date in ("01/02/2024", "13/02/2024")]
    assert messages_of(rows)[0]["time"] == "2024-02-01T09:30:00"
    assert read(rows[:1], dayfirst=False)[0].messages[0]["time"] == "2024-01-02T09:30:00"


@pytest.mark.parametrize("number", ["7", "7.0", '"7"'])
def test_interleaved_rows_are_grouped(saved, number):
    text = (FIXTURES / "rows.jsonl").read_text().replace(": 7,", f": {number},", 1)
    assert [(each.id, len(each.messages)) for each in read(saved("rows.jsonl", text))] == [("7", 2), ("8", 1)]


@pytest.mark.parametrize(
    "source",
    [
        HELLO,
        [HELLO],
        iter(HELLO),
        {"traj": HELLO, "reward": 1},
        {"data": [{"messages": HELLO}]},
        {"conversations": [{"messages": HELLO}]},
        {"custom_id": "r1", "body": {"messages": HELLO}},
        {"ana": HELLO},
        {"messages": json.dumps(HELLO)},
        [{"id": number, **message} for number, message in enumerate(HELLO)],
        {"input": [HELLO[0], {"type": "reasoning"}, {"role": "assistant", "content": None, "refusal": "Hello"}]},
        {"chat_messages": [{"sender": "human", "text": "Hi", "content": []}, {"sender": "assistant", "text": "Hello"}]},
        pd.DataFrame(HELLO).assign(name=float("nan"), time=pd.NaT),
        pd.DataFrame({"messages": [HELLO]}),
    ],
)
def test_shapes_in_memory(source):
    assert messages_of(source) == HELLO


def test_dataframe_and_dataset_match_the_file():
    from datasets import Dataset, DatasetDict

    frame = pd.read_csv(FIXTURES / "support.csv", parse_dates=["time"])
    assert read(frame) == read(frame.set_index("conversation_id")) == read(FIXTURES / "support.csv")
    records = load_records(FIXTURES / "openai.jsonl")[:1]
    dataset = Dataset.from_list(records)
    assert read(dataset) == read(DatasetDict(train=dataset)) == from_records(records)
    assert read(dataset.to_pandas()) == from_records(records)


def test_a_table_of_whole_conversations(saved):
    path = saved("whole.csv", pd.DataFrame({"id": ["x"], "messages": [json.dumps(HELLO)]}).to_csv(index=False))
    assert [(each.id, each.messages) for each in read(path)] == [("x", HELLO)]


def test_a_folder_gives_unique_ids_and_skips_other_files(saved, tmp_path):
    for name in ("a.json", "more/a.json"):
        saved(name, json.dumps(HELLO))
    saved(".ipynb_checkpoints/a.json", "broken")
    saved("notes.md", "broken")
    assert [each.id for each in read(tmp_path)] == ["a-1", "a-1#2"]


def test_a_corpus_that_calls_the_assistant_system():
    turns = [{"speaker": speaker, "utterance": "x"} for speaker in ("USER", "SYSTEM") * 2]
    assert [message["role"] for message in messages_of({"turns": turns})] == ["user", "assistant"] * 2


def test_anthropic_media_and_server_tools():
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
    search = {"type": "server_tool_use", "id": "s", "name": "search", "input": {"q": "desk"}}
    found = {"type": "web_search_tool_result", "content": [{"title": "Desks", "encrypted_content": "zzz"}]}
    user, reply = messages_of([{"role": "user", "content": [image]}, {"role": "assistant", "content": [search, found]}])
    assert user["content"] == [{"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}]
    assert reply == {"role": "assistant", "content": 'search({"q": "desk"})\nDesks'}


def test_results_find_their_calls():
    messages = messages_of(
        [
            calling(call("", "price"), call("", "stock")),
            {"role": "function", "name": "stock", "content": {"left": 3}},
            {"role": "function", "name": "price", "content": 90},
            calling(call("late"), call("never")),
            HELLO[0],
            {"role": "tool", "tool_call_id": "late", "content": "arrived"},
            calling(call("pending")),
        ]
    )
    assert [(message.get("tool_call_id"), message["content"]) for message in messages] == [
        (None, None),
        ("call00002", '{"left": 3}'),
        ("call00001", "90"),
        (None, None),
        ("late", "arrived"),
        ("never", NO_RESULT),
        (None, "Hi"),
        (None, None),
    ]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "role,text\nuser,你好".encode("gbk"), "line 2: the text is not UTF-8"),
        ("a.json", "[]".encode("utf-16"), "line 1: the text is not UTF-8"),
        ("a.csv", "role,text\nuser,hi\nasistant,yo", "line 3: unknown role 'asistant'; did you mean 'assistant'"),
        ("a.csv", "role,text\n,hi", "line 2: the message has no role"),
        ("a.csv", "role,text\nmy password is hunter2,user", r"'my password is \[password given\]'"),
        ("a.csv", "role,text\nuser,hi, there", "line 2: the row has 3 cells and the header has 2"),
        ("a.csv", 'role,text\nuser,"hi\nuser,there', "line 2: a cell's double quotes"),
        ("a.csv", "role,text,Text\nuser,a,b", "two columns are named 'text'"),
        ("a.csv", "role,words\nuser,hi", "found 'role', 'words'"),
        ("a.csv", "role,text\nuser,", "every message is empty"),
        ("a.csv", "role,text,time\nuser,hi,01/02/2024", "line 2: the date '01/02/2024' can be read in more than one"),
        ("a.csv", "role,text,time\nuser,hi,24/05/23", "more than one order"),
        ("a.csv", "role,text,time\nuser,a,1/13/2024\nuser,b,13/1/2024", "line 3: .* with the month first"),
        ("a.csv", "role,text,time\nuser,hi,09:30", "'09:30' is not a full date"),
        ("a.csv", "role,text,time\nuser,hi,yesterday", "not a full date"),
        ("a.jsonl", f'{json.dumps(HELLO)}\n{{"role": "user"\n{json.dumps(HELLO)}', "starts on line 2"),
        ("a.json", '[{"role": "user", "content": "a"},]', "column 35: .*remove the comma"),
        ("a.json", '[{"role": "user", "content": "a", "content": "b"}]', "'content' appears twice"),
        ("a.json", '[{"messages": [{"role": "user", "content": "a"}, 3]}]', "record 1, message 2: a message is"),
        ("a.json", '{"prompt": "a"}', "the keys are 'prompt'"),
        ("a.json", '{"mapping": {"a": {"parent": "a"}}, "current_node": "a"}', "its own ancestor"),
        ("a.json", '{"mapping": {"a": {}, "b": {}}}', "several branches"),
        ("a.json", "[" * 101 + "]" * 101, "limit of 100 levels"),
        ("a.json", "[" * 100_000, "limit of 100 levels"),
        ("a.json", " \n", "the file is empty"),
        ("a.docx", "PK", "cannot read this type"),
        ("a.xlsx", "PK", "cannot read it as an Excel workbook"),
        ("a.parquet", "PAR1", "cannot read it as Parquet"),
    ],
    ids=lambda value: str(value)[:20].encode("ascii", "replace").decode(),
)
def test_faults_name_file_place_and_cause(saved, name, content, cause):
    with pytest.raises(CtxlabError, match=rf"{name}.*{cause}") as caught:
        read(saved(name, content))
    assert "\n" not in str(caught.value)


def test_limits(saved, monkeypatch, tmp_path):
    assert len(messages_of(saved("long.csv", "role,text\nuser," + "x" * 200_000))[0]["content"]) == 200_000
    looped = []
    looped.append(looped)
    for source, cause in ((looped, "nested"), (tmp_path / "absent.json", "No such file"), (3, "cannot read")):
        with pytest.raises(CtxlabError, match=cause):
            read(source)
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 10)
    with pytest.raises(CtxlabError, match="over the limit of 10"):
        read(FIXTURES / "support.csv")


IDS = st.sampled_from(["", "a", "b"])


@given(
    st.lists(
        st.sampled_from(HELLO)
        | st.lists(IDS.map(call), min_size=1, max_size=3).map(lambda calls: calling(*calls))
        | IDS.map(lambda call_id: {"role": "tool", "tool_call_id": call_id, "content": "§"}),
        max_size=8,
    )
)
def test_any_tool_traffic_becomes_a_valid_request_and_loses_no_result(traffic):
    messages, waiting = messages_of([*traffic, HELLO[0]]), set()
    for message in messages:
        if message["role"] == "tool":
            waiting.remove(message["tool_call_id"])
        else:
            assert not waiting
            waiting = {each["id"] for each in message.get("tool_calls", ())}
    assert sum(str(each["content"]).count("§") for each in messages) == sum(each["role"] == "tool" for each in traffic)
    assert messages_of(messages) == messages


KEYS = "role content messages type text name time tool_calls function tools system mapping id parent message source"
WORDS = "user assistant tool function_call text tool_use tool_result image server_tool_use 2024-01-01 [ 1e999 ²"


@settings(max_examples=300)
@given(
    st.recursive(
        st.none() | st.integers() | st.floats() | st.sampled_from([*WORDS.split(), "", *HELLO]),
        lambda inner: (
            st.lists(inner, max_size=3)
            | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=4)
            | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=2).map(lambda more: HELLO[1] | more)
        ),
        max_leaves=12,
    )
)
def test_any_json_gives_checked_messages_or_our_own_error(data):
    conversations = []
    with suppress(CtxlabError):
        conversations = from_records([data])
    assert all(checked(message) == message for each in conversations for message in each.messages)
