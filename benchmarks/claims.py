"""Rewrite the measured tables of docs/claims.md and docs/latency-and-drift.md from the results in data/results.

    python -m benchmarks.claims

It runs no experiment. A table stands between the lines `<!-- NAME -->` and `<!-- end -->`.
"""

import re
from pathlib import Path

import ctxlab
from ctxlab.lab.cache import write_whole
from ctxlab.lab.plots import render
from ctxlab.lab.reproduce import CLAIMS
from ctxlab.lab.reproduce.result import SIGNS
from ctxlab.lab.results.tables import readable
from ctxlab.text.tokens import DEFAULT_TOKENIZER

ROOT = Path(__file__).parent.parent
RESULTS = ROOT / "data/results"
# Where each reader's results are recorded.
READERS = {DEFAULT_TOKENIZER: RESULTS, "HuggingFaceTB/SmolLM2-1.7B-Instruct": RESULTS / "1.7b"}
PAGES = ("docs/claims.md", "docs/latency-and-drift.md")


def markdown(rows):
    """A table from a data frame, formatted as in a report, or from a list of dicts."""
    rows = rows if isinstance(rows, list) else readable(rows).to_dict("records")
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def _brief(estimate, spec):
    interval = f" [{estimate.low:{spec}}, {estimate.high:{spec}}]" if estimate.low < estimate.high else ""
    return f"{estimate.mean:{spec}}{interval}"


def scores(result):
    """A comparison's strategies and controls, each with the subject's lead over it."""
    spec, unit, factor = (".3f", "", 1) if result.metric == "f1" else (".0%", " (points)", 100)
    rows = []
    for name in (*result.strategies, *result.controls):
        lead = _brief(result.difference(result.subject, name).scaled(factor), "+z.0f" if unit else "+z.3f")
        rows.append(
            {
                "Strategy": name,
                "Answer F1" if result.metric == "f1" else "Accuracy": _brief(result.estimate(name), spec),
                "Scored": result.estimate(name).n,
                "Prompt tokens": f"{result.estimate(name, 'prompt_tokens').mean:,.0f}",
                f"Lead of {result.subject}{unit}": "" if name == result.subject or result.cannot_judge else lead,
            }
        )
    failed = f"\n\nThis reader cannot judge: {result.cannot_judge}." if result.cannot_judge else ""
    return markdown(rows) + failed


def _outcomes(claims):
    """Each check's sign, measurement and sample, by claim and check."""
    outcomes = {}
    for check, size in zip(claims.checks().itertuples(), claims.df["n"], strict=True):
        sample = f", n={size:,.0f}" if size > 1 else ""
        needs = f"; needs {check.needs.partition(':')[0]}" if check.needs else ""
        outcomes[check.claim, check.check] = f"{SIGNS[check.verdict]} {check.measured}{sample}{needs}"
    return outcomes


def verdicts(claims, larger):
    """A row for each claim. What the larger reader repeated stands under the first reader's measurement."""
    first, second, table = _outcomes(claims), _outcomes(larger), []
    for name, verdict in claims.verdicts().items():
        lines = []
        for check in (check for check in first if check[0] == name):
            lines.append(f"{check[1]}: {first[check]}")
            lines += [f"*1.7B:* {second[check]}"] if check in second else []
        again = f"<br>*1.7B:* {larger.verdicts()[name]}" if name in larger.verdicts() else ""
        row = {"Claim": name, "Claimed": CLAIMS[name].statement, "Measured": "<br>".join(lines)}
        table.append(row | {"Verdict": f"**{verdict}**{again}"})
    write_whole(ROOT / "figures/claims_verdicts.png", render(claims.plot(), "png", dpi=130), private=False)
    return markdown(table)


def losses(*drifts):
    """Each precision on the full history: its consistency or loss at each length, and the loss's growth."""
    lengths, rows = sorted({length for drift in drifts for length in drift.meta["settings"]["lengths"]}), []
    for drift in drifts:
        size = drift.meta["settings"]["model"].split("-")[1]
        kept = drift.consistency().query("context == 'full'").set_index(["precision", "length"]).consistency
        for name in drift.precisions:
            cells, compared = {f"{length:,}": "" for length in lengths}, name != drift.reference
            for length in drift.meta["settings"]["lengths"]:
                loss = f", loss {_brief(drift.loss(name, length).scaled(100), 'z.0f')}" if compared else ""
                cells[f"{length:,}"] = f"{kept[name, length]:.0%}{loss}"
            growth = _brief(drift.growth(name).scaled(100), "+z.1f") if compared else ""
            rows.append({"Tokens": f"{size}, {name}"} | cells | {"Loss per doubling": growth})
    return markdown(rows)


def timings(latency):
    """The median seconds to the first token, with a column for each length."""
    rows = []
    for precision, table in latency.table().groupby("precision", sort=False):
        for name, column in (("cold", "cold_s"), ("cached", "cached_s")):
            cells = {f"{length:,}": f"{time:.2f}" for length, time in zip(table.length, table[column], strict=True)}
            rows.append({"Tokens": f"{precision}, {name}"} | cells)
    return markdown(rows)


def waits(replay):
    return markdown(replay.table().drop(columns="turns"))


# Each table's name, how it is made, and from which results.
TABLES = {
    "verdicts": (verdicts, "claims", "1.7b/claims"),
    "restart": (scores, "make_report"),
    "locomo": (scores, "locomo_answers"),
    "locomo_larger": (scores, "1.7b/locomo_answers"),
    "drift": (losses, "drift", "drift_kv", "1.7b/drift"),
    "latency": (timings, "latency"),
    "first_token": (waits, "first_token_locomo"),
}


def fill_tables(page, body):
    """Replace what stands between `<!-- NAME -->` and `<!-- end -->` in a page with `body(NAME)`."""

    def filled(match):
        return f"<!-- {match[1]} -->\n{body(match[1])}\n<!-- end -->"

    text = (ROOT / page).read_text("utf-8")
    (ROOT / page).write_text(re.sub(r"<!-- (\w+) -->.*?<!-- end -->", filled, text, flags=re.DOTALL), "utf-8")


def _recorded(name):
    table, *results = TABLES[name]
    paths = [RESULTS / f"{result}.json.gz" for result in results]
    return table(*map(ctxlab.load, paths)) if all(map(Path.exists, paths)) else "It has not been run on this version."


if __name__ == "__main__":
    for page in PAGES:
        fill_tables(page, _recorded)
