"""ctxlab against LangChain, LangMem, LlamaIndex and Mem0, on the held-out chats of LoCoMo and of BEAM.

    python benchmarks/peers.py locomo10.json                      # every stage on LoCoMo but tuning
    python -m benchmarks.peers DATA --stages beam                 # DATA as in benchmarks.assistants
    python benchmarks/peers.py locomo10.json --stages tuning      # the settings tried, on the first five
    python benchmarks/peers.py --stages                           # the table, from the recorded rows

Rows are saved after each strategy and model replies as they come, so a stopped run loses little.
`python -m benchmarks.measured` then writes the tables of docs/peers.md, that of BEAM among them.
"""

import argparse
import functools
import gc
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

import ctxlab
from ctxlab.lab import stats
from ctxlab.lab.compare import Comparison
from ctxlab.lab.data import Sample, load
from ctxlab.lab.strategies import Loss, Strategy, resolve
from ctxlab.messages import MessageDict

BUDGET, BEAM_BUDGET = 2048, 4096
OPENING = 120  # messages, or a little over two budgets: each summary is a model call
LIBRARIES = ("langchain", "langchain-core", "langmem", "llama-index-core", "mem0ai", "qdrant-client")
MODEL_FREE = ("default", "trim_messages", "llamaindex", "mem0")
SUMMARISING = ("langchain_summary", "langmem")
TRIED = (
    "llamaindex:flush=1",
    "llamaindex:flush=150",
    "llamaindex:flush=1,recent=0.15",
    "llamaindex:flush=1,context=2",
    "llamaindex:flush=1,context=2,fit=false,top_k=16",
    "llamaindex:recent=0.1,flush=200",
    *(f"mem0:keywords={weight},b=0.15" for weight in (0, 1, 1.6, 2.5)),
    *(f"mem0:keywords={weight},b=0.75" for weight in (1, 1.6, 2.5)),
)
STAGES = {
    "whole": MODEL_FREE,
    "opening": (*MODEL_FREE, *SUMMARISING),
    "whole_answers": MODEL_FREE,
    "opening_answers": (*MODEL_FREE, *SUMMARISING),
    "tuning": TRIED,
    "beam": (*MODEL_FREE, "bm25", "user_dense"),
}


def clear_caches() -> None:
    """Forget every text that was counted or embedded. Unbounded and tiny caches hold loaded models, and stay."""
    for cached in gc.get_objects():
        if type(cached) is functools._lru_cache_wrapper and (cached.cache_info().maxsize or 0) > 16:
            cached.cache_clear()


@dataclass
class Timed(Strategy):
    """Adds up the processor time that a strategy takes, from cold caches."""

    inner: Strategy

    def start(self) -> None:
        clear_caches()
        self.running, self.seconds = self.inner.started(self.setting), 0.0

    def _timed(self, step: Callable[[MessageDict], Any], message: MessageDict) -> Any:
        started = time.process_time()
        result = step(message)
        self.seconds += time.process_time() - started
        return result

    def add(self, message: MessageDict) -> None:
        self._timed(self.running.add, message)

    def turn(self, message: MessageDict) -> Any:
        return self._timed(self.running.turn, message)

    def prompt(self, question: MessageDict) -> list[MessageDict]:
        return self.running.prompt(question)

    def stable(self, prompt: Sequence[MessageDict]) -> int:
        return self.running.stable(prompt)

    def why(self, index: int) -> Loss:
        return self.running.why(index)

    def counts(self) -> dict[str, int]:
        return {"summary_calls": 0, "summary_ms": 0, **self.running.counts(), "cpu_ms": round(1000 * self.seconds)}

    def close(self) -> None:
        self.running.close()


def opening(sample: Sample) -> Sample:
    questions = tuple(each for each in sample.questions if each.evidence and max(each.evidence) < OPENING)
    return sample.model_copy(update={"messages": sample.messages[:OPENING], "questions": questions, "values": ()})


def measure_beam(name: str, data: str) -> Comparison:
    from benchmarks.assistants import beam  # found only when this is run with -m

    result = ctxlab.compare(beam(data, "held"), name, model=None, window=BEAM_BUDGET, progress=False, cache=False)
    result.meta["versions"] |= {library: version(library) for library in LIBRARIES}
    return Comparison(result.rows, result.meta | {"command": "python -m benchmarks.peers DATA --stages beam"})


