import json
import os
import subprocess
import sys
from contextlib import closing

import pytest

import ctxlab
from ctxlab.errors import CtxlabError, PolicyError
from ctxlab.lab.compare.trial import Trial
from ctxlab.lab.data import Question, Sample
from ctxlab.lab.strategies import PEERS, Setting, resolve
from ctxlab.text.embeddings import load_embedder
from ctxlab.text.tokens import load_tokenizer
from tests.fakes.models import SMALL, Scripted

BUDGET = 500
CODE = "The locker code at the swimming pool is 4821."
ASK = {"role": "user", "content": "What is the locker code at the swimming pool?"}
SUMMARISING = ("langchain_summary", "langmem")


def exchange(user, reply):
    return [{"role": "user", "content": user}, {"role": "assistant", "content": reply}]


STORY = exchange(CODE, "Noted.") + [
    message
    for walk in range(25)
    for message in exchange(
        f"Walk {walk} was grey and windy, and the path was muddy.", f"Boots would help on walk {walk}."
    )
]


@pytest.fixture(autouse=True)
def _own_folders(tmp_path, monkeypatch):
    monkeypatch.setenv("MEM0_DIR", str(tmp_path / "mem0"))
    monkeypatch.setenv("CTXLAB_CACHE", str(tmp_path / "cache"))


def peer(name):
    strategy = resolve(name)
    if name in SUMMARISING:
        strategy.model, strategy.summary_tokens = Scripted(lambda *_: "They spoke of walks."), 32
    return strategy


@pytest.mark.parametrize("name", PEERS)
def test_each_peer_keeps_the_budget_and_only_retrievers_find_an_early_message(name):
    sample = Sample(id="walks", messages=STORY, questions=[Question(text=ASK["content"], answers="4821", evidence=0)])
    question, replay = Trial(sample, peer(name), BUDGET, replay=True).run()
    assert question["status"] == replay["status"] == "ok"
    assert replay["prompt_tokens"] > 0.4 * BUDGET
    assert question["evidence_recall"] == (name in ("llamaindex", "mem0"))
    assert (replay.get("summary_calls_per_100_turns", 0) > 0) == (name in SUMMARISING)


@pytest.mark.parametrize("name", PEERS)
def test_a_question_is_not_remembered_and_tool_calls_and_chinese_pass(name):
    call = {"id": "c", "type": "function", "function": {"name": "weather", "arguments": "{not json"}}
    messages = [
        {"role": "system", "content": "Be brief."},
        *STORY[:40],
        {"role": "user", "content": "南山区的天气怎么样？"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": "晴"},
    ]
    setting = Setting(BUDGET, load_tokenizer())
    with closing(peer(name).started(setting)) as running:
        assert running.prompt(ASK)[-1]["content"].endswith(ASK["content"])
        for message in messages:
            running.add(message)
        first = running.prompt(ASK)
        running.prompt({"role": "user", "content": "What about zebras?"})
        assert running.prompt(ASK) == first == running.turn(ASK)
    assert first[0] == messages[0] and setting.count(first) <= BUDGET


@pytest.mark.parametrize("name", SUMMARISING)
def test_the_summariser_reads_what_leaves_and_its_summary_is_sent(name):
    strategy = peer(name)
    running = strategy.started(Setting(BUDGET, load_tokenizer()))
    for message in STORY:
        running.add(message)
    assert CODE in json.dumps(strategy.model.asked[0]["messages"])
    assert "They spoke of walks." in running.prompt(ASK)[0]["content"]


@pytest.mark.parametrize("name", SUMMARISING)
def test_a_real_model_named_in_the_options_writes_the_summary(name):
    running = resolve(f"{name}:model={SMALL},summary_tokens=4").started(Setting(150, load_tokenizer()))
    for message in STORY[:10]:
        running.add(message)
    heading, _, summary = running.prompt(ASK)[0]["content"].partition(":")
    assert "summary of the conversation" in heading.lower() and summary.strip()
    assert running.counts()["summary_calls"] > 0


def test_left_to_itself_llamaindex_overruns():
    sample = Sample(id="walks", messages=STORY, questions=[Question(text=ASK["content"], evidence=0)])
    result = ctxlab.compare([sample], ["llamaindex:fit=false"], model=None, window=BUDGET, progress=False)
    assert list(result.df["status"]) == ["overrun"]


@pytest.mark.parametrize("name", ["llamaindex:recent=0", "langchain_summary:keep=1", "mem0:infer=true", "langmen"])
def test_bad_options_are_named(name):
    with pytest.raises(PolicyError, match=r"recent|keep|infer|langmem"):
        resolve(name)


def test_a_missing_library_names_the_extra(monkeypatch):
    monkeypatch.delitem(sys.modules, "ctxlab.lab.peers.llamaindex", raising=False)
    monkeypatch.setitem(sys.modules, "llama_index.core.async_utils", None)
    with pytest.raises(CtxlabError, match=r"\[peers\]"):
        resolve("llamaindex")


WATCHED = """
import json, sys
sys.modules["torch"] = None
tried = []

def watch(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto", "urllib.Request"):
        tried.append(event)
        raise OSError("this test has no network")

sys.addaudithook(watch)
from contextlib import closing, suppress
from ctxlab.lab.strategies import PEERS, Setting
from ctxlab.text.tokens import load_tokenizer
from tests.peers.test_peers import ASK, STORY, peer

for name in PEERS:
    with closing(peer(name).started(Setting(300, load_tokenizer()))) as running:
        for message in STORY[:30]:
            running.add(message)
        running.prompt(ASK)
import atexit
atexit._run_exitfuncs()  # where telemetry would be flushed
by_peers = list(tried)
import socket
with socket.create_server(("127.0.0.1", 0)) as own, socket.socket() as client, suppress(OSError):
    client.connect(own.getsockname())
print(json.dumps([by_peers, tried[len(by_peers):]]))
"""


def test_no_peer_opens_a_connection(pytestconfig):
    load_tokenizer(), load_tokenizer(SMALL), load_embedder().embed(["So that the models are on disk."])
    environment = {**os.environ, "HF_HUB_OFFLINE": "1"}
    environment.pop("MEM0_TELEMETRY", None)
    command = [sys.executable, "-c", WATCHED]
    done = subprocess.run(command, env=environment, cwd=pytestconfig.rootpath, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == [[], ["socket.connect"]]  # the second shows that the watch works


def test_mem0_still_heeds_the_mark_that_keeps_it_from_loading_fastembed():
    running = resolve("mem0").told(Setting(500, load_tokenizer(len)), [{"role": "user", "content": "Hello"}])
    store = running.memory.vector_store
    assert store._get_bm25_encoder() is None
    store._bm25_encoder = marker = object()
    assert store._get_bm25_encoder() is marker
    store._bm25_encoder = False
    running.close()
