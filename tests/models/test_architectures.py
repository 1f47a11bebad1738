"""The cache and the CPU kernels against transformers' own forward pass, on tiny networks with random weights."""

import copy

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import AutoConfig, AutoModelForCausalLM

from ctxlab.errors import ModelError
from ctxlab.models import Local, Untrained, attention, batch, cpu, kv
from ctxlab.models.footprint import kv_bytes
from ctxlab.text.tokens import load_tokenizer
from tests.fakes.models import SMALL

TINY = {"hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4}
KINDS = {
    "llama": {},
    "qwen2": {},  # biases
    "mistral": {"sliding_window": 8},
    "gemma3_text": {"sliding_window": 8, "head_dim": 16, "layer_types": ["sliding_attention", "full_attention"]},
    "lfm2": {"layer_types": ["conv", "full_attention"]},  # a recurrent state, which cannot be rolled back
    "jamba": {"attn_layer_period": 2, "attn_layer_offset": 1, "num_experts": 1, "num_experts_per_tok": 1},
    "falcon_mamba": {},
    "phi3": {  # every position is encoded anew past the original length
        "max_position_embeddings": 256,
        "original_max_position_embeddings": 24,
        "rope_parameters": {"rope_type": "longrope", "short_factor": [1.0] * 8, "long_factor": [4.0] * 8},
        **dict.fromkeys(("pad_token_id", "eos_token_id"), 0),
    },
    "gemma4_text": {  # layers that differ in their heads, and layers that reuse others' keys
        "num_hidden_layers": 4,
        "layer_types": ["sliding_attention", "full_attention"] * 2,
        "num_kv_shared_layers": 2,
        "sliding_window": 30,
        "head_dim": 16,
        "global_head_dim": 32,
        "vocab_size_per_layer_input": 32,
        "hidden_size_per_layer_input": 8,
    },
}


def tiny(kind, vocab_size=32, **more):
    torch.manual_seed(0)
    sizes = TINY | KINDS[kind] | {"num_key_value_heads": 2, "vocab_size": vocab_size, "initializer_range": 0.2}
    return AutoModelForCausalLM.from_config(AutoConfig.for_model(kind, **copy.deepcopy(sizes), **more)).eval()


@pytest.fixture(
    scope="module", params=[*((kind, "cpu") for kind in KINDS), ("llama", "any"), ("mistral", "any")], ids=str
)
def networks(request):
    """The stock network, and a copy with the CPU's kernels or with those that every other device gets."""
    kind, device = request.param
    fast = copy.deepcopy(stock := tiny(kind))
    (cpu.accelerate if device == "cpu" and cpu.has_onednn() else attention.use_attention)(fast)
    with pytest.MonkeyPatch.context() as patch:  # small enough that short prompts cross every boundary
        patch.setattr(kv, "CPU_CHUNK", 16)
        patch.setattr(kv, "GROWTH", 4)
        patch.setattr(cpu, "BLOCK_ROWS", 10)
        patch.setattr(cpu, "FEW_QUERIES", 3)
        patch.setattr(attention, "FEW_QUERIES", 3)
        patch.setattr(batch, "SHORT_ENDING", 4)
        patch.setattr(batch, "BRANCHES", 4)
        yield stock, fast


edits = st.tuples(st.integers(0, 50), st.lists(st.integers(3, 31), max_size=40), st.integers(1, 3))


@settings(max_examples=15)
@given(st.lists(edits, min_size=1, max_size=4))
def test_any_sequence_of_prompts_reads_as_if_uncached(networks, steps):
    stock, fast = networks
    cache, tokens = kv.PrefixCache(fast), [5]
    for kept, added, keep in steps:
        tokens = tokens[:kept] + added or [5]
        keep = min(keep, len(tokens))
        torch.testing.assert_close(cache.read(tokens, keep).logits, uncached(stock, tokens)[-keep:], atol=5e-4, rtol=0)
        assert not cache.layers or cache.bytes == kv_bytes(stock.config, len(tokens), "fp32")


def uncached(stock, tokens):
    with torch.inference_mode():
        return stock(torch.tensor([tokens]), use_cache=False).logits[0]


def test_a_reply_and_then_several_tokens_read_as_if_uncached(networks):
    stock, fast = networks
    cache = kv.PrefixCache(fast)
    cache.read(range(3, 26))
    for added in ([7], [8], [9, 10, 11]):
        torch.testing.assert_close(cache.append(added)[-1], uncached(stock, cache.tokens)[-1], atol=5e-4, rtol=0)
    assert cache.tokens == [*range(3, 26), 7, 8, 9, 10, 11]


@settings(max_examples=10)
@given(st.lists(edits, min_size=2, max_size=6))
def test_a_batch_writes_what_each_prompt_would_alone(networks, steps):
    stock, fast = networks
    longest, cache, prompts = min(60, batch.longest_branch(fast)) - 3, kv.PrefixCache(fast), [[5]]
    assert (longest < 0) == (stock.config.model_type in ("lfm2", "jamba", "falcon_mamba"))
    if longest < 0:
        return
    for kept, added, _ in steps:
        prompts.append((prompts[-1][:kept] + added)[:longest] or [5])
    cache.read(prompts[2])
    for prompt, branch in zip(prompts, batch.decode_all(cache, prompts, 3, stops={4}), strict=True):
        ending = [4] * branch.stopped
        expected = uncached(stock, prompt + branch.written)[len(prompt) - 1 :].argmax(-1).tolist()
        assert branch.written + ending == expected[: 3 if not branch.stopped else None]
    torch.testing.assert_close(cache.read(prompts[1]).logits, uncached(stock, prompts[1])[-1:], atol=5e-4, rtol=0)


def test_an_untested_torch_gets_its_public_kernels(folder, monkeypatch):
    monkeypatch.setattr(cpu, "TESTED_TORCH", ("0.",))
    model = Local(folder, "fp16", "cpu")
    assert model.info().items() >= {"attention": attention.FUSED, "linear": "torch", "hub_kernels": False}.items()
    assert model.complete([{"role": "user", "content": "Hi"}], max_tokens=2).reply_tokens == 2
    model.unload()


def test_fewer_bits_in_the_cache_cost_more_accuracy():
    network, tokens = tiny("llama"), list(range(3, 32))
    exact = uncached(network, tokens)[-1]
    eight, four = ((kv.PrefixCache(network, bits).read(tokens).logits - exact).abs().mean() for bits in (8, 4))
    assert 0 < 4 * eight < four
    states = torch.randn(2, 64)
    assert len(kv.rounded(states, 4)[0, :32].unique()) <= 16 < len(kv.rounded(states, 4)[0].unique())
    assert kv.rounded(torch.ones(1, 32), 4).tolist() == [[1] * 32]


@pytest.mark.parametrize("precision", ["fp32", "nf4"])
def test_a_configuration_alone_runs(precision):
    model = Untrained.like(tiny("mistral").config, precision=precision)
    assert model.complete([{"role": "user", "content": "Hi"}], max_tokens=5).reply_tokens == 5
    assert model.info()["precision"] == precision


def test_an_interrupted_pass_leaves_no_half_written_cache():
    network = tiny("llama")
    cache = kv.PrefixCache(network)
    expected = cache.read([3, 4, 5, 6]).logits

    def interrupt(*_):
        raise KeyboardInterrupt

    with network.model.layers[1].register_forward_pre_hook(interrupt), pytest.raises(KeyboardInterrupt):
        cache.read([3, 4, 9, 9, 9])
    torch.testing.assert_close(cache.read([3, 4, 5, 6]).logits, expected)


def test_overflow_is_an_error_and_not_a_reply():
    network = tiny("llama").half()
    network.lm_head.weight.data.fill_(6e4)
    with pytest.raises(ModelError, match="overflows"):
        kv.PrefixCache(network).read([3, 4, 5, 6], keep=4)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("tiny")
    tiny("llama", vocab_size=49152, max_position_embeddings=40).save_pretrained(path)
    load_tokenizer(SMALL).backend.save_pretrained(path)
    return path


@pytest.mark.parametrize("precision", ["int8", "fp4"])
def test_a_folder_runs_quantised_and_stops_at_its_window(folder, precision):
    model = Local(folder, precision)
    reply = model.complete([{"role": "user", "content": "Hi"}], max_tokens=64)
    assert reply.prompt_tokens + reply.reply_tokens == 40
    assert model.info()["precision"] == precision


def test_a_quantised_checkpoint_is_not_passed_off_as_another_precision(folder, tmp_path):
    from transformers import BitsAndBytesConfig

    quantised = BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type="fp4")
    AutoModelForCausalLM.from_pretrained(folder, quantization_config=quantised).save_pretrained(tmp_path)
    with pytest.raises(ModelError, match="stored as fp4"):
        Local(tmp_path, "fp32").info()
