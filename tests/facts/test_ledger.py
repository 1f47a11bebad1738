import json
from dataclasses import asdict, replace
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxlab.errors import CtxlabError
from ctxlab.layers.facts import KINDS, Card, Earlier, Ledger, RuleExtractor, Statement
from ctxlab.layers.facts.bearing import quoted
from ctxlab.layers.facts.edits import edit as manual
from ctxlab.messages import Message
from ctxlab.stores.loading import anchored
from tests.fakes.facts import lines, replay

MAY = datetime(2023, 5, 24)


def test_a_correction_keeps_history_and_reason():
    ledger = replay("I work at Alder. | A: Noted. | I work at Birch now because it is closer.")
    (card,) = ledger.cards
    assert (card.value, card.source, card.history) == ("Birch", 2, (Earlier("Alder", 0, None, "it is closer"),))
    assert card.change() == "employer: changed from Alder to Birch (it is closer)"
    assert (ledger.replaced(0), ledger.replaced(2)) == ([card], [])
    assert (ledger.changed_since(2), ledger.changed_since(3)) == ([card], [])


def test_a_withdrawn_fact_leaves_the_cards_but_is_reported():
    ledger = replay("I work at Alder. | I no longer work at Alder.")
    assert ledger.cards == []
    assert [card.line() for card in ledger.changed_since(1)] == ["No longer true: User works at Alder"]
    assert ledger.replaced(0) == ledger.changed_since(1)


def test_a_repeat_or_a_mention_is_no_change():
    ledger = replay("I'm allergic to peanuts. | I am allergic to peanut. | A: This has no peanuts.")
    (card,) = ledger.cards
    assert (card.source, card.mentioned, card.history, ledger.changed_since(1)) == (0, 2, (), [])


def test_values_that_may_conflict_are_both_kept_and_dated():
    seats = [Statement("seat", seat, holds="unsure", source=at, time=MAY.isoformat()) for at, seat in enumerate("AB")]
    assert [card.line() for card in Ledger(seats).cards] == [f"User's seat: {seat} (said 2023-05-24)" for seat in "AB"]


def test_a_message_that_repeated_a_value_is_marked_when_it_is_replaced():
    ledger = replay("I work at Alder. | I work at Alder. | I work at Birch now. | I work at Birch.")
    assert [len(ledger.replaced(index)) for index in range(4)] == [1, 1, 0, 0]


def test_saying_a_value_again_ends_the_doubt():
    assert lines("I live in Leeds. | We moved to Asana. | I live in Leeds.") == ["User lives in Leeds"]


def test_a_plain_change_outlasts_doubtful_ones():
    doubtful = "".join(f" | Tickets are ${n}00 this year." for n in (2, 3, 4, 6))
    (card,) = replay(f"My budget is $500. | We raised the budget to $700.{doubtful}").cards
    assert card.later[0].source == 1


def test_standing_gives_the_rules_of_a_message_until_they_are_lifted():
    script = "My budget is $500. From now on use type hints. | A: Sure."
    assert replay(script).standing(0) == ["From now on use type hints."]
    assert replay(f"{script} | You can drop the type hints now.").standing(0) == []


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("I moved last week", "moved last week (week of 15 May 2023)"),
        ("提醒我下周三交房租", "提醒我下周三(2023-05-31)交房租"),
    ],
)
def test_dates_are_read_against_the_message(text, value):
    assert [card.value for card in replay(text, MAY).cards] == [value]
    assert "20" not in replay(text).cards[0].value


@pytest.mark.parametrize(
    ("role", "name", "subjects"),
    [
        ("user", None, ["user", "sister"]),
        ("assistant", "Mel", ["Mel", "Mel's sister"]),
        ("assistant", None, []),
        ("tool", "search", []),
        ("system", None, []),
    ],
)
def test_only_people_state_facts(role, name, subjects):
    message = Message(0, role, "I work at Birch. My sister works at Cedar.", name)
    assert [statement.subject for statement in RuleExtractor().extract(message, None)] == subjects


def edited(script, *edit):
    ledger = replay(script)
    ledger.add(manual(ledger.cards, *edit, 9))
    return [(card.label, card.value, card.pinned) for card in ledger.cards]


def test_pin_correct_and_remove():
    jobs = "My sister works at Cedar. | I work at Birch."
    sister, own = ("sister's employer", "Cedar", False), ("employer", "Birch", False)
    assert edited(jobs, "pin", "Employer", None) == [sister, ("employer", "Birch", True)]
    assert edited(jobs, "pin", "locker", "12") == [sister, own, ("locker", "12", True)]
    assert edited(jobs, "correct", "sister's employer", "Elm") == [own, ("sister's employer", "Elm", False)]
    assert edited(jobs, "remove", "company", None) == [sister]
    assert edited("预算是5000元", "correct", "budget", "4000") == [("预算", "4000", False)]


def test_one_of_several_values_is_named_by_its_value():
    both = "I'm allergic to nuts and eggs."
    nuts, eggs = ("allergy", "nuts", False), ("allergy", "eggs", False)
    assert edited(both, "remove", "eggs", None) == [nuts]
    assert edited(both, "correct", "eggs", "milk") == [nuts, ("allergy", "milk", False)]
    assert edited(both, "pin", "allergy", "soy") == [nuts, eggs, ("allergy", "soy", True)]


