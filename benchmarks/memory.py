"""What the default policy remembers and costs on held-out chats, against its baselines. No model reads the prompts.

    python -m benchmarks.memory DATA            # run every set, in about 15 minutes on one core
    python -m benchmarks.memory DATA beam tau   # run some again
    python -m benchmarks.memory                 # only rewrite the tables

DATA holds the public sets in folders, as data/README.md lists them. Each set's rows, which hold no text, are saved
in data/results/memory, and the tables of docs/results.md and the README are written from them.
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from benchmarks import assistants, labelled
from benchmarks.claims import ROOT, fill_tables, markdown
from ctxlab.lab import stats
from ctxlab.lab.data import load, sample_questions

RECORDS = ROOT / "data/results/memory"
FLAT = ("window", "bm25:b=0.3", "dense")
SEARCHES = ("window", "bm25", "user_bm25", "user_dense")
NAMES = {
    "window": "sliding window",
    "full": "full history, cached",
    "bm25": "BM25",
    "bm25:b=0.3": "BM25",
    "user_bm25": "user's messages, BM25",
    "user_dense": "user's messages, dense",
    "user_only": "user's latest messages",
    "task_window": "task and window",
    "mask": "outputs masked",
    "mask:outputs=user": "outputs masked",
    "cached_summary": "window and summary",
}
ABLATIONS = {
    "No recall": "recall=false",
    "No embedder": "embedder=none",
    "No neighbours": "neighbour_weight=0",
    "No speaker": "speaker_weight=0",
    "No dates": "date_weight=0",
    "No second hop": "hop_weight=0",
    "No gate on recall": "recall_gate=false",
    "No facts": "facts=false",
    "No summaries": "summaries=false",
    "No lending": "lend=false",
}
ABLATED = tuple(f"default:{change}" for change in ABLATIONS.values())


def locomo(data, part="second"):
    return load(data / "locomo/locomo10.json", part=part)


def chains(data, name, part):
    sgd = sorted((data / "sgd").glob("dialogues_*.json"))
    files = sgd if name == "SGD" else [data / f"{name.lower()}/val.json.zip"]
    found = [sample for file in files for sample in load(file, part=part)]
    return [sample.model_copy(update={"id": f"{name} {number}"}) for number, sample in enumerate(found)]


def unasked(samples):
    return [sample.model_copy(update={"questions": ()}) for sample in samples]


def held(read):
    return lambda data: read(data, "held")


class Run(NamedTuple):
    samples: Callable
    windows: tuple[int, ...]
    others: tuple[str, ...]  # the strategies beside the default
    measure: str = "evidence_recall"


RUNS = {
    "beam": Run(held(assistants.beam), (2048, 4096, 8192), SEARCHES),
    "prefeval": Run(held(assistants.prefeval), (1024, 2048), SEARCHES),
    "coding": Run(held(assistants.coding), (4096, 8192), ("task_window", "mask:outputs=user"), "next_step"),
    "coding_tools": Run(held(assistants.coding_tools), (4096, 8192), ("task_window", "mask"), "next_step"),
    "tau": Run(held(assistants.tau), (4096,), ("task_window", "mask"), "next_step"),
    "locomo": Run(locomo, (1024, 2048, 4096), FLAT),
    "multiwoz": Run(lambda data: labelled.multiwoz(data / "multiwoz/val.json.zip")[18:], (1024, 2048), FLAT),
    "multiwoz_zh": Run(
        lambda data: labelled.joined("multiwoz-zh", data / "multiwoz/zh_human_val.json.zip"), (1024, 2048), FLAT
    ),
    "memorybank": Run(
        lambda data: labelled.with_written_questions(labelled.memorybank(data / "memorybank"))[7:], (1024, 2048), FLAT
    ),
    "chinese": Run(held(assistants.chinese), (1024, 2048), (*SEARCHES, "dense")),
    "sgd": Run(lambda data: chains(data, "SGD", "second"), (2048,), ("window", "user_only"), "value_kept"),
    "crosswoz": Run(lambda data: chains(data, "CrossWOZ", "second"), (2048,), ("window", "user_only"), "value_kept"),
    "billed": Run(
        held(assistants.unlabelled_beam), (8192, 32768), ("window", "cached_summary", "full"), "billed_per_turn"
    ),
    "prefill": Run(lambda data: unasked(locomo(data)), (4096,), ("window", "cached_summary"), "prefill_per_turn"),
    "ablated_beam": Run(held(assistants.beam), (2048,), ABLATED),
    "ablated_locomo": Run(lambda data: sample_questions(locomo(data), 400, 0), (2048,), ABLATED),
    "ablated_sgd": Run(lambda data: chains(data, "SGD", "second"), (2048,), ABLATED, "value_kept"),
    "ablated_billed": Run(
        lambda data: assistants.unlabelled_beam(data, "held")[:3], (8192,), ABLATED, "billed_per_turn"
    ),
}
# Each row of a table: its label, its run, the kind of question if the run has several, and the budgets.
ROWS = {
    "assistants": [
        ("Asked, BEAM", "beam", "asked", (2048, 4096, 8192)),
        ("Standing, BEAM", "beam", "standing", (2048, 4096, 8192)),
        ("Standing, PrefEval", "prefeval", None, (1024, 2048)),
        ("Code, BEAM", "beam", "code", (2048, 4096, 8192)),
        ("Advice, BEAM", "beam", "advice", (2048, 4096, 8192)),
    ],
    "agents": [
        ("Coding agent, fenced commands", "coding", None, (4096, 8192)),
        ("Coding agent, tool calls", "coding_tools", None, (4096, 8192)),
        ("tau-bench", "tau", None, (4096,)),
    ],
    "people": [
        ("LoCoMo", "locomo", None, (1024, 2048, 4096)),
        ("MultiWOZ", "multiwoz", None, (1024, 2048)),
        ("Chinese MultiWOZ", "multiwoz_zh", None, (1024, 2048)),
        ("MemoryBank", "memorybank", None, (1024, 2048)),
        ("Chinese personal facts", "chinese", None, (1024, 2048)),
    ],
    "values": [("SGD", "sgd", None, (2048,)), ("CrossWOZ", "crosswoz", None, (2048,))],
    "cost": [("Billed, BEAM", "billed", None, (8192, 32768)), ("To prefill, LoCoMo", "prefill", None, (4096,))],
    "headline": [
        ("What the user said, in chats with an assistant (BEAM)", "beam", "asked", (4096,)),
        ("Standing instructions and preferences (BEAM)", "beam", "standing", (4096,)),
        ("An old function, byte for byte (BEAM)", "beam", "code", (4096,)),
        ("The names in a coding agent's next call", "coding_tools", None, (4096,)),
        ("The ids in an airline agent's next call (tau-bench)", "tau", None, (4096,)),
        ("Evidence in chats between people (LoCoMo)", "locomo", None, (2048,)),
        ("Personal facts in Chinese", "chinese", None, (2048,)),
        ("Tokens billed a turn, with a prompt cache (BEAM)", "billed", None, (8192,)),
    ],
}
ITEM = ["conversation", "item"]


def record(data, name):
    run = RUNS[name]
    found = assistants.rows(run.samples(data), [*run.others, "default"], run.windows, replay="per_turn" in run.measure)
    found = found[found[run.measure].notna()].rename(columns={run.measure: "score"})
    RECORDS.mkdir(exist_ok=True)
    kept = found.reindex(columns=["strategy", "window", "kind", *ITEM, "score", "prompt_tokens"])
    kept.to_csv(RECORDS / f"{name}.csv.gz", index=False, compression={"method": "gzip", "mtime": 0})


def scores(name, window, kind=None):
    """A column for each strategy, and a row for each question, step or chat."""
    rows = pd.read_csv(RECORDS / f"{name}.csv.gz").query("window == @window")
    return (rows[rows["kind"] == kind] if kind else rows).pivot(index=ITEM, columns="strategy", values="score")


def written(estimate, tokens, sign=""):
    def number(value):
        return f"{value:{sign}z,.0f}" if tokens else f"{100 * value:{sign}z.0f}"

    interval = f" [{number(estimate.low)}, {number(estimate.high)}]" if estimate.low < estimate.high else ""
    return number(estimate.mean) + "%" * (not tokens and not sign) + interval


def table(rows, brief=False):
    lines = []
    for label, name, kind, windows in rows:
        tokens = "per_turn" in RUNS[name].measure
        for window in windows:
            found = scores(name, window, kind)
            chats, means = found.index.get_level_values("conversation"), found.drop(columns="default").mean()
            best, spec = (means.idxmin(), ",.0f") if tokens else (means.idxmax(), ".0%")
            line = {"Measure": label, "Budget": f"{window:,}", "Items (chats)": f"{len(found)} ({chats.nunique()})"}
            line["Sliding window"] = f"{means.get('window', means.get('task_window')):{spec}}"
            line |= (
                {"Full history": f"{means['full']:{spec}}" if "full" in means else ""} if tokens and not brief else {}
            )
            line["Best baseline"] = f"{means[best]:{spec}}, {NAMES.get(best, best)}"
            line["ctxlab"] = written(stats.mean(found["default"], chats), tokens)
            lead = written(stats.difference(found["default"], found[best], chats), tokens, "+")
            lines.append(line if brief else line | {"Difference": lead})
    return markdown(lines)


def ablations():
    columns = {
        "Asked, BEAM": scores("ablated_beam", 2048, "asked"),
        "Standing, BEAM": scores("ablated_beam", 2048, "standing"),
        "LoCoMo": scores("ablated_locomo", 2048),
        "Values, SGD": scores("ablated_sgd", 2048),
        "Billed, BEAM": scores("ablated_billed", 8192),
    }
    lines = [{"Change": label} for label in ABLATIONS]
    for title, found in columns.items():
        for line, strategy in zip(lines, ABLATED, strict=True):
            change = stats.difference(found[strategy], found["default"], found.index.get_level_values("conversation"))
            line[title] = written(change, title.startswith("Billed"), "+")
    return markdown(lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("runs", nargs="*", metavar="SET", help=", ".join(RUNS))
    arguments = parser.parse_args()
    for name in arguments.runs or RUNS if arguments.data else ():
        print(name, flush=True)
        record(arguments.data, name)
    for page in ("README.md", "docs/results.md"):
        fill_tables(page, lambda name: ablations() if name == "ablations" else table(ROWS[name], name == "headline"))


if __name__ == "__main__":
    main()
