from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxlab.engine.checkpoints import SPACING, Checkpoints
from ctxlab.engine.state import ChatState
from ctxlab.errors import InputError, StoreError
from ctxlab.fsm import Machine
from ctxlab.layers.log import Log
from tests.fakes.chats import assistant, call, chatter, result, small_chat, user, whole
from tests.fakes.stores import Quoting, seen, sql, story, tables

MACHINE = Machine.default().extend(slots=[{"name": "city", "pattern": r"in (Oslo|Rome)"}])
MESSAGES = [
    *story(2),
    call("a", "b"),
    result("a"),
    result("b"),
    user("Make it 4,000.", name="Ana"),
    user("I live in Oslo."),
    user("我住在南山区。"),
    {"role": "system", "content": "Be kind."},
]
STEPS = st.one_of(
    st.tuples(st.just("extend"), st.lists(st.sampled_from(MESSAGES), min_size=1, max_size=6)),
    st.tuples(st.just("extend"), st.sampled_from([story(12), story(34)])),
    st.tuples(st.sampled_from(["pin", "remove"]), st.sampled_from(["budget", "employer"])),
    st.tuples(st.just("pin"), st.just("budget"), st.just("$700")),
)
DROPPED = [user("My doctor is Zyzzyva Quill. I live in Rome."), assistant("Shall I ring Zyzzyva Quill?")]


def play(chat, steps, stop=None):
    """Take the steps, but stop before the message that would be one more than `stop`."""
    for verb, *arguments in steps:
        if verb == "extend" and stop is not None and len(arguments[0]) > (room := stop - len(chat.history)):
            return chat.extend(arguments[0][:room])
        with suppress(InputError):  # there may be no such card
            getattr(chat, verb)(*arguments)
    return None


@settings(max_examples=30)
@given(st.lists(STEPS, min_size=2, max_size=7), st.lists(STEPS, max_size=2), st.data())
def test_a_rewound_chat_equals_one_that_stopped_there(tmp_path_factory, before, after, data):
    preset, written, stored = (data.draw(st.sampled_from(each)) for each in (["default", "service"], [0, 1], [0, 1]))
    options = {"machine": MACHINE, "summarizer": Quoting() if written else None}
    place = {"store": tmp_path_factory.mktemp("store") / "chat.db", "id": "u1"} if stored else {}
    chat, twin = (small_chat(400, preset=preset, background=False, chat=options | more) for more in (place, {}))
    play(chat, before)
    size = len(chat.history) - data.draw(st.integers(0, len(chat.history)))
    chat.rewind(size)
    play(twin, before, size)
    assert seen(chat) == seen(twin)
    play(chat, after)
    play(twin, after)
    assert seen(chat) == seen(twin)
    chat.close()
    if stored:
        with small_chat(400, preset=preset, background=False, chat=options | place) as again:
            assert seen(again) == seen(twin)


def test_every_length_of_a_chat_can_be_gone_back_to():
    said = [MESSAGES[-1], *MESSAGES, *story(26), *MESSAGES]
    chat, twin, expected = small_chat(400), small_chat(400), []
    for message in said:
        expected.append(seen(twin))
        twin.add(message)
    chat.extend(said)
    while expected:
        chat.rewind(len(expected) - 1)
        assert seen(chat) == expected.pop()


def test_other_handles_and_the_store_keep_no_trace(opened, database):
    options = {"machine": MACHINE, "window": 2000}
    chat, twin = opened(database, **options), opened(**options)
    twin.extend(story(130))
    chat.extend([*story(130), *DROPPED, *chatter(60)])
    chat.pin("friend", "Zyzzyva Quill")
    assert "Zyzzyva" in whole(chat.context("Is it Zyzzyva?"))
    other = opened(database, **options)
    other.context("Is it Zyzzyva Quill?")
    assert "zyzzyva" in tables(database)["ctxlab_snapshots"]
    chat.rewind(len(story(130)))
    assert other.history == story(130)
    other.close()
    assert "zyzzyva" not in repr(tables(database))
    assert seen(chat) == seen(other) == seen(opened(database, **options)) == seen(twin)


