import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nbclient
import nbformat
import pytest

from ctxlab.engine.debounce import Debouncer
from tests.fakes.chats import chatter, user, whole
from tests.fakes.stores import Quoting, eventually, process, seen, story

LONG = 600  # seconds; a wait that must not be reached
PAST_TRIGGER = 14  # turns of chatter that fill 80% of the window, and not 120%


class Silent:
    """An extractor that finds nothing, so compaction is model-free but runs in the background."""

    def extract(self, message, previous):
        return []


def workers():
    return [thread for thread in threading.enumerate() if thread.name == "ctxlab-compaction"]


def test_a_slow_summarizer_delays_nothing_and_the_budget_holds(opened, anywhere):
    chat = opened(anywhere, summarizer=(summarizer := Quoting(held=True)), debounce=0)
    chat.extend(story())
    assert summarizer.called.wait(20)
    for message in chatter(20):
        chat.add(message)
        assert chat.context().tokens <= 500
    assert "Birch" in whole(chat.context("Where do I work?"))
    assert not chat.wait(0.01)
    assert not chat.summaries
    summarizer.gate.set()
    assert chat.wait()
    assert "they said" in whole(chat.context())
    assert not workers()


def test_a_burst_costs_one_call(opened):
    chat = opened(summarizer=(summarizer := Quoting()), debounce=LONG, max_wait=LONG)
    for message in chatter(PAST_TRIGGER + 2):
        chat.add(message)
    time.sleep(0.05)
    assert not summarizer.ranges
    chat.wait()
    assert len(summarizer.ranges) == len(chat.compactions) == 1


@pytest.mark.parametrize(("turns", "max_wait"), [(PAST_TRIGGER, 0.01), (40, LONG)], ids=["longest wait", "rewrite"])
def test_what_cuts_the_debounce_short(opened, turns, max_wait):
    (chat := opened(summarizer=Quoting(), debounce=LONG, max_wait=max_wait)).extend(chatter(turns))
    eventually(lambda: chat.summaries)


def test_each_request_restarts_the_delay():
    ran = []
    debouncer = Debouncer(lambda: ran.append(time.monotonic()), 0.2, LONG)
    for _ in range(3):
        time.sleep(0.05)
        last = time.monotonic()
        debouncer.request()
    eventually(lambda: ran and ran[-1] >= last + 0.2)


@pytest.mark.parametrize(("check", "outcomes"), [("range", [False]), ("version", [True, False])])
@pytest.mark.parametrize("change", [lambda chat: chat.add(user("More")), lambda chat: chat.pin("colour", "teal")])
def test_the_commit_check(opened, anywhere, check, outcomes, change):
    chat = opened(anywhere, summarizer=(summarizer := Quoting(held=True)), debounce=0, commit_check=check)
    chat.extend(chatter(PAST_TRIGGER))
    assert summarizer.called.wait(20)
    change(opened(anywhere, summarizer=summarizer) if anywhere else chat)
    summarizer.gate.set()
    chat.wait()
    assert [record.discarded for record in chat.compactions] == outcomes
    assert sum(record.summarizer_calls for record in chat.compactions) == len(summarizer.ranges) == len(outcomes)


def test_compaction_commits_while_a_message_comes_every_100_ms(opened):
    chat = opened(summarizer=Quoting(1.0))
    chat.extend(chatter(PAST_TRIGGER))
    for message in chatter(100):
        if chat.summaries:
            break
        chat.add(message)
        assert chat.context().tokens <= 500
        time.sleep(0.1)
    assert [record.discarded for record in chat.compactions[:1]] == [False]


@pytest.mark.parametrize(
    ("answer", "logged"),
    [
        (lambda messages: 1 / 0, "raised ZeroDivisionError"),
        (lambda messages: time.sleep(2), "no answer"),
        (lambda messages: "", "nothing"),
        (lambda messages: "\n".join(f"{m.speaker}: {m.text}" for m in messages), "echoed"),
        (lambda messages: "Goal: people keep talking about 7,312 gardens", "not in its source"),
    ],
)
def test_a_faulty_summarizer_leaves_the_model_free_result(opened, tmp_path, caplog, answer, logged):
    class Faulty:
        def summarize(self, messages, style, max_tokens):
            return answer(messages)

    chat = opened(tmp_path / "chat.db", summarizer=Faulty(), summary_timeout=0.3)
    chat.extend(story())
    chat.wait()
    assert logged in caplog.text
    assert (chat.history, chat.compactions[0].failures > 0) == (story(), True)
    assert chat.context().tokens <= 500
    twin = opened(extractor=Silent())
    twin.extend(story())
    twin.wait()
    assert chat.summaries == twin.summaries != []


