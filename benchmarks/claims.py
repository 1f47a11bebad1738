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
from ctxlab.lab.results.tables import readable

ROOT = Path(__file__).parent.parent
RESULTS = ROOT / "data/results"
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


def verdicts(claims):
    rows = {row["Claim"]: row for row in readable(claims.table()).to_dict("records")}
    for name, row in rows.items():
        rows[name] = row | {"Measured": re.sub(r"\. (?=[✓✗?])", "<br>", row["Measured"]).removesuffix(".")}
    not_run = {"Measured": "Not run on this version", "Verdict": "inconclusive"}
    table = [rows.get(name, {"Claim": name, "Claimed": claim.statement} | not_run) for name, claim in CLAIMS.items()]
    write_whole(ROOT / "figures/claims_verdicts.png", render(claims.plot(), "png", dpi=130), private=False)
    return markdown(table)


def checks(claims):
    setups = claims.df.groupby("claim", sort=False)["setup"].unique()
    described = "\n".join(f"- **{claim}.** {' '.join(texts)}" for claim, texts in setups.items())
    return f"{markdown(claims.checks().drop(columns='measured'))}\n\n{described}"


def losses(drift):
    """Each precision on the full history: its consistency or loss at each length, and the loss's growth."""
    lengths, rows = drift.meta["settings"]["lengths"], []
    kept = drift.consistency().query("context == 'full'").set_index(["precision", "length"]).consistency
    for name in drift.precisions:
        cells = {f"{length:,}": f"{kept[name, length]:.0%}" for length in lengths}
        compared = name != drift.reference
        for length in lengths if compared else ():
            cells[f"{length:,}"] += f", loss {_brief(drift.loss(name, length).scaled(100), 'z.0f')}"
        growth = _brief(drift.growth(name).scaled(100), "+z.1f") if compared else ""
        divergence = _brief(drift.growth(name, "kl").scaled(1000), "+z.1f") if compared else ""
        rows.append({"Tokens": name} | cells | {"Loss per doubling": growth, "KL per doubling (millinats)": divergence})
    return markdown(rows)


def timings(latency):
    return markdown(
        latency.table()[["precision", "length", "cold_s", "cold_s_low", "cold_s_high", "cached_s", "kv_mb"]]
    )


# Each table's name, the result that it shows, and how.
TABLES = {
    "verdicts": ("claims", verdicts),
    "checks": ("claims", checks),
    "restart": ("restart", scores),
    "locomo": ("locomo_answers", scores),
    "drift": ("drift", losses),
    "drift_kv": ("drift_kv", losses),
    "latency": ("latency", timings),
    "first_token": ("first_token_locomo", lambda replay: markdown(replay.table())),
}


def fill_tables(page, body):
    """Replace what stands between `<!-- NAME -->` and `<!-- end -->` in a page with `body(NAME)`."""

    def filled(match):
        return f"<!-- {match[1]} -->\n{body(match[1])}\n<!-- end -->"

    text = (ROOT / page).read_text("utf-8")
    (ROOT / page).write_text(re.sub(r"<!-- (\w+) -->.*?<!-- end -->", filled, text, flags=re.DOTALL), "utf-8")


def _recorded(name):
    result, table = TABLES[name]
    path = RESULTS / f"{result}.json.gz"
    return table(ctxlab.load(path)) if path.exists() else "It has not been run on this version."


if __name__ == "__main__":
    for page in PAGES:
        fill_tables(page, _recorded)
