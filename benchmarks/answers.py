"""What a small reader makes of the prompts: the tables under "Answers" in docs/results.md.

    python -m benchmarks.answers locomo10.json STAGE...

Replies are kept as they come, so a stopped run resumes. On one core `locomo` takes 40 minutes, `settings` 25,
`restart` 12 and `summaries` 4.
"""

import argparse

import ctxlab
from benchmarks.memory import RESULTS, head, row, short
from ctxlab.lab import stats
from ctxlab.lab.compare import restart as restart_test
from ctxlab.lab.data import load, sample_questions

BUDGET = 1024
TRIED = (
    *(f"bm25:b=0.3,order=reverse{share}" for share in ("", ",share=0.33", ",share=0.15")),
    "bm25:b=0.3,order=rank,share=0.33",
    "bm25:b=0.3,share=0.33",
    "dense:order=reverse,share=0.33",
)
BEST = "bm25:b=0.3,order=reverse,share=0.15"


def table(result, *metrics):
    head("Strategy", *metrics, "prompt tokens", f"default's lead in {metrics[0]}")
    for name in result.strategies:
        lead = "" if name == "default" or "default" not in result.strategies else result.difference("default", name)
        scores = (short(result.estimate(name, metric), ".3f") for metric in metrics)
        row(name, *scores, f"{result.estimate(name, 'prompt_tokens').mean:,.0f}", lead and short(lead, "+.3f"))


def settings(path):
    """The flat retrievers' order and amount, on the tuned-on half."""
    table(ctxlab.compare(path, TRIED, window=BUDGET, part="first", questions=160, seed=2), "f1")


def locomo(path):
    result = ctxlab.compare(path, [BEST, "default"], window=BUDGET, part="second")
    result.save(RESULTS / "locomo_answers.json.gz")
    table(result, "f1", "evidence_recall")


def restart(_):
    """The restart test's target, on more conversations than the quick run has."""
    samples = restart_test.conversations(restart_test.FULL_CONVERSATIONS)
    sizes = {"window": restart_test.budget(samples), "answer_tokens": restart_test.ANSWER_TOKENS}
    result = ctxlab.compare(samples, ["full", "window", "default"], **sizes)
    result.meta |= {"synthetic": True, "command": "python -m benchmarks.answers locomo10.json restart"}
    result.save(RESULTS / "restart_twenty.json.gz")
    table(result, "accuracy", "answer_kept")


def summaries(_):
    """Can the reader use an answer that only a summary holds, as well as one in the message itself?"""
    english = [sample for sample in load("test") if sample.language == "en"]
    alone = ctxlab.Policy(recall=False, facts=False).with_shares(summaries=0.8, recent=0.1)
    strategies = {"summaries": alone, "messages": "bm25:b=0.3,order=reverse"}
    rows = ctxlab.compare(sample_questions(english, 100), strategies, window=512).rows
    kept = rows[rows["answer_kept"] == 1].pivot_table("accuracy", ["conversation", "item"], "strategy").dropna()
    chats = kept.index.get_level_values("conversation")
    head("Questions", *strategies, "Difference")
    scores = (short(stats.mean(kept[name], chats), ".2f") for name in strategies)
    row(len(kept), *scores, short(stats.difference(kept["summaries"], kept["messages"], chats), "+.2f"))


STAGES = {stage.__name__: stage for stage in (settings, locomo, restart, summaries)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", help="LoCoMo's locomo10.json")
    parser.add_argument("stages", nargs="+", choices=STAGES)
    arguments = parser.parse_args()
    for stage in arguments.stages:
        STAGES[stage](arguments.data)
        print()
