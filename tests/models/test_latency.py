import pytest
import torch
from transformers import LlamaConfig, MistralConfig

import ctxlab
from ctxlab.cli import main
from ctxlab.errors import BudgetError
from ctxlab.lab.data import generate
from ctxlab.lab.latency import Latency, kv_bytes, largest_window, weight_bytes
from ctxlab.lab.latency.replay import replay, turns
from ctxlab.lab.strategies import Layered, Window
from ctxlab.models import Local
from tests.fakes.models import SMALL, Scripted
from tests.models.test_drift import made_up


def curve(seconds):
    rows = [
        {"precision": "fp32", "length": n, "repeat": repeat, "prompt_tokens": n, "cold_s": seconds(n), "cached_s": 0.1}
        for n in (256, 512, 1024, 2048)
        for repeat in range(3)
    ]
    return Latency(rows, {})


def test_the_exponent_and_window_of_a_known_curve():
    quadratic = curve(lambda n: (n / 1000) ** 2)
    assert (quadratic.exponent().mean, quadratic.doubling().mean) == pytest.approx((2, 4))
    assert quadratic.largest_window(2.25) == 1500
    assert quadratic.largest_window(1000) == quadratic.largest_window(0.2, cached=True) == 2048
    with pytest.raises(BudgetError, match="even 256 tokens"):
        quadratic.largest_window(0.01)


def test_a_lucky_long_timing_does_not_raise_the_window():
    assert curve({256: 1, 512: 2, 1024: 4, 2048: 1.5}.get).largest_window(2) == 512


def test_memory_from_a_config_alone():
    llama, mistral = LlamaConfig(max_position_embeddings=32768), MistralConfig()
    assert (kv_bytes(llama, 4096), kv_bytes(mistral, 4096)) == (2**31, 2**29)
    assert kv_bytes(mistral, 4096, "nf4") == kv_bytes(mistral, 4096, "fp32") // 2 == 2**29
    assert weight_bytes(llama) == 2 * 6_738_415_616
    assert largest_window(mistral, 2**29 / 1e6, weights=False) == 4096
    window = largest_window(llama, 6000, "nf4")
    assert 0 <= 6e9 - weight_bytes(llama, "nf4") - kv_bytes(llama, window) < kv_bytes(llama)
    with pytest.raises(BudgetError, match="13,477 MB"):
        largest_window(llama, 6000)


def test_the_command_sizes_a_window_without_running_the_model(capsys):
    assert main(["latency", "--memory-mb", "300", "--precisions", "fp16", "nf4"]) == 0
    assert capsys.readouterr().out == "fp16: 1,344 tokens\nnf4: 7,968 tokens\n"


def test_a_real_run_measures_what_the_formula_predicts(tmp_path, capsys):
    outputs = ["--out", f"{tmp_path}/latency.json.gz", "--out", f"{tmp_path}/latency.html"]
    assert main(["latency", "--lengths", "128", "256", "--repeats", "1", "--seconds", "1000", *outputs]) == 0
    rows = ctxlab.load(tmp_path / "latency.json.gz").df
    assert rows.kv_mb.tolist() == rows.kv_formula_mb.tolist()
    assert (rows.length - rows.prompt_tokens).between(16, 22).all()
    assert (rows.new_tokens < 35).all()
    [sized] = ctxlab.load(tmp_path / "latency.json.gz").windows(1000, memory_mb=600).itertuples()
    assert sized.tokens_by_formula == pytest.approx(largest_window(SMALL, 600, sized.precision), rel=0.05)
    assert (rows.peak_mb > weight_bytes(SMALL) / 1e6).all()
    assert f"{rows.prompt_tokens.max()} tokens in 1000 s" in capsys.readouterr().out


def test_a_configuration_is_timed_with_random_weights():
    shape = MistralConfig(hidden_size=64, intermediate_size=64, num_hidden_layers=1, num_attention_heads=8, head_dim=8)
    generator = torch.get_rng_state()
    result = ctxlab.latency(shape, lengths=[128, 256], repeats=2)
    assert torch.equal(torch.get_rng_state(), generator)
    assert result.df.kv_mb.tolist() == result.df.kv_formula_mb.tolist()
    assert result.table().cold_s_low.notna().all()
    assert result.method().startswith("mistral with random weights")


def test_the_first_run_at_each_length_is_not_timed():
    model = Scripted(lambda *_: "Once")
    assert len(ctxlab.latency(model, lengths=[128, 256], repeats=1).df) == 2
    assert [asked["tokens"] > 128 for asked in model.asked] == [False, False, True, True] * 2


def test_facts_and_waits_are_drawn_side_by_side():
    facts = made_up({256: 0, 512: 2, 1024: 4})
    facts.meta["settings"]["model"] = "m"
    facts.rows.loc[facts.rows.context == "layered", "prompt_tokens"] = 256
    timing = Latency(curve(lambda n: n / 256).df.assign(precision="nf4"), {"settings": {"model": "m"}})
    kept, waits = timing.plot_by_length(facts).axes
    drawn = {line.get_label(): line.get_ydata().round(2).tolist() for line in waits.lines}
    assert drawn == {"nf4, full history": [1, 2, 4], "nf4, compressed": [1, 1, 1]}
    assert kept.lines[0].get_ydata().round(2).tolist() == [0.95, 0.75, 0.55]


def test_errors_are_one_line(capsys):
    assert main(["latency", "--lengths", "9000"]) == 2
    assert "8,192" in capsys.readouterr().err


def test_a_replay_counts_what_the_real_cache_reads():
    model, [sample] = Local(SMALL), generate(1, rounds=30, language="en")
    sample = sample.model_copy(update={"messages": sample.messages[:22]})
    strategy = Layered(ctxlab.Policy(embedder="none"))
    first, second, *_ = turns(sample, strategy, model, 400)
    asked = next(
        at
        for at, message in enumerate(sample.messages)
        if message["content"] in first.prompt[-1]["content"][-len(message["content"]) :]
    )
    model.prefill([*first.prompt, sample.messages[asked + 1]])
    read = model.complete(second.prompt, max_tokens=1).prefilled_tokens
    assert read == pytest.approx(len(second.tokens) - second.cached[False], abs=1)  # a prefix can end inside a token

    result = replay(sample, {"default": (strategy, 4), "window": (Window(), 4)}, model, 400)
    table = result.table().set_index(["strategy", "idle_time"])
    assert table.mean_new_tokens["default", True] < table.mean_new_tokens["window", False]
    assert (table.turns_timed < table.turns).all()
    assert "window" in result.finding()
