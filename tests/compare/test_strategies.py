"""One contract for every built-in strategy, then what is particular to each."""

import pickle
from dataclasses import dataclass, replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxlab import CtxlabError, Policy
from ctxlab.engine.state import READING_FIELDS, ChatState, Setup
from ctxlab.lab.compare.trial import setting_for
from ctxlab.lab.data import load
from ctxlab.lab.strategies import NAMES, Setting, Strategy, resolve, resolve_all
from ctxlab.layers.recall.retriever import SEARCH_FIELDS, HybridRetriever
from ctxlab.messages import Message, full_text
from ctxlab.text.embeddings import load_embedder
from ctxlab.text.tokens import load_tokenizer

SYSTEM = "Be brief."
QUESTION = {"role": "user", "content": "Where does the heron nest?"}


def running(name, messages, budget=300):
    strategy = resolve(name).started(Setting(budget, load_tokenizer(), SYSTEM))
    for message in messages:
        strategy.add(message)
    return strategy


def text(prompt):
    return "\n".join(map(full_text, prompt))


def call(number):
    function = {"name": "look", "arguments": "{}"}
    return [
        {"role": "user", "content": "Look it up."},
        {"role": "assistant", "tool_calls": [{"id": f"c{number}", "type": "function", "function": function}]},
        {"role": "tool", "tool_call_id": f"c{number}", "content": "found " * 30},
    ]


@pytest.mark.parametrize("name", [name for name in NAMES if name != "full"])
@settings(max_examples=6)
@given(budget=st.integers(150, 600), chat=st.integers(0, 3), length=st.integers(0, 30), calls=st.integers(0, 4))
def test_contract(name, budget, chat, length, calls):
    tools = [message for number in range(calls) for message in call(number)]
    strategy = running(name, [*tools, *load("dev", part=4)[chat].messages[:length], *tools], budget)
    prompt = strategy.prompt(QUESTION)
    assert load_tokenizer().count_prompt(prompt) <= budget
    assert prompt[0]["content"].startswith(SYSTEM)
    assert prompt[-1]["content"].endswith(QUESTION["content"])
    assert strategy.prompt(QUESTION) == prompt
    made = [made["id"] for message in prompt for made in message.get("tool_calls", ())]
    assert made == [message["tool_call_id"] for message in prompt if message["role"] == "tool"]


@pytest.mark.parametrize("name", NAMES)
def test_a_strategy_keeps_no_conversation_and_can_be_sent_to_a_worker(name):
    strategy = resolve(name)
    identity = strategy.identity()
    strategy.started(Setting(300, load_tokenizer())).add(QUESTION)
    assert pickle.loads(pickle.dumps(strategy)).identity() == identity


HERON = [
    {"role": "user", "name": "Ana", "content": "Herons are nesting by the weir.", "time": "2023-05-08T10:00"},
    *(
        {"role": "assistant", "name": "Bo", "content": f"Filler {n} about taxes.", "time": "2023-06-01"}
        for n in range(60)
    ),
    {
        "role": "user",
        "name": "Ana",
        "content": "A heron flew past my window on a cold day.",
        "time": "2023-07-02T10:00",
    },
]


@pytest.mark.parametrize(
    ("name", "first", "last"),
    [("full", True, True), ("truncate", True, False), ("window", False, True), ("user_only", True, True)],
)
def test_which_end_is_kept(name, first, last):
    prompt = text(running(name, HERON).prompt(QUESTION))
    assert ("[8 May 2023] Ana: Herons are" in prompt, "flew past" in prompt) == (first, last)


@pytest.mark.parametrize("name", ["bm25", "dense"])
def test_hits_have_speaker_and_date_in_the_order_asked_for(name):
    for order, best_first in (("time", True), ("rank", True), ("reverse", False)):
        prompt = text(running(f"{name}:order={order}", HERON).prompt(QUESTION))
        assert "[8 May 2023]\nAna: Herons are nesting" in prompt
        assert (prompt.index("Herons are") < prompt.index("flew past")) is best_first