def test_the_dropped_messages_lose_their_vectors(opened, database):
    def digests():
        rows = sql(database, "SELECT digests FROM ctxlab_vectors WHERE NOT query")
        return {bytes(packed[at : at + 12]) for (packed,) in rows for at in range(0, len(packed), 12)}

    with opened(database) as chat:
        chat.extend(story())
        chat.context("Where do I work?")
    before = digests()
    with opened(database) as chat:
        chat.extend([*DROPPED, *chatter(10)])
        chat.context("Who is Zyzzyva?")
    assert digests() > before
    opened(database).rewind(len(story()))
    assert digests() <= before
    assert sql(database, "SELECT count(*) FROM ctxlab_vectors WHERE query") == [(0,)]


def test_nothing_is_read_again_and_little_is_replayed(opened, anywhere, embedder, monkeypatch):
    (chat := opened(anywhere, window=2000)).extend(story(200))
    chat.context("Where do I work?")
    if anywhere:
        chat.close()
        (chat := opened(anywhere, window=2000)).context("Where do I work?")
    embedder.texts.clear()
    replayed, append = [], Log.append
    monkeypatch.delattr(ChatState, "read")
    monkeypatch.setattr(Log, "append", lambda log, *added: replayed.append(added) or append(log, *added))
    chat.rewind(len(story(200)) - 2)
    assert 0 < len(replayed) < 2 * SPACING
    assert "Birch" in whole(chat.context("Where do I work?"))
    assert set(embedder.texts) <= {"Where do I work?"}


def test_a_summary_in_flight_is_thrown_away(opened, anywhere):
    chat = opened(anywhere, summarizer=(summarizer := Quoting(held=True)), debounce=0)
    chat.extend(story())
    assert summarizer.called.wait(20)
    (opened(anywhere, debounce=0) if anywhere else chat).rewind(0)
    chat.extend(chatter(40))
    summarizer.gate.set()
    chat.wait()
    assert chat.summaries
    assert "Alder" not in repr(seen(chat))


def test_written_summaries_outlast_a_rewind_after_the_chat_was_derived_again(opened, anywhere):
    options = {"summarizer": (summarizer := Quoting()), "background": False, "window": 2000}
    options |= {"global_summary": False, "max_anchors": 30}
    (chat := opened(anywhere, **options)).extend([*story(70), *DROPPED, *chatter(40)])
    assert chat.compactions[0].at < len(story(70)) < chat.compactions[-1].at
    chat.forget("Alder")
    summarizer.ranges.clear()
    chat.rewind(len(story(70)))
    assert "they said" in repr(chat.summaries)
    assert chat.summaries[-1].last == chat.compactions[-1].last
    assert "Zyzzyva" not in repr(seen(chat))
    assert not summarizer.ranges
    if anywhere:
        assert seen(opened(anywhere, **options)) == seen(chat)


def test_forgetting_what_was_never_said_keeps_the_way_back(opened, database):
    opened(database).extend(story())
    (chat := opened(database)).forget("absent")
    chat.rewind(40)
    (twin := opened()).extend(story()[:40])
    assert seen(chat) == seen(twin)


def test_a_retriever_of_ones_own_is_refilled(opened):
    class Listing(list):
        add = list.append

        def __bool__(self):
            return True

    (chat := opened(retriever=(retriever := Listing()))).extend(story()[:4])
    chat.rewind(1)
    assert [message.text for message in retriever] == ["I work at Alder."]


@pytest.mark.parametrize("n", [-1, 5, 1.0, True, "2", None])
def test_a_bad_length_changes_nothing(opened, tmp_path, n):
    for chat in (opened(), opened(tmp_path / "chat.db")):
        chat.extend(story()[:4])
        with pytest.raises(InputError, match="number of messages to keep"):
            chat.rewind(n)
        assert chat.history == story()[:4]
        chat.close()
        with pytest.raises(StoreError, match="closed"):
            chat.rewind(1)


def test_a_checkpoint_is_never_much_further_back_than_the_rewind():
    checkpoints, size = Checkpoints(), 100_000
    for messages in range(size):
        checkpoints.offer(messages, Log("", None))
    found = {kept: checkpoints.latest(kept).messages for kept in range(0, size, 97)}
    assert all(kept - start <= SPACING + 2 * (size - kept) for kept, start in found.items())
    assert len(set(found.values())) < 30
