"""The seconds that each verb takes through the library, the command line and a notebook, on inputs of odd shapes.

    python -m benchmarks.verbs [--inputs NAME...] [--verbs VERB...] [--through library command notebook]

Every run has a new process and no cache. The library's time leaves out Python's start, the command's includes it, and
the notebook's includes the kernel's start and drawing the result.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
from nbclient import NotebookClient

from benchmarks.turn import Talk, Turn
from ctxlab.lab.results.meta import hardware

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# Each verb as a call and as a command. Those without DATA run once, whatever the inputs.
VERBS = {
    "compare": (
        "compare(DATA, model=None, window=1024).save('last.json.gz')",
        "compare DATA --model none --window 1024 --out last.json.gz",
    ),
    "report": ("report('last.json.gz')", "report last.json.gz"),
    "sweep": (
        "sweep(DATA, {'facts_share': [0.05, 0.1, 0.3], 'window': [512, 1024]})",
        "sweep DATA --grid facts_share=0.05,0.1,0.3 --grid window=512,1024",
    ),
    "tune": ("tune(DATA, window=1024, trials=5)", "tune DATA --window 1024 --trials 5"),
    "latency": (f"latency({MODEL!r}, lengths=[256], repeats=1)", f"latency --model {MODEL} --lengths 256 --repeats 1"),
    "drift": (
        f"drift({MODEL!r}, lengths=[256], chats=1, questions=2, floor_chats=0, policy=None)",
        f"drift --model {MODEL} --lengths 256 --chats 1 --questions 2 --floor-chats 0 --no-compression",
    ),
    "reproduce": ("reproduce('C3', model=None)", "reproduce C3 --model none"),
}
INPUTS = {  # the turns, the number of chats, and the turns in each
    "small": (lambda: Talk().turns(), 2, 40),
    "agent runs": (lambda: Talk().agent(), 4, 156),
    "Chinese": (lambda: Talk("zh").turns(), 8, 150),
    "1,000 short chats": (lambda: Talk().turns(), 1_000, 4),
    "100 KB messages": (lambda: Talk().long(), 2, 10),
}


def write(path: Path, turns: Iterator[Turn], chats: int, length: int) -> None:
    found = ([m for incoming, reply in islice(turns, length) for m in (*incoming, reply)] for _ in range(chats))
    path.write_text("\n".join(json.dumps({"messages": messages}) for messages in found))


def library(call: str, _: str, folder: Path) -> float:
    script = f"import ctxlab, time; began = time.perf_counter(); ctxlab.{call}; print(time.perf_counter() - began)"
    return float(subprocess.run([sys.executable, "-c", script], cwd=folder, capture_output=True, check=True).stdout)


def command(_: str, words: str, folder: Path) -> float:
    began = time.perf_counter()
    subprocess.run([sys.executable, "-m", "ctxlab", *words.split()], cwd=folder, capture_output=True, check=True)
    return time.perf_counter() - began


def notebook(call: str, _: str, folder: Path) -> float:
    cell = nbformat.v4.new_code_cell(f"import ctxlab\nctxlab.{call.partition('.save(')[0]}")
    began = time.perf_counter()
    NotebookClient(nbformat.v4.new_notebook(cells=[cell]), resources={"metadata": {"path": folder}}).execute()
    return time.perf_counter() - began


WAYS = {way.__name__: way for way in (library, command, notebook)}


def row(verb: str, name: str, ways: list[str], folder: Path) -> None:
    call, words = VERBS[verb]
    seconds = []
    for way in ways:
        with TemporaryDirectory() as cache:
            os.environ["CTXLAB_CACHE"] = cache
            seconds.append(
                WAYS[way](call.replace("DATA", "'chats.jsonl'"), words.replace("DATA", "chats.jsonl"), folder)
            )
    print(f"| `{verb}` | {name} | {' | '.join(f'{each:.1f}' for each in seconds)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--inputs", nargs="*", choices=INPUTS, default=list(INPUTS))
    parser.add_argument("--verbs", nargs="+", choices=VERBS, default=list(VERBS), help="report needs compare before it")
    parser.add_argument("--through", nargs="+", choices=WAYS, default=list(WAYS))
    args = parser.parse_args()
    reading = [verb for verb in args.verbs if verb == "report" or "DATA" in VERBS[verb][0]]
    print(f"| Verb | Input | {' | '.join(map(str.capitalize, args.through))} |\n{'|---' * (2 + len(args.through))}|")
    with TemporaryDirectory() as folder:
        for name in args.inputs:
            turns, chats, length = INPUTS[name]
            write(Path(folder, "chats.jsonl"), turns(), chats, length)
            for verb in reading:
                row(verb, name, args.through, Path(folder))
        for verb in (verb for verb in args.verbs if verb not in reading):
            row(verb, "smallest", args.through, Path(folder))
    print(f"\nSeconds on {hardware()}")


if __name__ == "__main__":
    main()
