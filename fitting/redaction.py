"""Fit the classifier that tells a secret from a harmless value near a word of logging in, paying or verifying.

    python -m fitting.redaction DATA

The secrets are model-written. So are some harmless values; the rest are those in the BEAM chats under DATA that are
not held out.
"""

import random
import re
import string
import sys
from pathlib import Path

from benchmarks.secret_cases import cases, unmarked
from ctxlab.lab.data import beam
from ctxlab.messages import full_text
from ctxlab.redact import nearby
from ctxlab.redact.spans import last_request, lower, plain
from fitting.linear import fit, save

WRITTEN = Path(__file__).parents[1] / "data/labels/secrets-training.txt"
TUNING_CHATS = ("100K/1", "100K/5", "100K/9", "100K/13", "100K/17", "500K/1")
FILLINGS = 8
WORDS = "hunter tulip maple river tiger coffee summer dragon abc qwe wang li blue rocket piano star".split()  # noqa: SIM905
PRODUCTS = "iPhone15 Windows11 Pixel7 1Password sha256 Argon2 Auth0 Mate60 Office365 AX3000 Python3 ES2020".split()  # noqa: SIM905


def value(slot, draw):
    def run(alphabet, length):
        return "".join(draw.choices(alphabet, k=length))

    if slot.isdigit():
        return run(string.digits, int(slot))
    word, other, number = draw.choice(WORDS), draw.choice(WORDS), run(string.digits, draw.randint(1, 4))
    mark, capitals = draw.choice("!@#$_-"), string.ascii_uppercase + string.digits
    forms = {
        "pw": [
            word + other + number,
            word.title() + number + "!",
            word.title() + mark + number,
            word + other.title() + number,
            word.title() + number + other,
            word.title() + mark + other + number,
            run(string.ascii_letters + string.digits * 3, 10),
        ],
        "key": [run("0123456789abcdef", 32), run(string.ascii_letters + string.digits * 2, draw.randint(16, 40))],
        "serial": ["-".join(run(capitals, 5) for _ in range(draw.randint(3, 5)))],
        "card": [run(string.digits, 16), " ".join(run(string.digits, 4) for _ in range(4))],
        "id": [run(string.ascii_uppercase, draw.randint(1, 2)) + run(string.digits, 7)],
        "ref": [run(capitals, 6), run(string.ascii_uppercase, 2) + run(string.digits, 5)],
        "name": PRODUCTS,
        "user": [word, word + other, word + number],
        "n": [str(draw.randint(1, 99) * 100), run(string.digits, 3)],
    }
    return draw.choice(forms[slot])


def written(draw):
    for _, previous, template in cases(WRITTEN.read_text(encoding="utf-8")):
        for _ in range(FILLINGS):
            case = plain(re.sub(r"\{(\w+)\}", lambda slot: value(slot[1], draw), template))
            text, secrets = unmarked(case), re.findall("«(.*?)»", case)
            for found in nearby.candidates(text, lower(text), last_request(plain(previous))):
                is_secret = text[found.secret.start : found.secret.end] in secrets
                yield found.features, nearby.SECRET if is_secret else nearby.HARMLESS


def real(data):
    """Values in chats that hold no real secret. Those right after the name of one are skipped."""
    for chat in TUNING_CHATS:
        for message in beam.read(data / "beam" / chat / "chat.json").messages:
            text = plain(full_text(message))
            for found in nearby.candidates(text, lower(text)):
                if not re.search(r"(?i)(?:password|secret|token|key)\W*$", text[: found.secret.start][-20:]):
                    yield found.features, nearby.HARMLESS


def main():
    examples = [*written(random.Random(0)), *real(Path(sys.argv[1]))]
    save(fit(*zip(*examples, strict=True), c=30, keep=4000), nearby.WEIGHTS)
    print(f"fitted on {len(examples):,} values")


if __name__ == "__main__":
    main()
