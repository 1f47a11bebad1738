"""Macro-F1 of the state machine against dialogue acts, beside four baselines, and how it takes consent.

    python -m benchmarks.states --sgd dialogues_001.json dialogues_020.json --multiwoz zh_human_val.json.zip
    python -m benchmarks.states --consent data/labels/consent-test.txt

The keywords were written from, and the classifiers are trained on, the first half of each SGD file and the first 50
MultiWOZ dialogues. The rest is scored. With all three kinds of file, --record saves the rows in data/results, and
writes the tables of docs/state-machine.md from them.
"""

import argparse
from pathlib import Path

import pandas as pd

from benchmarks.claims import RESULTS, fill_tables, markdown
from benchmarks.secret_cases import cases
from ctxlab.fsm import Machine
from ctxlab.lab import states, stats
from ctxlab.lab.data import Sample, load

TUNING_DIALOGUES = 50
MACHINES = {
    "on_device": Machine.default(pass_through=False),
    "keywords": Machine.default().model_copy(update={"detector": "keywords"}),
    "default": Machine.default(),
}
NAMES = {
    "majority": "The commonest state",
    "on_device": "Published rules",
    "keywords": "Default's rules, on keywords",
    "default": "Default",
    "classifier": "Trained on that set alone",
}
RECORD = RESULTS / "states.csv.gz"


def score(title: str, tuning: list[Sample], test: list[Sample], offers_confirm: bool) -> pd.DataFrame:
    predictors: dict[str, states.Predictor] = {
        "majority": states.majority(tuning, offers_confirm=offers_confirm),
        **{name: states.rules(machine) for name, machine in MACHINES.items()},
        "classifier": states.Classifier(tuning, offers_confirm=offers_confirm),
    }
    found = []
    for moment in states.MOMENTS:
        rows = states.predictions(test, predictors, moment, offers_confirm=offers_confirm)
        print(f"\n{title}, {moment} the reply: {len(rows):,} replies in {len(test)} dialogues")
        for name in predictors:
            lead = f"; default leads by {states.macro_f1(rows, 'default', name):.2f}" if name != "default" else ""
            accuracy = (rows[name] == rows["label"]).mean()
            print(f"  {name:<10} accuracy {accuracy:.2f}, macro-F1 {states.macro_f1(rows, name):.2f}{lead}")
        for name in ("on_device", "default", "classifier"):
            print(states.confusion(rows, name))
        found.append(rows.assign(data=title, moment=moment))
    return pd.concat(found)


def score_consent(path: Path) -> pd.DataFrame:
    """The state in which each answer of the file leaves each machine."""
    rows = []
    for section, reply, answer in cases(path.read_text(encoding="utf-8")):
        turns = zip(("user", "assistant") * 2, ("Write up the plan for Friday", reply, answer, ""), strict=True)
        chat = [{"role": role, "content": text} for role, text in turns]
        reached = {name: states.rules(MACHINES[name])(chat, "before")[-1] for name in ("keywords", "default")}
        rows.append({"data": section, "moment": "consent", **reached})
    found = pd.DataFrame(rows)
    print(consent_table(found))
    return found


def states_table(rows: pd.DataFrame) -> str:
    lines = []
    for (data, moment), group in rows[rows["moment"] != "consent"].groupby(["data", "moment"], sort=False):
        line = {"Data": f"{data}, {moment}", "Replies": f"{len(group):,}"}
        for name, label in NAMES.items():
            f1 = states.macro_f1(group, name)
            line[label] = f"{f1.mean:.0%} [{100 * f1.low:.0f}, {100 * f1.high:.0f}]"
        lines.append(line)
    return markdown(lines)


def consent_table(rows: pd.DataFrame) -> str:
    lines = []
    for section, group in rows[rows["moment"] == "consent"].groupby("data", sort=False):
        line = {"Answers": section}
        for name in ("keywords", "default"):
            share = stats.mean(responding := group[name] == "RESPONDING")
            line[NAMES[name]] = f"{responding.sum()} of {len(group)} [{share.low:.0%}, {share.high:.0%}]"
        lines.append(line)
    return markdown(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sgd", nargs="+", default=[], metavar="FILE")
    parser.add_argument("--multiwoz", nargs="+", default=[], metavar="FILE")
    parser.add_argument("--offers-confirm", action="store_true", help="label an offer to book as CONFIRMING")
    parser.add_argument("--consent", type=Path, metavar="FILE", help="replies, each with the user's answer")
    parser.add_argument("--record", action="store_true", help="save the rows, and write the page's tables")
    args = parser.parse_args()
    if not (args.sgd or args.multiwoz or args.consent):
        parser.error("name at least one file")
    if args.record and not (args.sgd and args.multiwoz and args.consent):
        parser.error("--record needs --sgd, --multiwoz and --consent")
    found = [score_consent(args.consent)] if args.consent else []
    if args.sgd:
        halves = ([s for path in args.sgd for s in load(path, part=part, chains=False)] for part in ("first", "second"))
        found.append(score("SGD", *halves, args.offers_confirm))
    for path in args.multiwoz:
        samples = load(path, chains=False)
        title = "Chinese MultiWOZ" if samples[0].language == "zh" else "MultiWOZ"
        found.append(score(title, samples[:TUNING_DIALOGUES], samples[TUNING_DIALOGUES:], args.offers_confirm))
    if args.record:
        pd.concat(found).to_csv(RECORD, index=False, compression={"method": "gzip", "mtime": 0})
        tables = {"states": states_table, "consent": consent_table}
        fill_tables("docs/state-machine.md", lambda name: tables[name](pd.read_csv(RECORD)))


if __name__ == "__main__":
    main()
