"""Fit recall's models on all kinds of chat together, and write ctxlab/layers/recall/weights.

    python -m fitting.recall DATA need ranker working_set     # about two minutes
    python -m fitting.recall DATA check ablate                # leave out each kind of chat, then each feature

DATA holds the public sets, as for benchmarks/memory.py and benchmarks/assistants.py.
"""

import argparse
import random
import re
from collections import Counter
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from benchmarks import assistants
from benchmarks.claims import ROOT, markdown
from benchmarks.memory import written
from ctxlab.lab import stats
from ctxlab.lab.data import generate
from ctxlab.layers.recall import need, working_set
from ctxlab.layers.recall.features import FEATURES, MATCHES, Match
from ctxlab.layers.recall.index import PassageIndex
from ctxlab.layers.recall.network import WEIGHTS
from ctxlab.layers.recall.retriever import feature_rows
from ctxlab.messages import Message, content_text
from ctxlab.policy import Policy
from ctxlab.text.embeddings import load_embedder
from ctxlab.text.tokens import load_tokenizer
from fitting import linear
from fitting.network import Network
from fitting.recall_data import labelled_chats, written_inputs

HIDDEN, STEPS, DECAY = 32, 1500, 5e-4
NEAR, FAR = 150, 50  # candidates of a question: the best matches, and a draw that stands for the rest
WITHOUT_VECTORS = 0.25  # the weight of each question's twin, which is ranked by words alone
ASKED = 4  # the weight of questions on chats with an assistant, which are few, and what most users have
FOLDS = 3
chats_in = cache(labelled_chats)


def unnamed(text, sample):
    """A data set's speakers would give its questions away."""
    names = {message.get("name") for message in sample.messages[:4]} - {None}
    return (
        re.sub(
            "|".join(names),
            lambda _: f"X{random.getrandbits(24):x}".translate(str.maketrans("0123456789", "ghijklmnop")),
            text,
        )
        if names
        else text
    )


def need_examples(data):
    """(kind of chat, label, text). Ordinary turns are requests if they ask a model something, and else remarks."""
    draw, found = random.Random(0), []
    for kind, samples in chats_in(data).items():
        for sample in samples if kind != "documents" else ():  # those questions are made of loose words
            for question in sample.questions:
                label = "request" if question.kind in ("standing", "code") else "memory"
                found.append((kind, label, unnamed(question.text, sample)))
            turns = [content_text(message) for message in sample.messages if message["role"] == "user"]
            for turn in draw.sample(
                turns,
                min(
                    len(turns),
                    200 if kind == "people" else {"planted": 25, "personal": 0, "two hops": 0}.get(kind, 50),
                ),
            ):
                asks = kind in ("assistants", "preferences") or (kind != "people" and re.search("[?？]", turn))
                found.append((kind, "request" if asks else "remark", unnamed(need.query_of(turn), sample)))
    found += [("written", label.replace("model", "memory"), text) for label, text in written_inputs(chats_in(data))]
    # People often leave out the question mark.
    return [
        (kind, label, re.sub("[?？.。]$", "", text) if draw.random() < 0.25 else text) for kind, label, text in found
    ]


def balanced(groups):
    """Weights under which a group counts as the square root of its size."""
    sizes = Counter(groups)
    weights = np.array([sizes[group] ** -0.5 for group in groups])
    return weights / weights.mean()


def fit_need(examples):
    kinds, labels, texts = zip(*examples, strict=True)
    weights = balanced(list(zip(kinds, labels, strict=True)))
    weights[np.array(labels) == "memory"] *= 2  # fetching too little costs more than fetching too much
    return linear.fit(list(map(need.wording, texts)), labels, sample_weight=weights, c=30, min_count=6, keep=2500)


def fit_wanted(data, leave_out=None):
    """Labels are the traits of each question's evidence. `leave_out` is a fold of the conversations."""
    examples = [("written", "model", text) for label, text in written_inputs(chats_in(data)) if label == "model"]
    for kind, samples in chats_in(data).items():
        for sample in (sample for number, sample in enumerate(samples) if number % FOLDS != leave_out):
            for question in (question for question in sample.questions if question.evidence and kind != "documents"):
                said = Message.of(sample.messages[question.evidence[0]])
                short = said.text if len(said.text) < 1_000 else ""
                traits = not said.from_person, re.search(r"\d", short)
                label = "+".join(name for name, has in zip(need.WANTED, traits, strict=True) if has) or "none"
                examples.append((kind, label, unnamed(question.text, sample)))
    kinds, labels, texts = zip(*examples, strict=True)
    return linear.fit(
        list(map(need.wording, texts)), labels, sample_weight=balanced(kinds), c=10, min_count=12, keep=600
    )


