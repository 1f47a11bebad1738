"""The cost of a turn (add, context, add; compaction included) against peers, against chat length, and on odd inputs.

    python benchmarks/turn.py [--parts start peers growth shapes] [--cpu]

Each measurement has a fresh process. No sentence occurs twice, so no cache of texts helps.
"""

import argparse
import gc
import json
import random
import re
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, contextmanager
from itertools import count, cycle, islice
from multiprocessing import get_context
from pathlib import Path
from statistics import fmean, median, stdev
from typing import Any, NamedTuple
from unittest.mock import patch

from ctxlab import Chat, Policy
from ctxlab.lab.data import generate
from ctxlab.messages import MessageDict
from ctxlab.text.encoder import Encoder
from ctxlab.text.tokens import Tokenizer, load_tokenizer

POLICIES = {"default": Policy(), "lexical": Policy(embedder="none")}
SYSTEM = "You are a helpful assistant."
TURNS = 150
ASKED = 0.2  # the share of turns that ask about the past; the generator's own turns hold other questions
REAL_VECTORS = 1_000
SENTENCE = re.compile(r"[^.?!。？！]+[.?!。？！]*")
SYLLABLES = {
    "en": [a + b for a in "bdfgklmnprstvz" for b in "aeiou"],
    "zh": list("山水风云花木石田林河星光雨雪竹松桥舟"),
}

Turn = tuple[list[MessageDict], MessageDict]  # what is added before the prompt is built, and the reply
Clock = Callable[[], float]


class Timing(NamedTuple):
    name: str
    ms: list[float]
    peak_mb: float


class Talk:
    """The bundled generator's conversations without end, with a made-up word in each sentence."""

    def __init__(self, language: str = "en") -> None:
        self.language, self.random, self.seen = language, random.Random(0), set[int]()
        self.samples = generate(24, language=language)

    def distinct(self, text: str) -> str:
        return SENTENCE.sub(lambda sentence: self._varied(sentence[0]), text)

    def _varied(self, sentence: str) -> str:
        gap = " " if self.language == "en" else ""
        words = sentence.split(" ") if gap else list(sentence)
        words.insert(self.random.randrange(len(words)), "".join(self.random.choices(SYLLABLES[self.language], k=2)))
        if hash(varied := gap.join(words)) in self.seen:
            return self._varied(varied)
        self.seen.add(hash(varied))
        return varied

    def turns(self) -> Iterator[Turn]:
        for sample in cycle(self.samples):
            said = [message["content"] for message in sample.messages if message["role"] != "system"]
            for user, reply in zip(said[::2], said[1::2], strict=False):
                if self.random.random() < ASKED / (1 - ASKED):
                    question = self.random.choice(sample.questions)
                    yield self._turn(question.text, f"{''.join(question.answers[:1])}. {reply}")
                yield self._turn(user, reply)

    def _turn(self, user: str, reply: str) -> Turn:
        asked = {"role": "user", "content": self.distinct(user)}
        return [asked], {"role": "assistant", "content": self.distinct(reply)}

    def agent(self) -> Iterator[Turn]:
        """A request, then 25 tool calls whose results are about 1 KB of JSON."""
        turns = self.turns()
        for step in count():
            if step % 26 == 0:
                incoming = next(turns)[0]
            else:
                notes = [next(turns)[1]["content"] for _ in range(6)]
                found = [{"id": self.random.getrandbits(30), "note": note} for note in notes]
                incoming = [{"role": "tool", "tool_call_id": str(step - 1), "content": json.dumps(found)}]
            call = {"id": str(step), "type": "function", "function": {"name": "find", "arguments": f'{{"n": {step}}}'}}
            calling = {"role": "assistant", "content": None, "tool_calls": [call]}
            yield incoming, next(turns)[1] if step % 26 == 25 else calling

    def long(self) -> Iterator[Turn]:
        """Every reply is 100 KB."""
        turns = self.turns()
        while True:
            text = ""
            while len(text) < 100_000:
                text += next(turns)[1]["content"] + "\n"
            yield next(turns)[0], {"role": "assistant", "content": text}


