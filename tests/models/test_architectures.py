"""The cache and the CPU kernels against transformers' own forward pass, on tiny networks with random weights."""

import copy

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import AutoConfig, AutoModelForCausalLM

from ctxlab.errors import ModelError
from ctxlab.models import Local, cpu, kv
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
}


def tiny(kind, vocab_size=32, **more):
    torch.manual_seed(0)
    sizes = TINY | KINDS[kind] | {"num_key_value_heads": 2, "vocab_size": vocab_size, "initializer_range": 0.2}
    return AutoModelForCausalLM.from_config(AutoConfig.for_model(kind, **sizes, **more)).eval()


@pytest.fixture(scope="module", params=KINDS)
def networks(request):
    stock = tiny(request.param)
    cpu.accelerate(fast := copy.deepcopy(stock))
    with pytest.MonkeyPatch.context() as patch:  # small enough that short prompts cross every boundary
        patch.setattr(kv, "CPU_CHUNK", 16)
        patch.setattr(kv, "GROWTH", 4)
        patch.setattr(cpu, "BLOCK_ROWS", 10)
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
        with torch.inference_mode():
            expected = stock(torch.tensor([tokens]), use_cache=False).logits[0, -keep:]
        torch.testing.assert_close(cache.read(tokens, keep).logits, expected, atol=2e-4, rtol=0)
        assert cache.bytes == kv_bytes(stock.config, len(tokens), "fp32")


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
