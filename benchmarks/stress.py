"""Several processes add to the same chats while they compact, and are killed at random moments.

    python benchmarks/stress.py STORE [--processes 4 --chats 50 --messages 20000 --kills 100]

STORE is a new SQLite file or the URL of a PostgreSQL database without chats. The exit status is 1 if an acknowledged
message is lost or doubled, or a range is summarised twice. A range may be begun again only if its process was killed.
"""

import argparse
import json
import multiprocessing
import os
import random
import sys
import tempfile
import time
from collections import Counter, defaultdict
from itertools import pairwise
from pathlib import Path

from ctxlab import Chat, Policy, stores
from ctxlab.stores import sql  # noqa: F401  loaded before the fork, so a new process is at work at once

POLICY = Policy(window=600, reply=0, embedder="none", debounce=0.02, max_wait=0.2)


class Journal:
    """One write for each line, to a file opened for appending, so a line is whole though its process is killed."""

    def __init__(self, path):
        self.file = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT)

    def write(self, *fields):
        os.write(self.file, f"{json.dumps([os.getpid(), *fields])}\n".encode())


class Summarizer:
    def __init__(self, journal, chat):
        self.journal, self.chat = journal, chat

    def summarize(self, messages, style, max_tokens):
        self.journal.write("summary", self.chat, messages[0].index, messages[-1].index)
        time.sleep(0.02)
        return f"Goal: {messages[0].text}"


def count_words(text):
    return len(text.split())


def open_chat(store, id, journal):
    return Chat(POLICY, tokenizer=count_words, store=store, id=id, summarizer=Summarizer(journal, id))


def write(args, folder, name, stop):
    journal, chats = Journal(folder / "journal"), {}
    choose = random.Random(f"{args.seed} {name}")
    for number in range(sys.maxsize):
        if stop.value:
            break
        if (id := f"chat-{choose.randrange(args.chats)}") not in chats:
            chats[id] = open_chat(args.store, id, journal)
        text = f"Message {name}-{number} of {id} says that my order number is {choose.randrange(10**6)}."
        chats[id].add({"role": choose.choice(["user", "assistant"]), "content": text})
        journal.write("added", id, text)
        if number % 10 == 0 and chats[id].context().tokens > POLICY.budget:
            sys.exit("a prompt is over its budget")
    for chat in chats.values():
        chat.close(60)


def run(args, folder):
    """Returns the ids of the killed processes, and how many others failed."""
    forking, choose = multiprocessing.get_context("fork"), random.Random(args.seed)
    stop, started, killed = forking.RawValue("b", 0), [], set()

    def start():
        started.append(forking.Process(target=write, args=(args, folder, len(started), stop), daemon=True))
        started[-1].start()
        return started[-1]

    (folder / "journal").touch()
    writers, added = [start() for _ in range(args.processes)], 0
    moments = sorted(choose.sample(range(args.messages), args.kills), reverse=True)
    with (folder / "journal").open() as journal:
        while (added < args.messages or moments) and all(writer.is_alive() for writer in writers):
            time.sleep(choose.uniform(0, 0.02))
            added += journal.read().count('"added"')
            if moments and added >= moments[-1]:
                moments.pop()
                victim = writers.pop(choose.randrange(len(writers)))
                victim.kill()
                victim.join()
                killed.add(victim.pid)
                writers.append(start())
    stop.value = 1
    for writer in writers:
        writer.join()
    return killed, sum(writer.exitcode != 0 for writer in writers)


def audit(args, folder, killed):
    """Counts of what was done, and of each kind of fault."""
    acknowledged, begun = defaultdict(list), defaultdict(list)
    for process, kind, id, *rest in map(json.loads, (folder / "journal").read_text().splitlines()):
        acknowledged[id].extend(rest) if kind == "added" else begun[id].append((process, *rest))
    done, faults = Counter(kills=len(killed)), Counter()
    for id in sorted(stores.chats(args.store).keys() | acknowledged.keys()):
        with Chat(tokenizer=count_words, store=args.store, id=id) as chat:
            texts, records = [message["content"] for message in chat.history], chat.compactions
        done.update(acknowledged=len(acknowledged[id]), stored=len(texts), compactions=len(records))
        faults["lost"] += len(set(acknowledged[id]) - set(texts))
        faults["doubled"] += len(texts) - len(set(texts))
        faults["in another chat"] += sum(f" of {id} " not in text for text in texts)
        numbers = defaultdict(list)
        for writer, number in (text.split()[1].split("-") for text in texts):
            numbers[writer].append(int(number))
        faults["out of order"] += sum(each != sorted(each) for each in numbers.values())
        ends = [-1, *(record.last for record in records)]
        faults["gaps or overlaps"] += sum(record.first != end + 1 for record, end in zip(records, ends, strict=False))
        # A call that goes back over the one before it is a repeat, unless that one's process died before its commit.
        for (process, _, last), (again, first, _) in pairwise(begun[id]):
            repeated, excused = first <= last, process in killed and again != process
            done["begun again after a kill"] += repeated and excused
            faults["summarised twice"] += repeated and not excused
    faults["stored unacknowledged, beyond one for each kill"] = max(
        0, done["stored"] - done["acknowledged"] - len(killed)
    )
    return done, faults


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("store")
    for name, default in {"processes": 4, "chats": 50, "messages": 20_000, "kills": 100, "seed": 0}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    args = parser.parse_args()
    with Chat(tokenizer=count_words, store=args.store, id=f"stress-{os.getpid()}") as probe:
        probe.delete()
    if stores.chats(args.store):
        sys.exit("the store holds chats already; name an empty one")
    with tempfile.TemporaryDirectory() as folder:
        killed, failed = run(args, Path(folder))
        done, faults = audit(args, Path(folder), killed)
    faults["processes failed"] = failed
    print(json.dumps({"done": done, "faults": faults}, indent=2))
    sys.exit(1 if faults.total() else 0)


if __name__ == "__main__":
    main()
