import json
import pickle
import threading
import time
import traceback

import pytest

import ctxlab
from ctxlab.errors import BudgetError, ModelError
from ctxlab.models import Endpoint, Local
from tests.fakes.models import SMALL, serving

HELLO = [{"role": "user", "content": "What is the capital of France?", "time": "2024-05-24"}]
KEY = "made-up-key-for-tests"


def test_a_real_server_replies_as_the_local_model_does(real_server):
    served, local = (model.complete(HELLO, max_tokens=8) for model in (real_server, Local(SMALL, "fp32")))
    assert "Paris" in served.text
    assert (served.text, served.prompt_tokens) == (local.text, local.prompt_tokens)
    assert 0 < served.first_token_s < served.total_s


def test_a_chat_turn_streams_from_a_real_server(real_server):
    with ctxlab.Chat(ctxlab.Policy(window=512, reply=6, embedder="none"), tokenizer=real_server.tokenizer) as chat:
        pieces = list(chat.stream("What is the capital of France?", real_server))
        assert len(pieces) > 1
        assert chat.history[-1]["content"] == "".join(pieces)


def test_latency_times_a_real_server(real_server):
    result = ctxlab.latency(real_server, lengths=[128], repeats=1)
    assert list(result.table().precision) == ["served"]
    assert 100 < result.df.prompt_tokens[0] <= 112
    assert list(result.figures()) == ["latency_first_token", "latency_decode"]


def test_failures_are_retried_a_bounded_number_of_times():
    with serving(lambda request, number: request.fail(503) if number < 3 else request.say("ok")) as (url, requests):
        assert Endpoint("m", url, retries=2).complete(HELLO).text == "ok"
        assert requests[0].body["messages"] == [{"role": "user", "content": HELLO[0]["content"]}]
    with serving(lambda request, _: request.fail(429)) as (url, requests), pytest.raises(ModelError, match="429"):
        Endpoint("m", url, retries=1).complete(HELLO)
    assert len(requests) == 2


def silent(request, _):
    time.sleep(1)


def stalls(request, _):
    request.start()
    request.chunk("Par")
    time.sleep(1)


def breaks_off(request, _):
    request.start()
    request.chunk("Par")


def garbles(request, _):
    request.start()
    request.wfile.write(b"data: {oops\n\n")


def calls_a_tool(request, _):
    request.start()
    request.chunk(finish="tool_calls")


@pytest.mark.parametrize(
    ("respond", "says"),
    [
        (silent, "timed out"),
        (stalls, "timed out"),
        (breaks_off, "ended before"),
        (garbles, "m at"),
        (calls_a_tool, "tool"),
    ],
)
def test_a_broken_reply_is_an_error(respond, says):
    with serving(respond) as (url, _), pytest.raises(ModelError, match=says):
        Endpoint("m", url, timeout=0.3, retries=0).complete(HELLO)


def test_the_key_goes_to_the_server_and_nowhere_else(monkeypatch):
    monkeypatch.setenv("CTXLAB_API_KEY", KEY)
    with serving(lambda request, _: request.fail(401, f"wrong key {KEY}")) as (url, requests):
        model = Endpoint("m", url)
        with pytest.raises(ModelError, match="401") as raised:
            model.complete(HELLO)
    assert [request.headers["Authorization"] for request in requests] == [f"Bearer {KEY}"]
    shown = [*traceback.format_exception(raised.value), repr(model), json.dumps(model.info()), str(pickle.dumps(model))]
    assert KEY not in "".join(shown)


def test_openai_credentials_are_not_sent_to_another_server(monkeypatch):
    for variable in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(variable, KEY)
    with serving(lambda request, _: request.say("ok")) as (url, requests):
        Endpoint("m", url).complete(HELLO)
        assert KEY not in str(requests[0].headers)
        Endpoint("m", url, key_env="OPENAI_API_KEY").complete(HELLO)
        assert KEY in requests[1].headers["Authorization"]


def test_prompts_run_concurrently_and_return_in_order():
    together = threading.Barrier(3, timeout=10)

    def respond(request, _):
        together.wait()
        request.say(request.body["messages"][0]["content"])

    with serving(respond) as (url, _):
        replies = Endpoint("m", url, concurrency=3).complete_all([[{"role": "user", "content": n}] for n in "abcdef"])
    assert [reply.text for reply in replies] == list("abcdef")


def test_the_servers_own_counts_and_a_schema_are_used():
    usage = {"prompt_tokens": 50, "completion_tokens": 2, "prompt_tokens_details": {"cached_tokens": 30}}
    with serving(lambda request, _: request.say("{}", usage=usage)) as (url, requests):
        reply = Endpoint("m", url).complete(HELLO, schema={"type": "object"})
    assert (reply.prompt_tokens, reply.prefilled_tokens, reply.reply_tokens) == (50, 20, 2)
    assert requests[0].body["response_format"]["json_schema"]["schema"] == {"type": "object"}


def test_a_prompt_past_the_window_is_never_sent():
    with serving(lambda request, _: request.say("ok")) as (url, requests), pytest.raises(BudgetError):
        Endpoint("m", url, window=20).complete(HELLO)
    assert not requests


@pytest.mark.parametrize("url", ["localhost:8000", f"http://me:{KEY}@127.0.0.1/v1", f"http://127.0.0.1/v1?key={KEY}"])
def test_a_bad_address_is_refused_without_being_repeated(url):
    with pytest.raises(ModelError, match="base_url") as raised:
        Endpoint("m", url)
    assert KEY not in str(raised.value)
