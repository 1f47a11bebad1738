import json
import pickle
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
import torch
from transformers import AutoModelForCausalLM

from ctxlab.errors import BudgetError, ModelError
from ctxlab.models import Endpoint, Local, resolve
from ctxlab.models.footprint import kv_bytes, weight_bytes
from tests.fakes.models import SMALL

RULES = {"role": "system", "content": "You are a concise assistant. The user's cat is called Miso."}
CAPITAL = [RULES, {"role": "user", "content": "What is the capital of France?"}]
CAT = [RULES, {"role": "user", "content": "What is my cat called?"}]


@pytest.fixture
def model():
    return Local(SMALL, "fp32", "cpu")


def stock(dtype):
    return AutoModelForCausalLM.from_pretrained(SMALL, dtype=dtype)


def test_cached_replies_equal_transformers_own_uncached_ones(model):
    reference, messages, reused = stock(torch.float32), [RULES], []
    for question in ("Name a colour.", "And a fruit?"):
        messages.append({"role": "user", "content": question})
        reply, ids = model.complete(messages, max_tokens=6), model.encode(messages)
        expected = reference.generate(torch.tensor([ids]), max_new_tokens=6, do_sample=False)[0, len(ids) :]
        assert reply.text == model.tokenizer.backend.decode(expected, skip_special_tokens=True)
        assert reply.prompt_tokens == model.tokenizer.count_prompt(messages)
        assert 0 < reply.first_token_s <= reply.total_s
        reused.append(reply.prompt_tokens - reply.prefilled_tokens)
        messages.append({"role": "assistant", "content": reply.text})
    assert reused[0] == 0
    assert reused[1] >= len(model.encode(messages[:2]))


def test_a_batch_gives_the_same_replies_and_reads_the_shared_start_once(model):
    alone = [replace(model).complete(prompt, max_tokens=8) for prompt in (CAPITAL, CAT)]
    together = model.complete_all([CAPITAL, CAT], max_tokens=8)
    assert [(r.text, r.reply_tokens, r.truncated) for r in together] == [
        (r.text, r.reply_tokens, r.truncated) for r in alone
    ]
    assert sum(reply.prefilled_tokens for reply in together) < alone[0].prompt_tokens + 15
    assert model.complete(CAPITAL, max_tokens=2).truncated


def test_a_downloaded_model_loads_without_the_network(monkeypatch):
    attempts = []
    monkeypatch.setattr(socket.socket, "connect", lambda _, address: attempts.append(address))
    model = Local(SMALL, "int8", "cpu", compute="fp32")
    assert model.config.model_type == "llama"
    assert model.info()["hub_kernels"] is False
    assert not attempts
    model.unload()


def test_prefill_leaves_only_the_question_to_read(model):
    assert model.prefill([RULES]) > 20
    reply = model.complete(CAPITAL, max_tokens=10)
    assert "Paris" in reply.text
    assert reply.prefilled_tokens < reply.prompt_tokens - 20
    assert model.complete(CAPITAL, max_tokens=1).prefilled_tokens == 1


def test_interleaved_abandoned_and_threaded_calls_do_not_disturb_each_other(model):
    alone = [replace(model).complete(prompt, max_tokens=5).text for prompt in (CAPITAL, CAT)]
    assert alone[0] != alone[1]
    paused = model.stream(CAPITAL, max_tokens=5)
    first = next(paused)
    next(model.stream(CAT))
    assert model.complete(CAT, max_tokens=5).text == alone[1]
    assert first + "".join(paused) == alone[0]
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(lambda prompt: model.complete(prompt, max_tokens=5).text, (CAPITAL, CAT))) == alone


def test_a_stream_never_splits_a_character(model):
    schema = {"const": "南山🙂"}
    assert json.loads(model.complete(CAT, max_tokens=16, schema=schema).text) == "南山🙂"


def test_a_schema_shapes_the_reply(model):
    schema = {"type": "object", "properties": {"city": {"enum": ["Rome", "Paris"]}}, "required": ["city"]}
    reply = model.complete(CAPITAL, schema=schema | {"additionalProperties": False})
    assert json.loads(reply.text) == {"city": "Paris"}
    with pytest.raises(ModelError, match="schema"):
        model.complete(CAPITAL, schema={"type": "colour"})


