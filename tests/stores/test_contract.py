"""What holds in memory, in SQLite and in PostgreSQL alike."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from ctxlab.errors import BudgetError, InputError, StoreError
from tests.fakes.chats import assistant, call, chatter, result, user, whole
from tests.fakes.stores import Quoting, seen, story


def test_every_store_gives_the_same_chat_however_it_is_filled(opened, anywhere):
    chat, one_by_one = opened(anywhere), opened()
    chat.extend(story())
    for message in story():
        one_by_one.add(message)
    assert len(chat.compactions) > 1
    assert seen(chat) == seen(one_by_one)


def test_the_history_is_as_added(opened, anywhere):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    odd = [user("nul \0 '; DROP TABLE x; -- %s :id 🙂", mine={"a": [1.5, None]}), call("c"), result("c"), user([image])]
    (chat := opened(anywhere)).extend(odd)
    assert (opened(anywhere) if anywhere else chat).history == odd


@pytest.mark.parametrize(
    ("bad", "error"), [({"role": "robot"}, InputError), ({"role": "system", "content": "rule " * 600}, BudgetError)]
)
def test_a_refused_batch_adds_nothing(opened, anywhere, bad, error):
    chat = opened(anywhere)
    with pytest.raises(error):
        chat.extend([{"role": "system", "content": "Be kind."}, bad, user("Hello")])
    chat.add(user("Hello"))
    assert chat.context().messages[0]["content"] == "Be brief."
    assert chat.history == (opened(anywhere) if anywhere else chat).history == [user("Hello")]


def test_threads_add_to_one_chat_while_it_compacts(opened, anywhere):
    summarizer = Quoting(0.005)
    chat = opened(anywhere, summarizer=summarizer, debounce=0.001)

    def talk(name):
        for number in range(30):
            chat.add(user(f"Note {number} from {name} is about the garden.", name=name))
            assert chat.context().tokens <= 500

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(talk, "abc"))
    chat.wait()
    for name in "abc":
        assert [int(m["content"].split()[1]) for m in chat.history if m["name"] == name] == list(range(30))
    assert summarizer.read == list(range(chat.compactions[-1].last + 1))


def test_the_system_prompt_and_tools_can_be_replaced(opened, anywhere):
    tools = [{"type": "function", "function": {"name": "lookup", "description": "word " * 150}}]
    (chat := opened(anywhere)).extend(story())
    chat.instruct("Be thorough.")
    chat.instruct(tools=tools)
    with pytest.raises(BudgetError):
        chat.instruct("rule " * 400)
    for handle in (chat, opened(anywhere, system=None) if anywhere else chat):
        context = handle.context("Hello")
        assert context.messages[0]["content"].startswith("Be thorough.")
        assert chat.tokenizer.count_prompt(context.messages, tools) == context.tokens <= 500


def test_half_a_character_in_the_instructions_is_replaced(opened, anywhere):
    chat = opened(anywhere, system="Shop \ud83d", tools=[{"name": "find", "description": "\ud83d"}])
    assert (chat.system, chat.tools) == ("Shop \ufffd", [{"name": "find", "description": "\ufffd"}])


def test_one_bare_tool_is_a_list_of_one(opened):
    tool = {"type": "function", "function": {"name": "lookup"}}
    assert opened(tools=tool).tools == [tool]
    for bad in ("lookup", ["lookup"], 5, [{"function": print}]):
        with pytest.raises(InputError, match="list of JSON schemas"):
            opened(tools=bad)


def test_a_closed_chat_can_be_read_but_not_changed(opened, anywhere):
    with opened(anywhere) as chat:
        chat.extend(story())
        before = seen(chat)
    chat.close()
    assert seen(chat) == before
    for change in (lambda: chat.add(user("Hi")), lambda: chat.forget("Birch"), lambda: chat.pin("budget")):
        with pytest.raises(StoreError, match="closed"):
            change()


def test_a_deleted_chat_is_empty(opened, anywhere):
    (chat := opened(anywhere)).extend(story())
    chat.delete()
    assert chat.history == chat.facts == chat.summaries == opened(anywhere).history == []
    assert "Birch" not in whole(chat.context("Where do I work?"))


def test_a_secret_stays_in_the_log_and_the_recent_turns(opened, anywhere):
    summarizer = Quoting()
    chat = opened(anywhere, summarizer=summarizer, background=False)
    chat.extend([assistant("What is your password?"), user("Tr0ub4dor&3"), assistant("Got Tr0ub4dor&3.")])
    assert "Tr0ub4dor" in whole(chat.context())
    chat.pin("password", "Hunt3r2!x")
    chat.extend(chatter(30))
    assert "Tr0ub4dor" in chat.history[1]["content"]
    derived = repr([chat.facts, chat.summaries, summarizer.texts, whole(chat.context("What is my password?"))])
    assert "[password given]" in derived
    assert "Tr0ub4dor" not in derived
    assert "Hunt3r2" not in derived
