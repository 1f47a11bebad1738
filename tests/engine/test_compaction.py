"""The mechanisms of the two published designs, and the guard around a summarizer."""

import time

import pytest

from ctxlab.layers.facts import RuleExtractor
from ctxlab.layers.recall.index import PassageIndex
from ctxlab.layers.summaries.grounding import unsupported
from tests.fakes.chats import assistant, chatter, count_pieces, small_chat, user, whole


def trips(turns):
    for number in range(turns):
        yield user(f"The parcel for Depot{number} weighs {100 + number} kg.")
        yield assistant("That is fine, and there is nothing more to say about it right now.")


def test_a_short_chat_is_read_for_facts_and_indexed_only_when_asked(monkeypatch):
    read, extract, index = [], RuleExtractor.extract, PassageIndex.add
    monkeypatch.setattr(RuleExtractor, "extract", lambda *given: read.append("facts") or extract(*given))
    monkeypatch.setattr(PassageIndex, "add", lambda *given: read.append("index") or index(*given))
    chat = small_chat(2000)
    chat.extend([user("I live in Leeds."), assistant("Noted."), user("I work at Birch.")])
    chat.context()
    assert not read
    chat.rewind(2)
    assert [card.value for card in chat.facts] == ["Leeds"]
    chat.extend(chatter(40))
    assert not chat.compactions
    assert read.count("index") == len(chat.history) <= read.count("facts")


@pytest.mark.parametrize(("preset", "level"), [("on_device", 0.8), ("service", 0.6)])
def test_compaction_starts_at_the_trigger(preset, level):
    chat = small_chat(2000, preset=preset)
    chat.extend(chatter(100))
    assert level * 2000 <= chat.compactions[0].held < level * 2000 + 25