def test_score_agrees_with_greedy_decoding(model):
    text = model.complete(CAPITAL, max_tokens=6).text
    start, _, answer = text.partition(" ")
    gold, log_p = model.score(CAPITAL, f" {answer}", start=start)
    assert log_p.argmax(-1).tolist() == gold
    with pytest.raises(ModelError, match="new token"):
        model.score(CAPITAL, "is", start="Par")


def divergence(expected, found):
    return torch.nn.functional.kl_div(found.log_softmax(-1), expected.softmax(-1), reduction="batchmean").item()


@pytest.mark.parametrize(
    ("precision", "dtype", "limit"), [("fp16", torch.float16, 2e-4), ("bf16", torch.bfloat16, 1e-2)]
)
def test_half_precisions_agree_with_transformers_own_kernels(precision, dtype, limit):
    model = Local(SMALL, precision, "cpu")
    ids = model.encode(CAT)
    with torch.inference_mode():
        expected = stock(dtype)(torch.tensor([ids])).logits[0, -16:].float()
    with model.cache() as cache:
        assert divergence(expected, cache.read(ids, keep=16).logits) < limit
        assert cache.bytes == kv_bytes(SMALL, len(ids), precision)
    model.unload()


def test_nf4_is_really_quantised_and_says_so(model):
    small = Local(SMALL, "nf4", "cpu", compute="fp16")
    info = small.info()
    assert (info["precision"], info["compute"], len(info["revision"])) == ("nf4", "fp16", 40)
    assert "bitsandbytes" in info["versions"]
    assert info["weight_bytes"] == pytest.approx(weight_bytes(SMALL, "nf4"), rel=0.07)
    assert info["weight_bytes"] < model.info()["weight_bytes"] / 4
    assert "Paris" in small.complete(CAPITAL, max_tokens=10).text
    assert abs(small.score(CAT, "Miso")[1] - model.score(CAT, "Miso")[1]).mean() > 0.1
    small.unload()


def test_a_used_model_pickles_as_its_description(model):
    model.prefill([RULES])
    assert len(saved := pickle.dumps(model)) < 300
    assert pickle.loads(saved) == model


def test_describing_a_model_imports_no_runtime():
    code = "import sys, ctxlab.models as m; m.Local(); print({'torch', 'transformers', 'openai'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_names_resolve():
    assert resolve("a/b@nf4") == Local("a/b", "nf4")
    assert resolve("a/b") is resolve("a/b")
    assert resolve("me@work/model") == Local("me@work/model")
    assert resolve("qwen:7b@http://127.0.0.1:9/v1") == Endpoint("qwen:7b", "http://127.0.0.1:9/v1")


@pytest.mark.parametrize(
    ("attempt", "says"),
    [
        (lambda: resolve(f"{SMALL}@fp17"), "did you mean 'fp16'"),
        (lambda: Local(SMALL, "int4"), "nf4"),
        (lambda: Local(SMALL, "fp32", compute="fp16"), "quantised"),
        (lambda: Local(SMALL, device="cuda:99").identity(), "not available"),
        (lambda: Local(SMALL, device="gpu").identity(), "unknown device"),
        (lambda: Local(SMALL).encode([{"role": "user", "content": [{"type": "image_url"}]}]), "image"),
        (lambda: Local(SMALL, "fp32").complete([]), "at least one message"),
    ],
)
def test_what_cannot_run_is_an_error(attempt, says):
    with pytest.raises(ModelError, match=says):
        attempt()


def test_a_folder_without_a_model_is_an_error(tmp_path):
    with pytest.raises(ModelError, match="cannot load"):
        Local(tmp_path).identity()


def test_a_prompt_past_the_window_is_refused(model):
    with pytest.raises(BudgetError, match=r"9,0\d\d tokens .* 8,192"):
        model.complete([{"role": "user", "content": "word " * 9000}])
