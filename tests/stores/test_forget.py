import gc
import json
from functools import _lru_cache_wrapper

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxlab import Chat, Policy, stores
from ctxlab.engine.eraser import Eraser
from ctxlab.errors import InputError, StoreError
from ctxlab.fsm import Machine
from ctxlab.messages import checked
from tests.fakes.chats import assistant, call, chatter, result, small_chat, user, whole
from tests.fakes.stores import Quoting, file_bytes, seen, sql, story, tables

SAID = [
    user("My doctor is Zyzzyva Quill, in Oslo."),
    call("c1", arguments={"who": "ZYZZYVA QUILL", "Zyzzyva Quill": 1}),
    result("c1", json.dumps({"name": "zyzzyva\nquill"})),
    assistant([{"type": "text", "text": "I found Zyzzyva Quill."}], name="Zyzzyva Quill", note="Zyzzyva Quill"),
]


@pytest.mark.parametrize("erase", [lambda chat, text: chat.forget(text), lambda chat, _: chat.delete()])
def test_no_cache_keeps_an_erased_text(erase):
    def holders():
        gc.collect()
        caches = [each for each in gc.get_objects() if type(each) is _lru_cache_wrapper]
        keys = [(each.__wrapped__, repr(gc.get_referents(each)).lower()) for each in caches]
        return [function for function, held in keys if "quokkaville" in held]

    chat = Chat(Policy(window=600))
    chat.extend([user("I live in Quokkaville, and my budget for Quokkaville is $500.\n\nThanks."), assistant("Noted.")])
    chat.extend([call("c1", arguments={"town": "Quokkaville"}), result("c1")])
    chat.context()
    chat.extend(chatter(30))
    assert "Quokkaville" in whole(chat.context("Where do I live?"))
    assert holders()
    erase(chat, "Quokkaville")
    assert holders() == []


@pytest.mark.parametrize("summarizer", [None, Quoting()], ids=["model-free", "written"])
def test_a_text_is_erased_everywhere(opened, anywhere, summarizer):
    machine = Machine.default().extend(slots=[{"name": "doctor", "pattern": r"doctor is (\w+ \w+)"}])
    options = {"machine": machine, "summarizer": summarizer, "background": False, "window": 2000, "system": None}
    chat = opened(anywhere, **options | {"system": "You assist Zyzzyva Quill."})
    chat.extend([*SAID, *story(130), *SAID])
    chat.pin("friend", "Zyzzyva Quill")
    chat.correct("budget", "$4,000")
    other = opened(anywhere, **options) if anywhere else chat
    assert "Zyzzyva" in whole(other.context("Who is my doctor?"))
    assert chat.forget("zyzzyva  QUILL") == 2 * len(SAID)
    assert chat.forget("Zyzzyva Quill") == 0
    for handle in (chat, other, opened(anywhere, **options) if anywhere else chat):
        assert "zyzzyva" not in repr([seen(handle), whole(handle.context("Who is my doctor?"))]).lower()
        assert handle.history[0] == user("My doctor is […], in Oslo.")
        assert handle.history[4:-4] == story(130)
        assert "$4,000" in [card.value for card in handle.facts]
    other.close()
    if anywhere:
        assert "zyzzyva" not in repr(tables(anywhere))
    if anywhere and "://" not in str(anywhere):
        assert b"oslo" in file_bytes(anywhere)
        assert b"zyzzyva" not in file_bytes(anywhere)


def test_only_the_erased_passages_lose_their_vectors(opened, database, embedder):
    def stored():
        return sum(len(packed) for (packed,) in sql(database, "SELECT vectors FROM ctxlab_vectors")) // 32

    with opened(database) as chat:
        chat.extend(story())
        chat.context("Is it Alder?")
    before = stored()
    embedder.texts.clear()
    (chat := opened(database)).forget("alder")
    assert stored() == before - 2  # the passage and the question
    chat.context("Where do I work?")
    assert set(embedder.texts) - {"I work at […]."} == {"Where do I work?"}


