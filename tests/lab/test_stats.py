import math

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import coverage
from ctxlab.lab import stats


def test_independent_values_get_the_textbook_interval():
    values = [3.1, 4.7, 2.2, 5.9, 4.0]
    expected = scipy.stats.ttest_1samp(values, 0).confidence_interval()
    assert stats.mean(values)[1:3] == pytest.approx(tuple(expected))


@pytest.mark.parametrize("sizes", [(20, 20, 20), (5, 10, 20, 40, 80)])
def test_intervals_cover_the_truth_with_few_unlike_conversations(sizes):
    random, clusters = np.random.default_rng(1), np.repeat(range(len(sizes)), sizes)
    clustered = naive = 0
    for _ in range(300):
        hits = random.random(len(clusters)) < random.beta(3.5, 1.5, len(sizes))[clusters]
        clustered += stats.mean(hits, clusters).low <= 0.7 <= stats.mean(hits, clusters).high
        naive += stats.mean(hits).low <= 0.7 <= stats.mean(hits).high
    assert clustered >= 0.93 * 300
    assert naive < 0.8 * 300


def test_a_short_perfect_run_is_no_certainty():
    assert stats.mean([1] * 6, ["a", "a", "b", "b", "c", "c"]).low < 0.5
    assert stats.difference([1, 1], [0, 0], ["a", "b"]).low < 0


@pytest.mark.parametrize("case", coverage.CASES)
@pytest.mark.parametrize("chats", [2, 5])
def test_each_kind_of_interval_covers_the_truth(case, chats):
    assert coverage.covered(case, chats, runs=500) >= 0.9


def test_values_that_happen_to_agree_give_no_certainty():
    assert math.isnan(stats.mean([0.111, 0.111]).low)
    assert math.isnan(stats.difference([0.3, 0.4], [0.1, 0.2]).low)
    assert math.isnan(stats.median([2.0] * 8).low)
    twins = stats.slope([0, 0, 1, 1] * 2, [0, 0, 0, 1] * 2, [0] * 4 + [1] * 4)
    assert (twins.mean, twins.sign) == (0.5, 0)


def test_one_slow_timing_does_not_move_the_median():
    assert stats.median([2.6, 2.7, 2.8, 2.7, 0.4, 2.7, 2.9, 2.5, 2.7])[:3] == (2.7, 2.5, 2.8)


def test_the_sample_said_to_be_needed_settles_it():
    random = np.random.default_rng(0)
    pilot = random.normal(size=10)
    needed = stats.clusters_needed(stats.mean(0.4 + (pilot - pilot.mean()) / pilot.std(ddof=1)), [0])
    assert 0.72 < np.mean([stats.mean(random.normal(0.4, 1, needed)).sign for _ in range(300)]) < 0.88


def test_one_conversation_gets_no_interval():
    estimate = stats.mean([1, 0, 1, None], ["a"] * 4)
    assert (estimate.n, estimate.clusters) == (3, 1)
    assert math.isnan(estimate.low)
    assert f"{estimate:.0%}" == "67% (too little data for an interval)"


def test_pairs_are_matched_by_item_not_by_order():
    rows = pd.DataFrame(
        [
            {"strategy": name, "conversation": number // 2, "item": number % 2, "score": number * 100 + bonus}
            for name, bonus, order in [("a", 2.5, range(8)), ("b", 0, range(6, -1, -1))]
            for number in order
        ]
    )
    paired = stats.paired(rows, "strategy", "a", "b", "score", "item")
    assert (paired.mean, paired.n, paired.clusters) == (2.5, 7, 4)
    assert stats.summarize(rows, "strategy", "score")[["score", "n"]].to_numpy().tolist() == [[352.5, 8], [300, 7]]


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 4)), min_size=2).filter(lambda r: len({c for _, c in r}) > 1))
def test_a_share_lies_inside_its_interval_inside_zero_and_one(rows):
    estimate = stats.mean(*zip(*rows, strict=True))
    assert 0 <= estimate.low <= estimate.mean <= estimate.high <= 1
    assert estimate.low < estimate.high
