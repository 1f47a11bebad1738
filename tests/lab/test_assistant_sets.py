"""The readers of BEAM, PrefEval and agents' runs, on small files in their formats, and the bundled sets like them."""

import json
from importlib.resources import files

import pytest

from ctxlab import CtxlabError
from ctxlab.lab.data import agents, generate, load, write


def save(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(data))


def test_beam(tmp_path):
    turn = [
        {
            "role": "user",
            "id": 0,
            "time_anchor": "March-15-2024",
            "content": "I ship in May.\n```\nx = 1\n``` ->-> 1,1",
        },
        {"role": "assistant", "id": 1, "content": "Fine."},
        {"role": "user", "id": 2, "content": "By the way, always give version numbers, thanks ->-> 2,N/A"},
    ]
    save(tmp_path / "100K/1/chat.json", [{"turns": [turn]}])
    questions = {
        "knowledge_update": [{"question": "When?", "answer": "May", "source_chat_ids": {"a": [0], "b": [1]}}],
        "instruction_following": [
            {
                "question": "Which libraries?",
                "instruction_being_tested": "Always give version numbers.",
                "rubric": ["v"],
            },
            {"question": "Hm?", "instruction_being_tested": "This was never said at all."},
        ],
        "abstention": [{"question": "Why?", "ideal_response": "Not said."}],
    }
    save(tmp_path / "100K/1/probing_questions/probing_questions.json", questions)
    [chat] = load(tmp_path / "100K")
    assert chat.messages[2] == {
        "role": "user",
        "content": "By the way, always give version numbers, thanks",
        "time": "2024-03-15T00:00",
    }
    assert [(each.kind, [quote.text(chat.messages) for quote in each.quotes]) for each in chat.questions] == [
        ("asked", ["I ship in May.\n"]),
        ("standing", ["always give version numbers"]),
        ("abstention", []),
    ]
    save(tmp_path / "100K/1/chat.json", [{"turn": []}])
    with pytest.raises(CtxlabError, match="'turns' is missing"):
        load(tmp_path / "100K")


def test_prefeval(tmp_path):
    talk = [{"role": ("user", "assistant")[place % 2], "content": f"filler {place}"} for place in range(100)]
    save(tmp_path / "filtered_inter_turns.json", [{"conversation": talk}] * 2)
    for topic in "ab":
        entries = [{"preference": f"I like {topic}{n}.", "question": f"Ask {topic}{n}?"} for n in range(6)]
        save(tmp_path / f"explicit_preference/{topic}.json", entries)
    chat = load(tmp_path)[0]
    assert len(chat.messages) == 180
    assert len({question.text for question in chat.questions}) == 10
    assert all(each.quotes[0].text(chat.messages) == f"I like {each.text[4:6]}." for each in chat.questions)


def test_a_coding_run_has_the_same_steps_in_both_forms(tmp_path):
    said = [
        "Fix it.",
        "Look.\n```bash\nls src\n```",
        "src/old_name.py",
        'See other_thing.\n```bash\ngrep "new_name"\\\n src/old_name.py\n```',
        "none",
    ]
    messages = [{"role": ("user", "assistant")[place % 2], "content": text} for place, text in enumerate(said)]
    save(tmp_path / "run.traj.json", {"messages": messages})
    [run] = load(tmp_path)
    calls = agents.as_tool_calls(run)
    assert [(step.reply, step.identifiers) for step in run.steps] == [(3, ("src/old_name.py",))]
    assert agents.call_steps(calls.messages) == run.steps
    assert [message["role"] for message in calls.messages] == ["user", "assistant", "tool", "assistant", "tool"]


def test_tau_bench(tmp_path):
    call = {"id": "1", "type": "function", "function": {"name": "get", "arguments": '{"user_id": "mia_li_3668"}'}}
    traj = [
        {"role": "user", "content": "My user_id is mia_li_3668"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
    ]
    save(tmp_path / "runs.json", [{"task_id": 4, "trial": 1, "traj": traj}])
    [run] = load(tmp_path / "runs.json")
    assert (run.id, run.steps[0].identifiers) == ("task-4-trial-1", ("mia_li_3668",))


@pytest.mark.parametrize(("style", "count"), [("assistant", 6), ("agent", 3)])
def test_a_bundled_set_is_what_the_generator_writes(style, count, tmp_path):
    write(generate(count, style=style), tmp_path / "again.jsonl")
    bundled = files("ctxlab.lab.data").joinpath(f"bundled/{style}.jsonl")
    assert (tmp_path / "again.jsonl").read_bytes() == bundled.read_bytes()
    assert load(style) == generate(count, style=style)


@pytest.mark.parametrize("rounds", [25, 200])
def test_an_assistant_chat_has_its_length_and_true_labels(rounds):
    for chat in generate(4, style="assistant", rounds=rounds, seed=1):
        assert len(chat.messages) == 2 * rounds
        assert len(chat.questions) == 9
        for question in chat.questions:
            assert all(answer in chat.messages[question.evidence[0]]["content"] for answer in question.answers)
            if question.kind == "code":
                defined = question.quotes[0].text(chat.messages).partition("(")[0]
                places = [place for place, message in enumerate(chat.messages) if defined in message["content"]]
                assert places[1:] == list(question.evidence)
