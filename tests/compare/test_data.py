import hashlib
import json
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxlab import CtxlabError
from ctxlab.lab.data import Sample, dataset, downloads, holds, load, normal, sample_questions, tasks

LOCOMO = {
    "sample_id": "pair",
    "conversation": {
        "speaker_a": "Ana",
        "speaker_b": "Bo",
        "session_1_date_time": "1:56 pm on 8 May, 2023",
        "session_1": [
            {"speaker": "Ana", "dia_id": "D1:1", "text": "I adopted a cat."},
            {"speaker": "Bo", "dia_id": "D1:2", "text": "Look!", "blip_caption": "a red kite"},
        ],
        "session_2_date_time": "9:05 am on 1 June, 2023",
        "session_2": [{"speaker": "Bo", "dia_id": "D2:1", "text": "I moved in 2022."}],
        "session_3_date_time": "9:05 am on 2 June, 2023",
    },
    "observation": {"session_1": "AN ANNOTATION"},
    "qa": [
        {"question": "Joined?", "answer": "cat, kite", "evidence": ["D1:1; D1:2"], "category": 1},
        {"question": "Malformed?", "answer": 2022, "evidence": ["D:2:01", "D9:9", "D"], "category": 2},
        {"question": "Cut?", "answer": "Yes; she has a cat", "evidence": ["D1:1"], "category": 3},
        {"question": "No evidence?", "answer": "x", "evidence": [], "category": 3},
        {"question": "Adversarial?", "adversarial_answer": "x", "evidence": ["D1:1"], "category": 5},
    ],
}


@pytest.fixture
def saved(tmp_path):
    def save(content, name="data.json"):
        (tmp_path / name).write_text(json.dumps(content, ensure_ascii=False), encoding="utf-8-sig")
        return tmp_path / name

    return save


def test_locomo_has_names_times_and_captions_and_no_annotations(saved):
    [sample] = load(saved([LOCOMO]))
    assert sample.messages[1] == {
        "role": "assistant",
        "name": "Bo",
        "content": "Look! [photo: a red kite]",
        "time": "2023-05-08T13:56",
    }
    assert "ANNOTATION" not in sample.model_dump_json()
    assert [(q.answers, q.evidence) for q in sample.questions] == [
        (("cat, kite",), (0, 1)),
        (("2022",), (2,)),
        (("Yes",), (0,)),
    ]


@pytest.fixture
def publisher():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests += 1
            self.send_response(404 if "gone" in self.path else 200)
            self.end_headers()
            self.wfile.write(server.body)

        def log_message(self, *args):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.body, server.requests = json.dumps([LOCOMO]).encode(), 0
        server.url = f"http://127.0.0.1:{server.server_port}/locomo10.json"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def published(monkeypatch, folder, url, sha256):
    monkeypatch.setattr(downloads, "HF_HOME", folder)
    monkeypatch.setitem(downloads.PUBLISHED, "locomo", downloads.Published(url, sha256))


def test_locomo_is_downloaded_once_and_again_if_damaged(publisher, tmp_path, monkeypatch):
    published(monkeypatch, tmp_path, publisher.url, hashlib.sha256(publisher.body).hexdigest())
    assert load("locomo") == load("locomo")
    assert publisher.requests == 1
    next((tmp_path / "ctxlab").iterdir()).write_bytes(publisher.body[:50])
    assert load("locomo")[0].id == "pair"
    assert publisher.requests == 2


@pytest.mark.parametrize(("ending", "cause"), [("", "checksum"), ("/gone", "404")])
def test_a_download_that_differs_or_fails_is_not_kept(publisher, tmp_path, monkeypatch, ending, cause):
    published(monkeypatch, tmp_path, publisher.url + ending, "0")
    with pytest.raises(CtxlabError, match=cause):
        load("locomo")
    assert not list((tmp_path / "ctxlab").iterdir())


def test_longmemeval_sessions_are_put_in_order_of_time(saved):
    record = {
        "question_id": "q1",
        "question_type": "multi-session",
        "question": "How many?",
        "question_date": "2023/06/01 (Thu) 10:00",
        "answer": 3,
        "haystack_dates": ["2023/05/22 (Mon) 08:00", "2023/05/20 (Sat) 02:21"],
        "haystack_sessions": [
            [{"role": "user", "content": "I have 3.", "has_answer": True}],
            [{"role": "user", "content": "Hello."}],
        ],
    }
    answerable, other = load(saved([record, {**record, "question_id": "q2_abs"}]))
    assert answerable.messages[1] == {"role": "user", "content": "I have 3.", "time": "2023-05-22T08:00"}
    assert (answerable.questions[0].answers, answerable.questions[0].evidence) == (("3",), (1,))
    assert other.questions[0].answers == ()


def sgd(name, *turns):
    def turn(speaker, text, slots):
        actions = [{"act": "INFORM", "slot": slot, "values": [value]} for slot, value in slots.items()]
        return {"speaker": speaker, "utterance": text, "frames": [{"service": "Taxi", "actions": actions}]}

    return {"dialogue_id": name, "services": ["Taxi"], "turns": [turn(*each) for each in turns]}


TAXIS = [
    sgd(
        "a",
        ("USER", "To Elm Street on Monday, shared.", {"to": "Elm Street", "day": "Monday", "shared": "True"}),
        ("SYSTEM", "It costs $9.", {"fare": "$9"}),
        ("USER", "No, to Oak Lane.", {"to": "Oak Lane"}),
    ),
    sgd("b", ("USER", "To the zoo.", {"to": "the zoo"}), ("SYSTEM", "On Monday?", {})),
]