class Questions(NamedTuple):
    kinds: np.ndarray
    weights: torch.Tensor
    rows: torch.Tensor  # question, candidate, feature
    offsets: torch.Tensor  # the log of how many passages a candidate stands for
    targets: torch.Tensor  # the share of the evidence that a candidate is
    tokens: torch.Tensor


def evidence_shares(places, question):
    """Each evidence message counts alike, and its labelled passages by their length."""
    shares = np.zeros(len(places))
    for index in question.evidence:
        inside = places["message"] == index
        if quotes := [quote for quote in question.quotes if quote.message == index]:
            overlap = sum(
                np.clip(np.minimum(places["end"], q.end) - np.maximum(places["start"], q.start), 0, None)
                for q in quotes
            )
        else:  # a person's words, without the code that came with them
            overlap = (places["end"] - places["start"]) * (
                places["embedded"] if places["embedded"][inside].any() else 1
            )
        shares += inside * overlap / max(1, (inside * overlap).sum())
    return shares / max(shares.sum(), 1e-9)


@cache
def questions_in(data):
    draw, tokenizer, policy, found = np.random.default_rng(0), load_tokenizer(), Policy(window=10**6), []
    # A classifier is too sure of the questions that it was fitted on, so each gets one that has not seen it.
    wanted = [fit_wanted(data, fold) for fold in range(FOLDS)]
    for kind, samples in chats_in(data).items():
        for number, sample in enumerate(samples):
            index = PassageIndex(load_embedder())
            for place, message in enumerate(sample.messages):
                index.add(Message.of(message, place, tokens=tokenizer.count_message(message)))
            for question in (question for question in sample.questions if question.evidence):
                asked = Message.of(
                    {
                        "role": "user",
                        "content": question.text,
                        "time": question.time or sample.messages[-1].get("time"),
                    },
                    len(sample.messages),
                )
                shares, semantic = evidence_shares(index.places, question), index.semantic
                for weight, index.semantic in ((WITHOUT_VECTORS, None), (1, semantic)):
                    match = Match(index, asked)
                    rows = feature_rows(match, policy)[1]
                    rows[:, -len(need.WANTED) :] = need.evidence_traits(match.topic, wanted[number % FOLDS])
                    order = np.argsort(-(rows[:, : len(MATCHES)].sum(axis=1) + 99 * (shares > 0)))
                    kept = np.concatenate([order[:NEAR], draw.permutation(order[NEAR:])[:FAR]])
                    offsets = np.where(np.arange(len(kept)) < NEAR, 0, np.log(max(1, (len(order) - NEAR) / FAR)))
                    short = (0, NEAR + FAR - len(kept))
                    columns = (
                        np.pad(offsets, short, constant_values=-99),
                        np.pad(shares[kept], short),
                        np.pad(index.places["tokens"][kept], short, constant_values=1),
                    )
                    group = f"{kind}: {question.kind}" if kind == "assistants" else kind
                    found.append(
                        (
                            group,
                            weight * (ASKED if group == "assistants: asked" else 1),
                            np.pad(rows[kept], (short, (0, 0))),
                            *columns,
                        )
                    )
    kinds, weights, *columns = zip(*found, strict=True)
    tensors = (torch.tensor(np.array(column), dtype=torch.float32) for column in (balanced(kinds) * weights, *columns))
    return Questions(np.array(kinds), *tensors)


def fit_ranker(questions, chosen=True, columns=1):
    """Softmax cross-entropy over each question's candidates. `chosen` masks questions, and `columns` features."""
    chances = questions.weights * torch.as_tensor(chosen)

    def loss(network):
        batch = torch.multinomial(chances, 192, replacement=True)
        log_chances = (network(questions.rows[batch] * columns) + questions.offsets[batch]).log_softmax(dim=1)
        return -(log_chances * questions.targets[batch]).sum(dim=1).mean()

    return Network(len(FEATURES), HIDDEN, rising=len(MATCHES)).fit(loss, STEPS, DECAY)


