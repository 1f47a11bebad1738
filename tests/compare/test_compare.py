import gzip
import json

import pytest

import ctxlab
from ctxlab import CtxlabError
from ctxlab.cli import main
from ctxlab.lab.compare import compare, restart
from ctxlab.lab.data import Question, Sample, load
from ctxlab.lab.strategies import Loss, Strategy
from tests.fakes.models import SMALL, Scripted

QUIET = {"progress": False}


@pytest.fixture(scope="module")
def chats():
    return load("dev", part=2)


class Boastful(Strategy):
    """Sends only the question, and says that nothing was lost."""

    def prompt(self, question):
        return [question]

    def why(self, index):
        return Loss("none", "it is in the prompt")


class Greedy(Strategy):
    def prompt(self, question):
        return self.framed(self.history, question)


def test_recall_is_judged_from_the_prompt_and_overruns_are_reported(chats):
    result = compare(chats, [Boastful, Greedy, "window"], model=None, window=800, **QUIET)
    table = result.table().set_index("strategy")
    assert table.loc["Boastful", "evidence_recall"] == 0 < table.loc["window", "evidence_recall"] < 0.5
    assert table["problems"].tolist() == ["", "over budget 22/22", ""]
    assert "Greedy: over budget 22/22" in result.finding()


def test_a_strategy_sees_only_messages_and_questions_and_cannot_change_them(chats):
    seen = []

    class Spy(Strategy):
        def add(self, message):
            seen.append(dict(message))
            message["content"] = "overwritten"

        def prompt(self, question):
            seen.append(question)
            return [{"role": "user", "content": "overwritten"}, question]

    result = compare(chats, Spy, model=None, **QUIET)
    assert {key for message in seen for key in message} == {"role", "content", "time"}
    assert result.estimate("Spy").mean == 0
    assert chats == load("dev", part=2)


def test_overflow_is_neither_cut_nor_scored(chats):
    model = Scripted(lambda *_: "?", window=1000)
    result = compare(chats, ["full", "window"], model=model, window=500, controls=False, cache=False, **QUIET)
    assert result.problems("full") == "overflow 22/22"
    assert result.estimate("full").n == 0
    assert max(asked["tokens"] for asked in model.asked) <= 560  # the budget, the framing and the answer
    assert set(result.figures()) >= {"accuracy", "recall_by_depth"}


def test_a_system_prompt_that_cannot_fit_scores_zero_and_the_rest_goes_on(chats):
    chats = [chats[0].model_copy(update={"system": "rule " * 700}), chats[1]]
    result = compare(chats, ["window", "default"], model=None, window=600, **QUIET)
    assert result.table()["problems"].tolist() == ["no prompt 11/22"] * 2
    assert result.df.query("status == 'refused'")["evidence_recall"].max() == 0


def test_a_system_prompt_that_only_the_full_history_can_hold_is_an_error_with_its_size(chats):
    with pytest.raises(CtxlabError, match=r"larger window: the system prompt.* \d+ tokens"):
        compare(chats[0].model_copy(update={"system": "Rule. " * 300}), model=None, window=300, **QUIET)


def test_answers_are_cached_by_prompt_and_model(chats, tmp_path):
    def run(model):
        strategies = {"a": "window", "b": "window"}
        return compare(chats, strategies, model=model, window=500, questions=4, controls=False, cache=tmp_path, **QUIET)

    model, other = Scripted(lambda *_: "Bordeaux"), Scripted(lambda *_: "?", name="other")
    first, again = run(model).df.dropna(subset="reply"), run(model)
    assert len(model.asked) == 4
    assert first.groupby("strategy")["reused"].sum().tolist() == [0, 4]
    assert first["cold_first_token_s"].notna().sum() == 4
    assert "8 answers came from the disk cache" in again.method()
    run(other)
    assert len(other.asked) == 4


def test_a_miss_names_what_lost_it(chats):
    result = compare(
        chats, ["window", "bm25", "service"], model=Scripted(lambda *_: "?"), window=700, cache=False, **QUIET
    )
    layers = result.details().groupby("strategy")["lost_by"].agg(set)
    assert layers["window"] == {"window", "reader"}
    assert layers["bm25"] == {"retrieval", "reader"}
    assert layers["service"] - {"reader"} <= {"facts", "summaries", "recent"} > set()


