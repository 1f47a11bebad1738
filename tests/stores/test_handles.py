from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st

from ctxlab.errors import InputError
from tests.fakes.chats import call, result, small_chat, user
from tests.fakes.stores import seen, story

MESSAGES = [*story(2), call("c"), result("c"), user("Make it 4,000."), {"role": "system", "content": "Be kind."}]
STEPS = st.one_of(
    st.tuples(st.just("extend"), st.lists(st.sampled_from(MESSAGES), max_size=6) | st.just(story(12))),
    st.tuples(st.sampled_from(["pin", "remove"]), st.sampled_from(["budget", "employer"])),
    st.tuples(st.just("correct"), st.just("budget"), st.just("$700")),
    st.tuples(st.just("forget"), st.sampled_from(["birch", "$700", "chess", "kind"])),
    st.tuples(st.just("instruct"), st.sampled_from(["", "Be thorough."])),
    st.tuples(st.just("rewind"), st.integers(0, 30)),
    st.just(("reopen",)),
)


@settings(max_examples=25)
@given(
    st.lists(st.tuples(st.integers(0, 1), STEPS), min_size=4, max_size=10), st.sampled_from(["default", "on_device"])
)
def test_two_handles_act_as_one_chat_in_memory(tmp_path_factory, steps, preset):
    place = {"store": tmp_path_factory.mktemp("store") / "chat.db", "id": "u1"}
    twin, handles = small_chat(400, preset=preset), [small_chat(400, preset=preset, chat=place) for _ in range(2)]
    for number, (verb, *arguments) in steps:
        if verb == "reopen":
            handles[number].close()
            handles[number] = small_chat(400, preset=preset, system=None, chat=place)
            continue
        for chat in (twin, handles[number]):
            with suppress(InputError):  # there may be no such card or length
                getattr(chat, verb)(*arguments)
    for handle in handles:
        assert seen(handle) == seen(twin)
        handle.close()
