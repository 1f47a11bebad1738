"""What a small reader makes of the prompts, with every question worded alike and with both controls.

    python -m benchmarks.answers locomo --data locomo10.json --questions 100
    python -m benchmarks.answers framing summaries

Each stage prints a Markdown table. Replies are kept as they come, so a stopped run resumes.
"""

import argparse
import shlex
import sys

import ctxlab
from benchmarks.claims import READERS, markdown, scores
from ctxlab.lab import stats
from ctxlab.lab.compare import restart
from ctxlab.lab.compare.framing import FRAMINGS
from ctxlab.lab.data import load, sample_questions
from ctxlab.lab.results import scrub
from ctxlab.text.tokens import DEFAULT_TOKENIZER

BUDGET = 1024
# A small reader can do better with less to read. The best of these on the same questions is the one to beat.
RETRIEVERS = tuple(f"bm25:b=0.3,order=reverse{share}" for share in (",share=0.15", ",share=0.33", ""))


def locomo(args):
    """The held-out half of LoCoMo."""
    options = {"model": args.model, "window": BUDGET, "part": "second", "questions": args.questions}
    result = ctxlab.compare(args.data, [*RETRIEVERS, "default"], **options)
    result.meta["command"] = shlex.join(["python", "-m", "benchmarks.answers", *scrub(sys.argv[1:])])
    if args.model in READERS:
        result.save(READERS[args.model] / "locomo_answers.json.gz")
    print(scores(result))


def framing(args):
    """Which framing serves each strategy best, on the dev split."""
    samples = restart.conversations(3, split="dev")
    options = {"model": args.model, "window": restart.budget(samples), "answer_tokens": restart.ANSWER_TOKENS}
    for name in FRAMINGS:
        print(name, scores(ctxlab.compare(samples, ["full", "default"], framing=name, **options)), sep="\n\n")


def summaries(args):
    """Can the reader use an answer that only a summary holds, as well as one in the message itself?"""
    english = sample_questions([sample for sample in load("test") if sample.language == "en"], args.questions or 100)
    alone = ctxlab.Policy(recall=False, facts=False).with_shares(summaries=0.8, recent=0.1)
    strategies = {"summaries": alone, "messages": RETRIEVERS[-1]}
    result = ctxlab.compare(english, strategies, model=args.model, window=512)
    rows = result.rows[result.rows["strategy"].isin(strategies) & (result.rows["answer_kept"] == 1)]
    kept = rows.pivot_table("accuracy", ["conversation", "item"], "strategy").dropna()
    chats = kept.index.get_level_values("conversation")
    row = {"Questions": len(kept)} | {name: f"{stats.mean(kept[name], chats):.0%}" for name in strategies}
    gap = f"{stats.difference(kept['summaries'], kept['messages'], chats):+.0%}"
    print(markdown([row | {"Difference": f"cannot judge: {result.cannot_judge}" if result.cannot_judge else gap}]))


STAGES = {stage.__name__: stage for stage in (locomo, framing, summaries)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("stages", nargs="+", choices=STAGES)
    parser.add_argument("--data", default="locomo", help="LoCoMo's locomo10.json (downloaded from its publisher)")
    parser.add_argument("--model", default=DEFAULT_TOKENIZER, help="the reader (%(default)s)")
    parser.add_argument("--questions", type=int, help="how many to draw (all of LoCoMo's; 100 for summaries)")
    arguments = parser.parse_args()
    for stage in arguments.stages:
        STAGES[stage](arguments)
        print()