def measure(stage: str, name: str, args: argparse.Namespace) -> Comparison:
    if stage == "beam":
        return measure_beam(name, args.data)
    samples = load(args.data, part="first" if stage == "tuning" else "second")
    if short := stage.startswith("opening"):
        samples = list(map(opening, samples))
    strategy = resolve(f"{name}:model={args.summarizer},summary_tokens=128" if name in SUMMARISING else name)
    options: dict[str, Any] = {"model": None}
    if stage == "tuning":
        options["questions"] = 300
    elif stage.endswith("answers"):
        options = {"model": args.model, "questions": args.questions // 2 if short else args.questions}
    else:
        strategy, options["replay"] = Timed(strategy), True
    result = ctxlab.compare(samples, {name: strategy}, window=BUDGET, progress=False, **options)
    result.meta["versions"] |= {library: version(library) for library in LIBRARIES}
    result.meta |= {"command": f"python benchmarks/peers.py locomo10.json --stages {stage}"}
    return Comparison(result.rows, result.meta | ({"summarizer": args.summarizer} if short else {}))


def record(result: Comparison, name: str, path: Path) -> None:
    """Replace one strategy's rows. Saved files number their conversations, so both sides are read back from disk."""
    earlier = ctxlab.load(path) if path.exists() else None
    result.save(path)
    if earlier:
        rows = pd.concat([earlier.rows[earlier.rows["strategy"] != name], ctxlab.load(path).rows])
        result.meta["settings"]["strategies"] = list(dict.fromkeys(rows["strategy"]))
        Comparison(rows, result.meta).save(path)


def shown(estimate: stats.Estimate, spec: str) -> str:
    interval = "" if pd.isna(estimate.low) else f" ({estimate.low:{spec}} to {estimate.high:{spec}})"
    return f"{estimate.mean:{spec}}{interval}" if estimate.n else "not run"


def line(name: str, prompts: Comparison, answers: Comparison | None) -> dict[str, str]:
    rows = prompts.rows[prompts.rows["strategy"] == name]
    asked, replays = rows[rows["probe"] == "question"], rows[rows["probe"] == "replay"]
    cells = {"Strategy": f"`{name}`", "Evidence recall": shown(prompts.estimate(name, "evidence_recall"), ".2f")}
    if len(replays):
        cells["Answer F1"] = shown(answers.estimate(name, "f1"), ".2f") if answers else "not run"
    cells["Prompt tokens"] = f"{asked['prompt_tokens'].mean():,.0f}"
    cells["Overruns"] = f"{(asked['status'] != 'ok').sum()}/{len(asked)}"
    if len(replays):
        cells["Overruns"] += f", {(replays['status'] != 'ok').sum()}/{len(replays)}"
        cells["Prefill per turn"] = shown(prompts.estimate(name, "prefill_per_turn"), ",.0f")
        cells["Model calls per 100 turns"] = f"{replays['summary_calls_per_100_turns'].mean():.1f}"
        own, model = (replays[f"{kind}_ms_per_100_turns"].median() / 100 for kind in ("cpu", "summary"))
        cells["ms per turn"] = f"{own:.1f}" + (f" + {model:,.0f} in the model" if model else "")
    return cells


def markdown(lines: Sequence[dict[str, str]]) -> str:
    table = [list(lines[0]), ["---"] * len(lines[0]), *(line.values() for line in lines)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in table)


def report(folder: Path) -> Iterator[str]:
    saved: dict[str, Any] = {path.name.split(".")[0]: ctxlab.load(path) for path in folder.glob("*.json.gz")}
    lines, gaps = [], []
    for stage in filter(saved.get, ("whole", "opening")):
        prompts, answers = saved[stage], saved.get(f"{stage}_answers")
        for name in (name for name in STAGES[stage] if name in prompts.strategies):
            lines.append({"Sample": stage, **line(name, prompts, answers)})
            if name != "default":
                gap = {"Sample": stage, "`default` minus": f"`{name}`"}
                for label, result, metric, spec in (
                    ("Evidence recall", prompts, "evidence_recall", "+.2f"),
                    ("Answer F1", answers, "f1", "+.2f"),
                    ("Prefill per turn", prompts, "prefill_per_turn", "+,.0f"),
                ):
                    gap[label] = shown(result.difference("default", name, metric), spec) if result else "not run"
                gaps.append(gap)
    tried = (
        [line(name, saved["tuning"], None) for name in sorted(saved["tuning"].strategies)] if "tuning" in saved else []
    )
    yield from map(markdown, filter(None, (lines, gaps, tried)))
    for stage, result in sorted(saved.items()):
        yield f"{stage}: {result.estimate(result.subject).n} questions, {result.meta['settings']['model']} as reader"
    for result in list(saved.values())[:1]:
        yield ", ".join(f"{name} {number}" for name, number in result.meta["versions"].items())
        yield result.meta["hardware"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="?", help="LoCoMo's locomo10.json")
    parser.add_argument("--stages", nargs="*", choices=STAGES, default=list(STAGES)[:-2])
    parser.add_argument("--only", nargs="+", help="run these strategies, and keep the others' recorded rows")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--summarizer", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--questions", type=int, default=50, help="for the reader; half as many on the openings")
    parser.add_argument("--out", type=Path, default=Path("data/results/peers"))
    args = parser.parse_args()
    if args.stages and not args.data:
        parser.error("name LoCoMo's file, or give --stages with no stage to print the recorded table")
    args.out.mkdir(parents=True, exist_ok=True)
    for stage in args.stages:
        for name in (name for name in STAGES[stage] if name in (args.only or [name])):
            record(measure(stage, name, args), name, args.out / f"{stage}.json.gz")
            print(f"{stage}: {name} is done", flush=True)
    print("\n\n".join(report(args.out)))


if __name__ == "__main__":
    main()
