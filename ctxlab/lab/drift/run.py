"""`ctxlab.drift`: does a quantised model lose more facts as its context grows, and does compression win them back?"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import Any

from tqdm.auto import tqdm

from ctxlab.errors import ModelError, PolicyError
from ctxlab.lab.cache import ResultCache
from ctxlab.lab.drift import scoring
from ctxlab.lab.drift.planted import Cut, plant
from ctxlab.lab.drift.result import Drift
from ctxlab.lab.results import describe_run
from ctxlab.models import MODEL_CODE, Local, resolve
from ctxlab.models.local import FLOATS
from ctxlab.policy import Policy
from ctxlab.text.tokens import DEFAULT_TOKENIZER

# A cell is keyed by its prompts, so only the code that reads them matters.
CODE = (*MODEL_CODE, "lab.drift.scoring")
SMALL_WINDOW = Policy(window=512, reply=16)


def drift(
    model: str | Local = DEFAULT_TOKENIZER,
    *,
    precisions: Sequence[str] = ("fp16", "nf4"),
    lengths: Sequence[int] = (1024, 2048, 4096, 8192),
    chats: int = 4,
    questions: int = 18,
    floor_chats: int = 1,
    policy: Policy | None = SMALL_WINDOW,
    compress_from: int | None = None,
    seed: int = 0,
    cache: str | PathLike[str] | bool = True,
) -> Drift:
    """Ask the same questions about synthetic chats at each precision and length.

    The first precision is the reference, and quantised models compute in its type, so that only weights differ.
    fp32 also reads the first `floor_chats` chats, to show how much rounding alone changes. Chats of `compress_from`
    tokens or more (by default the longest only) are read again as `policy` compresses them; `policy=None` skips that.
    """
    readers = _readers(model, precisions, chats, floor_chats)
    reference = next(iter(readers))
    lengths = sorted(set(lengths))
    if not lengths or lengths[-1] > reference.window:
        raise PolicyError(f"give lengths up to {reference.window:,}, the window of {reference.name}, not {lengths}")
    if min(chats, questions) < 1 or floor_chats < 0:
        raise PolicyError("chats and questions must be at least 1, and floor_chats at least 0")
    prompts = [
        _prompts(plant(lengths, questions, reference.tokenizer, seed + chat), policy, compress_from, reference)
        for chat in range(chats)
    ]
    cells, rows, facts = ResultCache(cache, code=CODE), [], {}
    references: dict[tuple[int, int], list[scoring.Row]] = {}
    with tqdm(total=sum(readers.values()) * len(prompts[0]), unit="cell", disable=None, leave=False) as progress:
        for reader, count in readers.items():
            for chat in range(count):
                for at, (context, probes) in enumerate(prompts[chat]):
                    shown = [(reader.tokenizer.render(probe.messages), probe.length, probe.fact) for probe in probes]
                    key = cells.key("drift", reader.identity(), reference.identity(), shown)
                    read = cells.cached(key, partial(scoring.read, reader, probes, references.get((chat, at))))
                    references.setdefault((chat, at), read)
                    labels = {"conversation": seed + chat, "precision": reader.precision, "context": context}
                    rows += [labels | {name: row[name] for name in row if name not in scoring.BULK} for row in read]
                    progress.update()
            facts[reader.precision] = cells.cached(cells.key("info", reader.identity()), reader.info)
            reader.unload()
    settings: dict[str, Any] = {"precisions": list(precisions), "lengths": lengths, "chats": chats}
    settings |= {"questions": questions, "floor_chats": floor_chats, "compress_from": compress_from, "seed": seed}
    meta = describe_run("drift", model=reference.name, **settings)
    if policy != SMALL_WINDOW:
        meta["command"] = f"{meta['command'][:-1]}, policy={'ctxlab.' * bool(policy)}{policy!r})"
    return Drift(rows, meta | {"models": facts, "policy": policy, "synthetic": True})


def _readers(model: str | Local, precisions: Sequence[str], chats: int, floor_chats: int) -> dict[Local, int]:
    """Each model to run, the reference first, with the number of chats that it reads."""
    local = resolve(model)
    if not isinstance(local, Local):
        raise ModelError("drift needs a local model: it sets the precision and reads whole distributions")
    if local.precision != "auto":
        raise ModelError(f"name the model without a precision, and list {local.precision} among the precisions")
    if isinstance(precisions, str) or len(set(precisions)) < 2 or precisions[0] not in FLOATS or "auto" in precisions:
        raise PolicyError(f"give a reference ({', '.join(FLOATS)}) and at least one other precision, not {precisions}")
    counts = dict.fromkeys(precisions, chats)
    if floor_chats:
        counts.setdefault("fp32", min(floor_chats, chats))
    return {
        replace(local, precision=name, compute="auto" if name in FLOATS else precisions[0]): count
        for name, count in counts.items()
    }


def _prompts(
    cuts: Sequence[Cut], policy: Policy | None, compress_from: int | None, model: Local
) -> list[tuple[str, list[scoring.Probe]]]:
    """One chat's cells: all its full-length prompts, which share one prefill, then each compressed length's."""
    cells = [("full", list(scoring.full_probes(cuts)))]
    for cut in cuts:
        if policy and cut.length >= (compress_from or cuts[-1].length):
            cells.append(("layered", list(scoring.layered_probes(cut, policy, model))))
    return cells
