"""Chats with an assistant, and agents: BEAM, PrefEval, a coding agent's runs and tau-bench. No model reads them.

    python -m benchmarks.assistants DATA beam prefeval coding coding_tools tau chinese billed --part held

DATA holds beam/, prefeval/, coding_agent/, tau_bench/ and crosswoz/. Only the part "tune" is for fitting.
"""

import argparse
import random
import time
import tomllib
from collections.abc import Callable, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Literal, NamedTuple

import pandas as pd

from benchmarks.labelled import LABELS
from ctxlab.lab import stats
from ctxlab.lab.compare.trial import Trial
from ctxlab.lab.data import Question, Quote, Sample, agents, load
from ctxlab.lab.data import beam as beam_format
from ctxlab.lab.data import prefeval as prefeval_format
from ctxlab.lab.data.probes.questions import ADVICE_QUESTIONS, CODE_ORDERS, advice_questions, code_orders
from ctxlab.lab.strategies import resolve_all
from ctxlab.messages import MessageDict, full_text

Folder = str | PathLike[str]
Part = Literal["tune", "held"]

BEAM_CHATS = {"tune": (1, 5, 9, 13, 17), "held": (3, 7, 11, 15, 19)}
_NOTED = ("好的，我记下了。", "明白了。", "原来如此，还有什么需要吗？", "了解。")
_EVERY_OTHER = {"tune": slice(0, None, 2), "held": slice(1, None, 2)}


def beam(data: Folder, part: Part, probes: int = 12) -> list[Sample]:
    """Questions of the kinds asked and standing, and up to `probes` a chat of code (four times as many) and advice.

    The two parts share no wording of a probe.
    """
    samples = []
    for number in BEAM_CHATS[part]:
        chat = beam_format.read(Path(data, "beam", "100K", str(number), "chat.json"))
        orders, asks = CODE_ORDERS[_EVERY_OTHER[part]], ADVICE_QUESTIONS[_EVERY_OTHER[part]]
        questions = [question for question in chat.questions if question.evidence]
        questions += code_orders(chat.messages, 4 * probes, wordings=orders, seed=number)
        questions += advice_questions(chat.messages, probes, wordings=asks, seed=number)
        samples.append(chat.model_copy(update={"questions": tuple(questions)}))
    return samples


def prefeval(data: Folder, part: Part, chats: int = 12) -> list[Sample]:
    """The two parts share no topic and no filler."""
    topics, filler = (slice(-5), slice(12)) if part == "tune" else (slice(-5, None), slice(12, None))
    return prefeval_format.read(Path(data, "prefeval"), chats, topics=topics, filler=filler)


def coding(data: Folder, part: Part) -> list[Sample]:
    """Commands as fenced blocks, and outputs as the user's messages."""
    paths = sorted(Path(data, "coding_agent").glob(agents.RUN_FILES))
    return [agents.read_coding_run(path) for path in paths[_EVERY_OTHER[part]]]


def coding_tools(data: Folder, part: Part) -> list[Sample]:
    """The same runs as tool calls and results."""
    return [agents.as_tool_calls(run) for run in coding(data, part)]


def tau(data: Folder, part: Part, longest: int = 40) -> list[Sample]:
    """Those of the `longest` runs whose task id is even (tune) or odd (held)."""
    runs = load(Path(data, "tau_bench", "gpt-4o-airline.json"))
    runs.sort(key=lambda run: -sum(len(full_text(message)) for message in run.messages))
    return [run for run in runs[:longest] if int(run.id.split("-")[1]) % 2 == (part == "held")]


def chinese(data: Folder, part: Part, chats: int = 12) -> list[Sample]:
    """Ten personal facts, and five that take two hops, scattered through each chain of CrossWOZ dialogues."""
    facts = tomllib.loads((LABELS / "chinese-facts.toml").read_text(encoding="utf-8"))[part]
    single, double = ([fact for fact in facts if ("then" in fact) == hops] for hops in (False, True))
    chains = load(Path(data, "crosswoz", "val.json.zip"), part="first" if part == "tune" else "second")
    draw = random.Random(0)
    return [_scattered(chain, draw.sample(single, 10) + draw.sample(double, 5), draw) for chain in chains[:chats]]


