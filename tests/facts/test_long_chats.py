"""Changes, rules and promises, with small talk around them and 300 turns after."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxlab import Policy
from ctxlab.layers.facts import Card, Statement
from ctxlab.layers.facts.bearing import quoted
from ctxlab.layers.log import Log
from ctxlab.prompt.budget import Budget
from ctxlab.prompt.facts import choose_facts
from ctxlab.text.tokens import load_tokenizer
from tests.facts.test_statements import FOR_NOW, NOT_THEIRS, RULES
from tests.fakes.chats import assistant, call, chatter, chinese_chatter, result, small_chat, user
from tests.fakes.facts import lines, replay

FILLERS = pytest.mark.parametrize("filler", [chatter, chinese_chatter])
CHANGES = [
    ("I work at Alder.", "Just started at Halden on Monday."),
    ("My phone number is 555-0142.", "I have a new number: 555-0177."),
    ("I live in Leeds.", "We moved to Asana."),
    ("我住在南山区。", "上周搬去宝安了"),
    ("收货地址是文三路18号3栋502", "不是3栋，是5栋"),
    ("我在华为上班", "刚跳槽到字节"),
]


def facts_after(scripts, filler):
    """The lines of facts in the prompt, with a turn of filler after each script and 300 after the last."""
    chat = small_chat(1500)
    for script in scripts:
        said = script.split(" | ") if isinstance(script, str) else ()
        messages = [assistant(text[3:]) if text.startswith("A: ") else user(text) for text in said] or script
        chat.extend([*messages, assistant("OK."), *filler(1)])
    chat.extend(filler(300))
    return chat.context("Go on.").layer("facts").text.splitlines()[1:]


@FILLERS
@pytest.mark.parametrize(("old", "new"), CHANGES)
def test_a_change_is_the_only_quotation_beside_its_card(old, new, filler):
    (line,) = facts_after([old, new], filler)
    assert line.endswith((f'(later said: "{new}")', f"(后来说：“{new}”)"))


@FILLERS
def test_other_peoples_words_leave_the_cards_unmarked(filler):
    reported = ["My landlord texted: I live in Bath, my budget is £200", "房东发短信说：我住在巴斯，我的预算是200元"]
    scripts = ["I live in Leeds and my budget is £5,000.", *reported, *NOT_THEIRS]
    assert sorted(facts_after(scripts, filler)) == ["- User lives in Leeds", "- User's budget: £5,000"]


@FILLERS
def test_rules_last_and_orders_for_one_request_do_not(filler):
    rules = [*RULES, "Quit saying 'great question'.", "Metric units, I'm in Europe."]
    once = [*FOR_NOW, "Explain recursion like I'm five.", "写一首关于秋天的诗，不要押韵"]
    shown = facts_after([*rules, *once], filler)
    assert len(shown) == len(rules)
    assert all(rule in line for rule, line in zip(rules, shown, strict=True))


@FILLERS
def test_a_lifted_rule_and_a_finished_task_are_gone(filler):
    sent = [user("I need to email the invoice. Please send it."), call("a"), result("a", "sent")]
    assert facts_after(["From now on use type hints.", "You can drop the type hints now.", sent], filler) == []


@FILLERS
def test_a_promise_and_its_ticket_last(filler):
    shown = facts_after(["It arrived broken. | A: I'll refund the £39 today. Your ticket number is HD-20417."], filler)
    assert shown == [
        '- Assistant said: "I\'ll refund the £39 today."',
        '- Assistant said: "Your ticket number is HD-20417."',
    ]


@pytest.mark.parametrize("talk", ["People keep moving to Bristol.", "很多人都搬去了宝安。", "最近小区里总在聊花园。"])
def test_talk_that_is_not_about_the_speaker_is_not_quoted(talk):
    own = "I live in Leeds. | 我在华为上班 | A: OK. | Thanks. | A: OK."
    assert [card.later for card in replay(f"{own} | {talk}").cards if not card.verbatim] == [(), ()]


def test_a_repeat_is_quoted_again_only_if_it_goes_back_on_a_change():
    home, york, hull = "I live in Leeds.", "I moved to York.", "I moved to Hull."
    assert replay(f"{home} | {york} | i moved to York!").changed_since(2) == []
    assert lines(f"{home} | {york} | {hull} | {york}") == [f'User lives in Leeds (later said: "{hull}", then "{york}")']


@given(st.lists(st.sampled_from([0.1, 0.2, 0.4, 0.6, 0.9]), min_size=1, max_size=30))
def test_no_quotation_gives_way_to_a_less_likely_one(chances):
    later = ()
    for source, chance in enumerate(chances, 1):
        note = Statement("", f"note {source}", source=source, action="note")
        later = quoted(Card("home", "home", "Leeds", later=later), note, chance)
    kept = [each.source for each in later]
    sure = [source for source, chance in enumerate(chances, 1) if chance >= 0.8]
    assert kept == sorted(kept)
    assert 1 <= len(kept) <= 3
    assert set(sure[-3:]) <= set(kept)
    lost = [chance for source, chance in enumerate(chances, 1) if source not in kept]
    assert max(lost, default=0) <= min(each.chance for each in later)


def test_a_plain_rule_gets_the_room_before_later_doubtful_ones():
    log, sureness = Log("", None), [0.99, 0.7, 0.7, 0.7]
    for at, confidence in enumerate(sureness):
        log.ledger.add(Statement("rule", f"Rule {at}.", "user", "rule", confidence, at, holds="many", verbatim=True))
    budget = Budget.of(Policy(), load_tokenizer(len), "", None)
    assert [line.source for line in choose_facts(log, budget, 50)] == [0, 3]


@pytest.mark.parametrize(("lend", "shown"), [(True, 4), (False, 3)])
def test_rules_that_outgrow_their_share_borrow_from_the_summaries(lend, shown):
    chat = small_chat(600, lend=lend)
    for thing in ("prices in euros", "dates in full", "lengths in metres", "times in UTC"):
        chat.extend([user(f"From now on, always give {thing}."), assistant("OK.")])
    chat.extend(chatter(200))
    assert chat.context("Go on.").layer("facts").text.count("From now on") == shown
