import threading

import pytest

from ctxlab.errors import BudgetError, ModelError
from tests.fakes.chats import assistant, user
from tests.fakes.stores import Quoting, eventually


class Talker:
    """A model that says `pieces` and raises any error among them. Its prefill waits for `gate`."""

    def __init__(self, *pieces, window=500):
        self.pieces, self.window = pieces, window
        self.prompts, self.prefilled, self.gate = [], [], threading.Event()

    def stream(self, messages, *, max_tokens, tools):
        self.prompts.append(messages)
        for piece in self.pieces:
            if isinstance(piece, Exception):
                raise piece
            yield piece

    def prefill(self, messages, tools=None):
        self.gate.wait(20)
        self.prefilled.append(messages)


def test_a_turn_is_recorded(opened, anywhere):
    chat, twin, model = opened(anywhere), opened(), Talker("Hello ", "there.")
    assert chat.reply("Hi", model) == "Hello there."
    twin.add(user("Hi"))
    assert model.prompts == [twin.context().messages]
    assert chat.history == [user("Hi"), assistant("Hello there.")]


def test_asking_again_after_a_failure_does_not_double_the_message(opened):
    chat = opened()
    with pytest.raises(ModelError):
        chat.reply("Hi", Talker(ModelError("down")))
    assert chat.history == [user("Hi")]
    with pytest.raises(ModelError):
        chat.reply("Hi", Talker("Hel", ModelError("down")))
    chat.reply("Hi", Talker("Hello."))
    assert chat.history == [user("Hi"), assistant("Hel"), user("Hi"), assistant("Hello.")]


@pytest.mark.parametrize(("text", "window"), [("Hi", 499), ("word " * 600, 500)])
def test_what_cannot_fit_is_refused_before_it_is_added(opened, text, window):
    chat = opened()
    with pytest.raises(BudgetError, match="500"):
        chat.reply(text, Talker("Hello.", window=window))
    assert chat.history == []


@pytest.mark.parametrize("summarizer", [None, Quoting()], ids=["inline", "background"])
def test_the_new_front_is_prefilled_after_the_reply_has_ended(opened, summarizer):
    chat, models = opened(summarizer=summarizer, debounce=600, max_wait=600), []
    chat.extend([user("My budget is $5,000."), assistant("Noted.")])
    while not chat.compactions:
        models.append(model := Talker("It is a fine game. " * 20))
        chat.reply("Go on", model)
        chat.wait()
    assert not model.prefilled
    for each in models:
        each.gate.set()
    eventually(lambda: model.prefilled)
    assert model.prefilled[0][0] == chat.context("And then?").messages[0] != model.prompts[0][0]
    assert [bool(each.prefilled) for each in models[-2:]] == [False, True]
