"""What reaches the prompt of a long chat."""

import pytest

from benchmarks.facts import read_cases
from ctxlab.layers.facts.intents import intents
from tests.facts.test_statements import RULES
from tests.fakes.chats import assistant, chatter, small_chat, user
from tests.fakes.facts import replay


def prompt(chat, question="Go on."):
    return "\n".join(message["content"] for message in chat.context(question).messages)


def test_rules_are_in_every_prompt_for_300_turns():
    chat = small_chat(1200)
    for rule in RULES:
        chat.extend([user(rule), assistant("Understood.")])
    for _ in range(30):
        chat.extend(chatter(10))
        shown = prompt(chat)
        assert [rule for rule in RULES if rule not in shown] == []


def test_a_promise_and_its_ticket_are_kept_as_the_assistants_words():
    chat = small_chat(900)
    promise, ticket = "I'll refund the £39 today.", "Your ticket number is HD-20417."
    chat.extend([user("My blender is faulty."), assistant(f"Sorry to hear that. {promise} {ticket}"), *chatter(100)])
    facts = chat.context("Go on.").layer("facts").text
    assert f'Assistant said: "{promise}"' in facts
    assert f'Assistant said: "{ticket}"' in facts


def test_a_value_in_doubt_is_never_shown_alone():
    chat = small_chat(900)
    chat.extend([user("I work at Alder."), assistant("Noted."), *chatter(40)])
    chat.extend([user("Just started at Halden on Monday."), assistant("Congratulations.")])
    for _ in range(20):
        chat.extend(chatter(3))
        assert "Halden" in prompt(chat)
        assert all(
            "Halden" in line for line in prompt(chat, "Where do I work?").splitlines() if 'said: "I work' in line
        )


def test_a_card_whose_update_has_no_room_is_put_in_doubt():
    chat = small_chat(500)
    chat.extend([user("My budget is $500."), assistant("Noted.")])
    while not chat.compactions:
        chat.extend(chatter(1))
    chat.add(user("We had to raise the budget to $700 after " + "the roof and the fence and " * 8 + "all that."))
    assert "May have changed since: budget" in prompt(chat)


@pytest.mark.parametrize(("group", "least"), [("rule", 0.85), ("preference", 0.7), ("commitment", 0.8)])
def test_the_weights_keep_most_of_the_lasting_cases_that_they_were_tuned_on(group, least):
    kept = [wanted[0] in str(replay(" | ".join(script)).cards) for script, wanted in read_cases("dev")[group]]
    assert sum(kept) / len(kept) >= least


def test_the_weights_keep_few_one_off_orders():
    kept = [bool(replay(" | ".join(script)).cards) for script, _ in read_cases("dev")["one_off"]]
    assert sum(kept) / len(kept) <= 0.1


def test_the_work_on_a_message_is_bounded():
    intents.cache_clear()
    replay("".join(f"I like tea number {number}, I do. " for number in range(100_000)))
    assert intents.cache_info().misses < 100
