import pickle
from itertools import pairwise
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxlab.errors import PolicyError
from ctxlab.fsm import Dialogue, Machine, Rule, Slot, State
from ctxlab.messages import Message
from ctxlab.text.tokens import load_tokenizer

DEFAULT, PUBLISHED = Machine.default(), Machine.default(pass_through=False)
KEYWORDS = DEFAULT.model_copy(update={"detector": "keywords"})
CALL = {"id": "1", "type": "function", "function": {"name": "f", "arguments": "{}"}}
BOOKING = DEFAULT.extend(
    slots=[
        Slot(name="time", name_zh="时间", pattern=r"\d+ ?(?:pm|点)", needed_for="table|订位"),
        {"name": "party size", "pattern": r"for (\d+)\b", "needed_for": "table"},
    ]
)


def walk(machine, *texts):
    """The dialogue after each text, which the user and the assistant say in turn."""
    dialogue, dialogues = machine.start(), []
    for index, text in enumerate(texts):
        dialogue, _ = machine.step(dialogue, Message(index, ("user", "assistant")[index % 2], text))
        dialogues.append(dialogue)
    return dialogues


def states(machine, *texts):
    return " ".join(dialogue.state for dialogue in walk(machine, *texts))


@pytest.mark.parametrize(
    "texts",
    [
        ("I need a hotel", "Which city?", "Porto", "Shall I book the Aurora?", "Yes, thanks", "Done.", "Bye", "Bye!"),
        ("我想订酒店", "哪个城市？", "深圳", "需要我帮您预订吗？", "好的，谢谢", "已订好。", "再见", "祝您愉快！"),
    ],
)
@pytest.mark.parametrize("machine", [DEFAULT, KEYWORDS])
def test_a_whole_booking(machine, texts):
    assert states(machine, *texts) == "CLARIFYING CLARIFYING RESPONDING CONFIRMING RESPONDING IDLE IDLE IDLE"


def test_the_published_rules_take_one_step_for_each_user_message():
    texts = ("Book the Aurora for 3 May", "Which room?", "A double", "A double, correct?", "No, a twin", "Done.", " ")
    assert states(PUBLISHED, *texts) == "CLARIFYING CLARIFYING ANALYZING CONFIRMING RESPONDING IDLE IDLE"
    assert walk(PUBLISHED, *texts[:4], "Yes")[-1].state == "IDLE"


@pytest.mark.parametrize("reply", ["Noted.", "Which city?", "Is that correct?", "Anything else?", "Goodbye!"])
@pytest.mark.parametrize(
    "text",
    [
        "What was my budget?",
        "where do I work",
        "Did I book a hotel?",
        "Have I got a reservation?",
        "Can you remind me of my flight?",
        "Can you tell me my order number?",
        "Budget?",
        "Thanks. Which hotel?",
        "Translate this into French: see you later",
        "Book a table at Rokko for two at 7 pm.",
        "I have a new car.",
        "That's all wrong",
        "Cancel the room. That's all.",
        "改成周五，就这些",
        "住哪",
        "我有预订吗",
        "我的预算是多少？",
        "帮我查一下我订的酒店",
        "我之前说过想去哪",
        "帮我订明天去上海的机票",
    ],
)
def test_clear_requests_and_questions_pass_through(reply, text):
    assert walk(DEFAULT, text)[-1].state == "RESPONDING"
    assert walk(DEFAULT, "Hello", reply, text)[-1].state == "RESPONDING"


@pytest.mark.parametrize(
    "text", ["Help", "Can you help me?", "It doesn't work", "I have a problem", "帮帮我", "坏了", "?"]
)
def test_vague_openings_are_clarified(text):
    assert states(DEFAULT, text) == "CLARIFYING"