def test_a_retriever_can_spend_less_than_the_budget():
    whole, part = (
        load_tokenizer().count_prompt(running(n, HERON, 500).prompt(QUESTION)) for n in ("bm25", "bm25:share=0.3")
    )
    assert whole > 480
    assert part < 200


def test_the_summary_keeps_a_value_that_the_window_loses():
    messages = [{"role": "user", "content": "My order number is 58213."}, *HERON[1:]]
    assert ["58213" in text(running(name, messages).prompt(QUESTION)) for name in ("window", "summary")] == [
        False,
        True,
    ]


def test_a_transcripts_own_system_message_stays():
    prompt = running("window", [{"role": "system", "content": "Speak French."}, *HERON]).prompt(QUESTION)
    assert prompt[0]["content"] == "Be brief.\n\nSpeak French."


def test_policies_by_name_file_and_option(tmp_path):
    Policy(keep_turns=3).save(tmp_path / "mine.toml")
    assert resolve("default:recall=false,keep_turns=2").policy == Policy(recall=False, keep_turns=2)
    for source in (str(tmp_path / "mine.toml"), tmp_path / "mine.toml"):
        assert (resolve(source).name, resolve(source).policy.keep_turns) == ("mine.toml", 3)


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ("bm52", "did you mean 'bm25'"),
        ("bm25:ordre=rank", "did you mean 'order'"),
        ("bm25:share=lots", "valid number"),
        ("bm25:share=2", "at most 1"),
        ("default:recal=false", "did you mean 'recall'"),
        ([Policy(), Policy(recall=False)], "two strategies are named"),
        ([], "no strategy"),
        (7, "a strategy is"),
    ],
)
def test_bad_strategies(bad, cause):
    with pytest.raises(CtxlabError, match=cause):
        resolve_all(bad)


def test_a_users_identity_follows_options_and_code():
    def defined(edited):
        @dataclass
        class Mine(Strategy):
            last: int = 3

            def prompt(self, question):
                return [question]

        if edited:
            Mine.prompt = lambda self, question: [question, question]
        return Mine

    assert defined(False)().identity() == defined(False)().identity()
    assert defined(False)().identity() != defined(True)().identity()
    assert defined(False)().identity() != defined(False)(last=4).identity()


@pytest.mark.parametrize(
    "name",
    ["default", "default:dense_weight=0", "default:neighbour_weight=0,recall_gate=false", "on_device", "service"],
)
def test_a_shared_reading_gives_the_prompts_of_a_chat_that_was_told_one_message_at_a_time(name):
    [sample] = load("dev", part=1)
    setting = setting_for(sample, 700)
    shared, alone = resolve(name).told(setting, sample.messages), Strategy.told(resolve(name), setting, sample.messages)
    for question in sample.questions:
        asked = {"role": "user", "content": question.text}
        assert shared.prompt(asked) == alone.prompt(asked)


class Watched:
    """A policy that notes which of its fields are read."""

    def __init__(self):
        self.read, self._policy = set(), Policy()

    def __getattr__(self, name):
        self.read.add(name)
        return getattr(self._policy, name)


def test_a_shared_reading_is_keyed_on_every_field_that_reading_and_searching_heed():
    [sample] = load("dev", part=1)
    reading, searching = Watched(), Watched()
    state = ChatState(Setup.of(tokenizer=len))
    state.append(*state.read(sample.messages[:1]))  # the opening also sets the budget, which a fork works out again
    state.setup = replace(state.setup, policy=reading)
    retriever = HybridRetriever(searching, load_embedder())
    for entry in state.read(sample.messages[1:]):
        retriever.add(entry.message)
    for text in ("I like tea.", "When did I order it?", "Why do zebras sneeze?"):
        retriever.search(Message(len(sample.messages), "user", text), thorough=text.endswith("?"))
    assert reading.read | {"pass_through", "embeds_facts"} == set(READING_FIELDS)  # those two are heeded at the start
    assert searching.read == set(SEARCH_FIELDS)
