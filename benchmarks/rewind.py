"""Times dropping the last exchange of a long chat, beside the time of a turn.

    python benchmarks/rewind.py [STORE] [--messages 10000]

STORE is a new SQLite file or a PostgreSQL URL; without one the chat is in memory. Each round plays two turns (add,
context, add) and rewinds one. The first rewind follows the bulk load, and so must also replace a store's snapshot.
"""

import argparse
import statistics
from itertools import count, cycle, islice
from time import perf_counter
from uuid import uuid4

from ctxlab import Chat
from ctxlab.lab.data import load


def timed(action, *arguments):
    began = perf_counter()
    action(*arguments)
    return 1000 * (perf_counter() - began)


def turn(chat, said):
    chat.add(next(said))
    chat.context()
    chat.add(next(said))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("store", nargs="?")
    parser.add_argument("--messages", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=50)
    parser.add_argument("--record", action="store_true", help="keep the rows for benchmarks.measured; run with -m")
    args = parser.parse_args()
    texts = cycle(one["content"] for sample in load("dev") for one in sample.messages if one.get("content"))
    roles = cycle(("user", "assistant"))
    said = ({"role": next(roles), "content": f"{next(texts)} ({at})"} for at in count())  # no two share a vector

    with Chat(system="Be brief.", store=args.store, id=uuid4()) as chat:
        chat.extend(islice(said, args.messages))
        print(f"first rewind: {timed(chat.rewind, size := args.messages - 2):.1f} ms")
        times = {"turn": [], "rewind": []}
        for _ in range(args.rounds):
            times["turn"] += [timed(turn, chat, said), timed(turn, chat, said)]
            times["rewind"].append(timed(chat.rewind, size := size + 2))
    for name, each in times.items():
        low, median, high = statistics.quantiles(each, n=4)
        print(f"{name}: median {median:.1f} ms, quartiles {low:.1f} to {high:.1f}, n={len(each)}")
        if args.record:
            from benchmarks.measured import record_step

            record_step(name, args.store, each)


if __name__ == "__main__":
    main()
