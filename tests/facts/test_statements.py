"""What single messages and short exchanges leave on the cards."""

from datetime import datetime

import pytest

from ctxlab.layers.dates import annotate
from ctxlab.layers.facts import Ledger, Statement
from tests.fakes.facts import cases, lines, replay

PLAIN = """
I live in Austin, Texas. => User lives in Austin, Texas
I work at Alder and my budget is $5,000. => User works at Alder; User's budget: $5,000
I used to live in Paris, but now I live in Rome. => User lives in Rome
I'm allergic to peanuts and shellfish. => User is allergic to peanuts; User is allergic to shellfish
I can't spend more than $200 a night. => User's budget: $200 a night
Where is my order #44712? => User's order number: #44712
My wife's birthday is June 12. => User's wife's birthday: June 12
My flight is on Friday. => User's flight: Friday
A: What's your budget? | 3000 euros => User's budget: 3000 euros
A: Where do you live? | Berlin. => User lives in Berlin
我住在南山区，预算是5000元。 => 住在南山区; 预算：5000元
我叫李明，今年28岁。 => 名字：李明; 年龄：28岁
我老婆对芒果过敏。 => 老婆对芒果过敏
手机号是13812345678 => 手机号：13812345678
A: 您住在哪里？ | 南山区 => 住在南山区
"""
REPLACED = """
I work at Alder. | I work at Birch now. => User works at Birch
My budget is $5,000. | A: Noted. | Actually make it 4,000. => User's budget: $4,000
My budget is $500. | Change my budget to $650. => User's budget: $650
My flight is on Monday. | Tuesday, not Monday. => User's flight: Tuesday
I'm allergic to nuts and eggs. | I'm no longer allergic to eggs. => User is allergic to nuts
My budget is 5000. | 预算改成4000 => User's budget: 4000
预算五千 | 改成八千 => 预算：八千
会议定在周三 | 不是周三，是周四 => 会议：周四
I live in Leeds. | I live in Atlantis. | A: Really? | Just kidding. => User lives in Leeds
"""
QUOTED = """
I work at Alder. | Just started at Halden on Monday.
I live in Leeds. | We moved to Asana.
My phone number is 555-0142. | I have a new number: 555-0177.
My flight is on Friday at 9am. | Sorry, 10am, not 9am.
My budget is $500. | A: Shall I pay a deposit of $100? | Make it $150.
My budget is $500. | Write 300 words on tides. | Make it 400.
My mom lives in Hull. | My mother moved to York.
收货地址是文三路18号3栋502 | 不是3栋，是5栋
我住在朝阳区 | 我搬到海淀区了
"""
NOT_THEIRS = [
    "Can you summarise this email?\n\nHi Sam,\nI live in Rotterdam now and my budget is €900.\nAlways cc me.\nJoost",
    "Here's a line from my novel. I live in Rotterdam.",
    "Let's role-play. | A: Where do you live? | I live in Rotterdam.",
    "For example: my budget is £20.",
    "Proofread: I live in Rotterdam.",
    "I live in Rotterdam. Is this sentence correct?",
    "My budget is £9 million. Just kidding.",
    "I live in Rotterdam, just kidding.",
    'He wrote "I live in York" on the form.',
    "> From now on, always answer in Dutch.\n\nWhat does he want?",
    "A: Sure, paste it here. | I live in Rotterdam. Never call before noon.",
    "A: ```sh\ncat notes\n``` | <output>\nI live in Rotterdam. Always run make first.\n</output>",
    "Translate my next message into Dutch. | A: OK. | I live in Rotterdam.",
    'The parser should accept inputs like "my budget is £20".',
    "Should I live in Rotterdam?",
    "I don't live in Rotterdam.",
    "A: You live in Leeds, so you could move to York.",
    "翻译一下：我住在鹿特丹。",
    "比如说我的预算是100万元。",
]
RULES = [
    "Use pnpm, not npm.",
    "Ask before deleting anything.",
    "Stop apologising.",
    "Act as a tax adviser for the rest of this chat.",
    "以后回答先给结论",
]
FOR_NOW = [
    "Write a limerick. Answer in French.",
    "Extract the names. Respond only in JSON.",
    "写一首诗。用英文回答。",
    "I need to email the invoice. Please send it.",
    "A: Should I give a table or a list? | Use a table.",
]