@pytest.mark.parametrize("background", [True, False])
def test_two_handles_share_one_consumer(opened, database, background):
    summarizer = Quoting(0.02)
    handles = [opened(database, summarizer=summarizer, debounce=0, background=background) for _ in range(2)]

    def talk(number):
        for turn in range(25):
            handles[number].extend([user(f"My favourite number is {turn}.", name=f"P{number}"), *chatter(1)])
        handles[number].wait()

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(talk, range(2)))
    assert len(handles[0].history) == 150
    assert seen(handles[0]) == seen(handles[1]) == seen(opened(database))
    assert summarizer.read == list(range(handles[0].compactions[-1].last + 1))


def test_a_lease_holds_across_processes_and_dies_with_its_holder(opened, database):
    code = """
class Stuck:
    def summarize(self, *arguments):
        print("summarising")
        time.sleep(600)
chat = small_chat(500, chat={"store": sys.argv[1], "id": "u1", "summarizer": Stuck()})
chat.extend(chatter(30))
chat.wait()
"""
    with process(code, database) as child:
        assert child.stdout.readline() == "summarising\n"
        chat = opened(database, summarizer=(summarizer := Quoting()), embedder="none")
        chat.extend(chatter(PAST_TRIGGER))
        assert not chat.wait(0.2)
        assert not summarizer.ranges
    assert chat.wait(5)
    assert summarizer.ranges


def test_closing_finishes_a_pending_compaction(opened, anywhere):
    with opened(anywhere, summarizer=Quoting(0.02), debounce=LONG, max_wait=LONG) as chat:
        chat.extend(chatter(PAST_TRIGGER))
        started = workers()
    assert started
    assert not any(worker.is_alive() for worker in started)
    assert "they said" in whole((opened(anywhere) if anywhere else chat).context())


def test_closing_does_not_wait_out_a_hung_summarizer(opened, database, caplog):
    (chat := opened(database, summarizer=(hung := Quoting(held=True)), debounce=0)).extend(story())
    assert hung.called.wait(20)
    chat.close(0.01)
    assert "closed before its summary came" in caplog.text
    (again := opened(database, summarizer=Quoting())).extend(chatter(20))
    assert again.wait(5)  # so the lease was given up
    before = seen(again)
    hung.gate.set()
    eventually(lambda: not workers())
    assert seen(again) == before
    assert [record.summarizer_calls > 0 for record in again.compactions[:2]] == [False, True]


def test_asyncio(opened, tmp_path):
    async def talk(id):
        chat = opened(tmp_path / "chat.db", id, summarizer=Quoting(0.01), debounce=0)
        for message in chatter(20):
            chat.add(message)
            await asyncio.to_thread(chat.context)
        await asyncio.to_thread(chat.close)
        return whole(chat.context())

    async def both():
        return await asyncio.gather(talk("u1"), talk("u2"))

    assert all("they said" in prompt for prompt in asyncio.run(both()))


def test_a_jupyter_kernel_compacts_between_cells(tmp_path):
    cells = [
        "from tests.fakes.chats import *\nfrom tests.fakes.stores import *",
        f"chat = small_chat(500, chat=dict(store={str(tmp_path / 'chat.db')!r}, id=1, summarizer=Quoting(0.1)))\n"
        "chat.extend(story())",
        "eventually(lambda: chat.summaries)\nchat.close()\nprint(whole(chat.context()))",
    ]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    nbclient.execute(notebook, cwd=Path(__file__).parents[2], timeout=60)
    assert "they said" in notebook.cells[-1].outputs[0].text


def test_a_chat_in_memory_loads_no_database_library_and_does_not_hold_up_exit():
    code = """
class Stuck:
    def summarize(self, *arguments):
        time.sleep(600)
small_chat(chat={"summarizer": Stuck()}).extend(chatter(60))
print("sqlalchemy" in sys.modules)
"""
    with process(code) as child:
        assert child.communicate(timeout=30)[0] == "False\n"
