"""What the default policy remembers, against its baselines: the tables of docs/results.md.

    python -m benchmarks.memory DATA STAGE...

DATA is a folder with locomo/, sgd/, crosswoz/, multiwoz/ and memorybank/ as their publishers give them. Each
stage prints a Markdown table, and saves its held-out rows in data/results. Finished cells are reused.
"""

import argparse
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

import ctxlab
from benchmarks.labelled import joined, memorybank, multiwoz, with_written_questions
from ctxlab.lab.data import load, sample_questions
from ctxlab.lab.strategies import Layered
from ctxlab.layers.recall.retriever import HybridRetriever
from ctxlab.text.embeddings import ENGLISH, MULTILINGUAL, load_embedder

RESULTS = Path(__file__).parent.parent / "data/results"
BUDGET = 2048
FLAT = ("bm25:b=0.3", "dense")
ABLATIONS = {
    "default": {},
    "no recall": {"recall": False},
    "no embeddings": {"embedder": "none"},
    "no neighbours": {"neighbour_weight": 0},
    "no speaker": {"speaker_weight": 0},
    "no dates": {"date_weight": 0},
    "no second hop": {"hop_weight": 0},
    "no gate on recall": {"recall_gate": False},
    "no facts": {"facts": False},
    "no summaries": {"summaries": False},
    "no lending": {"lend": False},
    "no stable front": {"stable_front": False},
    "marker in the system prompt": {"marker": "system"},
}
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"


def run(samples, strategies, window=BUDGET, save=None, **options):
    result = ctxlab.compare(samples, strategies, window=window, **{"model": None, "progress": False, **options})
    if save:
        result.save(RESULTS / f"{save}.json.gz")
    return result


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def head(*titles):
    row(*titles)
    print("|---" * len(titles) + "|")


def short(estimate, digits):
    return f"{estimate.mean:{digits}} [{estimate.low:{digits}}, {estimate.high:{digits}}]"


def against(label, result, metric, baselines):
    """Each strategy's mean, then the default's paired lead over the best baseline."""
    best = max(baselines, key=lambda name: result.estimate(name, metric).mean)
    *others, ours = (result.estimate(name, metric) for name in result.strategies)
    lead = result.difference("default", best, metric)
    row(label, ours.n, *(f"{other.mean:.2f}" for other in others), short(ours, ".2f"), short(lead, "+.2f"))


def locomo(data, part=None):
    return load(data / "locomo/locomo10.json", part=part)


def chains(data, name, part):
    files = (
        sorted((data / "sgd").glob("dialogues_*.json")) if name == "SGD" else [data / f"{name.lower()}/val.json.zip"]
    )
    found = [sample for file in files for sample in load(file, part=part)]
    return [sample.model_copy(update={"id": f"{name} {number}"}) for number, sample in enumerate(found)]


def recall(data):
    strategies = ("window", *FLAT, "default:embedder=none", "default")
    head("LoCoMo", "n", *strategies, "Lead over the best flat")
    for window in (1024, 2048, 4096):
        save = "locomo_recall" if window == BUDGET else None
        against(
            f"{window:,}, last five", run(locomo(data, "second"), strategies, window, save), "evidence_recall", FLAT
        )
    against(f"{BUDGET:,}, first five (tuned on)", run(locomo(data, "first"), strategies), "evidence_recall", FLAT)


def unseen(data):
    strategies = ("window", "bm25", *FLAT, "default:embedder=none", "default")
    head("Set", "n", *strategies, "Lead over the best flat")
    bank = memorybank(data / "memorybank")
    written, english = with_written_questions(bank), multiwoz(data / "multiwoz/val.json.zip")
    sets = {
        "MultiWOZ, last twelve": english[18:],
        "MultiWOZ, first eighteen": english[:18],
        "Chinese MultiWOZ": joined("multiwoz-zh", data / "multiwoz/zh_human_val.json.zip"),
        "MemoryBank, last eight": bank[7:],
        "The same, written questions": written[7:],
        "SGD (tuned on)": joined("sgd", *sorted((data / "sgd").glob("dialogues_*.json"))),
        "CrossWOZ (tuned on)": joined("crosswoz", data / "crosswoz/val.json.zip"),
        "MemoryBank, first seven (tuned on)": bank[:7],
        "The same, written questions (tuned on)": written[:7],
    }
    for name, samples in sets.items():
        against(name, run(samples, strategies), "evidence_recall", ("bm25", *FLAT))


def values(data):
    strategies = {name: name for name in ("window", "user_only", "on_device", "service")}
    strategies["default"] = "default:embedder=none"  # with no question, embeddings are never consulted
    head("Chains", "n", *strategies, "Lead over the best baseline")
    for name, part in (("SGD", "second"), ("CrossWOZ", "second"), ("MultiWOZ", "50:450")):
        against(name, run(chains(data, name, part), strategies), "value_kept", ("window", "user_only"))


