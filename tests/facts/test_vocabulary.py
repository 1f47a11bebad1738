import pytest

from ctxlab.text.vocabulary import date_words, yes_or_no

ANSWERS = {
    "yes": "Yes please|ok|Sure, go on|Sounds good!|Oh, yes|No problem|go ahead|Perfect.|好的|嗯，可以|行啊|好的谢谢",
    "no": "No|no thanks|Nope.|OK, not now|I'd rather not|不用了，谢谢|算了|不是，是周三|先不要",
    None: "Nobody knows|Yesterday it broke|Right click on it|Good morning|Please add tests|好像坏了|不知道|对面有店|",
}


@pytest.mark.parametrize("answer", ANSWERS)
def test_the_answer_that_opens_a_message(answer):
    assert [text for text in ANSWERS[answer].split("|") if yes_or_no(text) != answer] == []


def test_date_words_are_found_in_both_languages_and_verbs_are_not():
    assert date_words("We may march on Friday or next week, 或者明天下午") == ["Friday", "next week", "明天", "下午"]
