import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxlab.layers.recall.need import need_of
from ctxlab.layers.recall.passages import Hit, passages
from tests.fakes.chats import assistant, chatter, chinese_chatter, small_chat, user, whole


def buried(said, filler=chatter, window=260, **fields):
    """A chat in which `said` is buried in chatter, with room for only a few messages."""
    chat = small_chat(window, **fields)
    for messages in said:
        chat.extend([*filler(12), *(messages if isinstance(messages, list) else [messages])])
    chat.extend(filler(30))
    return chat


def recalled(said, question, *setting, **fields):
    return buried(said, *setting, **fields).context(question).layer("recall").text


def last_line(text):
    return text.splitlines()[-1]


def test_a_message_comes_back_verbatim_with_speaker_date_and_resolved_dates():
    text = recalled([user("I moved house last week.", name="Ana", time="2023-05-24T10:00")], "When did Ana move?")
    assert 'On 24 May 2023, Ana said: "I moved house last week."' in text
    assert "(that is: I moved house in the week of 15 May 2023)" in text


@pytest.mark.parametrize("question", ["南山区", "住哪", "我住在什么地方？"])
def test_chinese_is_found_by_words_and_characters(question):
    assert "我住在南山区" in recalled([user("我住在南山区")], question, chinese_chatter)


def test_one_instant_in_two_time_zones_is_recalled_under_each_zones_own_day():
    for time, day in (("2023-05-24T23:30-05:00", 24), ("2023-05-25T04:30+00:00", 25)):
        text = recalled([user("I bought a kayak yesterday.", time=time)], "What did I buy?", facts=False)
        assert f"On {day} May 2023" in text
        assert f"on {day - 1} May 2023" in text


def test_inflected_and_irregular_forms_meet():
    assert "bought two kayaks" in last_line(recalled([user("We bought two kayaks.")], "What did we buy?", facts=False))


@pytest.mark.parametrize(
    ("said", "question", "filler"),
    [
        ("My puppy chewed the sofa.", "Which animal damaged furniture?", chatter),
        ("那只小狗咬坏了沙发。", "哪种宠物弄破过家具？", chinese_chatter),
    ],
)
def test_rewording_needs_the_embedder(said, question, filler):
    others = [user(f"My {who} mended the old garden gate for me.") for who in ("uncle", "aunt", "niece")]
    others += [user(f"我{who}修好了大门。") for who in ("叔叔", "姑姑", "侄女")]
    others = [message for message in others if message["content"].isascii() == said.isascii()]
    assert said in last_line(recalled([user(said), *others], question, filler, embedder="auto", facts=False))
    assert said not in last_line(recalled([user(said), *others], question, filler, facts=False))


def test_the_answer_to_a_matched_question_comes_with_it():
    assert "Marmalade" in recalled(
        [[assistant("What is your cat called?"), user("Marmalade.")]], "What is my cat called?"
    )


def test_the_named_speaker_and_the_named_month_win():
    said = [
        user(f"I cooked {dish}.", name=name, time=f"2023-0{month}-15T10:00")
        for name, month, dish in [("Ana", 3, "soup"), ("Bo", 3, "rice"), ("Ana", 6, "stew"), ("Bo", 6, "fish")]
    ]
    assert "soup" in last_line(recalled(said, "What did Ana cook in March 2023?"))
    assert "fish" in last_line(recalled(said, "What did Bo cook in June?"))


def test_two_hops():
    said = [user("Tomas works in Leeds."), user("Tomas adores jazz."), user("Irena adores opera.")]
    question = "What does the one who works in Leeds like?"
    assert "jazz" in recalled(said, question, facts=False)
    assert "jazz" not in recalled(said, question, facts=False, hop_weight=0)


def test_a_recalled_old_value_is_marked_as_replaced():
    text = recalled([user("I work at Alder."), user("I work at Birch now.")], "Where did I work?")
    assert '"I work at Alder." (since replaced; employer is now Birch)' in text


def test_a_changed_fact_is_shown_at_the_end_until_the_next_compaction():
    chat = small_chat(900)
    chat.extend([user("I work at Alder."), assistant("Noted.")])
    while not chat.compactions:
        chat.extend(chatter(1))
    front = chat.context().messages[0]
    chat.extend([user("I work at Birch now."), assistant("Noted.")])
    context = chat.context("Go on.")
    assert "Alder" in front["content"]
    assert context.messages[0] == front
    assert "Birch" in context.messages[-1]["content"]
    chat.remove("employer")
    assert "Alder" not in chat.context().layer("facts").text


def test_nothing_is_recalled_that_is_in_the_prompt_already():
    chat = small_chat()
    chat.extend([*chatter(60), user("The heron nests by the weir."), assistant("Lovely.")])
    assert whole(chat.context("Where does the heron nest?")).count("The heron nests by the weir.") == 1


@pytest.mark.parametrize(
    ("kind", "texts"),
    [
        ("memory", ["what was that plumber called", "Which venue did we settle on?", "我上回报的车牌是多少"]),
        ("request", ["Add retries to fetch_rates", "Suggest a gift for my father.", "帮我写一份周报"]),
        ("remark", ["Thanks, that is lovely.", "We had a great time at the lake.", "好的，谢谢你"]),
        ("overview", ["Please summarise our chat so far.", "总结一下刚才的讨论"]),
    ],
)
def test_need_on_wordings_that_were_not_fitted(kind, texts):
    assert [need_of(text).kind for text in texts] == [kind] * len(texts)