def long_chats(data):
    """Task chains are joined in threes, so that they outgrow a 4,096 window many times."""
    sets = {"LoCoMo": [sample.model_copy(update={"questions": ()}) for sample in locomo(data, "second")]}
    for name in ("SGD", "CrossWOZ"):
        found = chains(data, name, "second")[:9]
        sets[name] = [
            first.model_copy(update={"messages": sum((part.messages for part in found[at : at + 3]), ()), "values": ()})
            for at, first in list(enumerate(found))[::3]
        ]
    return sets


def prefill(data):
    strategies = ("window", "summary", "default")
    head("Chats", "n", *strategies)
    for name, samples in long_chats(data).items():
        result = run(samples, strategies, 4096, replay=True)
        row(name, len(samples), *(short(result.estimate(each, "prefill_per_turn"), ",.0f") for each in strategies))


def ablation(data):
    policies = {name: ctxlab.Policy(**fields) for name, fields in ABLATIONS.items()}
    task = chains(data, "SGD", "second") + chains(data, "CrossWOZ", "second")[:6]
    results = {
        "evidence_recall": run(sample_questions(locomo(data, "second"), 400, 0), policies),
        "value_kept": run(task, {name: policy.replace(embedder="none") for name, policy in policies.items()}),
        "prefill_per_turn": run(long_chats(data)["LoCoMo"][:3], policies, 4096, replay=True),
    }
    head("Change", "Evidence recall", "Values kept", "Prefill per turn")
    for name in policies:
        cells = []
        for metric, result in results.items():
            digits = ",.0f" if metric == "prefill_per_turn" else ".3f"
            found = result.estimate(name, metric) if name == "default" else result.difference(name, "default", metric)
            cells.append(short(found, digits if name == "default" else "+" + digits))
        row(name, *cells)


def embedders(data):
    strategies = {name.partition("/")[2]: ctxlab.Policy(embedder=name) for name in (ENGLISH, MULTILINGUAL)}
    strategies["none"] = ctxlab.Policy(embedder="none")
    head("Set", *strategies)
    written = with_written_questions(memorybank(data / "memorybank"))
    sets = {"LoCoMo, first five": locomo(data, "first"), "MemoryBank, first seven, written questions": written[:7]}
    for name, samples in sets.items():
        result = run(samples, strategies)
        row(name, *(short(result.estimate(each), ".2f") for each in strategies))


@cache
def cross_encoder():
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    return AutoTokenizer.from_pretrained(RERANKER), AutoModelForSequenceClassification.from_pretrained(RERANKER)


class Reranking(HybridRetriever):
    """Adds half of a cross-encoder's logit to the log-odds of the best 60 hits."""

    def search(self, query, *, thorough):
        hits, (tokenizer, network) = list(super().search(query, thorough=thorough)), cross_encoder()
        texts = [self.texts[hit.message] for hit in hits[:60]]
        pairs = tokenizer([query.text] * len(texts), texts, padding=True, truncation=True, return_tensors="pt")
        chances = np.array([hit.chance for hit in hits[:60]])
        moved = chances * np.exp(network.requires_grad_(False)(**pairs).logits[:, 0].numpy() / 2)
        best = [hit._replace(chance=new) for hit, new in zip(hits, moved * chances.sum() / moved.sum(), strict=False)]
        return sorted(best + hits[60:], key=lambda hit: -hit.chance / (40 + hit.end - hit.start))

    def add(self, message):
        super().add(message)
        vars(self).setdefault("texts", {})[message.index] = f"{message.speaker}: {message.text}"


class Plain(Layered):
    """A subclass shares no searches with earlier runs, so its time is its own."""


@dataclass
class Reranked(Layered):
    def start(self):
        policy, setting = self.policy.replace(window=self.setting.budget, reply=0), self.setting
        retriever = Reranking(policy, load_embedder())
        self.chat = ctxlab.Chat(policy, system=setting.system, tokenizer=setting.tokenizer, retriever=retriever)


def reranker(data):
    samples = sample_questions(locomo(data, "first"), 150, 0)
    run(samples, ["default"], cache=False)  # embeds the messages, which neither timing should include
    cross_encoder()
    seconds = {}
    for strategy in (Plain(name="default"), Reranked(name="reranked")):
        began = time.process_time()
        seconds[strategy.name] = run(samples, [strategy], cache=False), time.process_time() - began
    (plain, base), (reranked, slow) = seconds.values()
    both = type(plain)([*plain.rows.to_dict("records"), *reranked.rows.to_dict("records")], plain.meta)
    print(f"Reranking: {both.difference('reranked', 'default'):+.3f} evidence recall for {slow / base:.0f}x the time")


STAGES = {stage.__name__: stage for stage in (recall, unseen, values, prefill, ablation, embedders, reranker)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("stages", nargs="+", choices=STAGES)
    arguments = parser.parse_args()
    for stage in arguments.stages:
        STAGES[stage](arguments.data)
        print()
