"""Score the redactor on labelled cases: the share of secrets caught, and of harmless lines changed.

    python -m benchmarks.secret_cases FILE   # print the scores; those of the held-out file are also recorded
    python -m benchmarks.secret_cases        # write the table of docs/secrets.md from the recorded scores

Only the public interface is used to measure, so that this file can score an earlier release too.
"""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import ctxlab
from ctxlab.lab import stats
from ctxlab.redact import redact

HELD_OUT = "secrets-test.txt"
RECORD = Path(__file__).parents[1] / "data/results/secrets.json"
MEASURES = {
    "secrets, English": "English secrets caught",
    "secrets, Chinese": "Chinese secrets caught",
    "harmless, code": "Harmless code lines changed",
    "harmless, English": "Harmless English sentences changed",
    "harmless, Chinese": "Harmless Chinese sentences changed",
}


def cases(text: str) -> Iterator[tuple[str, str, str]]:
    """Each case's section, the message before it, and its text with «» around each secret."""
    section = ""
    for line in text.splitlines():
        if line.startswith("[") and line.endswith("]"):
            section = line[1:-1]
        elif line and not line.startswith("# "):
            previous, _, case = line.replace("⏎", "\n").rpartition(" ⇒ ")
            yield section, previous, case


def unmarked(case: str) -> str:
    return re.sub("[«»]", "", case)


def measure(path: Path) -> None:
    scores: dict[str, list[bool]] = {}
    for section, previous, case in cases(path.read_text(encoding="utf-8")):
        result, secrets = redact(unmarked(case), previous), re.findall("«(.*?)»", case)
        caught = not any(secret in result for secret in secrets)
        scores.setdefault(section, []).append(caught if secrets else result != case)
    counts = {section: (sum(values), len(values)) for section, values in scores.items()}
    print(*(f"{section}: {cell(*count)}" for section, count in counts.items()), sep="\n")
    if path.name == HELD_OUT:
        earlier = json.loads(RECORD.read_text("utf-8")) if RECORD.exists() else {}
        RECORD.write_text(json.dumps(earlier | {ctxlab.__version__: counts}) + "\n", "utf-8")


def cell(hits: int, total: int) -> str:
    share = stats.mean([True] * hits + [False] * (total - hits))
    return f"{hits}, {share.mean:.1%} [{100 * share.low:.0f}, {100 * share.high:.0f}]"


def write_table() -> None:
    from benchmarks.claims import fill_tables, markdown  # an earlier release lacks what this imports

    recorded = json.loads(RECORD.read_text("utf-8"))
    now, before = recorded[ctxlab.__version__], recorded["0.3.0"]
    rows = [
        {"Measure": label, "Of": now[name][1], "0.3.0": cell(*before[name]), "Now": cell(*now[name])}
        for name, label in MEASURES.items()
    ]
    fill_tables("docs/secrets.md", lambda name: markdown(rows))


if __name__ == "__main__":
    measure(Path(sys.argv[1])) if sys.argv[1:] else write_table()
