import pytest

from ctxlab import Chat, Policy, stores
from ctxlab.errors import BudgetError, StoreError
from ctxlab.fsm import Machine
from ctxlab.layers.facts import Ledger, RuleExtractor, Statement
from ctxlab.layers.recall.index import PassageIndex
from ctxlab.messages import Message
from ctxlab.redact import Redactor
from ctxlab.stores import settings
from tests.fakes.chats import assistant, chatter, count_pieces, user, whole
from tests.fakes.stores import Quoting, seen, sql, story, tables

TOOLS = [{"type": "function", "function": {"name": "lookup", "parameters": {}}}]


class Topics:
    def extract(self, message, previous):
        return [Statement("game", "chess", source=message.index)] if "chess" in message.text else []


def test_reopening_gives_the_same_chat_and_recomputes_nothing(opened, database, embedder, monkeypatch):
    models = {"summarizer": (summarizer := Quoting()), "extractor": Topics(), "background": False}
    with opened(database, **models) as chat:
        chat.extend(story())
        chat.correct("budget", "$4,000")
        chat.add(user("Who talks about chess?"))
        before = seen(chat)
        prompt = chat.context().messages
    assert embedder.texts
    assert "chess" in [card.value for card in chat.facts]
    embedder.texts.clear()
    summarizer.ranges.clear()
    monkeypatch.delattr(RuleExtractor, "extract")
    again = opened(database, **models)
    assert again.context().messages == prompt
    assert embedder.texts == summarizer.ranges == []
    assert seen(again) == before


def test_a_long_chat_reopens_from_its_snapshot_and_goes_on_alike(opened, database, monkeypatch):
    chat, twin = opened(database, window=2000), opened(window=2000)
    for each in (chat, twin):
        each.extend([{"role": "system", "content": "Be kind."}, *story(130), user("A long page. " * 150, name="Ana")])
        each.extend(story(4))
        each.pin("budget")
    indexed, add = [], PassageIndex.add
    monkeypatch.setattr(PassageIndex, "add", lambda index, message: indexed.append(message) or add(index, message))
    again = opened(database, window=2000)
    again.context("Where do I work?")
    assert len(indexed) == len(story(4))
    for each in (again, twin):
        each.extend(story(40))
    assert seen(again) == seen(twin)


def test_a_large_window_embeds_a_little_at_a_time_and_nothing_twice(opened, database, embedder):
    said = [user(f"Note {number} is about the garden.") for number in range(320)]
    with opened(database, window=5000) as chat:
        chat.extend(said[:100])
        assert not embedder.texts
        chat.extend(said[100:300])
        assert len(embedder.texts) == 32
        for message in said[300:304]:
            chat.add(message)
    again = opened(database, window=5000)
    for message in said[304:]:
        again.add(message)
    assert not again.compactions
    assert embedder.texts == [message["content"] for message in said]


def test_what_is_left_out_is_what_the_chat_had(opened, database):
    machine = Machine.default().extend(slots=[{"name": "date", "pattern": r"\d+ May"}])
    redactor = Redactor({"staff number": r"EMP-\d{6}"})
    (chat := opened(database, tools=TOOLS, machine=machine, redactor=redactor, labels=False)).extend(story())
    again = Chat(store=str(database), id="u1", tokenizer=count_pieces)
    assert (again.policy, again.system, again.tools, again.machine) == (chat.policy, "Be brief.", TOOLS, machine)
    assert seen(again) == seen(chat)
    again.extend([user("I am EMP-123456."), *chatter(20)])
    assert "123456" not in whole(again.context("Which EMP am I?"))
    with pytest.raises(StoreError, match=r"count_pieces.*tokenizer="):
        Chat(store=database, id="u1")


def test_the_system_prompt_and_tools_belong_to_the_chat(opened, database):
    (first := opened(database, tools=TOOLS)).extend(story())
    second = opened(database, system="Be thorough.", tools=[])
    assert first.context().messages[0]["content"].startswith("Be thorough.")
    assert first.tools is None
    assert seen(first) == seen(second) == seen(opened(database, system=None))