@pytest.mark.parametrize(
    ("reply", "answer", "expected"),
    [
        ("It costs 90 euros.", "Great, thanks", "IDLE CONFIRMING"),
        ("Do you need parking?", "No", "CLARIFYING RESPONDING"),
        ("Do you need parking?", "Yes", "CLARIFYING RESPONDING"),
        ("Anything else?", "No", "CONFIRMING IDLE"),
        ("Anything else?", "Yes", "CONFIRMING CLARIFYING"),
        ("It is booked.", "You deserve a raise. Bye, thanks!", "IDLE IDLE"),
        ("已经订好。", "安排得很周到，我没有问题了，谢谢", "IDLE IDLE"),
        ("Is that correct?", "No", "CONFIRMING RESPONDING"),
        ("Is that correct?", "Yes, but make it Friday", "CONFIRMING RESPONDING"),
        ("请确认：周五两位。", "不对，是周六", "CONFIRMING RESPONDING"),
        ("还有什么可以帮您？", "没有了，谢谢", "CONFIRMING IDLE"),
        ("Why? Heat rises. Roofs leak it. Insulate them.", "Thanks", "IDLE CONFIRMING"),
    ],
)
@pytest.mark.parametrize("machine", [DEFAULT, KEYWORDS])
def test_the_reply_gives_a_short_answer_its_meaning(machine, reply, answer, expected):
    assert states(machine, "Price the Aurora for May", reply, answer) == f"RESPONDING {expected}"


@pytest.mark.parametrize("machine", [DEFAULT, PUBLISHED])
def test_tool_traffic_leaves_the_machine_responding(machine):
    dialogue = Dialogue(state="RESPONDING")
    for message in (
        Message.of({"role": "assistant", "content": "Which?", "tool_calls": [CALL]}, 0),
        Message(1, "tool", "Is it right?"),
    ):
        dialogue, trace = machine.step(dialogue, message)
        assert (dialogue.state, trace) == ("RESPONDING", ())


def test_required_slots_hold_the_machine_but_not_a_question():
    texts = (
        "A table at Rokko",
        "When?",
        "7 pm, no, 8 pm",
        "How many?",
        "What did I say?",
        "8 pm.",
        "for 4",
        "Ok",
        "Bye",
    )
    asked, _, timed, _, question, _, complete, _, closed = walk(BOOKING, *texts)
    assert (asked.state, timed.state, question.state, complete.state) == ("CLARIFYING",) * 2 + ("RESPONDING",) * 2
    assert "time, party size" in BOOKING.patch(asked, False)
    assert "时间" in BOOKING.marker(asked, True)
    assert "party size" in BOOKING.marker(timed, False)
    assert complete.slots == {"time": "8 pm", "party size": "4"}
    assert (closed.slots, closed.missing) == ({}, ())
    assert states(BOOKING, "Translate this: a chair") == "RESPONDING"


def test_a_request_with_its_slots_filled_is_not_vague():
    machine = DEFAULT.extend(slots=[{"name": "kind", "pattern": "hotel"}])
    assert (states(DEFAULT, "I need a hotel"), states(machine, "I need a hotel")) == ("CLARIFYING", "RESPONDING")


def test_only_the_default_and_its_extensions_use_the_classifier():
    saved = DEFAULT.model_dump(exclude={"detector", "quiet"})
    assert [machine.detector for machine in (BOOKING, PUBLISHED, Machine(**saved))] == ["classifier", *["keywords"] * 2]


def test_a_state_of_ones_own():
    machine = DEFAULT.extend(
        states=[
            {"name": "HANDOFF", "marker": "(Say that a person will take over.)"},
            State(name="IDLE", marker="Rest"),
        ],
        rules=[Rule(source="IDLE", target="HANDOFF", pattern="human|人工")],
    )
    dialogue, (transition,) = machine.step(machine.start(), Message(4, "user", "转人工"))
    assert (transition.index, transition.source, transition.target) == (4, "IDLE", "HANDOFF")
    assert machine.marker(dialogue, True) == "(Say that a person will take over.)"
    assert (machine.state("IDLE").marker, machine.state("IDLE").patch) == ("Rest", DEFAULT.state("IDLE").patch)
    assert Machine(**machine.model_dump(mode="json")) == pickle.loads(pickle.dumps(machine)) == machine


