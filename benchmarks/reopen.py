"""Times reopening a long stored chat, beside the time that it took to build.

    python benchmarks/reopen.py STORE [--messages 10000 --embedder auto --data dev]

STORE is a SQLite file or a PostgreSQL URL. The chat is built once, from a data set's messages over and over, and is
kept for the next run. Each reopening is timed in a new process that has loaded the tokenizer and the package.
"""

import argparse
import json
import statistics
import subprocess
import sys
from itertools import cycle, islice
from time import perf_counter

from ctxlab import Chat, Policy
from ctxlab.text.embeddings import Embedder
from ctxlab.text.tokens import load_tokenizer

QUESTION = {"role": "user", "content": "What did I say that my budget was?"}


def build(args, id):
    from ctxlab.lab.data import load

    said = cycle(message for sample in load(args.data) for message in sample.messages if message.get("content"))
    with Chat(Policy(embedder=args.embedder), system="Be brief.", store=args.store, id=id) as chat:
        if not chat.history:
            began = perf_counter()
            numbered = enumerate(islice(said, args.messages - 1))  # numbered, so that no two share a vector
            chat.extend([*({**one, "content": f"{one['content']} ({at})"} for at, one in numbered), QUESTION])
            chat.context()
            print(f"built in {perf_counter() - began:.1f} s")
        return chat.context().messages


def reopen(args, id):
    load_tokenizer()
    del Embedder.embed  # so that a call to it is an error
    began = perf_counter()
    from ctxlab.stores import sql  # noqa: F401

    imported = perf_counter()
    chat = Chat(store=args.store, id=id)
    opened = perf_counter()
    prompt = chat.context().messages
    ended = perf_counter()
    times = {"import SQLAlchemy": imported - began, "open": opened - imported, "open and prompt": ended - imported}
    print(json.dumps([times, prompt]))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("store")
    parser.add_argument("--messages", type=int, default=10_000)
    parser.add_argument("--embedder", default="auto")
    parser.add_argument("--data", default="dev", help="a bundled set, or the path of one")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--record", action="store_true", help="keep the rows for benchmarks.measured; run with -m")
    args = parser.parse_args()
    id = f"reopen {args.messages} {args.embedder} {args.data}"[:200]
    if args.child:
        return reopen(args, id)
    prompt = build(args, id)
    command = [sys.executable, *sys.argv, "--child"]
    runs = [json.loads(subprocess.check_output(command)) for _ in range(args.runs)]
    for step in runs[0][0]:
        times = [run[0][step] for run in runs]
        print(f"{step}: median {statistics.median(times):.3f} s, {min(times):.3f} to {max(times):.3f}, n={len(times)}")
    if args.record:
        from benchmarks.measured import record_step

        record_step("reopen", args.store, [1000 * run[0]["open and prompt"] for run in runs])
    return sys.exit(0 if all(run[1] == prompt for run in runs) else "the prompt changed")


if __name__ == "__main__":
    main()