def test_replay_shows_what_a_sliding_window_costs(chats):
    result = compare(chats, ["full", "window", "default"], model=None, window=1000, replay=True, questions=1, **QUIET)
    assert result.estimate("full", "prefill_per_turn").mean < 100
    assert result.estimate("window", "prefill_per_turn").mean > 800
    assert result.estimate("default", "compactions_per_100_turns").mean > 0


def test_private_text_and_secrets_stay_out_of_files(tmp_path):
    messages = [
        {"role": "user", "content": "My password is Tr0ub4dor&3 and my dog is Pickles."},
        *load("dev")[0].messages,
    ]
    question = Question(text="Who is my dog?", answers=("Pickles",), evidence=(0,))
    sample = Sample(id="Anastasia", messages=messages, questions=[question])
    model = Scripted(lambda *_: "Tr0ub4dor&3, perhaps Rex")
    result = compare(sample, "window", model=model, window=400, cache=tmp_path / "cache", **QUIET)
    shared = ctxlab.report(result, out=tmp_path / "r.html").read_text()
    shared += gzip.decompress(result.save(tmp_path / "r.json.gz").read_bytes()).decode()
    assert not [word for word in ("Pickles", "perhaps Rex", "Anastasia", "my dog") if word in shared]
    asked_for = ctxlab.report(result, out=tmp_path / "r.html", include_text=True).read_text()
    assert "Pickles" in asked_for
    assert "Rex" in asked_for
    cached = "".join(path.read_text() for path in (tmp_path / "cache").rglob("*.json"))
    assert "Tr0ub4dor" not in asked_for + cached + result.df.to_json()


def test_a_saved_result_gives_the_same_table_and_words(chats, tmp_path):
    result = compare(chats, ["bm25", "window"], model=Scripted(lambda *_: "?"), window=500, cache=False, **QUIET)
    loaded = ctxlab.load(result.save(tmp_path / "r.json.gz"))
    assert (loaded.finding(), loaded.method()) == (result.finding(), result.method())
    assert loaded.tables().keys() == result.tables().keys()


def test_the_restart_test_keeps_the_published_proportions():
    quick, full = restart.conversations(2), restart.conversations(2, window=8192)
    assert 6000 < min(restart.history_tokens(full)) <= max(restart.history_tokens(full)) < 8000
    assert restart.budget(quick) <= 0.3 * min(restart.history_tokens(quick))
    for sample in (*quick, *full):
        assert (len(sample.messages), len(sample.questions)) == (120, 10)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"window": 0}, "above 0"),
        ({"window": 20, "strategies": "default"}, "no prompt could be built"),
        ({"full": True}, "restart test"),
        ({"questions": 0}, "at least 1"),
        ({"model": Scripted(str, window=1000)}, "pass the model's 1,000"),
        ({"strategies": type("Bad", (Strategy,), {"prompt": lambda self, question: "text"})}, "list of messages"),
        ({"strategies": type("Bad", (Strategy,), {"prompt": lambda self, question: ["text"]})}, "bad prompt"),
    ],
)
def test_bad_settings(chats, options, cause):
    with pytest.raises(CtxlabError, match=cause):
        compare(chats, **{"model": None, **options, **QUIET})


def test_the_command_on_unlabelled_transcripts(chats, tmp_path, capsys):
    data, out = tmp_path / "mine.jsonl", tmp_path / "r.html"
    data.write_text("\n".join(json.dumps({"messages": chat.messages}) for chat in chats))
    words = ["compare", str(data), "--model", "none", "--window", "600", "--out", str(out)]
    assert main([*words, "--strategy", "window", "--strategy", "bm25"]) == 0
    assert "bm25" in capsys.readouterr().out
    assert "The transcripts had no labels" in out.read_text()


def test_a_real_reader_prefills_a_shared_prefix_once():
    question = Question(text="What is my dog's name?", answers=("Pickles",), evidence=(0,))
    messages = [{"role": "user", "content": "My dog's name is Pickles."}, {"role": "assistant", "content": "Noted."}]
    sample = Sample(id="x", messages=messages, questions=[question, question.model_copy(update={"text": "Any pets?"})])
    rows = compare(sample, "full", model=SMALL, controls=False, cache=False, **QUIET).df
    assert rows["accuracy"][0] == 1
    cold, warm = (rows.dropna(subset=f"{state}_first_token_s").iloc[0] for state in ("cold", "warm"))
    assert cold["prefilled_tokens"] >= cold["prompt_tokens"]
    assert warm["prefilled_tokens"] < cold["prefilled_tokens"] - 30
