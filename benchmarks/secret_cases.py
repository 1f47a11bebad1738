"""Score the redactor on labelled cases: the share of secrets caught, and of harmless lines changed.

python -m benchmarks.secret_cases data/labels/secrets-test.txt
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

from ctxlab.lab import stats
from ctxlab.redact import redact


def cases(text: str) -> Iterator[tuple[str, str, str]]:
    """Each case's section, the message before it, and its text with «» around each secret."""
    section = ""
    for line in text.splitlines():
        if line.startswith("[") and line.endswith("]"):
            section = line[1:-1]
        elif line and not line.startswith("# "):
            previous, _, case = line.replace("⏎", "\n").rpartition(" ⇒ ")
            yield section, previous, case


def unmarked(case: str) -> str:
    return re.sub("[«»]", "", case)


def main() -> None:
    scores: dict[str, list[bool]] = {}
    for section, previous, case in cases(Path(sys.argv[1]).read_text(encoding="utf-8")):
        result, secrets = redact(unmarked(case), previous), re.findall("«(.*?)»", case)
        caught = not any(secret in result for secret in secrets)
        scores.setdefault(section, []).append(caught if secrets else result != case)
    for section, values in scores.items():
        verb = "changed" if section.startswith("harmless") else "caught"
        print(f"{section}: {sum(values)} of {len(values)} {verb}, {stats.mean(values):.0%}")


if __name__ == "__main__":
    main()
