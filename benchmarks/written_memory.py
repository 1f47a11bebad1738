"""Model-written summaries and facts against the model-free default: stated values kept, and what they cost.

python benchmarks/written_memory.py SGD/dialogues_020.json --out written_memory.csv

Each dialogue is summarised in `--tokens` tokens, as a compaction would: a rejected summary gives way to the
model-free one. A value counts as kept if it is in the summary, or on a fact card, word for word.
"""

import argparse
import logging
import time
from dataclasses import asdict, replace
from functools import partial

import pandas as pd
from rich.console import Console

from ctxlab.lab import stats
from ctxlab.lab.cache import ResultCache
from ctxlab.lab.data import holds, load, normal
from ctxlab.lab.results.tables import for_terminal
from ctxlab.layers.facts import Ledger, RuleExtractor
from ctxlab.layers.summaries.notes import take_notes
from ctxlab.layers.summaries.summary import Summary, fit, render
from ctxlab.layers.summaries.written import ModelCalls
from ctxlab.messages import Message
from ctxlab.models import MODEL_CODE, Local, ModelExtractor, ModelSummarizer, Reply
from ctxlab.redact import redact
from ctxlab.text.tokens import load_tokenizer


class Remembered(Local):
    """Keeps each reply with the CPU time that it took, so that a rerun pays only for prompts that changed."""

    def complete(self, messages, **options):
        def run():
            self.load()
            began = time.process_time()
            return replace(Local.complete(self, messages, **options), total_s=time.process_time() - began)

        cells = ResultCache(code=[*MODEL_CODE, "models.grammar"])
        return Reply(**cells.cached(cells.key("written", self.identity(), self.encode(messages), options), run))


LARGE, SMALL = (Remembered(f"HuggingFaceTB/SmolLM2-{size}-Instruct") for size in ("360M", "135M"))
SUMMARIES = {
    "model-free": (None, "fields"),
    "360M, four fields": (partial(ModelSummarizer, LARGE), "fields"),
    "360M, one sentence": (partial(ModelSummarizer, LARGE), "sentence"),
    "360M, no template": (partial(ModelSummarizer, LARGE, templates=False), "sentence"),
    "135M, four fields": (partial(ModelSummarizer, SMALL), "fields"),
}
FACTS = {"rules": (None,), "rules and 360M": (partial(ModelExtractor, LARGE),)}


def summary(writer, messages, style, tokens):
    notes = writer.summarize(messages, style, tokens) or tuple(take_notes(messages))
    [fitted] = fit([Summary(0, len(messages) - 1, notes)], tokens, (), load_tokenizer().count)
    return render(fitted.notes, style)


def cards(writer, messages):
    pairs = list(zip(messages, [None, *messages], strict=False))
    ledger = Ledger(
        statement for extractor in (RuleExtractor(), writer) for pair in pairs for statement in extractor.extract(*pair)
    )
    return "\n".join(card.line() for card in ledger.cards)


def measure(sample, layer, make, *options):
    author = make() if make else None
    writer = ModelCalls(*((author, None) if layer == "summary" else (None, author)), timeout=600, redact=redact)
    messages = [Message.of(message, index) for index, message in enumerate(sample.messages)]
    began = time.process_time()
    text = summary(writer, messages, *options) if layer == "summary" else cards(writer, messages)
    spent = {"cpu_s": author.cost.seconds if author else time.process_time() - began, "fell_back": writer.failures > 0}
    cost = {name: count for name, count in asdict(author.cost).items() if name != "seconds"} if author else {}
    kept = [holds(normal(text), value.text) for value in sample.values if value.verbatim and not value.replaced]
    return {"values": len(kept), "kept": sum(kept), "tokens": load_tokenizer().count(text), **spent, **cost}


def table(rows):
    values = rows.loc[rows.index.repeat(rows["values"])].copy()
    values["item"] = values.groupby(level=0).cumcount()
    values["values_kept"] = values.item < values.kept
    kept = stats.summarize(values, ["layer", "writer"], "values_kept")
    costs = ["tokens", "fell_back", "calls", "prompt_tokens", "reply_tokens", "cpu_s"]
    return kept.merge(rows.groupby(["layer", "writer"], as_index=False)[costs].mean())


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", help="task dialogues with slot values; its second half is used")
    parser.add_argument("--dialogues", type=int, default=12)
    parser.add_argument(
        "--fact-dialogues", type=int, default=4, help="of those, for facts, which cost a call a message"
    )
    parser.add_argument("--tokens", type=int, default=96)
    parser.add_argument("--out")
    args = parser.parse_args()
    logging.getLogger("ctxlab").setLevel(logging.ERROR)
    samples = [sample for sample in load(args.data, part="second", chains=False) if sample.values]
    samples, rows = samples[:: max(1, len(samples) // args.dialogues)][: args.dialogues], []
    jobs = [("summary", name, (*how, args.tokens), samples) for name, how in SUMMARIES.items()]
    jobs += [("facts", name, how, samples[: args.fact_dialogues]) for name, how in FACTS.items() if args.fact_dialogues]
    for layer, name, how, chosen in jobs:
        measure(chosen[0], layer, *how)  # a warm-up: the first call also loads dictionaries
        for sample in chosen:
            row = measure(sample, layer, *how)
            rows.append({"layer": layer, "writer": name, "conversation": sample.id, **row})
    frame = pd.DataFrame(rows).fillna(0)
    Console(width=160).print(for_terminal(table(frame)))
    if args.out:
        frame.to_csv(args.out, index=False, float_format="%g")


if __name__ == "__main__":
    main()
