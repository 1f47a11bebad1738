"""`ctxlab.drift`: does a quantised model lose more facts as its context grows, and does compression win them back?"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import Any

from ctxlab.errors import ModelError, PolicyError
from ctxlab.lab.cache import ResultCache
from ctxlab.lab.compare.controls import EVIDENCE, NO_HISTORY
from ctxlab.lab.drift import scoring
from ctxlab.lab.drift.planted import Cut, plant
from ctxlab.lab.drift.result import Drift
from ctxlab.lab.progress import progress_bar
from ctxlab.lab.results import describe_run
from ctxlab.models import MODEL_CODE, Local, resolve
from ctxlab.models.local import FLOATS
from ctxlab.policy import Policy
from ctxlab.text.tokens import DEFAULT_TOKENIZER

# A stored reading is keyed by its prompts, so only the code that reads them matters.
CODE = (*MODEL_CODE, "lab.drift.scoring")
_KV = "+kv"
SMALL_WINDOW = Policy(window=512, reply=16)


def drift(
    model: str | Local = DEFAULT_TOKENIZER,
    *,
    precisions: Sequence[str] = ("fp16", "nf4"),
    kv_bits: Sequence[int] = (),
    lengths: Sequence[int] = (1024, 2048, 4096, 8192),
    chats: int = 4,
    questions: int = 18,
    floor_chats: int = 1,
    policy: Policy | None = SMALL_WINDOW,
    compress_from: int | None = None,
    seed: int = 0,
    cache: str | PathLike[str] | bool = True,
) -> Drift:
    """Ask the same questions about synthetic chats at each precision and length, whole and compressed.

    Args:
        model: A hub name, a folder or a `Local`, with no precision of its own.
        precisions: Of the weights. The first is the reference, and quantised models compute in its type. One such
            as "nf4+kv4" also rounds the KV cache to that many bits.
        kv_bits: 8, 4 or both: each of the precisions is run again with its KV cache rounded so.
        lengths: Of the chats, in tokens.
        chats: How many. Intervals treat the chat as the unit.
        questions: For each chat and length.
        floor_chats: How many chats fp32 also reads, to show what rounding alone changes.
        policy: How the chats are compressed. None reads only the full histories.
        compress_from: The shortest length to compress, by default the first.
        seed: Of the first chat.
        cache: The folder in which finished work is kept, so that a run resumes. False keeps nothing.

    >>> import ctxlab
    >>> result = ctxlab.drift(precisions=("fp16", "nf4"), kv_bits=(8, 4))  # doctest: +SKIP
    >>> result.loss("nf4+kv4"), result.growth("nf4+kv4")  # doctest: +SKIP
    """
    if isinstance(precisions, str):
        precisions = [precisions]
    crossed = [f"{name}{_KV}{bits}" for bits in kv_bits for name in precisions if _KV not in name]
    precisions = list(dict.fromkeys([*precisions, *crossed]))
    counts = dict.fromkeys(precisions, chats)
    if floor_chats:
        counts.setdefault("fp32", min(floor_chats, chats))
    readers = _readers(model, precisions, counts)
    reference = readers[precisions[0]]
    lengths = sorted(set(lengths))
    if not lengths or lengths[-1] > reference.window:
        raise PolicyError(f"give lengths up to {reference.window:,}, the window of {reference.name}, not {lengths}")
    if min(chats, questions) < 1 or floor_chats < 0:
        raise PolicyError("chats and questions must be at least 1, and floor_chats at least 0")
    prompts = [
        _prompts(plant(lengths, questions, reference.tokenizer, seed + chat), policy, compress_from, reference)
        for chat in range(chats)
    ]
    stored, rows, facts = ResultCache(cache, code=CODE), [], {}
    references: dict[tuple[int, int], list[scoring.Row]] = {}
    with progress_bar(total=sum(counts.values()) * len(prompts[0]), unit="reading", disable=None) as progress:
        for name, reader in readers.items():
            for chat in range(counts[name]):
                for at, (context, probes) in enumerate(prompts[chat]):
                    shown = [(reader.tokenizer.render(probe.messages), probe.length, probe.fact) for probe in probes]
                    key = stored.key("drift", reader.identity(), reference.identity(), shown)
                    read = stored.cached(key, partial(scoring.read, reader, probes, references.get((chat, at))))
                    references.setdefault((chat, at), read)
                    labels = {"conversation": seed + chat, "precision": name, "context": context}
                    rows += [labels | {k: v for k, v in row.items() if k not in scoring.BULK} for row in read]
                    progress.update()
            facts[name] = stored.cached(stored.key("info", reader.identity()), reader.info)
            reader.unload()
    settings: dict[str, Any] = {"precisions": list(precisions), "lengths": lengths, "chats": chats}
    settings |= {"questions": questions, "floor_chats": floor_chats, "compress_from": compress_from, "seed": seed}
    meta = describe_run("drift", model=reference.name, **settings)
    if policy != SMALL_WINDOW:
        meta["command"] = f"{meta['command'][:-1]}, policy={'ctxlab.' * bool(policy)}{policy!r})"
    return Drift(rows, meta | {"models": facts, "policy": policy, "synthetic": True})


def _readers(model: str | Local, precisions: Sequence[str], names: Iterable[str]) -> dict[str, Local]:
    """The model at each named precision."""
    local = resolve(model)
    if not isinstance(local, Local):
        raise ModelError("drift needs a local model: it sets the precision and reads whole distributions")
    if local.precision != "auto":
        raise ModelError(f"name the model without a precision, and list {local.precision} among the precisions")
    if len(precisions) < 2 or precisions[0] not in FLOATS or "auto" in precisions:
        raise PolicyError(f"give a reference ({', '.join(FLOATS)}) and at least one other precision, not {precisions}")
    readers = {}
    for name in names:
        weights, rounds, bits = name.partition(_KV)
        if rounds and not bits.isdecimal():
            raise PolicyError(f"write a KV cache's bits as in nf4{_KV}8, not {name}")
        compute = "auto" if weights in FLOATS else precisions[0]
        readers[name] = replace(local, precision=weights, compute=compute, kv_bits=int(bits) if rounds else None)
    return readers


def _prompts(
    cuts: Sequence[Cut], policy: Policy | None, compress_from: int | None, model: Local
) -> list[tuple[str, list[scoring.Probe]]]:
    """One chat's readings: its full-length prompts, which share one prefill, each compressed length's, the controls."""
    readings = [("full", scoring.full_probes(cuts))]
    for cut in cuts:
        if policy and cut.length >= (compress_from or 0):
            readings.append(("layered", scoring.layered_probes(cut, policy, model)))
    readings += [(name, scoring.control_probes(cuts[-1], evidence=name == EVIDENCE)) for name in (EVIDENCE, NO_HISTORY)]
    return [(context, list(probes)) for context, probes in readings]