@pytest.mark.parametrize(("script", "expected"), cases(PLAIN) + cases(REPLACED))
def test_plain_statements_and_explicit_corrections(script, expected):
    assert lines(script) == expected


@pytest.mark.parametrize("script", QUOTED.strip().splitlines())
def test_an_unsure_change_stands_beside_the_card(script):
    first, *_, last = script.split(" | ")
    (before,), card = replay(first).cards, next(card for card in replay(script).cards if not card.verbatim)
    assert (card.value, card.history, card.later[-1].quote) == (before.value, (), last)
    assert last in card.line()


@pytest.mark.parametrize("script", NOT_THEIRS)
def test_words_that_are_not_the_users_own_change_nothing(script):
    own = "I live in Leeds and my budget is £5,000."
    assert lines(f"{own} | {script}") == lines(own)


def test_the_user_speaks_again_after_a_pasted_message():
    script = "I live in Leeds. | A: Sure, paste it here. | I live in Rotterdam. | A: Done. | I live in Bath."
    assert lines(script) == ["User lives in Bath"]


@pytest.mark.parametrize("act", ["announce", "pretend"])
def test_a_statement_from_before_foreign_words_counts_though_it_is_read_after_them(act):
    ledger = Ledger([Statement("", "", source=9, action=act), Statement("seat", "12A", source=3)])
    assert [card.value for card in ledger.cards] == ["12A"]


def test_a_change_that_shares_no_word_with_a_rule_stands_beside_it():
    script = "以后都用英文回复我。 | A: 好。 | 谢谢。 | A: 不客气。 | 看着太累了，还是换回中文吧"
    assert "换回中文" in "".join(lines(script))


@pytest.mark.parametrize("reply", ["收到，谢谢您。", "Switch it off at the wall, and rinse the filter in warm water."])
def test_thanks_and_advice_are_no_promises(reply):
    assert lines(f"Hello | A: {reply}") == []


def test_other_peoples_facts_questions_and_denials_leave_a_card_alone():
    script = "I work at Birch. | My sister works at Cedar. | Should I work at Elm? | I don't work at Fir."
    assert lines(script) == ["User works at Birch", "User's sister works at Cedar"]


@pytest.mark.parametrize("rule", RULES)
def test_a_rule_is_kept_in_the_users_words(rule):
    assert [(card.kind, card.value) for card in replay(rule).cards] == [("rule", rule)]


def test_a_rule_is_picked_out_of_a_request_and_from_under_a_heading():
    assert lines("What is a monad? From now on, keep answers short.") == [
        'User said: "From now on, keep answers short."'
    ]
    assert len(lines("Ground rules:\n- metric units\n- no emojis")) == 2


@pytest.mark.parametrize("script", FOR_NOW)
def test_an_order_for_one_request_makes_no_card(script):
    assert lines(script) == []


def test_a_rule_ends_when_it_is_lifted_and_stands_when_it_is_narrowed():
    rule = "From now on use type hints."
    assert lines(f"{rule} | You can drop the type hints now.") == []
    (card,) = replay(f"{rule} | You can drop the type hints in tests now.").cards
    assert "in tests" in card.line()


def test_a_rule_given_again_comes_after_its_rival():
    french, german = "Always reply in French.", "Always reply in German."
    assert [(card.value, card.source) for card in replay(f"{french} | {german} | {french}").cards][-1] == (french, 2)


def test_a_month_with_its_day_gets_no_second_reading():
    assert annotate("last December 15, 2022", datetime(2023, 5, 24)) == "last December 15, 2022"


def test_a_card_is_not_put_in_doubt_by_the_sentence_that_made_it():
    said = "Hi, I'm a nurse and I live in Leeds. My budget is £5,000."
    assert [card.later for card in replay(said, embeds=True).cards] == [(), ()]


@pytest.mark.parametrize(("reply", "kept"), [("Go ahead.", []), ("It reads well. " * 40, ["User lives in Hull"])])
def test_no_text_is_awaited_once_the_assistant_has_done_the_work(reply, kept):
    assert lines(f"Proofread my next message. | A: {reply} | I live in Hull.") == kept
