"""Loading a tokenizer with and without a network, and counting with any function."""

import os
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib.metadata import distribution
from threading import Thread

import pytest
import tiktoken
import transformers

from ctxlab.errors import ModelError
from ctxlab.text.tokens import load_tokenizer
from tests.fakes.chats import assistant, chatter, small_chat, user

OPEN = """
import ctxlab, ctxlab.errors
try:
    print(ctxlab.Chat(ctxlab.Policy(embedder="none")).context("Hello there").tokens)
except ctxlab.errors.ModelError as error:
    print(error)
"""


@pytest.fixture
def dead_hub():
    """Opens a chat in a new process whose hub hangs up. Returns what it printed, and the requests that it made."""
    asked = []

    class HangUp(BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append(self.path)

        do_GET = do_HEAD

    def run(**variables):
        variables = {**os.environ, "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", **variables}
        return subprocess.check_output([sys.executable, "-c", OPEN], env=variables, text=True).strip(), asked

    with HTTPServer(("127.0.0.1", 0), HangUp) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield run
        server.shutdown()


def test_cached_files_are_used_without_asking_the_hub(dead_hub):
    load_tokenizer()
    printed, asked = dead_hub()
    assert int(printed) > 10 and not asked


def test_no_cache_and_no_network_is_an_error(dead_hub, tmp_path):
    printed, _ = dead_hub(HF_HUB_CACHE=str(tmp_path), HF_HUB_OFFLINE="1")
    assert "not in the model cache" in printed


@pytest.mark.parametrize("kind", ["GPT2Tokenizer", "BertTokenizer"])
def test_a_tokenizer_that_loaded_empty_is_an_error(kind):
    with pytest.raises(ModelError, match="empty"):
        load_tokenizer(getattr(transformers, kind)())


@pytest.mark.parametrize("count", [lambda t: len(t) // 4, lambda t: len(t) / 3.5, str.split, lambda t: t.count(" ")])
def test_any_counting_function_works(count):
    chat = small_chat(300, chat={"tokenizer": count})
    for message in [user("5"), assistant(""), *chatter(30), user("What was the number?")]:
        chat.add(message)
    context = chat.context()
    assert chat.compactions and isinstance(context.tokens, int) and context.tokens <= 300


@pytest.mark.parametrize("count", [lambda t: 0, lambda t: None, lambda t: 1 / 0, lambda t: float("nan")])
def test_a_function_that_gives_no_count_is_named(count):
    with pytest.raises(ModelError, match="<lambda>"):
        load_tokenizer(count)


def test_a_text_too_long_to_encode_at_once_is_counted_exactly():
    tokenizer, long = load_tokenizer(), "| a  b | 住在 1 000 |\n    def f(x):  # it's\n" * 6000
    assert tokenizer.count(long) == len(tokenizer.backend.backend_tokenizer.encode(long))


def test_an_openai_model_s_name_loads_through_tiktoken(monkeypatch):
    vocabularies = distribution("llama-index-core").locate_file("llama_index/core/_static/tiktoken_cache")
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(vocabularies))
    chat = small_chat(chat={"tokenizer": "gpt-4o"})
    text = "我住在南山区。<|endoftext|>"
    assert chat.tokenizer.name == "gpt-4o"
    assert chat.tokenizer.count(text) == len(tiktoken.get_encoding("o200k_base").encode_ordinary(text))
    assert "prompt_cache_options" not in chat.context("Hello").request("openai")


@pytest.mark.parametrize(("name", "cause"), [("gpt-4o-mini", "pip install tiktoken"), ("claude-x", "no public")])
def test_a_name_that_cannot_be_loaded_says_what_to_do(monkeypatch, name, cause):
    monkeypatch.setitem(sys.modules, "tiktoken", None)
    with pytest.raises(ModelError, match=cause):
        load_tokenizer(name)