def test_a_fourth_anchor_merges_the_two_oldest():
    chat = small_chat(600, preset="on_device")
    chat.extend(trips(120))
    spans = [(anchor.last - anchor.first + 1) // 2 for anchor in chat.summaries]
    assert len(spans) == 3
    assert spans[0] > 10 >= spans[1]
    assert all(anchor.tokens == count_pieces(anchor.text) > 0 for anchor in chat.summaries)


def test_important_turns_stay_verbatim():
    long = "The reason that this matters so much to all of us is that the ceremony cannot ever be moved elsewhere."
    messages = [
        user(long),
        assistant("I see."),
        user("The blue one."),
        assistant("Your order is confirmed."),
        *chatter(40),
    ]
    kept, ablated = small_chat(900, preset="on_device"), small_chat(900, preset="on_device", keep_important=False)
    for chat in (kept, ablated):
        chat.extend(messages)
    assert kept.context().messages[1:5] == messages[:4]
    assert messages[0] not in ablated.context().messages


@pytest.mark.parametrize(("preset", "stays"), [("on_device", False), ("service", True)])
def test_an_entity_leaves_after_three_silent_turns_only_on_device(preset, stays):
    chat = small_chat(2000, preset=preset)
    chat.extend([user("I work at Birch."), assistant("Noted."), *chatter(3)])
    assert "Birch" in chat.context().layer("facts").text
    chat.extend(chatter(1))
    assert ("Birch" in chat.context().layer("facts").text) == stays


def test_the_marker_ends_the_system_prompt_on_device_and_else_the_prompt():
    assert small_chat(preset="on_device").context("Hi").messages[0]["content"].splitlines()[-1].startswith("(State")
    context = small_chat(pass_through=False).context("What is the capital of Peru?")
    assert context.messages[0]["content"] == "Be brief."
    assert "(State: " in context.messages[-1]["content"]


def test_the_global_summary_logs_changed_decisions():
    chat = small_chat(1500, preset="service", max_anchors=1)
    chat.extend([user("My budget is $300."), *chatter(10), user("Actually my budget is $450."), *chatter(120)])
    assert "from $300 to $450" in chat.summaries[0].text
    assert "$300" not in chat.context().layer("facts").text


def test_the_higher_triggers_renew_and_rewrite_the_global_summary():
    def summaries_after(words):
        chat = small_chat(1000, preset="service", max_anchors=50)
        chat.extend(trips(30))
        before = len(chat.summaries)
        chat.add(user("word " * words))
        return before, chat.compactions[-1].held, chat.summaries

    before, held, renewed = summaries_after(400)
    assert before > 1
    assert 850 <= held < 1200
    assert renewed[0].last > renewed[0].first + 20
    assert len(renewed) == 2
    chat = small_chat(1000, preset="service", rewrite_at=0.6)
    chat.extend(trips(30))
    assert len(chat.summaries) == 1


def test_summaries_hold_the_four_fields_with_their_sources():
    chat = small_chat(900, facts=False)
    said = [
        user("I'm looking for a hotel in Porto."),
        assistant("How about the Ribeira Inn?"),
        user("No, something else. It must be under 140 euros."),
        assistant("I recommend Casa Azul."),
        user("Yes, great. Remind me to call Marta on Friday."),
    ]
    chat.extend([*said, *chatter(40)])
    summary = chat.summaries[0]
    for part in (
        "Goal: looking for a hotel in Porto",
        "140 euros",
        "Inn? (rejected)",
        "Azul (accepted)",
        "To do: Remind",
    ):
        assert part in summary.text
    assert {note.source for note in summary.notes} >= set(range(5))


def test_summaries_stay_within_their_share_for_ever_and_coarsen_with_age():
    chat = small_chat(1000, lend=False)
    for message in trips(600):
        chat.add(message)
        assert chat.context().layer("summaries").tokens <= chat.policy.allowance("summaries")
    oldest, newest = (len(each.notes) / (each.last - each.first) for each in (chat.summaries[0], chat.summaries[-1]))
    assert oldest < newest


def test_unused_share_is_lent():
    lending, strict = small_chat(preset="service", compact_at=1), small_chat(preset="service", compact_at=1, lend=False)
    for chat in (lending, strict):
        chat.extend(chatter(14))
    allowance = strict.policy.allowance("recent")
    assert strict.context().layer("recent").tokens <= allowance < lending.context().layer("recent").tokens


class Scripted:
    def __init__(self, write):
        self.write, self.seen = write, []

    def summarize(self, messages, style, max_tokens):
        self.seen += [message.index for message in messages]
        return self.write(messages)


FAULTS = {
    "raised ZeroDivisionError": lambda messages: 1 / 0,
    "no answer": lambda messages: time.sleep(1),
    "returned nothing": lambda messages: "  ",
    "echoed": lambda messages: "\n".join(message.text for message in messages),
    "not in its source": lambda messages: "The parcel weighs 9999 kg.",
    "returned an error": lambda messages: "Error: unable to summarise. parcel weighs kg, parcel weighs kg, fine",
    "something else": lambda messages: "rate limit exceeded, try again later",
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_summarizer_changes_nothing_and_is_logged(fault, caplog):
    faulty = small_chat(background=False, summary_timeout=0.1, chat={"summarizer": Scripted(FAULTS[fault])})
    plain = small_chat()
    for chat in (faulty, plain):
        chat.extend(trips(25))
    assert faulty.context("Hi").messages == plain.context("Hi").messages
    assert fault in caplog.text


def test_a_sound_summary_is_used_and_no_message_is_read_twice():
    summarizer = Scripted(lambda messages: "Goal: weigh each parcel.\nTo do: none")
    chat = small_chat(background=False, chat={"summarizer": summarizer})
    chat.extend(trips(60))
    assert "Goal: weigh each parcel" in whole(chat.context())
    assert summarizer.seen == list(range(chat.context().folded))


@pytest.mark.parametrize(
    ("text", "invented"),
    [
        ("Goal: The user wants 2 rooms in Porto for $1400.", []),
        ("Booked three rooms in Lisbon on Monday.", ["three", "monday", "Lisbon", "Monday"]),
        ("Marta wants rooms.", ["Marta"]),
        ("用户住在南山区，预算500元", []),
        ("用户住在上海，预算800元", ["800", "上海"]),
    ],
)
def test_inventions_are_found(text, invented):
    assert unsupported(text, "I need two rooms in Porto, up to $1,400. 我住在南山区，预算500元。") == invented
