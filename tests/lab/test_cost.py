import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ctxlab
from ctxlab import CtxlabError
from ctxlab.lab.metrics.cost import Prices, PromptCache, Usage, cost_sentence
from ctxlab.lab.metrics.prompts import after_shared_start
from ctxlab.text.tokens import Tokenizer

COUNT = Tokenizer(len)


def message(letter, role="user"):
    return {"role": role, "content": letter * 96}  # 100 tokens with its frame


def send(cache, letters, stable):
    prompt = [message("s", "system"), *map(message, letters)]
    return cache.send(prompt, COUNT.count_prompt(prompt), stable)


def test_a_growing_prompt_reads_what_the_last_one_wrote():
    cache = PromptCache(COUNT, min_cached=200)
    assert send(cache, "ab", 3) == Usage(uncached=0, read=0, written=300)
    assert send(cache, "abcd", 5) == Usage(uncached=0, read=300, written=200)
    assert Prices.of().billed(Usage(10, 300, 200)) == 10 + 30 + 250


def test_a_shared_prefix_that_was_never_a_breakpoint_is_not_read():
    cache = PromptCache(COUNT, min_cached=200)
    send(cache, "abc", 4)
    assert send(cache, "abx", 4) == Usage(0, 0, 400)


def test_what_follows_the_last_breakpoint_is_uncached():
    cache = PromptCache(COUNT, min_cached=100)
    assert send(cache, "abc", 2) == Usage(200, 0, 200)
    assert send(cache, "xyz", 0) == Usage(300, 100, 0)


def test_a_short_prefix_is_not_cached():
    cache = PromptCache(COUNT)
    assert send(cache, "abc", 4) == send(cache, "abc", 4) == Usage(400, 0, 0)


@pytest.mark.parametrize(("added", "read"), [(19, 200), (20, 0)])
def test_a_read_looks_back_twenty_blocks(added, read):
    cache = PromptCache(COUNT, min_cached=200)
    send(cache, "a", 2)
    assert send(cache, "a" + "b" * added, 2 + added).read == read


@given(st.lists(st.tuples(st.text("ab", max_size=6), st.integers(0, 8)), max_size=8))
def test_every_token_is_billed_once(turns):
    cache = PromptCache(COUNT, min_cached=200)
    for letters, stable in turns:
        usage = send(cache, letters, stable)
        assert min(usage) >= 0
        assert sum(usage) == 100 * (1 + len(letters))


@given(st.integers(0, 9000), st.text("ab", max_size=3), st.text("cd", max_size=3))
def test_only_the_shared_start_is_left_off(shared, first, second):
    assert after_shared_start("x" * shared + first, "x" * shared + second) == second


@pytest.mark.parametrize("prices", ["free", "0", "1,2,3,4,5", {"cache_read": 1}, (3, -1, 2), "nan", []])
def test_bad_prices_are_refused(prices):
    with pytest.raises(CtxlabError, match="prices are input"):
        Prices.of(prices)


def test_short_chats_do_not_swamp_the_bill():
    bills = [("default", "short", 100, 200), ("full", "short", 100, 200)]
    bills += [("default", "long", 300, 29_400), ("full", "long", 100, 9_800)]
    rows = pd.DataFrame(bills, columns=["strategy", "conversation", "billed_per_turn", "billed_per_chat"])
    assert cost_sentence(rows, "default").startswith("Compressing costs 196% more: default is billed 296 tokens a turn")


@pytest.mark.parametrize(("cache_read", "verdict"), [(0.3, "Compressing costs"), (3, "Compressing saves")])
def test_a_sliding_window_costs_more_than_the_cached_history_unless_reads_are_dear(cache_read, verdict):
    prices = (3, cache_read, 3.75)
    result = ctxlab.compare("assistant", "window", model=None, part=1, prices=prices, cache=False, progress=False)
    bill = result.rows.query("probe == 'replay'").set_index("strategy").loc["window"]
    assert verdict in result.finding()
    assert bill["cost_per_chat"] == pytest.approx(60 * bill["billed_per_turn"] * 3 / 1e6, rel=1e-3)
