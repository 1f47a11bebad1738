"""Macro-F1 of the state machine against dialogue acts, beside three baselines.

    python benchmarks/states.py --sgd dialogues_001.json dialogues_020.json --multiwoz zh_human_val.json.zip

The rules were written from, and the classifier is trained on, the first half of each SGD file and the first 50
MultiWOZ dialogues. The rest is scored.
"""

import argparse

from ctxlab.fsm import Machine
from ctxlab.lab import states
from ctxlab.lab.data import Sample, load

TUNING_DIALOGUES = 50


def score(title: str, tuning: list[Sample], test: list[Sample], offers_confirm: bool) -> None:
    predictors: dict[str, states.Predictor] = {
        "majority": states.majority(tuning, offers_confirm=offers_confirm),
        "on_device": states.rules(Machine.default(pass_through=False)),
        "default": states.rules(Machine.default()),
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sgd", nargs="+", default=[], metavar="FILE")
    parser.add_argument("--multiwoz", nargs="+", default=[], metavar="FILE")
    parser.add_argument("--offers-confirm", action="store_true", help="label an offer to book as CONFIRMING")
    args = parser.parse_args()
    if not args.sgd and not args.multiwoz:
        parser.error("name at least one file")
    if args.sgd:
        halves = ([s for path in args.sgd for s in load(path, part=part, chains=False)] for part in ("first", "second"))
        score("SGD", *halves, args.offers_confirm)
    for path in args.multiwoz:
        samples = load(path, chains=False)
        score(samples[0].origin, samples[:TUNING_DIALOGUES], samples[TUNING_DIALOGUES:], args.offers_confirm)


if __name__ == "__main__":
    main()
