"""Rewrite the measured tables of docs/peers.md and docs/tuning.md from the rows in data/results/peers.

    python -m benchmarks.measured

It runs no experiment. The benchmarks turn, rewind, reopen, tuning and probes add their rows when given `--record`.
"""

import json
import statistics

import ctxlab
from benchmarks.claims import RESULTS, fill_tables, markdown
from benchmarks.memory import written
from benchmarks.peers import STAGES
from ctxlab.lab import stats
from ctxlab.lab.results.meta import hardware

FOLDER = RESULTS / "peers"
TURNS = {
    "default, 1,000": ("1,000 messages", "Default"),
    "lexical, 1,000": ("1,000 messages", "Lexical"),
    "trim_messages": ("1,000 messages", "`trim_messages`, exact counter"),
    "trim_messages, memoised": ("1,000 messages", "`trim_messages`, remembering counts"),
    "llamaindex": ("1,000 messages", "LlamaIndex with its vector block"),
    "default, 10,000": ("10,000 messages", "Default"),
    "default, 100,000": ("100,000 messages", "Default"),
    "default, agent run, 600 messages": ("An agent's tool loop", "Default"),
    "default, Chinese, 600 messages": ("Chinese", "Default"),
    "default, 100 KB replies": ("Replies of 100 KB", "Default"),
    "default, a whole chat of 3 turns": ("A whole chat of 3 turns", "Default"),
}
STEPS = {"turn": "A turn", "rewind": "Rewinding one exchange", "reopen": "Reopening, with the first prompt"}
SETS = {
    "beam": "BEAM",
    "locomo": "LoCoMo",
    "chinese_tasks": "Chinese MultiWOZ",
    "chinese_facts": "Chinese personal facts",
}


def recorded(name):
    path = FOLDER / f"{name}.json"
    return json.loads(path.read_text("utf-8")) if path.exists() else {}


def record(name, case, **row):
    """Keep a case's row, in place of any earlier one."""
    rows = recorded(name) | {case: row | {"hardware": hardware()}}
    lines = (f"{json.dumps(case)}: {json.dumps(row)}" for case, row in sorted(rows.items()))
    (FOLDER / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")


def record_step(step, store, ms):
    place = "In memory" if not store else "PostgreSQL" if "://" in store else "SQLite"
    record("storage", f"{step}, {place}", ms=[round(each, 2) for each in ms])


def beam():
    result = ctxlab.load(FOLDER / "beam.json.gz")
    for name in STAGES["beam"]:
        rows, cells = result.rows[result.rows["strategy"] == name], {}
        for kind in ("asked", "standing", "code", "advice"):
            own = rows[rows["kind"] == kind]
            recall = stats.mean(own["evidence_recall"], own["conversation"])
            cells[f"{kind.capitalize()} ({len(own)})"] = written(recall, tokens=False)
        yield {"Strategy": f"`{name}`", **cells, "Prompt tokens": f"{rows['prompt_tokens'].mean():,.0f}"}


def locomo():
    for stage in ("whole", "opening"):
        result = ctxlab.load(FOLDER / f"{stage}.json.gz")
        for name in STAGES[stage]:
            replays = result.rows[(result.rows["strategy"] == name) & (result.rows["probe"] == "replay")]
            own, model = (replays[f"{kind}_ms_per_100_turns"].median() / 100 for kind in ("cpu", "summary"))
            yield {
                "Sample": stage,
                "Strategy": f"`{name}`",
                "Evidence recall": written(result.estimate(name, "evidence_recall"), tokens=False),
                "Prefill per turn": f"{replays['prefill_per_turn'].mean():,.0f}",
                "Model calls per 100 turns": f"{replays['summary_calls_per_100_turns'].mean():.2g}",
                "ms per turn": f"{own:.1f}" + (f" + {model:,.0f} in the model" if model else ""),
            }


def turn():
    rows = recorded("turn")
    for case, (chat, name) in TURNS.items():
        row = rows[case]
        ms = f"{row['ms']:.1f} [{row['ms'] - row['within']:.1f}, {row['ms'] + row['within']:.1f}]"
        peak = f"{row['peak_mb']:,.0f}" if case.endswith("000") else ""  # the others share a process
        yield {"Chat": chat, "Case": name, "Timed": f"{row['n']:,}", "ms": ms, "Peak MB": peak}


def storage():
    rows = recorded("storage")
    for step, label in STEPS.items():
        cells = {"Step": label, "In memory": "", "SQLite": ""}
        for place in (place for place in cells if f"{step}, {place}" in rows):
            ms = rows[f"{step}, {place}"]["ms"]
            low, median, high = statistics.quantiles(ms, n=4, method="inclusive")
            cells |= {"Step": f"{label} (n={len(ms)})", place: f"{median:.1f} ms ({low:.1f} to {high:.1f})"}
        yield cells


def tuning():
    for row in recorded("tuning").values():
        change = written(stats.Estimate(*row["change"]), tokens=False, sign="+")
        yield {
            "Start": f"`{row['start']}`",
            "Goal": row["goal"],
            "Window": f"{row['window']:,}",
            "Trials": row["trials"],
            "Recall": "{:.0%} to {:.0%}".format(*row["recall"]),
            "Change, in points": change,
            "Billed tokens a turn": "{:,.0f} to {:,.0f}".format(*row["billed"]) if row["billed"] else "",
            "Seconds": f"{row['seconds']:.0f}",
        }


def probes():
    rows = recorded("probes")
    for name, label in SETS.items():
        row = rows[name]
        turns, questions, both = ("{:.2f} [{:.2f}, {:.2f}]".format(*row[key]) for key in ("turns", "questions", "both"))
        chats = {"Chats": f"{row['chats']} of {label}", "Real questions": row["real"]}
        yield chats | {"Turns alone": turns, "Generated questions alone": questions, "Both": both}


def main():
    tables = {table.__name__: table for table in (beam, locomo, turn, storage, tuning, probes)}
    for page in ("docs/peers.md", "docs/tuning.md"):
        fill_tables(page, lambda name: markdown(list(tables[name]())))


if __name__ == "__main__":
    main()