def timed(name: str, step: Callable[[Any], object], items: Iterator[Any], number: int, clock: Clock) -> Timing:
    times = []
    gc.collect()  # what the set-up left behind is no part of any step
    for item in islice(items, number):
        started = clock()
        step(item)
        times.append(1000 * (clock() - started))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Timing(name, times, peak)


def play(chat: Chat, turn: Turn) -> None:
    chat.extend(turn[0])
    chat.context()
    chat.add(turn[1])


def fill(chat: Chat, turns: Iterator[Turn], number: int, question: str) -> None:
    for incoming, reply in islice(turns, number):
        chat.extend([*incoming, reply])
    chat.context(question)  # whatever waits for a search is done now


@contextmanager
def reused_vectors() -> Iterator[None]:
    """Embedding 100,000 messages takes minutes, so a backlog reuses earlier vectors. Timed turns never do."""
    real, pool, calls = Encoder.pooled, [], count()

    def pooled(encoder: Encoder, text: str) -> Any:
        if (call := next(calls)) >= REAL_VECTORS:
            return pool[call % len(pool)]
        pool.append(vector := real(encoder, text))
        return vector

    with patch.object(Encoder, "pooled", pooled):
        yield


def growth(policy: str, sizes: list[int], clock: Clock) -> list[Timing]:
    """The timed turns are centred on each size."""
    talk, chat, held, timings = Talk(), Chat(POLICIES[policy], system=SYSTEM), 0, []
    turns = talk.turns()
    for size in sizes:
        with reused_vectors():
            fill(chat, turns, (size - TURNS) // 2 - held, talk.samples[0].questions[0].text)
        timings.append(timed(f"{policy}, {size:,}", lambda turn: play(chat, turn), turns, TURNS, clock))
        held = (size + TURNS) // 2
    return timings


class Uncached(Tokenizer):
    def __init__(self, count: Callable[[str], int]) -> None:
        super().__init__(count)
        self.count = count


def peers(clock: Clock) -> list[Timing]:
    from ctxlab.lab.strategies import Setting, resolve

    cached: Any = load_tokenizer()
    rust = cached.backend.backend_tokenizer  # the fastest exact count there is
    exact, timings = Uncached(lambda text: len(rust.encode_batch_fast([text], add_special_tokens=False)[0])), []
    for name, tokenizer in (("trim_messages", exact), ("trim_messages, memoised", cached), ("llamaindex", cached)):
        strategy = resolve(name.split(",")[0] + (":top_k=64" if name == "llamaindex" else ""))
        turns = Talk().turns()
        with closing(strategy.started(Setting(Policy().budget, tokenizer, SYSTEM))) as peer:
            for [asked], reply in islice(turns, (1_000 - TURNS) // 2):
                peer.add(asked)
                peer.add(reply)
            peer.prompt(asked)
            step = lambda turn, peer=peer: (peer.turn(turn[0][0]), peer.add(turn[1]))  # noqa: E731
            timings.append(timed(name, step, turns, TURNS, clock))
    return timings


def shapes(policy: str, clock: Clock) -> list[Timing]:
    english, chinese, timings = Talk(), Talk("zh"), []
    for name, talk, turns, before, number in (
        ("agent run, 600 messages", english, english.agent(), 250, 104),
        ("Chinese, 600 messages", chinese, chinese.turns(), 250, 100),
        ("100 KB replies", english, english.long(), 1, 5),
    ):
        chat = Chat(POLICIES[policy], system=SYSTEM)
        fill(chat, turns, before, talk.samples[0].questions[0].text)
        timings.append(timed(f"{policy}, {name}", lambda turn, chat=chat: play(chat, turn), turns, number, clock))

    def whole_chat(turns: list[Turn]) -> None:
        with Chat(POLICIES[policy], system=SYSTEM) as chat:
            for turn in turns:
                play(chat, turn)

    turns = english.turns()
    chats = (list(islice(turns, 3)) for _ in count())
    return [*timings, timed(f"{policy}, a whole chat of 3 turns", whole_chat, chats, 1_000, clock)]


def start() -> list[Timing]:
    commands = {
        "import ctxlab": [sys.executable, "-c", "import ctxlab"],
        "ctxlab --help": [str(Path(sys.executable).with_name("ctxlab")), "--help"],
    }
    run = lambda command: subprocess.run(command, check=True, capture_output=True)  # noqa: E731
    timings = [timed(name, run, cycle([command]), 5, time.perf_counter) for name, command in commands.items()]
    return [timing._replace(peak_mb=float("nan")) for timing in timings]


def verdicts(timings: dict[str, Timing]) -> Iterator[str]:
    ms = {name: fmean(timing.ms) for name, timing in timings.items()}
    for slow, fast, least, most in (
        ("trim_messages", "default, 1,000", 5, None),
        ("trim_messages", "lexical, 1,000", 30, None),
        ("llamaindex", "default, 1,000", 2, None),
        ("trim_messages, memoised", "default, 1,000", None, None),
        ("trim_messages, memoised", "lexical, 1,000", None, None),
        ("default, 10,000", "default, 1,000", None, 2),
        ("lexical, 10,000", "lexical, 1,000", None, 2),
    ):
        if slow in ms and fast in ms:
            yield verdict(f"{slow} / {fast}", ms[slow] / ms[fast], least, most)
    for name in (name for name in ms if name.endswith("100,000")):
        yield verdict(f"{name}: ms", ms[name], None, 50)
        yield verdict(f"{name}: peak MB", timings[name].peak_mb, None, 1_000)
    yield from (verdict(f"{name}: ms", ms[name], None, 500) for name in ms if "ctxlab" in name)


def verdict(what: str, value: float, least: float | None, most: float | None) -> str:
    target = f"at least {least}" if least else f"at most {most:,}" if most else ""
    met = (least or 0) <= value <= (most or value)
    return f"| {what} | {value:,.1f} | {target} | {target and ('met' if met else 'MISSED')} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parts = ["start", "peers", "growth", "shapes"]
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--sizes", nargs="+", type=int, default=[1_000, 10_000, 100_000])
    parser.add_argument("--cpu", action="store_true", help="processor time in place of wall time, on a busy machine")
    parser.add_argument("--record", action="store_true", help="keep the rows for benchmarks.measured; run with -m")
    args = parser.parse_args()
    clock = time.process_time if args.cpu else time.perf_counter
    jobs: dict[str, list[tuple[Any, ...]]] = {
        "start": [(start,)],
        "peers": [(peers, clock)],
        # The lexical policy does a part of the default's work, so it is spared the largest size.
        "growth": [(growth, "default", sorted(args.sizes), clock), (growth, "lexical", sorted(args.sizes)[:2], clock)],
        "shapes": [(shapes, policy, clock) for policy in POLICIES],
    }
    timings = {}
    print("| Case | n | Mean ms (95% interval) | Median | Slowest | Peak MB |\n|---|---|---|---|---|---|")
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for job in (job for part in args.parts for job in jobs[part]):
            for timing in pool.submit(*job).result():
                name, ms, peak = timings[timing.name] = timing
                mean = f"{fmean(ms):,.2f} ± {half_interval(ms):,.2f}"
                print(f"| {name} | {len(ms)} | {mean} | {median(ms):,.2f} | {max(ms):,.0f} | {peak:,.0f} |", flush=True)
    print("\n| Measure | Value | Target | |\n|---|---|---|---|", *verdicts(timings), sep="\n")

    if args.record:
        from benchmarks.measured import record

        for name, ms, peak in (timing for timing in timings.values() if "ctxlab" not in timing.name):
            record("turn", name, n=len(ms), ms=fmean(ms), within=half_interval(ms), peak_mb=round(peak))

    from ctxlab.lab.results.meta import hardware

    print(f"\n{'Processor' if args.cpu else 'Wall'} time on {hardware()}")


def half_interval(values: list[float]) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(len(values) - 1, 0.975)) * stdev(values) / len(values) ** 0.5


if __name__ == "__main__":
    main()
