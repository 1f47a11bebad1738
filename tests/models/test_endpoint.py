import json
import pickle
import threading
import time
import traceback

import pytest

import ctxlab
from ctxlab.errors import BudgetError, ModelError
from ctxlab.models import Endpoint, Local
from ctxlab.models.base import NoAnswerError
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


def delta(request, finish=None, **fields):
    chunk = {"choices": [{"index": 0, "delta": fields, "finish_reason": finish}]}
    request.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())


def test_fields_that_the_server_refuses_are_dropped_for_good():
    def respond(request, _):
        if "max_tokens" in request.body:
            request.fail(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        elif "temperature" in request.body:
            request.fail(400, "Unsupported value: 'temperature' does not support 0 with this model.")
        else:
            request.say("Paris")

    with serving(respond) as (url, requests):
        model = Endpoint("m", url)
        assert [model.complete(HELLO, max_tokens=9).text for _ in range(2)] == ["Paris"] * 2
        assert (len(requests), requests[-1].body["max_completion_tokens"]) == (4, 9)
        with pytest.raises(ModelError, match="'temperature' does not support"):  # the user's own choice stands
            Endpoint("m", url, request_options={"temperature": 0}).complete(HELLO)


@pytest.mark.parametrize(("style", "needs"), [("field", 100), ("tags", 100), ("hidden", 100), ("hidden", 31)])
def test_a_model_that_reasons_gets_room_and_only_its_answer_is_returned(style, needs):
    def respond(request, _):
        room = request.body["max_tokens"] - needs
        request.start()
        if style == "field":
            delta(request, reasoning_content="Lyon?")
        for piece in ("\n<th", "ink>Lyon?", *("</thi", "nk>", "\n\n") * (room > 0)) * (style == "tags"):
            request.chunk(piece)
        for piece in ("Par", "is")[: max(0, room)]:
            request.chunk(piece)
        usage = {"prompt_tokens": 40, "completion_tokens": 9, "completion_tokens_details": {"reasoning_tokens": needs}}
        request.chunk(finish="stop" if room > 1 else "length", usage=usage if style == "hidden" else None)

    with serving(respond) as (url, requests):
        model = Endpoint("m", url)
        replies = [model.complete(HELLO, max_tokens=32) for _ in range(2)]
        assert [(reply.text, reply.truncated) for reply in replies] == [("Paris", False)] * 2
        assert [request.body["max_tokens"] for request in requests] == [32, 32 + 4096, 32 + 4096]
        with pytest.raises(NoAnswerError, match="all 18 tokens on reasoning"):
            Endpoint("m", url, reasoning_tokens=10).complete(HELLO, max_tokens=8)


@pytest.mark.parametrize(
    ("fields", "says"),
    [
        ({"refusal": "I cannot.", "finish": "stop"}, "refused to answer"),
        ({"content": "Par", "finish": "content_filter"}, "content filter"),
        ({"content": " ", "finish": "stop"}, "empty"),
    ],
)
def test_a_refused_or_empty_reply_is_no_answer(fields, says):
    def respond(request, _):
        request.start()
        delta(request, **fields)

    with serving(respond) as (url, _), pytest.raises(NoAnswerError, match=says):
        Endpoint("m", url).complete(HELLO)


def test_a_cut_reply_is_marked():
    with serving(lambda request, _: (request.start(), request.chunk("<", "length"))) as (url, _):
        reply = Endpoint("m", url).complete(HELLO)
    assert (reply.text, reply.truncated) == ("<", True)


@pytest.mark.parametrize(("text", "honest"), [("The heron nests here. " * 600, 3000), ("苍鹭在这里筑巢。" * 300, 1400)])
def test_a_prompt_that_the_server_cut_is_an_error_and_a_better_tokenizer_is_not(text, honest):
    def respond(request, number):
        request.say("ok", usage={"prompt_tokens": honest if number == 1 else honest // 4, "completion_tokens": 1})

    with serving(respond) as (url, _):
        assert Endpoint("m", url).complete([{"role": "user", "content": text}]).text == "ok"
        with pytest.raises(ModelError, match="has cut the prompt"):
            Endpoint("m", url).complete([{"role": "user", "content": text}])


def test_options_reach_the_server_and_the_key_of_cached_answers():
    options = {"request_options": {"seed": 7, "temperature": None}, "template_options": {"enable_thinking": False}}
    with serving(lambda request, _: request.say("ok")) as (url, requests):
        (model := Endpoint("m", url, **options)).complete(HELLO)
    body = requests[0].body
    assert (body["seed"], body["chat_template_kwargs"], "temperature" in body) == (7, {"enable_thinking": False}, False)
    assert pickle.loads(pickle.dumps(model)).identity() == model.identity() != Endpoint("m", url).identity()
    for bad in ({"stream": False}, {"seed": print}, "seed=7"):
        with pytest.raises(ModelError, match="request_options"):
            Endpoint("m", url, request_options=bad)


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