def test_a_request_gets_a_likely_hit_that_is_longer_than_its_share():
    long = "The Heron Inn has rooms over the river, " + "and a long garden with tables, " * 6 + "for $90."
    question = "Can you book the Heron Inn?"
    assert need_of(question).kind == "request"
    assert long in recalled([assistant(long)], question, window=400)


def test_the_best_hits_are_paragraphs():
    said = [user(f"The heron was at the {place}.") for place in ("weir", "lock", "mill")]
    paragraphs = recalled(said, "Where was the heron?").split("\n\n")[-3:]
    assert [paragraph.count('The user said: "The heron') for paragraph in paragraphs] == [1, 1, 1]


def test_the_assistants_reply_is_found_by_what_it_replied_to():
    said = [user("I cannot sleep at night."), assistant("Try a warm bath.")]
    text = recalled([said], "What did you suggest for insomnia?", embedder="auto")
    assert 'The assistant said: "Try a warm bath."' in text


def after_naming(said, last, question, filler=chatter):
    """The best hit for a question that follows one more exchange."""
    chat = small_chat(300)
    for message in said:
        chat.extend([*filler(12), message])
    chat.extend([*filler(30), user(last), assistant("OK.")])
    return last_line(chat.context(question).layer("recall").text)


@pytest.mark.parametrize("inn", ["Heron", "Otter", "Badger"])
def test_a_follow_up_takes_its_subject_from_the_last_exchange(inn):
    said = [assistant(f"The {name} is at 4 {name}gate.") for name in ("Heron", "Otter", "Badger")]
    assert f"{inn}gate" in after_naming(said, f"Back to the {inn}.", "And what was its address?")


@pytest.mark.parametrize("place", ["面馆", "书店"])
def test_a_chinese_follow_up_does_too(place):
    said = [assistant("面馆的电话是5551。"), assistant("书店的电话是5552。")]
    assert place in after_naming(said, f"再说说{place}。", "它的电话是多少？", chinese_chatter)


def test_a_question_that_names_its_own_subject_ignores_the_last_exchange():
    said = [user("Tom parks the van behind the mill."), user("The zebra enclosure floods every spring.")]
    assert "mill" in after_naming(said, "The zebra enclosure floods, I hear.", "Where does Tom park his van?")


def bookings(window=900):
    """A chat so dense in values that its summaries borrow most of recall's room."""
    chat = small_chat(window)
    for n in range(60):
        chat.extend([user(f"Seat {100 + n} goes to Guest{n} on Deck{n}."), assistant(f"The cabin fee is {500 + n}.")])
    return chat


def test_a_question_takes_back_the_room_that_summaries_borrowed():
    chat = bookings()
    idle, asked = chat.context("Go on."), chat.context("What were the cabin fees?")
    assert idle.layer("summaries").tokens > 2 * idle.layer("summaries").allowance
    left = idle.budget - sum(idle.layer(name).tokens for name in ("system", "facts", "summaries"))
    assert asked.layer("recall").tokens > left
    assert asked.messages[0] == idle.messages[0]
    assert [message["role"] for message in idle.messages[:3]] == ["system", "user", "assistant"]


@pytest.mark.parametrize("text", ["Summarise what we said about the cabins.", "Can you find a cabin for me?"])
@pytest.mark.parametrize("gate", [True, False])
def test_summaries_stay_for_an_overview_and_for_a_new_request(text, gate):
    chat = bookings()
    fork = chat.fork(chat.policy.replace(recall_gate=gate))
    assert fork.context(text).layer("summaries") == chat.context("Go on.").layer("summaries")


def test_a_new_request_gets_no_more_tokens_in_a_larger_window():
    chat = small_chat(4000)
    for n in range(80):
        chat.extend([user(f"Cabin {n}: " + "oak, brass, " * 20), assistant("Noted.")])
    chat.extend(chatter(200))
    assert 200 < chat.context("Can you find a cabin?").layer("recall").tokens < 450


def test_a_statement_brings_back_only_what_it_is_mostly_about():
    said = [user("The heron nests by the weir.")]
    assert "heron" in recalled(said, "I saw the heron at the weir.", window=600)
    long = "I cycled past the heron and the weir, bought bread, posted letters, phoned Mother and mended fences."
    assert recalled(said, long, window=600) == ""


def test_a_figure_is_found_some_turns_after_its_subject():
    said = [user("Tell me about the Heron Inn."), assistant("It is quiet."), user("And?"), assistant("It is $90.")]
    assert "$90" in recalled([said], "How much was the Heron Inn?")


def test_a_retriever_of_ones_own():
    class First:
        def add(self, message): ...
        def clear(self): ...
        def search(self, query, *, thorough):
            return [Hit(0, 0, 6)]

    assert recalled([], "What came first?", chat={"retriever": First()}).endswith('The user said: "People…"')


@given(st.text("ab .。\n住", max_size=40), st.integers(1, 200))
def test_passages_cover_the_text(piece, repeats):
    text = piece * repeats
    assert "".join(text[start:end] for _, start, end in passages(text)) == text
