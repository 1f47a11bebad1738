"""The label files' shape, and their loaders on stand-ins for the data sets."""

import json
from pathlib import Path

import pytest

from benchmarks.labelled import labels, memorybank, multiwoz, with_written_questions
from ctxlab.errors import InputError


def assert_cites(evidence: list[int], messages: int) -> None:
    assert evidence == sorted(set(evidence))
    assert 0 <= evidence[0] <= evidence[-1] < messages


def test_memorybank_labels_are_indexes_only() -> None:
    entries = labels("memorybank")
    assert len({entry["id"] for entry in entries}) == 15
    assert sum(len(entry["evidence"]) for entry in entries) == 100
    for entry in entries:
        assert set(entry) == {"id", "messages", "evidence"}
        for evidence in entry["evidence"]:
            assert_cites(evidence, entry["messages"])


@pytest.mark.parametrize(
    ("name", "chats", "links", "asked"),
    [
        ("multiwoz", 30, 30, 648),
        ("multiwoz-zh", 8, 15, 160),
        ("sgd", 6, 19, 144),
        ("crosswoz", 8, 9, 144),
        ("memorybank-written", 15, 0, 300),
    ],
)
def test_written_questions_cover_each_conversation(name: str, chats: int, links: int, asked: int) -> None:
    entries = labels(name)
    dialogues = [dialogue for entry in entries for dialogue in entry.get("dialogues", ())]
    assert len(entries) == chats
    assert len(set(dialogues)) == len(dialogues) >= chats * links
    assert sum(len({question["text"] for question in entry["questions"]}) for entry in entries) == asked
    for entry in entries:
        questions = entry["questions"]
        assert {4 * question["evidence"][0] // entry["messages"] for question in questions} == {0, 1, 2, 3}
        assert {question["wording"] for question in questions} == {"direct", "reworded"}
        for question in questions:
            assert set(question) == {"text", "evidence", "wording", "shape"}
            assert len(question["evidence"]) == {"single": 1, "reply": 1, "pair": 2}[question["shape"]]
            assert_cites(question["evidence"], entry["messages"])


def write_memorybank(folder: Path, extra_turns: int = 0) -> None:
    chats, probes = {}, []
    for entry in labels("memorybank"):
        turns = [{"query": "问", "response": "答"}] * (entry["messages"] // 2 + extra_turns)
        chats[entry["id"]] = {"summary": "annotation", "history": {"2024-01-02": turns}}
        probes.append(json.dumps({entry["id"]: [f"问题{number}" for number in range(len(entry["evidence"]))]}))
    (folder / "memory_bank_cn.json").write_text(json.dumps(chats))
    (folder / "probing_questions_cn.jsonl").write_text("\n".join(probes))


def test_memorybank_loads_dated_messages_without_annotations(tmp_path: Path) -> None:
    write_memorybank(tmp_path)
    sample = memorybank(tmp_path)[0]
    assert sample.messages[:2] == (
        {"role": "user", "content": "问", "time": "2024-01-02"},
        {"role": "assistant", "content": "答", "time": "2024-01-02"},
    )
    assert sample.questions[2].text == "问题2"
    assert list(sample.questions[2].evidence) == labels("memorybank")[0]["evidence"][2]
    assert "annotation" not in sample.model_dump_json()


def test_written_questions_replace_memorybanks_own(tmp_path: Path) -> None:
    write_memorybank(tmp_path)
    own = memorybank(tmp_path)
    written = with_written_questions(own)[0]
    assert written.messages == own[0].messages
    assert written.questions[0].text == labels("memorybank-written")[0]["questions"][0]["text"]


def test_other_data_than_was_labelled_is_refused(tmp_path: Path) -> None:
    write_memorybank(tmp_path, extra_turns=1)
    with pytest.raises(InputError, match="its labels are for"):
        memorybank(tmp_path)
    (tmp_path / "val.json").write_text(json.dumps({"other": {"log": [{"text": "Hello"}]}}))
    with pytest.raises(InputError, match="lacks the multiwoz dialogue"):
        multiwoz(tmp_path / "val.json")
