"""Time to first token turn by turn, when a chat is replayed through each strategy with the same KV cache."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from time import perf_counter
from typing import TYPE_CHECKING, Any

import pandas as pd

from ctxlab.errors import InputError
from ctxlab.lab.results import Result, describe_run
from ctxlab.messages import MessageDict, for_prompt
from ctxlab.models import Local

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from ctxlab.lab.data import Sample
    from ctxlab.lab.strategies import Strategy


@dataclass(frozen=True)
class TimedTurn:
    """A prompt. By whether there was idle time before it: its tokens already cached, and the seconds to build it."""

    prompt: list[MessageDict]
    tokens: list[int]
    cached: dict[bool, int]
    building: dict[bool, float]


def turns(sample: "Sample", strategy: "Strategy", model: Local, budget: int) -> Iterator[TimedTurn]:
    """The user's turns once the history has outgrown the budget. Recorded replies stand for the model's own."""
    from ctxlab.lab.compare.trial import NEUTRAL, setting_for
    from ctxlab.lab.metrics import new_tokens

    said, adding = 0, 0.0
    last: list[MessageDict] = []
    with closing(strategy.started(setting_for(sample, budget, model.tokenizer))) as running:
        for message in sample.messages:
            said += model.tokenizer.count_message(message)
            if message["role"] != "user":
                began = perf_counter()
                running.add(message)
                adding, last = adding + perf_counter() - began, [*last, for_prompt(message)]
                continue
            front = running.prompt({"role": "user", "content": NEUTRAL[sample.language]})[:-1] if said > budget else []
            began = perf_counter()
            prompt = running.turn(message)
            building = perf_counter() - began
            if said > budget:
                tokens = model.encode(prompt)
                held = {False: last, True: front}
                cached = {
                    idle: len(tokens) - new_tokens(old, prompt, model.tokenizer, None) for idle, old in held.items()
                }
                yield TimedTurn(prompt, tokens, cached, {False: building + adding, True: building})
            adding, last = 0.0, prompt


def replay(sample: "Sample", strategies: Mapping[str, tuple["Strategy", int]], model: Local, budget: int) -> "Replay":
    """Each strategy comes with a stride: every turn's tokens are counted, and every stride-th turn is timed."""
    rows = []
    for name, (strategy, stride) in strategies.items():
        for number, turn in enumerate(list(turns(sample, strategy, model, budget))):
            timed = number % stride == stride // 2
            waits = {cached: _wait(model, turn, cached) for cached in sorted(set(turn.cached.values())) if timed}
            for idle, cached in turn.cached.items():
                row: dict[str, Any] = {"strategy": name, "idle": idle, "turn": number}
                row |= {"prompt_tokens": len(turn.tokens), "new_tokens": len(turn.tokens) - cached}
                rows.append(row | {"first_token_s": waits[cached] + turn.building[idle] if timed else None})
    if not rows:
        raise InputError(f"the conversation {sample.id} never outgrows {budget:,} tokens")
    meta = describe_run("latency", model=model.name, budget=budget, data=sample.origin)
    meta["command"] = "python -m benchmarks.first_token"
    return Replay(rows, meta | {"models": {model.setup.precision: model.info()}, "synthetic": True})


def _wait(model: Local, turn: TimedTurn, cached: int) -> float:
    with model.cache() as cache:
        cache.read(turn.tokens[: max(1, cached)])
    return model.complete(turn.prompt, max_tokens=1).first_token_s


class Replay(Result):
    """What `replay` returns: a row for each strategy and turn. The others are compared with the first strategy."""

    kind = "latency.replay"
    title = "Time to first token over a long chat"

    def table(self) -> pd.DataFrame:
        table = []
        for (strategy, idle), rows in self.rows.groupby(["strategy", "idle"], sort=False):
            waits = rows.first_token_s.dropna()
            row = {"strategy": strategy, "idle_time": idle, "median_s": waits.median()}
            row |= {"mean_s": waits.mean(), "p95_s": waits.quantile(0.95), "turns_timed": len(waits)}
            table.append(row | {"mean_new_tokens": rows.new_tokens.mean(), "turns": len(rows)})
        return pd.DataFrame(table)

    def speedup(self, other: str, *, idle: bool = True, other_idle: bool | None = None) -> dict[str, float]:
        """Another strategy's median, mean and p95 as multiples of the first's."""
        table = self.table().set_index(["strategy", "idle_time"])[["median_s", "mean_s", "p95_s"]].T
        ratios = table[other, idle if other_idle is None else other_idle] / table[self.rows.strategy[0], idle]
        return {str(name).removesuffix("_s"): float(ratio) for name, ratio in ratios.items()}

    def finding(self) -> str:
        first, *others = self.rows.strategy.unique()
        said = [f"The median wait of {first} is {self.table().query('idle_time').median_s.iloc[0]:.2f} s."]
        for other in others:
            idle, busy = self.speedup(other), self.speedup(other, idle=False)
            said.append(
                f"That of {other} is {idle['median']:.1f} times it (mean {idle['mean']:.1f}, p95 {idle['p95']:.1f})"
                f", or with no idle time {busy['median']:.1f} (mean {busy['mean']:.1f}, p95 {busy['p95']:.1f})."
            )
        return " ".join(said)

    def method(self) -> str:
        [(precision, model)] = self.meta["models"].items()
        return (
            f"One conversation is replayed with a budget of {self.meta['settings']['budget']:,} tokens, on "
            f"{model['name']} in {precision} ({model['hardware']}). Turns count once the history has outgrown the "
            "budget. A wait is the time to build the prompt plus the model's time to its first token.\n\n"
            "Every strategy has the same cache. With no idle time it holds the last prompt and its reply. With idle "
            "time it holds what the strategy would send before a short next message, read while the user reads; "
            "that work is not part of the wait. One conversation says nothing of others, so there are no intervals."
        )

    def figures(self) -> dict[str, "Figure"]:
        from ctxlab.lab.plots import bars

        table = self.table()
        table["case"] = table.strategy + [", idle time" if idle else ", no idle time" for idle in table.idle_time]
        return {"first_token": bars(table, "case", "mean_s", title="Mean time to first token", xlabel="Seconds")}