def _scattered(chain: Sample, facts: Sequence[dict[str, list[str]]], draw: random.Random) -> Sample:
    """Half of the facts open one of the user's own messages, and half are a turn by themselves."""
    turns = [place for place, message in enumerate(chain.messages) if message["role"] == "user"]
    free = draw.sample(turns, len(turns))
    stated: dict[int, tuple[int, str]] = {}
    for number, fact in enumerate(facts):
        value, wordings = draw.choice(fact["values"]), [fact[key] for key in ("say", "then") if key in fact]
        for place, choices in zip(sorted(free.pop() for _ in wordings), wordings, strict=True):
            stated[place] = number, draw.choice(choices).format(v=value)
    messages: list[MessageDict] = []
    quotes: list[list[Quote]] = [[] for _ in facts]
    for place, message in enumerate(chain.messages):
        if place in stated:
            number, text = stated[place]
            quotes[number].append(Quote(message=len(messages), start=0, end=len(text)))
            if draw.random() < 0.5:
                message = {"role": "user", "content": text + message["content"]}
            else:
                messages += [{"role": "user", "content": text}, {"role": "assistant", "content": draw.choice(_NOTED)}]
        messages.append(message)
    questions = [
        Question(
            text=draw.choice(fact["ask"]),
            evidence=tuple(quote.message for quote in quoted),
            quotes=tuple(quoted),
            kind="two-hop" if "then" in fact else "one-hop",
            scoring="judge",
        )
        for fact, quoted in zip(facts, quotes, strict=True)
    ]
    return Sample(id=chain.id, messages=tuple(messages), questions=tuple(questions))


def unlabelled_beam(data: Folder, part: Part) -> list[Sample]:
    return [chat.model_copy(update={"questions": ()}) for chat in beam(data, part, probes=0)]


class Stage(NamedTuple):
    samples: Callable[[Folder, Part], list[Sample]]
    windows: tuple[int, ...]
    strategies: tuple[str, ...]
    measure: str = "evidence_recall"


_SEARCHES = ("default", "bm25", "user_bm25", "user_dense")
STAGES = {
    "beam": Stage(beam, (2048, 4096, 8192), _SEARCHES),
    "prefeval": Stage(prefeval, (2048,), _SEARCHES),
    "coding": Stage(coding, (4096, 8192), ("default", "task_window", "mask:outputs=user"), "next_step"),
    "coding_tools": Stage(coding_tools, (4096, 8192), ("default", "task_window", "mask"), "next_step"),
    "tau": Stage(tau, (4096,), ("default", "task_window", "mask"), "next_step"),
    "chinese": Stage(chinese, (2048,), (*_SEARCHES, "dense")),
    "billed": Stage(unlabelled_beam, (8192, 32768), ("default", "window", "full"), "billed_per_turn"),
}


def rows(samples: Sequence[Sample], strategies: object, windows: Sequence[int], replay: bool = False) -> pd.DataFrame:
    """The rows of every trial. A miss has `lost_by` and `why`."""
    trial = partial(Trial, replay=replay, cache=False)
    trials = [
        trial(sample, each, window) for sample in samples for each in resolve_all(strategies) for window in windows
    ]
    return pd.DataFrame([row for each in trials for row in each.run()])


def table(found: pd.DataFrame, measure: str) -> pd.DataFrame:
    """The mean of each kind of question, with its 95% interval, clustered by conversation."""
    found = found[found[measure].notna()]
    found = found.assign(kind=found.get("kind", "turn"))
    hops = found[found["kind"].str.endswith("-hop")].assign(kind="both")
    lines = []
    for key, group in pd.concat([found, hops]).groupby(["kind", "window", "strategy"]):
        score = stats.mean(group[measure], group["conversation"])
        lines.append((*key, score.mean, score.low, score.high, score.n, round(group["prompt_tokens"].mean())))
    return pd.DataFrame(lines, columns=["kind", "window", "strategy", measure, "low", "high", "n", "tokens"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("stages", nargs="+", choices=STAGES)
    parser.add_argument("--part", choices=("tune", "held"), default="tune")
    parser.add_argument("--strategies", nargs="+", help="in place of each stage's own")
    parser.add_argument("--windows", nargs="+", type=int, help="in place of each stage's own")
    parser.add_argument("--chats", type=int, help="only the first so many")
    arguments = parser.parse_args()
    for name in arguments.stages:
        stage, started = STAGES[name], time.process_time()
        samples = stage.samples(arguments.data, arguments.part)[: arguments.chats]
        strategies, windows = arguments.strategies or stage.strategies, arguments.windows or stage.windows
        found = rows(samples, strategies, windows, replay=stage.measure == "billed_per_turn")
        print(f"\n{name}, {arguments.part}: {len(samples)} chats, {time.process_time() - started:.0f} s of CPU")
        print(table(found, stage.measure).round(3).to_string(index=False), flush=True)


if __name__ == "__main__":
    main()