def test_a_summary_in_flight_is_thrown_away(opened, anywhere):
    chat = opened(anywhere, summarizer=(summarizer := Quoting(held=True)), debounce=0)
    chat.extend(story())
    assert summarizer.called.wait(20)
    (opened(anywhere, debounce=0) if anywhere else chat).forget("Alder")
    summarizer.gate.set()
    chat.wait()
    assert chat.summaries
    assert any(record.discarded for record in chat.compactions)
    assert "Alder" not in repr(seen(chat))


def test_a_deleted_chat_leaves_nothing_and_its_handles_know(opened, database):
    (chat := opened(database)).extend(story(130))
    stores.delete(database, "u1")
    assert [name for name, rows in tables(database).items() if rows != "[]"] == ["ctxlab_version"]
    if "://" not in str(database):
        assert b"birch" not in file_bytes(database)
    opened(database).add(user("I am someone else."))
    assert chat.history == []
    with pytest.raises(StoreError, match="deleted"):
        chat.add(user("Hello?"))


def test_a_replaced_value_does_not_come_back(opened):
    (chat := opened()).extend(story())
    chat.forget("Birch")
    chat.forget("chess")
    assert [card.value for card in chat.facts if "Alder" in card.value or "…" in card.value] == []


def test_an_edit_outlasts_its_speakers_name_and_the_value_that_it_replaced(opened, database):
    chat = opened(database)
    chat.extend([user("I am allergic to nuts."), user("I am allergic to eggs."), user("I work at Elm.", name="Zed")])
    chat.correct("nuts", "sesame")
    chat.correct("Elm", "Fir")
    chat.forget("nuts")
    chat.forget("zed")
    assert {card.value for card in chat.facts} == {"sesame", "eggs", "Fir"}
    assert "zed" not in tables(database)["ctxlab_facts"]


def test_a_removed_card_stays_removed(opened):
    (chat := opened()).extend(story())
    chat.remove("budget")
    chat.forget("chess")
    assert "$5,000" not in [card.value for card in chat.facts]


def test_a_value_that_was_worked_out_can_be_named(opened):
    (chat := opened()).extend([user("My budget is $5,000."), assistant("Noted."), user("Actually, make it 4,000.")])
    assert [card.value for card in chat.facts] == ["$4,000"]
    chat.forget("$4,000")
    assert "4,000" not in repr(seen(chat))


def test_erasing_the_cue_does_not_uncover_the_secret(opened, database):
    (chat := opened(database)).extend([assistant("What is your password?"), user("Tr0ub4dor&3"), *chatter(30)])
    chat.forget("password")
    for handle in (chat, opened(database, window=480)):
        assert "Tr0ub4dor" not in whole(handle.context("What did I tell you first? Was it tr0ub4dor?"))


def test_a_retriever_of_ones_own_is_refilled(opened, anywhere):
    class Listing:
        def clear(self):
            self.texts = []

        def add(self, message):
            self.texts.append(message.text)

    (chat := opened(anywhere, retriever=(retriever := Listing()))).extend(story()[:2])
    chat.forget("alder")
    assert retriever.texts == ["I work at […].", "Noted."]


