"""The real embedders' second opinion, and facts that are kept as whole sentences."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest

from benchmarks.facts import read_cases
from ctxlab import Chat, Policy
from ctxlab.errors import ModelError
from ctxlab.layers.facts import Statement
from ctxlab.layers.facts.bearing import bearing
from ctxlab.layers.facts.intents import WEIGHTS, intents
from ctxlab.text import embeddings, encoder, head, memo, pair
from ctxlab.text.embeddings import ENGLISH, MULTILINGUAL, encoder_beside
from fitting.head import fit_head
from fitting.pair import Pair, fit_pair
from tests.fakes.chats import assistant, chatter, small_chat, user
from tests.fakes.facts import lines, replay

UNSURE = "Lead with the bad news"


@pytest.mark.parametrize("embeds", [False, True])
@pytest.mark.parametrize(("group", "least", "most"), [("rule", 0.95, 1), ("one_off", 0, 0.05)])
def test_rules_and_orders_are_told_apart_as_when_the_weights_were_tuned(embeds, group, least, most):
    cases = read_cases("test-4")[group]
    kept = [wanted[0] in str(replay(" | ".join(script), embeds=embeds).cards) for script, wanted in cases]
    assert least <= np.mean(kept) <= most


def test_the_embedder_is_asked_only_in_doubt_and_in_its_own_language():
    assert intents(UNSURE, ENGLISH) != intents(UNSURE)
    assert intents(UNSURE, MULTILINGUAL) == intents(UNSURE)
    assert intents("What is the capital of Peru?", ENGLISH) == intents("What is the capital of Peru?")


def test_facts_are_read_by_words_if_the_embedder_cannot_be_had(monkeypatch):
    def refuse(name):
        raise ModelError(name)

    monkeypatch.setattr(head, "load_encoder", refuse)
    memo.clear_all()
    assert intents(UNSURE, ENGLISH) == intents(UNSURE)
    memo.clear_all()


@pytest.mark.parametrize("policy", [Policy(embedder="none"), Policy(recall=False), Policy(embedder="my/model")])
def test_a_policy_without_the_default_embedder_loads_none_for_facts(monkeypatch, policy):
    asked = []
    monkeypatch.setattr(embeddings, "_encoder", asked.append)
    memo.clear_all()
    chat = Chat(policy, tokenizer=len)
    chat.extend([user(UNSURE), assistant("OK."), user("Always answer in French.")])
    assert chat.facts
    assert asked == []


def test_one_message_in_another_language_is_no_reason_for_a_download(monkeypatch):
    monkeypatch.setattr(encoder, "is_on_disk", lambda name: False)
    assert encoder_beside("回答简短一点", "Here is your essay.") == ""
    assert encoder_beside("回答简短一点", "这是您的文章。") == MULTILINGUAL


def test_a_fitted_head_judges_as_it_was_taught(tmp_path):
    orders = [f"{verb} the {noun}." for verb in ("Open", "Close", "Paint", "Fix") for noun in ("door", "gate", "box")]
    examples = [(text, "order") for text in orders] + [(f"Did you {text[:-1].lower()}?", "question") for text in orders]
    np.savez(
        head.head_file(weights := tmp_path / "asks", ENGLISH), **fit_head(examples * 20, ("order", "question"), ENGLISH)
    )
    judged = [head.log_odds(text, weights, ENGLISH) for text in ("Wash the car.", "Did you eat?")]
    assert [scores.argmax() for scores in judged] == [0, 1]
    order, question = (head.seconded(0.5, text, weights, ENGLISH) for text in ("Fix the box.", "Did you fix the box?"))
    assert order < 0.5 < question


@pytest.mark.parametrize("name", [ENGLISH, MULTILINGUAL])
def test_each_head_has_its_classifiers_classes(name):
    labels = (WEIGHTS / "intents.tsv").read_text("utf-8").partition("\n")[0].split("\t")[1:]
    assert head.load_head(head.head_file(WEIGHTS / "intents.tsv", name))["output_bias"].shape == (len(labels),)


def test_a_fact_that_no_pattern_reads_is_never_recalled_without_its_change():
    chat = small_chat(900)
    chat.extend([user("I'm a librarian."), assistant("Noted."), *chatter(5)])
    chat.extend([user("Changed careers, I teach maths now."), assistant("Noted."), *chatter(100)])
    shown = "\n".join(message["content"] for message in chat.context("Was it a library?").messages)
    assert "I'm a librarian" in shown
    assert all("teach maths" in line for line in shown.splitlines() if "librarian" in line)


def test_a_passing_remark_makes_no_card_but_is_never_recalled_without_its_change():
    chat = small_chat(900)
    chat.extend([user("Pickup is at 3:10."), assistant("Noted.")])
    assert chat.facts == []
    chat.extend([*chatter(5), user("School lengthened the day, so pickup's become 3:45."), assistant("Noted.")])
    chat.extend(chatter(100))
    shown = "\n".join(message["content"] for message in chat.context("When is pickup?").messages)
    assert "3:10" in shown
    assert all("3:45" in line for line in shown.splitlines() if "3:10" in line)


def test_a_change_to_a_passing_remark_is_introduced_in_its_own_language():
    [card] = replay("上班时间打分机6215。 | 我换工位了，分机号以后是3303。").stated(0)
    assert (card.kind, card.since()) == ("aside", "后来说：“我换工位了，分机号以后是3303。”")


def test_sarcasm_in_the_form_of_a_plain_statement_replaces_nothing():
    [card] = replay("I live in Hull. | Oh sure, and I live in Buckingham Palace.", embeds=True).cards
    assert card.value == "Hull"


def test_a_correction_never_replaces_a_whole_sentence():
    assert lines("My team has 12 people. | Make it 15 people.") == [
        'User said: "My team has 12 people." (later said: "Make it 15 people.")'
    ]


def test_a_fitted_pair_network_tells_which_text_a_later_one_revises(tmp_path):
    changes = {"I drive a {}.": "Sold the car and bought a {}.", "I live in {}.": "We packed up and moved to {}."}
    things = [("Fiat", "Volvo", "Kia", "Ford"), ("Hull", "Lyon", "Oslo", "Perth")]
    pairs = [
        Pair(fact, fact.format(old), change.format(new), revises=True)
        for (fact, change), names in zip(changes.items(), things, strict=True)
        for old, new in permutations(names, 2)
    ]
    net = fit_pair(pairs, ["Write a poem about rain.", "Thanks, that helps."], ENGLISH, epochs=100)
    np.savez(head.head_file(weights := tmp_path / "revisions", ENGLISH), **net)

    def log_odds(*texts):
        return pair.revision(*texts, weights, ENGLISH)

    assert log_odds("I drive a Honda.", "Sold the car and bought a Mazda.") > 0
    assert log_odds("I live in Cork.", "Sold the car and bought a Mazda.") < 0
    assert log_odds("I live in Cork.", "Write a poem about rain.") < 0


@pytest.mark.parametrize(
    "script",
    [
        "The kids go to Oakfield. | We've transferred them to St Anne's.",
        "孩子在实验小学上学，每天接送。 | 给娃转到育才去了。",
    ],
)
def test_a_change_finds_a_remark_with_which_it_shares_no_word(script):
    assert replay(script).stated(0) == []
    [card] = replay(script, embeds=True).stated(0)
    assert [each.quote for each in card.later] == [script.partition(" | ")[2]]


def test_a_change_of_something_else_is_not_quoted_beside_a_card():
    script = "I work at Alder. | A: OK. | Thanks. | A: OK. | I've just started a new book."
    assert replay(script).cards[0].later
    assert not replay(script, embeds=True).cards[0].later


def test_cards_are_compared_by_words_if_the_embedder_cannot_be_had(monkeypatch):
    def refuse(name):
        raise ModelError(name)

    [card], note = replay("I work at Alder.").cards, Statement("", "Just started at Halden.", source=9, action="note")
    assert bearing(card, replace(note, encoder=ENGLISH)) != bearing(card, note)
    monkeypatch.setattr(pair, "load_encoder", refuse)
    memo.clear_all()
    assert bearing(card, replace(note, encoder=ENGLISH)) == bearing(card, note)


def test_a_forgotten_remark_is_not_kept_for_later_changes():
    chat = Chat(tokenizer=len)
    chat.extend([user("The kids go to Oakfield."), assistant("Noted.")])
    for kept in (True, False):
        with chat._viewing() as state:
            assert ("Oakfield" in state.log.ledger.dump()) == kept
        chat.forget("Oakfield")


@pytest.mark.parametrize(
    "later", ["The kids go to Oakfield.", "The kids go to Oakfield. | We've transferred them to Ely."]
)
def test_neither_a_repeat_nor_a_change_that_fits_two_remarks_alike_revises_one(later):
    assert replay(f"The kids go to Oakfield. | {later}", embeds=True).stated(0) == []


def test_a_revised_remark_keeps_its_note_with_the_change_beside_it_once():
    chat = small_chat(900)
    chat.extend([user("Pickup is at 3:10."), assistant("Noted."), *chatter(5)])
    chat.extend([user("School lengthened the day, so pickup's become 3:45."), assistant("Noted."), *chatter(100)])
    summaries = chat.context("Go on.").layer("summaries").text
    assert """3:10 (later said: "School lengthened the day, so pickup's become 3:45.")""" in summaries
    assert summaries.count("later said") == 1


def test_a_change_that_opens_like_a_pasted_text_is_quoted_whole():
    later = "Letter from the clinic this morning. They're seeing me on 9 June instead."
    [card] = replay(f"My appointment is on 2 May. | A: OK. | Thanks. | A: OK. | {later}", embeds=True).cards
    assert (card.value, [each.quote for each in card.later]) == ("2 May", [later])


@pytest.mark.parametrize("before", ["next race", "举个例子", "how do u say excuse me"])
def test_a_request_that_announces_no_text_does_not_hide_the_next_message(before):
    assert "User lives in Hull" in [card.line() for card in replay(f"{before} | I live in Hull.", embeds=True).cards]


def test_news_of_something_else_is_not_quoted_beside_a_rule():
    script = "Always use British spelling. | A: OK. | Thanks. | A: OK. | The launch has moved to March 14."
    assert replay(script, embeds=True).cards[0].later == ()


@pytest.mark.parametrize(
    "said", ["I'm not sure about error messages in this project. Any tips?", "Can you go over accessibility with me?"]
)
def test_a_doubt_or_a_polite_request_is_no_rule(said):
    assert replay(said, embeds=True).cards == []
