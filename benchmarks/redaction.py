"""How often redaction changes public dialogues, which hold almost no secrets.

    python benchmarks/redaction.py FILE... [--show] [--time]

Each changed message is an alarm. `--show` prints them, to tell false ones from true. `--time` adds the cost of a
message, and how the cost grows on long, repetitive input.
"""

import argparse
import re
import time
from collections import Counter
from pathlib import Path

import ctxlab
from ctxlab.lab import stats
from ctxlab.lab.data import load
from ctxlab.messages import full_text
from ctxlab.redact import Redactor, Secret

REPEATED = (
    "password ",
    "password is a1b2c3 ",
    "1",
    "1111 ",
    "a",
    "a-",
    "sk-",
    "密码是",
    '"pin":"',
    "://a:",
    "curl ",
    " ",
)


def texts(path: Path) -> list[list[str]]:
    try:
        conversations = ctxlab.read(path)
    except ctxlab.CtxlabError:  # not a transcript, so a labelled set
        conversations = load(path, chains=False)
    return [[full_text(message) for message in conversation.messages] for conversation in conversations]


def code_lines(text: str, secrets: list[Secret]) -> list[bool]:
    """For each line in a fenced block, whether redaction changes it."""
    blocks = re.finditer(r"```.*?\n(.*?)```", text, re.DOTALL)
    lines = (line for block in blocks for line in re.compile(r"\S.*").finditer(text, *block.span(1)))
    return [any(each.start < line.end() and line.start() < each.end for each in secrets) for line in lines]


def growth(redactor: Redactor) -> None:
    for piece in REPEATED:
        seconds = []
        for size in (50_000, 200_000):
            start = time.process_time()
            redactor.redact(piece * (size // len(piece)))
            seconds.append(time.process_time() - start)
        print(
            f"{piece!r:>22}: four times the text takes {seconds[1] / seconds[0]:.1f} times as long ({seconds[1]:.2f} s)"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--show", action="store_true")
    parser.add_argument("--time", action="store_true")
    args, redactor = parser.parse_args(), Redactor()
    code: list[bool] = []
    for path in args.files:
        pairs = [pair for messages in texts(path) for pair in zip(messages, ["", *messages], strict=False)]
        start = time.process_time()
        found = [redactor.find(*pair) for pair in pairs]
        cost = f", {(time.process_time() - start) / len(pairs) * 1e6:.0f} µs a message" if args.time else ""
        changed = [bool(spans) for spans in found]
        kinds = dict(Counter(span.kind for spans in found for span in spans))
        print(f"{path.name}: {sum(changed)} of {len(pairs):,} messages, {stats.mean(changed):.3%} {kinds}{cost}")
        for (text, _), spans in zip(pairs, found, strict=True):
            code += code_lines(text, spans)
            for start, end, _ in spans if args.show else ():
                print("   ", repr(f"{text[max(0, start - 50) : start]}«{text[start:end]}»{text[end : end + 20]}"))
    if code:
        print(f"lines of fenced code changed: {sum(code)} of {len(code):,}, {stats.mean(code):.2%}")
    if args.time:
        growth(redactor)


if __name__ == "__main__":
    main()