def test_a_single_dialogue_has_only_the_users_values(saved):
    first, _ = load(saved(TAXIS), chains=False)
    assert [(v.text, v.source, v.replaced, v.verbatim) for v in first.values] == [
        ("Elm Street", 0, True, True),
        ("Monday", 0, False, True),
        ("True", 0, False, False),
        ("Oak Lane", 2, False, True),
    ]


def test_a_chain_keeps_values_that_are_in_one_dialogue_only(saved):
    [chain] = load(saved(TAXIS))
    assert [(value.text, value.source) for value in chain.values] == [
        ("Elm Street", 0),
        ("Oak Lane", 2),
        ("the zoo", 3),
    ]
    assert len(tasks.chain(load(saved(TAXIS), chains=False), tokens=10)) == 2


def test_zipped_sets_by_id(tmp_path):
    acts = [["Inform", "餐馆", "推荐菜", "烤鸭"], ["Request", "餐馆", "名称", ""]]
    crosswoz = {"goal": [], "sys-usr": [], "messages": [{"role": "usr", "content": "想吃烤鸭。", "dialog_act": acts}]}
    multiwoz = {"log": [{"text": "I do n't mind , east .", "dialog_act": {"Hotel-Inform": [["Area", "east"]]}}]}
    found = []
    for record in (crosswoz, multiwoz):
        with zipfile.ZipFile(tmp_path / "val.json.zip", "w") as archive:
            archive.writestr("val.json", json.dumps({"d7": record}))
        [sample] = load(tmp_path / "val.json.zip", chains=False)
        found.append((sample.id, sample.origin, sample.messages[0]["content"], [v.text for v in sample.values]))
    assert found == [("d7", "crosswoz", "想吃烤鸭。", ["烤鸭"]), ("d7", "multiwoz", "I don't mind, east.", ["east"])]


@pytest.mark.parametrize(
    ("part", "expected"),
    [
        ("first", slice(12)),
        ("second", slice(12, None)),
        ("5:10", slice(5, 10)),
        (3, slice(3)),
        ("20:", slice(20, None)),
    ],
)
def test_parts(part, expected):
    assert load("dev", part=part) == load("dev")[expected]


@pytest.mark.parametrize(("part", "cause"), [("half", "a part is"), ("90:99", "none of the 24")])
def test_bad_parts(part, cause):
    with pytest.raises(CtxlabError, match=cause):
        load("dev", part=part)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"questions": [{"text": "?", "evidence": [4]}]}, "conversation 2: .*cites message 4"),
        ({"questions": [{"text": "?", "answer": "x"}]}, "conversation 2: questions.0.answer"),
        ({"messages": [{"role": "usr", "content": "hi"}]}, "conversation 2: .*did you mean 'user'"),
        ({"id": "1"}, "same id"),
    ],
)
def test_a_fault_in_a_users_labels_is_placed(saved, change, cause):
    good = {"messages": [{"role": "user", "content": "I am 41."}], "questions": [{"text": "Age?", "answers": [41]}]}
    with pytest.raises(CtxlabError, match=cause):
        load(saved([good, good | change]))


def test_a_users_labels_may_start_after_the_first_conversation(saved):
    messages = [{"role": "user", "content": "I am 41."}]
    labelled = {"messages": messages, "questions": [{"text": "Age?", "answers": "41", "evidence": [0]}]}
    assert [len(sample.questions) for sample in load(saved([{"messages": messages}, labelled]))] == [0, 1]


def test_unlabelled_transcripts_get_probes(saved):
    [sample] = load(saved([{"messages": list(load("dev")[0].messages)}]))
    assert sample.origin == "self"
    assert sample.questions


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(CtxlabError, match=r"nowhere\.json"):
        load(tmp_path / "nowhere.json")


def test_a_dataset_reads_back_the_same(saved):
    mixed = [*load("dev", part=1), *load(saved([LOCOMO]))]
    assert dataset(mixed).num_rows == 2
    assert load(dataset(mixed)) == mixed


def test_drawn_questions_are_seeded_and_nested():
    def drawn(count, seed):
        samples = sample_questions(load("dev"), count, seed)
        return {(sample.id, question.text) for sample in samples for question in sample.questions}

    assert len(drawn(20, 0)) == 20
    assert drawn(20, 0) == drawn(20, 0) != drawn(20, 1)
    assert drawn(20, 0) < drawn(40, 0)


@pytest.mark.parametrize(
    ("text", "value", "expected"),
    [
        ("It is $150.", "15", False),
        ("It is 15.5 kg", "15", False),
        ("It is 2,150", "150", False),
        ("At 15pm, or 15.", "15", True),
        ("Ask Anna", "Ann", False),
        ("Ask Anna or ANN", "Ann", True),
        ("我住在南山区，订单是AB12。", "南山区", True),
        ("订单是ＡＢ12号", "ab12", True),
        ("anything", "", False),
    ],
)
def test_a_value_is_held_only_as_a_whole(text, value, expected):
    assert holds(normal(text), value) is expected


@given(st.text("ab1.南 ", min_size=1).filter(str.strip), st.text("ab1.南 "), st.text("ab1.南 "))
def test_a_value_set_off_by_spaces_is_always_held(value, before, after):
    assert holds(normal(f"{before} {value} {after}"), value)


def test_language():
    assert Sample(id="x", messages=[{"role": "user", "content": "你好"}]).language == "zh"
