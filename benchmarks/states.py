"""Macro-F1 of the state machine against dialogue acts, beside four baselines, and how it takes consent.

    python -m benchmarks.states --sgd dialogues_001.json dialogues_020.json --multiwoz zh_human_val.json.zip
    python -m benchmarks.states --consent data/labels/consent-test.txt

The keywords were written from, and the classifiers are trained on, the first half of each SGD file and the first 50
MultiWOZ dialogues. The rest is scored.
"""

import argparse
from pathlib import Path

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


def score(title: str, tuning: list[Sample], test: list[Sample], offers_confirm: bool) -> None:
    predictors: dict[str, states.Predictor] = {
        "majority": states.majority(tuning, offers_confirm=offers_confirm),
        **{name: states.rules(machine) for name, machine in MACHINES.items()},
        "classifier": states.Classifier(tuning, offers_confirm=offers_confirm),
    }
    for moment in states.MOMENTS:
        rows = states.predictions(test, predictors, moment, offers_confirm=offers_confirm)
        print(f"\n{title}, {moment} the reply: {len(rows):,} replies in {len(test)} dialogues")
        for name in predictors:
            lead = f"; default leads by {states.macro_f1(rows, 'default', name):.2f}" if name != "default" else ""
            accuracy = (rows[name] == rows["label"]).mean()
            print(f"  {name:<10} accuracy {accuracy:.2f}, macro-F1 {states.macro_f1(rows, name):.2f}{lead}")
        for name in ("on_device", "default", "classifier"):
            print(states.confusion(rows, name))


def score_consent(path: Path) -> None:
    """For each section of the file, the share of answers that leave each machine RESPONDING."""
    chats: dict[str, list[list[dict[str, str]]]] = {}
    for section, reply, answer in cases(path.read_text(encoding="utf-8")):
        texts = ("Write up the plan for Friday", reply, answer, "")
        turns = zip(("user", "assistant") * 2, texts, strict=True)
        chats.setdefault(section, []).append([{"role": role, "content": text} for role, text in turns])
    for section, group in chats.items():
        for name in ("keywords", "default"):
            responding = [states.rules(MACHINES[name])(chat, "before")[-1] == "RESPONDING" for chat in group]
            print(f"{section}, {name}: {sum(responding)} of {len(group)} RESPONDING, {stats.mean(responding):.0%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sgd", nargs="+", default=[], metavar="FILE")
    parser.add_argument("--multiwoz", nargs="+", default=[], metavar="FILE")
    parser.add_argument("--offers-confirm", action="store_true", help="label an offer to book as CONFIRMING")
    parser.add_argument("--consent", type=Path, metavar="FILE", help="replies, each with the user's answer")
    args = parser.parse_args()
    if not (args.sgd or args.multiwoz or args.consent):
        parser.error("name at least one file")
    if args.consent:
        score_consent(args.consent)
    if args.sgd:
        halves = ([s for path in args.sgd for s in load(path, part=part, chains=False)] for part in ("first", "second"))
        score("SGD", *halves, args.offers_confirm)
    for path in args.multiwoz:
        samples = load(path, chains=False)
        score(samples[0].origin, samples[:TUNING_DIALOGUES], samples[TUNING_DIALOGUES:], args.offers_confirm)


if __name__ == "__main__":
    main()
