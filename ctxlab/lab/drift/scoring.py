"""One model's reading of planted facts, and how far its predictions are from a reference model's.

The reply's opening is given ("Priya lives in") and the value is forced after it, so one forward pass tells whether
greedy decoding would write the value, how probable the value is, and the whole distribution at each of its tokens.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import rel_entr

from ctxlab.lab.drift.planted import SYSTEM, Cut, Fact
from ctxlab.messages import MessageDict
from ctxlab.models import Local
from ctxlab.policy import Policy

TOP = 64  # this many of the reference's likeliest tokens are kept; the rest count as one outcome
BULK = ("top", "top_log_p")
Row = dict[str, Any]


@dataclass(frozen=True)
class Probe:
    length: int
    fact: Fact
    messages: list[MessageDict]


def full_probes(cuts: Sequence[Cut]) -> Iterator[Probe]:
    for cut in cuts:
        for fact in cut.facts:
            asked = [{"role": "system", "content": SYSTEM}, *cut.messages, {"role": "user", "content": fact.question}]
            yield Probe(cut.length, fact, asked)


def control_probes(cut: Cut, *, evidence: bool) -> Iterator[Probe]:
    """The same questions after only the message that answers each, or after no message at all."""
    for fact in cut.facts:
        told = [{"role": "user", "content": fact.said}, {"role": "assistant", "content": "Noted."}] if evidence else []
        asked = [{"role": "system", "content": SYSTEM}, *told, {"role": "user", "content": fact.question}]
        yield Probe(cut.length, fact, asked)


def layered_probes(cut: Cut, policy: Policy, model: Local) -> Iterator[Probe]:
    from ctxlab.chat import Chat

    with Chat(policy, system=SYSTEM, tokenizer=model.tokenizer) as chat:
        chat.extend(cut.messages)
        for fact in cut.facts:
            yield Probe(cut.length, fact, chat.context(fact.question).messages)


def read(model: Local, probes: Sequence[Probe], reference: Sequence[Row] | None) -> list[Row]:
    """A row for each probe. Without `reference` rows this model is the reference, and keeps its distributions."""
    rows = []
    for at, probe in enumerate(probes):
        fact = probe.fact
        gold, log_p = model.score(probe.messages, f" {fact.value}", start=fact.opening)
        row: Row = {
            "length": probe.length,
            "fact": fact.id,
            "kind": fact.kind,
            "depth": round(fact.position / probe.length, 3),
            "prompt_tokens": model.tokenizer.count_prompt(probe.messages),
            "in_prompt": any(fact.value in message["content"] for message in probe.messages),
            "correct": log_p.argmax(-1).tolist() == gold,
            "log_prob": round(float(log_p[range(len(gold)), gold].sum()), 4),
        }
        if reference is None:
            top = np.argsort(-log_p, axis=-1, kind="stable")[:, :TOP]
            row |= {"top": top.tolist(), "top_log_p": np.take_along_axis(log_p, top, -1).tolist()}
        else:
            row |= divergence(np.array(reference[at]["top"]), np.array(reference[at]["top_log_p"]), log_p)
        rows.append(row)
    return rows


def divergence(top: NDArray[Any], top_log_p: NDArray[Any], log_q: NDArray[Any]) -> dict[str, float]:
    """KL(reference || model) in nats and top-1 agreement, each a mean over the answer's tokens."""
    p, q = np.exp(top_log_p), np.exp(np.take_along_axis(log_q, top, -1).astype(np.float64))
    p, q = (np.column_stack([part, np.maximum(1 - part.sum(-1), 1e-6)]) for part in (p, q))
    kl = rel_entr(p / p.sum(-1, keepdims=True), q / q.sum(-1, keepdims=True)).sum(-1)
    return {"kl": float(f"{kl.mean():.4g}"), "top1": round(float((log_q.argmax(-1) == top[:, 0]).mean()), 4)}
