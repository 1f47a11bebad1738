"""Decoding by replay. Without a GPU, a trace stands in for the CUDA graph: it too fixes shapes and Python's choices."""

import copy

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx
from transformers import AutoConfig, AutoModelForCausalLM

from ctxlab.models import attention, graph, kv

SIZES = {"hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4, "head_dim": 16}
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU"))]


def traced(run, inputs):
    """Tracing fails if the pass reads a value back from the device, as a capture would."""
    recorded = make_fx(lambda given: run(given))(inputs)

    def replay():
        with torch.inference_mode():
            return recorded(inputs)

    return replay


def networks(kind, device="cpu", **more):
    torch.manual_seed(0)
    config = AutoConfig.for_model(kind, **SIZES, num_key_value_heads=2, vocab_size=32, initializer_range=0.2, **more)
    fast = copy.deepcopy(stock := AutoModelForCausalLM.from_config(config).eval())
    attention.use_attention(fast)
    return stock, fast.to(device)


@pytest.fixture
def captures(monkeypatch):
    made = []

    def counted(capture):
        return lambda *given: made.append(capture(*given)) or made[-1]

    monkeypatch.setattr(graph, "CAPTURES", {"cpu": counted(traced), "cuda": counted(graph.capture_cuda)})
    monkeypatch.setattr(kv, "GROWTH", 8)
    return made


def assert_decodes_as_if_uncached(stock, cache, tokens):
    for token in tokens:
        logits = cache.append([token])
        with torch.inference_mode():
            expected = stock(torch.tensor([cache.tokens]), use_cache=False).logits[0, -1:]
        torch.testing.assert_close(logits, expected, atol=5e-4, rtol=0)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("kind", graph._DENSE)
def test_one_capture_serves_many_tokens_and_outlasts_a_new_prompt(captures, kind, device):
    stock, fast = networks(kind, device)
    cache = kv.PrefixCache(fast)
    cache.read(range(3, 12))
    assert_decodes_as_if_uncached(stock, cache, range(12, 18))
    cache.read([*range(3, 12), 30])
    assert_decodes_as_if_uncached(stock, cache, range(20, 24))
    assert len(captures) == 1


@pytest.mark.parametrize("device", DEVICES)
def test_decoding_goes_on_when_the_cache_moves_and_past_a_sliding_window(captures, device):
    stock, fast = networks("mistral", device, sliding_window=20)
    cache = kv.PrefixCache(fast)
    cache.read([3, 4, 5])
    assert_decodes_as_if_uncached(stock, cache, range(6, 32))
    assert 1 < len(captures) < 6


def test_positions_that_depend_on_the_length_and_a_rounded_cache_are_not_replayed(captures):
    _, stretched = networks("llama", rope_parameters={"rope_type": "dynamic", "factor": 2.0})
    for cache in (kv.PrefixCache(stretched), kv.PrefixCache(networks("llama")[1], bits=4)):
        cache.read([3, 4, 5])
        cache.append([6])
    assert captures == []