@pytest.mark.parametrize(
    ("wanted", "text", "left"),
    [
        ("strasse", "Große Straße 5", "Große […] 5"),
        ("abc123", "是ＡＢＣ１２３吗", "是[…]吗"),
        ("José", "JOSE\u0301 and Jose", "[…] and Jose"),
        ("o'neil", "O’Neil", "[…]"),
        ("istanbul", "İSTANBUL", "[…]"),
        ("张三", json.dumps(json.dumps("我是张三")), json.dumps(json.dumps("我是X")).replace("X", "[…]")),
        ("🙂 ok", json.dumps("🙂\tOK!"), '"[…]!"'),
        ("C:\\new", "C:\\new and C:\\\\new", "[…] and […]"),
        ("a.b", "a.b, not axb", "[…], not axb"),
        ("하", "한 하", "한 […]"),
        ("07700900123", "07700 900123, 07700-900-123 or 07700\u00a0900 123", "[…], […] or […]"),
        ("(555) 010-0177", "(555) 010-0177 or 5550100177, not 55501001778", "[…] or […], not 55501001778"),
        ("王小明", "我叫王 小明。", "我叫[…]。"),
        ("王 小明", "我叫王小明。", "我叫[…]。"),
        ("sw1a1aa", "寄到SW1A 1AA吧", "寄到[…]吧"),
        ("Mary Ann", "MaryAnn and Mary\u200bAnn", "[…] and […]"),
        ("Anna", "an nap, Joanna", "an nap, Jo[…]"),
        ("12", "1 2 12", "1 2 […]"),
    ],
)
def test_other_ways_to_write_a_text(wanted, text, left):
    assert Eraser(wanted).text(text) == left


def test_a_request_stays_valid():
    message = call("c", arguments={"phone": 5551234, "keep": 1})
    arguments = Eraser("5551234").message(message)["tool_calls"][0]["function"]["arguments"]
    assert json.loads(arguments) == {"phone": "[…]", "keep": 1}
    arguments = Eraser('"phone": 5551234').message(message)["tool_calls"][0]["function"]["arguments"]
    assert json.loads(arguments) == {"excerpt": '{[…], "keep": 1}'}
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,user2024"}}
    message = user([image], time="2024-05-24")
    for word in ("user", "2024", "image", "content"):
        assert Eraser(word).message(message) == message
    parts = [{"type": "text", "text": "Ask Zyzzyva"}, image, {"type": "text", "text": "Quill"}]
    assert Eraser("Zyzzyva Quill").message(user(parts)) == user([{"type": "text", "text": "Ask […]"}, image])


def test_blocks_stay_blocks_and_signed_thinking_goes_whole():
    def said(name):
        use = {"type": "tool_use", "id": "t", "name": "find", "input": {"type": name}}
        found = {"type": "tool_result", "tool_use_id": "t", "content": [{"type": "text", "text": name}]}
        return assistant([use]), user([found])

    eraser = Eraser("Zyzzyva")
    assert tuple(map(eraser.message, said("Zyzzyva"))) == said("[…]")
    thinking = {"type": "thinking", "thinking": "Find Zyzzyva.", "signature": "abc"}
    assert eraser.message(assistant([thinking, *said("Ana")[0]["content"]])) == said("Ana")[0]


def test_a_users_own_keys_are_data_whatever_their_names():
    def said(name):
        meta = {"detail": name, "type": name, "role": [name], "time": name, "format": {"url": name}}
        return user([{"type": "text", "text": "Hi", "meta": meta}], meta=meta, type=name, detail=name)

    assert Eraser("Zyzzyva").message(said("Zyzzyva")) == said("[…]")


@pytest.mark.parametrize("text", ["", " \n", None, 5])
def test_nothing_to_forget_is_an_error(opened, text):
    with pytest.raises(InputError):
        opened().forget(text)


@given(st.text(max_size=9), st.text("aZ0u9nßİΣςé张ﬁ한", min_size=1, max_size=5), st.text(max_size=9))
def test_an_erased_message_is_valid_and_free_of_the_text(before, wanted, after):
    text, eraser = f"{before} {wanted} {after}", Eraser(wanted)
    assert wanted not in checked(eraser.message(user(text)))["content"]
    arguments = checked(eraser.message(call("c", arguments={"": text})))["tool_calls"][0]["function"]["arguments"]
    assert wanted not in json.loads(arguments)[""]


@given(st.sampled_from(["alder", "Budget", "chess", "enjoy", "南山", "absent"]), st.integers(0, 24))
def test_a_chat_is_then_as_if_the_text_was_never_said(text, turns):
    chat, twin = small_chat(400), small_chat(400)
    chat.extend(story(turns))
    chat.forget(text)
    twin.extend(map(Eraser(text).message, story(turns)))
    assert seen(chat) == seen(twin)