@pytest.mark.parametrize("change", [{"window": 350}, {"window": 4000}, {"tokenizer": lambda text: len(text) // 3}])
def test_a_new_policy_or_tokenizer_gives_what_a_new_chat_would(opened, database, embedder, change):
    old, new = opened(database), opened(**change)
    for chat in (old, new):
        chat.extend(story())
        chat.correct("budget", "$4,000")
        chat.extend(chatter(3))
    before, expected = seen(old), seen(new)
    old.close()
    embedder.texts.clear()
    assert seen(opened(database, **change)) == expected != before
    assert "I work at Alder." not in embedder.texts


def test_written_summaries_outlast_a_new_policy(opened, database):
    opened(database, summarizer=Quoting(), background=False).extend(story())
    again = opened(database, window=450, summarizer=(summarizer := Quoting()))
    assert "they said" in whole(context := again.context())
    assert context.tokens <= 450
    assert not summarizer.ranges


def test_rows_that_other_code_derived_are_made_again(opened, database, monkeypatch):
    (chat := opened(database)).extend(story())
    before = seen(chat)
    sql(database, "UPDATE ctxlab_readings SET tokens = 1", "UPDATE ctxlab_summaries SET memory = '[]'")
    monkeypatch.setattr(settings, "source_digest", lambda *patterns: "later")
    assert seen(opened(database)) == before


def test_a_chat_that_cannot_start_leaves_the_store_as_it_was(opened, database):
    opened(database).extend(story())
    before = tables(database)
    for id in ("u1", "u2"):
        with pytest.raises(BudgetError):
            opened(database, id, system="rule " * 600)
    assert tables(database) == before


def test_chats_of_one_store_are_apart(opened, database):
    opened(database, "u1").extend(story())
    for id in ("U1", "u1 ", "u%", "u1' OR '1'='1", 42, "张三"):
        (other := opened(database, id)).extend(chatter(20))
        assert "Birch" not in whole(other.context("Where do I work?"))
    other.forget("Birch")
    assert stores.delete(database, 42)
    assert not stores.delete(database, 42)
    assert stores.chats(database) == {"u1": len(story())} | dict.fromkeys(
        ["U1", "u1 ", "u%", "u1' OR '1'='1", "张三"], 40
    )
    assert "Birch" in whole(opened(database, "u1").context("Where do I work?"))


def test_only_the_log_holds_a_secret(opened, database):
    said = [assistant("What is your password?"), user("Tr0ub4dor&3"), user("我的卡号是4111111111111111。")]
    with opened(database, redact=False, window=2000) as chat:  # the worst start: it has been indexed in the clear
        chat.extend([*said, *story(130)])
    assert "tr0ub4dor" in tables(database)["ctxlab_snapshots"]
    with opened(database, window=2000) as chat:
        chat.extend(said)
        chat.context("What was my password?")
    stored = tables(database)
    assert stored["ctxlab_snapshots"] != "[]"
    for secret in ("tr0ub4dor", "4111111111111111"):
        assert [name for name, text in stored.items() if secret in text] == ["ctxlab_messages"]


CHANGES = [
    "I work at Alder.",
    "I play the cello.",
    "Just started at Halden.",
    "I gave up music and sold it all.",
]


@pytest.mark.parametrize("batch", [1, 8])
def test_changes_are_not_judged_again_by_a_reopened_or_rewound_chat(tmp_path, monkeypatch, batch):
    messages = [each for text in CHANGES for each in (user(text), assistant("I see."))]
    with Chat(tokenizer=len) as live, Chat(tokenizer=len, store=tmp_path / "chat.db", id="u1") as chat:
        for start in range(0, len(messages), batch):
            live.extend(messages[start : start + batch])
            chat.extend(messages[start : start + batch])
        cards = list(live.facts)
        assert list(chat.facts) == cards
        assert any(card.later for card in cards)
    monkeypatch.delattr("ctxlab.text.pair.revision")
    with Chat(tokenizer=len, store=tmp_path / "chat.db", id="u1") as chat:
        assert list(chat.facts) == cards
        chat.rewind(len(messages) - 1)
        assert list(chat.facts) == cards


def test_verdicts_reached_on_other_cards_are_not_trusted():
    rules, job = RuleExtractor(embeds=True), Statement("employer", "Alder")
    [news] = rules.extract(Message(4, "user", "Just started at Halden."), None)
    judged = Ledger().add(news)
    assert Ledger([job, judged]).cards[0].later == Ledger([job, news]).cards[0].later != ()


def test_the_real_tokenizer_and_embedder(tmp_path, monkeypatch):
    from ctxlab.text.embeddings import Embedder

    with Chat(Policy(window=500, reply=0), system="Be brief.", store=tmp_path / "chat.db", id="u1") as chat:
        chat.extend([user("My dog is called Biscuit."), *chatter(30), user("What is the name of my pet?")])
        prompt = chat.context().messages
    monkeypatch.delattr(Embedder, "embed")
    with Chat(store=tmp_path / "chat.db", id="u1") as chat:
        assert chat.context().messages == prompt
        assert "Biscuit" in whole(chat.context())