def test_a_rule_is_named_by_any_part_of_its_words():
    rules = "Never use emojis. | Always reply in French."
    french = ("rule", "Always reply in French.", False)
    assert edited(rules, "remove", "emojis", None) == [french]
    assert edited(rules, "pin", "emojis", None) == [french, ("rule", "Never use emojis.", True)]
    assert edited(rules, "correct", "emojis", "One emoji at most.") == [french, ("rule", "One emoji at most.", False)]
    with pytest.raises(CtxlabError, match="name one"):
        edited(rules, "remove", "rule", None)


@pytest.mark.parametrize(
    ("said", "was", "edit", "left"),
    [
        ("I love jazz.", ("likes", "jazz"), ("likes", "", "pin"), [("I love jazz.", True)]),
        ("I love jazz.", ("likes", "jazz"), ("likes", "", "remove"), []),
        ("I love jazz.", ("likes", "jazz"), ("likes", "blues", "set"), [("blues", False)]),
        ("Book a table at 7pm.", ("time", "7pm"), ("restaurant time", "", "pin"), [("7pm", True)]),
        ("I work at Elm.", ("employer", "Elm"), ("employer", "", "pin"), [("Elm", True)]),
        ("I work at Elm.", ("employer", "Elm"), ("employer", "", "remove"), []),
    ],
)
def test_an_edit_holds_though_its_card_was_made_by_other_rules(said, was, edit, left):
    stored = Statement(edit[0], edit[1], confidence=1.0, source=1, action=edit[2])
    ledger = replay(said)
    ledger.add(anchored(stored, [Statement(*was)]))
    assert [(card.value, card.pinned) for card in ledger.cards] == left


def test_a_pin_outlasts_a_correction():
    ledger = replay("My budget is $500.")
    ledger.add(manual(ledger.cards, "pin", "budget", None, 1))
    ledger.add(Statement("budget", "$400", source=1, shape="money"))
    assert [(card.value, card.pinned) for card in ledger.cards] == [("$400", True)]


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (("remove", "budgit", None), "did you mean 'budget'"),
        (("correct", "budget", " "), "is empty"),
        (("correct", "allergy", "soy"), "several values"),
        (("pin", "", None), "named by its attribute"),
    ],
)
def test_a_bad_edit_says_why(edit, message):
    with pytest.raises(CtxlabError, match=message):
        manual(replay("My budget is $500. I'm allergic to nuts and eggs.").cards, *edit, 1)


def test_a_late_report_of_an_old_message_changes_nothing():
    ledger = Ledger([Statement("budget", "400", source=8), Statement("budget", "500", source=2)])
    assert [card.value for card in ledger.cards] == ["400"]


def test_a_long_slot_still_finds_its_oldest_value():
    likes = [Statement("likes", f"band {n}", source=n, holds="many") for n in range(200)]
    ledger = Ledger([*likes, likes[0], Statement("likes", "band 1", source=300, action="retract", holds="many")])
    assert [card.value for card in ledger.cards] == [f"band {n}" for n in range(200) if n != 1]


PIECES = """I |I'm |my |sister |budget |is |not |work at |Birch|live in |allergic to |nuts|actually |make it |$500|4
|, | and|. |?|on Friday |at 3pm|book a table |for |yes|no |instead|cancel the |meeting|have a |"|:|İ
|always |kidding|sorry |i meant |*|scratch that|it is |moved to |blue |how about |说错了|取消|是|不是|岁
|我|的|住在|预算|改成|五千|，|不|了|对|过敏|去|下周三|第二个|A: | | """.replace("\n", "").split("|")
TEXTS = st.lists(st.lists(st.sampled_from(PIECES), max_size=10).map("".join) | st.text(max_size=20), max_size=8)


@given(TEXTS, st.integers(0, 8))
def test_statements_and_ledgers_survive_storage(texts, cut):
    messages = [Message(index, "user", text, name="AB"[index % 2], time=MAY) for index, text in enumerate(texts)]
    pairs = zip(messages, [None, *messages], strict=False)
    statements = [statement for pair in pairs for statement in RuleExtractor().extract(*pair)]
    assert [Statement(**json.loads(json.dumps(asdict(one)))) for one in statements] == statements
    start = Ledger(statements[:cut])
    before, whole = start.dump(), Ledger(statements)
    for twin in (start.copy(), Ledger.load(before)):
        for statement in statements[cut:]:
            twin.add(statement)
        assert twin.dump() == whole.dump()
    assert start.dump() == before
    assert len({card.key for card in whole.cards}) == len(whole.cards)
    assert all(card.value and card.kind in KINDS and "\n" not in card.line() for card in whole.cards)


def test_speech_before_a_long_paste_is_read():
    pasted = "I live in York.\n" * 50_000
    assert lines(f"My budget is $500.\n{pasted}") == ["User's budget: $500"]


@pytest.mark.parametrize(("confidence", "reply", "kept"), [(0.7, "OK.", 1), (0.7, "x" * 600, 0), (0.99, "x" * 600, 1)])
def test_a_doubtful_rule_that_gets_a_long_reply_was_an_order(confidence, reply, kept):
    ledger = Ledger(
        [Statement("rule", "Use a table.", kind="rule", confidence=confidence, holds="many", verbatim=True)]
    )
    ledger.mention(Message(1, "assistant", reply))
    assert len(ledger.cards) == kept


def test_one_message_does_not_push_another_out_of_a_cards_quotations():
    card = Card("employer", "employer", "Alder")
    for text, source, chance in [("First day at Halden.", 2, 0.4), *((f"Story, part {n}.", 8, 0.7) for n in range(3))]:
        card = replace(card, later=quoted(card, Statement("", text, source=source, action="note"), chance))
    assert [each.source for each in card.later] == [2, 8, 8]