def found_within(network, questions, columns=1, tokens=1_000):
    """For each question, whether seven tenths of its evidence is among the best hits that fit some tokens."""
    with torch.no_grad():
        log_odds = network(questions.rows * columns) + questions.offsets.clamp(max=0)
    order = (log_odds - questions.tokens.log()).argsort(dim=1, descending=True)
    fits = (questions.tokens * questions.offsets.exp()).gather(1, order).cumsum(dim=1) <= tokens
    return ((questions.targets.gather(1, order) * fits).sum(dim=1) >= 0.7).numpy()


def check(data):
    """Writes the table of docs/results.md."""
    questions, examples = questions_in(data), need_examples(data)
    with_vectors, whole, lines = np.arange(len(questions.kinds)) % 2 == 1, fit_ranker(questions), []
    for kind in chats_in(data):
        own = np.char.startswith(questions.kinds, kind)
        seen, unseen = (
            found_within(each, questions)[own & with_vectors] for each in (whole, fit_ranker(questions, ~own))
        )
        gate = fit_need([example for example in examples if example[0] != kind])
        asked = [text for at, label, text in examples if (at, label) == (kind, "memory")]
        told = [gate.predict(need.wording(text))[0] == "memory" for text in asked]
        line = {"Kind": kind, "Questions": len(seen), "Ranker, fitted on it": f"{seen.mean():.0%}"}
        line["Ranker, without it"] = written(stats.mean(unseen), tokens=False)
        lines.append(line | {"Classifier, without it": written(stats.mean(told), tokens=False) if told else ""})
    page = ROOT / "docs/results.md"
    before, _, rest = page.read_text("utf-8").partition("<!-- left out -->")
    page.write_text(f"{before}<!-- left out -->\n{markdown(lines)}\n{rest[rest.index('<!-- end -->') :]}", "utf-8")


def ablate(data):
    """Prints how the share of questions answered changes without each feature."""
    questions = questions_in(data)
    base = np.average(found_within(fit_ranker(questions), questions), weights=questions.weights)
    for place, name in enumerate(FEATURES):
        columns = torch.ones(len(FEATURES)).index_fill(0, torch.tensor(place), 0)
        found = found_within(fit_ranker(questions, columns=columns), questions, columns)
        print(f"without {name!r}: {np.average(found, weights=questions.weights) - base:+.3f}", flush=True)


def fit_working_set(data):
    """Logistic loss: is an identifier, last seen before the latest step, in the agent's real next call?"""
    rows, used, kinds = [], [], []
    sets = (
        assistants.coding(data, "tune"),
        assistants.tau(data, "tune", longest=200),
        generate(2, style="agent", seed=1234),
    )
    for kind, runs in enumerate(sets):
        for run in runs:
            messages = [Message.of(message, place) for place, message in enumerate(run.messages)]
            for step in run.steps:
                usages = working_set.Usages(messages[: step.reply])
                names = [name for name, place in usages.last_seen.items() if place < step.reply - 2]
                rows += usages.rows(names).tolist()
                used += [name in step.identifiers for name in names]
                kinds += [kind] * len(names)
    rows, used, weights = (torch.tensor(column, dtype=torch.float32) for column in (rows, used, balanced(kinds) ** 2))

    def loss(network):
        batch = torch.randint(len(rows), (8192,))
        return torch.nn.functional.binary_cross_entropy_with_logits(network(rows[batch]), used[batch], weights[batch])

    return Network(len(working_set.FEATURES), 8).fit(loss, STEPS, DECAY / 50)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("stages", nargs="+", choices=("need", "ranker", "working_set", "check", "ablate"))
    arguments = parser.parse_args()
    data, stages = arguments.data, arguments.stages
    random.seed(0)
    if "need" in stages:
        linear.save(fit_need(need_examples(data)), WEIGHTS / "need.tsv")
        linear.save(fit_wanted(data), WEIGHTS / "wanted.tsv")
    if "ranker" in stages:
        fit_ranker(questions_in(data)).save(WEIGHTS / "ranker.json", FEATURES)
    if "working_set" in stages:
        fit_working_set(data).save(WEIGHTS / "working_set.json", working_set.FEATURES)
    if "check" in stages:
        check(data)
    if "ablate" in stages:
        ablate(data)


if __name__ == "__main__":
    main()
