"""How often each kind of 95% interval holds the truth, in simulations where the truth is known.

    python -m benchmarks.coverage

An estimate that comes with no interval claims nothing, and counts as covering.
"""

import argparse
import math

import numpy as np

from ctxlab.lab import stats

CHATS = (2, 3, 5, 10, 20)
QUESTIONS = 10


def _chats(count, sizes=QUESTIONS):
    return np.repeat(np.arange(count), sizes)


def _hits(random, chance):
    return (random.random(len(chance)) < chance).astype(float)


def share(random, count):
    chats = _chats(count)
    return stats.mean(_hits(random, random.beta(3.5, 1.5, count)[chats]), chats), 0.7


def share_near_one(random, count):
    chats = _chats(count)
    return stats.mean(_hits(random, random.beta(9.5, 0.5, count)[chats]), chats), 0.95


def share_of_unequal_chats(random, count):
    chats = _chats(count, random.choice([5, 10, 20, 40, 80], count))
    return stats.mean(_hits(random, random.beta(3.5, 1.5, count)[chats]), chats), 0.7


def difference(random, count):
    chats = _chats(count)
    first, second = (_hits(random, random.beta(*shape, count)[chats]) for shape in ((3.5, 1.5), (2.5, 2.5)))
    return stats.difference(first, second, chats), 0.2


def rare_difference(random, count):
    chats = _chats(count)
    return stats.difference(_hits(random, random.beta(0.5, 9.5, count)[chats]), np.zeros(len(chats)), chats), 0.05


def _f1(random, chats):
    return _hits(random, random.beta(4, 6, chats.max() + 1)[chats]) * random.uniform(0.2, 1, len(chats))


def f1(random, count):
    chats = _chats(count)
    return stats.mean(_f1(random, chats), chats), 0.24


def f1_difference(random, count):
    chats = _chats(count)
    return stats.difference(_f1(random, chats), 0.5 * _f1(random, chats), chats), 0.12


def growth(random, count):
    chats, doublings = _chats(count, 36), np.tile(np.repeat([0, 1, 2, 3], 9), count)
    lost = _hits(random, 0.1 + random.uniform(0, 0.1, count)[chats] * doublings)
    return stats.slope(doublings, lost - _hits(random, np.full(len(chats), 0.05)), chats), 0.05


def tokens(random, count):
    return stats.mean(random.lognormal(6, 0.4, count)), math.exp(6 + 0.4**2 / 2)


def ratio_of_timings(random, count):
    first, second = random.lognormal(0, 0.05, (2, count)) * random.choice([1, 5], (2, count), p=[0.9, 0.1])
    return stats.median(2.7 * first / second), 2.7


CASES = {
    "A share, in chats that differ": share,
    "A share near 100%": share_near_one,
    "A share, in chats of 5 to 80 questions": share_of_unequal_chats,
    "A paired difference of shares": difference,
    "The same, where answers rarely differ": rare_difference,
    "F1": f1,
    "A paired difference of F1": f1_difference,
    "Growth of a loss with length": growth,
    "A skewed count, one for each chat": tokens,
    "A ratio of timings, with one in ten five times too slow": ratio_of_timings,
}


def covered(case, chats, runs):
    random = np.random.default_rng(chats)
    drawn = (CASES[case](random, chats) for _ in range(runs))
    return np.mean([not (truth < estimate.low or truth > estimate.high) for estimate, truth in drawn])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=2000, help="simulations for each cell (%(default)s)")
    runs = parser.parse_args().runs
    print("| Chats, or repeats |", " | ".join(map(str, CHATS)), "|\n|" + "---|" * (len(CHATS) + 1))
    for case in CASES:
        print("|", case, "|", " | ".join(f"{covered(case, chats, runs):.1%}" for chats in CHATS), "|")