@pytest.mark.parametrize("reply", ["I can add tests too if you like.", "Shall I add tests?", "需要的话我可以加测试。"])
@pytest.mark.parametrize("answer", ["Yes please", "Yes", "好的"])
@pytest.mark.parametrize("machine", [DEFAULT, KEYWORDS])
def test_consent_is_responded_to(machine, reply, answer):
    assert walk(machine, "Write a parser for dates", reply, answer)[-1].state == "RESPONDING"


@pytest.mark.parametrize("machine", [DEFAULT, BOOKING])
def test_the_default_says_nothing_unless_a_slot_is_open(machine):
    for state in machine.states:
        dialogue = Dialogue(state=state.name)
        assert machine.marker(dialogue) == machine.patch(dialogue) == ""


A_TO_B = [{"name": "A", "next": "B"}, {"name": "B"}]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"states": []}, "at least 1"),
        ({"states": [{"name": "A"}, {"name": "A"}]}, "'A' is defined twice"),
        ({"states": [{"name": "A", "next": ["C"]}]}, "unknown state 'C'"),
        ({"states": [{"name": "A", "markr": ""}]}, "did you mean 'marker'"),
        ({"states": A_TO_B}, "no rule leads from A to B"),
        ({"states": A_TO_B, "rules": [{"source": "B", "target": "A"}]}, "B to A is not legal"),
        ({"states": A_TO_B, "rules": [{"source": "A", "target": "B", "when": "vage"}]}, "did you mean 'vague'"),
        ({"states": A_TO_B[1:], "slots": [{"name": "x", "pattern": "("}]}, "not a regular expression"),
    ],
)
def test_a_faulty_machine_is_refused(fields, cause):
    with pytest.raises(PolicyError, match=cause):
        Machine(**fields)


@pytest.mark.parametrize("chinese", [False, True])
def test_markers_take_ten_to_twenty_tokens(chinese):
    for state in DEFAULT.states:
        dialogue = Dialogue(state=state.name)
        assert 10 <= load_tokenizer().count(PUBLISHED.marker(dialogue, chinese)) <= 20
        assert PUBLISHED.patch(dialogue, chinese).isascii() != chinese


def test_the_drawing_has_every_state_and_arrow_and_keeps_names_as_text():
    name = "<script>&"
    machine = DEFAULT.extend(
        states=[{"name": name}], rules=[{"source": "IDLE", "target": name}, {"source": name, "target": name}]
    )
    root = ElementTree.fromstring(machine.draw(machine.start())._repr_svg_())
    assert {state.name for state in machine.states} <= {element.text for element in root.iter()}
    assert sum("marker-end" in element.attrib for element in root.iter()) == 9


TEXTS = "|help|ok|No|bye|A table|7 pm for 2|Which?|Shall I?|Anything else?|好的|请确认|Done."


@given(
    st.sampled_from([DEFAULT, PUBLISHED, BOOKING]),
    st.lists(
        st.tuples(
            st.sampled_from(["user", "assistant", "tool", "system"]), st.sampled_from(TEXTS.split("|")) | st.text()
        )
    ),
)
def test_every_trace_is_a_legal_path_and_dialogues_survive_json(machine, script):
    dialogue = machine.start()
    for index, (role, text) in enumerate(script):
        after, trace = machine.step(dialogue, Message(index, role, text))
        path = [dialogue.state, *(transition.target for transition in trace)]
        assert [(transition.source, transition.target) for transition in trace] == list(pairwise(path))
        assert all(target in machine.state(source).next for source, target in pairwise(path))
        assert path[-1] == after.state
        dialogue = Dialogue.model_validate_json(after.model_dump_json())
        assert dialogue == after
