"""Whether a whole message gives a standing rule: written messages, those made from them, and real ones."""

import random

from ctxlab.text.words import has_chinese
from fitting.facts.written import combined, tuned_on

NO_RULE_WEIGHT = 2
LABELS, SMOOTHING = ("no", "rule"), 0.02
MADE, PER_SOURCE, LONGEST = 0.5, 300, 400  # the share of made messages kept, real ones of a source, and their bytes


def lasting_examples(language, real):
    draw, user, cases = random.Random(0), language.user, language.cases
    rules = [*user["rule"], *(line.partition(" => ")[0] for line in cases["mixed_rule"])]
    others = [
        *user["task"],
        *user["other"],
        *cases["mixed_task"],
        *cases["ordinary"],
        *cases["no_rule"] * NO_RULE_WEIGHT,
    ]
    others += [line.rpartition(" => ")[0] for line in cases["foreign"]]
    others += [script[-1] for script in tuned_on(language, "foreign")]
    others += [draw.choice(line.split(" | ")[1:]) for line in cases["change"][::2]]
    for group, found in (("rule", rules), ("one_off", others)):
        found += [script[0] for script in tuned_on(language, group) if len(script) == 1]
    for messages, rare in real.chats.values():
        said = sorted({message["content"] or "" for message in messages if message["role"] == "user"} - {""})
        said = [text for text in said if len(text.encode()) <= LONGEST and has_chinese(text) != bool(language.space)]
        others += [] if "rule" in rare else draw.sample(said, min(len(said), PER_SOURCE))
    made = combined(user | {"change": language.change["other"]}, language.around, draw)
    for text, label in made:
        if label in ("rule", "task") and draw.random() < MADE:
            (rules if label == "rule" else others).append(text)
    return [*((text, "rule") for text in rules), *((text, "no") for text in others)]
