"""What a summary keeps of a chat between people."""

import pytest

from ctxlab.layers.summaries.notes import take_notes
from ctxlab.layers.summaries.summary import Summary, fit
from ctxlab.messages import Message


def kept(text, before="Nice to hear from you.", room=100):
    messages = [Message(0, "assistant", before, "Roberta"), Message(1, "user", text, "Ana")]
    notes = tuple(note for note in take_notes(messages) if note.source == 1)
    [summary] = fit([Summary(0, 1, notes)], room, (), lambda text: len(text.split()))
    return [note.text for note in summary.notes]


@pytest.mark.parametrize("text", ["FYI.", "OMG, 100%!", "<3", "Good point, Roberta!", "Rob, sorry!"])
def test_interjections_and_the_listeners_name_are_no_values(text):
    assert kept(text) == []


def test_a_name_after_a_comma_stays_unless_it_is_the_listeners():
    assert kept("I adopted a terrier, Rob.") == ["I adopted a terrier"]
    assert kept("I adopted a terrier, Pixel.") == ["I adopted a terrier, Pixel"]


def test_an_opening_time_stays_with_its_clause():
    assert kept("Last weekend, I climbed a volcano.") == ["Last weekend, I climbed a volcano"]


def test_a_bare_number_keeps_its_question():
    [note] = kept("Nine years now. Time flies, does it not?", before="How long have you kept bees?")[:1]
    assert note == "How long have you kept bees? Nine years now"


def test_what_people_say_of_themselves_comes_before_their_reactions():
    assert kept("Sunsets bring joy. I repair antique clocks at home.", room=9) == ["I repair antique clocks at home"]


def test_being_reminded_of_something_is_no_todo():
    notes = take_notes([Message(0, "user", "These shells remind me of Crete. Remind me to book the ferry.")])
    assert [note.field for note in notes] == ["details", "todo"]


def test_a_bare_answer_is_kept_with_its_question_though_no_capital_marks_it():
    assert kept("Nairobi.", before="Destination city?") == ["Destination city? Nairobi"]
    assert kept("nairobi", before="Destination city?") == ["Destination city? nairobi"]
    assert kept("Yes, lovely.", before="Shall I book it?") == []
