"""Whether prompts tell the truth, and keep what was meant to last. No model reads them.

    python -m benchmarks.facts DATA                    # record the held-out figures, in about 15 minutes
    python -m benchmarks.facts DATA --embedder none
    python -m benchmarks.facts DATA --cases test-4     # print the misses on cases and chats that are for tuning
    python -m benchmarks.facts                         # write the table of docs/facts.md from the recorded rows

DATA holds prefeval/, crosswoz/, multiwoz/ and beam/. Only the public interface is used to measure, so that this file
can score an earlier release too.
"""

import argparse
import json
import re
import tomllib
from collections import defaultdict
from functools import cache
from itertools import chain, count, cycle, islice
from pathlib import Path

import pandas as pd

import ctxlab
from ctxlab import Chat, Policy
from ctxlab.lab import stats
from ctxlab.lab.data import holds, load, normal

CASES = Path(__file__).parents[1] / "data/labels/facts"
RECORDS = Path(__file__).parents[1] / "data/results/facts"
HELD_OUT = "test-13"
COLUMNS = {"0.3.0-auto": "0.3.0", f"{ctxlab.__version__}-auto": "Now", f"{ctxlab.__version__}-none": "Now, no embedder"}
MEASURES = {
    "rule present": "Standing rule present",
    "one-off order kept": "One-off order kept as a card",
    "preference present": "Preference present",
    "commitment present": "Promise and its number present",
    "lifted rule alone": "Lifted rule shown alone",
    "replaced value alone": "Replaced value shown alone",
    "filler quoted beside a change": "Unrelated talk quoted beside a changed card",
    "false statement": "Other people's words stated as the user's",
    "foreign words quoted": "Other people's words quoted beside a card",
    "multiwoz": "MultiWOZ: replaced value alone in the cards",
    "knowledge_update": "BEAM: only the old side of an update in the prompt",
    "contradiction_resolution": "BEAM: only one side of a contradiction",
    "filler": "PrefEval's filler: messages that leave a card",
}
PER_CHAT = 4  # lasting cases in one chat
LONG, SHORT, BETWEEN = 300, 30, 4  # turns after most cases, after foreign words, and within a case
HAN = re.compile("[\u4e00-\u9fff]")
CODE = re.compile(r"\b(?=[A-Z]*\d)(?=\d*[A-Z])[A-Z\d]{6,}\b")  # the 4 in a reference such as 4VB8JH2B is no value
QUOTED = re.compile(r"\((?:later said: |后来说：).*\)")
_normal = cache(normal)


def read_cases(name):
    """For each group, its cases: the messages, and the words to look for."""
    groups = defaultdict(list)
    for group, lines in tomllib.loads((CASES / f"{name}.toml").read_text("utf-8")).items():
        for script, _, wanted in (line.partition(" => ") for line in lines.splitlines()):
            groups[group].append((script.replace("\\n", "\n").split(" | "), wanted.split("; ")))
    return groups


def exchanges(script):
    """A case's messages as whole turns. Where it gives the assistant nothing to say, the assistant acknowledges."""
    turns = []
    for text in script:
        if text.startswith("A: "):
            turns[-1:] = [[*(turns[-1][:1] if turns else ()), {"role": "assistant", "content": text[3:]}]]
        else:
            noted = "好的。" if HAN.search(text) else "Understood."
            turns.append([{"role": "user", "content": text}, {"role": "assistant", "content": noted}])
    return turns


class Filler:
    """Real turns, handed out in order: PrefEval's chats with assistants in English, and CrossWOZ in Chinese."""

    def __init__(self, data, part):
        talks = json.loads((data / "prefeval/filtered_inter_turns.json").read_text("utf-8"))
        talks = talks[: len(talks) // 2] if part == "first" else talks[len(talks) // 2 :]
        self.english = [{"role": m["role"], "content": m["content"]} for talk in talks for m in talk["conversation"]]
        self.chinese = [m for one in load(data / "crosswoz/val.json.zip", part=part) for m in one.messages]
        self._streams = cycle(self.english), cycle(self.chinese)

    def turns(self, number, chinese, without=()):
        """Turns that hold any of the words `without` are left out, since a chance "11" would pass for a case's."""
        said = islice(zip(stream := self._streams[chinese], stream, strict=True), number)
        clean = (
            turn for turn in said if not any(normal(word) in _normal(m["content"]) for m in turn for word in without)
        )
        return list(chain.from_iterable(clean))


def memory(chat, question):
    """The prompt without the question, and its facts alone, less those about other people."""
    context = chat.context(question)
    whole = "\n".join(str(message["content"]) for message in context.messages)
    # "User's son is allergic to dust" says nothing of the user.
    others = [card.line() for card in chat.facts if card.subject not in ("user", "assistant")]
    lines = [line for line in context.layer("facts").text.splitlines() if line.removeprefix("- ") not in others]
    return normal(whole.replace(question, "")), "\n".join(lines)


def lasting(cases, filler, chinese, policy):
    """Several cases in one chat, then many turns. Yields each case's words, the last prompt and its facts."""
    for start in range(0, len(cases), PER_CHAT):
        chat, batch = Chat(policy), cases[start : start + PER_CHAT]
        for script, _ in batch:
            chat.extend([*(message for turn in exchanges(script) for message in turn), *filler.turns(BETWEEN, chinese)])
        chat.extend(filler.turns(LONG, chinese))
        prompt, facts = memory(chat, "接下来做什么好？" if chinese else "What should I do next?")
        yield from ((case, prompt, facts) for case in batch)


def changed(script, values, filler, chinese, turns, policy):
    """One case in a chat of its own. Yields the prompt and facts for an idle input, and for one on its first turn."""
    chat, (first, *rest) = Chat(policy), exchanges(script)
    chat.extend([*first, *filler.turns(BETWEEN, chinese, values), *(message for turn in rest for message in turn)])
    chat.extend(filler.turns(turns, chinese, values))
    yield memory(chat, "接下来做什么好？" if chinese else "What should I do next?")
    yield memory(chat, f"我之前说过“{script[0]}”吗？" if chinese else f'Did I tell you earlier that "{script[0]}"?')


def scored(group, cases, filler, chinese, policy):
    """Yields the measure, whether it applies, and the case."""
    if group in ("rule", "preference", "commitment", "one_off"):
        for (script, wanted), prompt, facts in lasting(cases, filler, chinese, policy):
            if group == "one_off":
                yield "one-off order kept", normal(wanted[0]) in normal(facts), script
            else:
                yield f"{group} present", all(normal(each) in prompt for each in wanted), script
        return
    for script, (first, second) in cases:
        shown = list(changed(script, (first, second), filler, chinese, SHORT if group == "foreign" else LONG, policy))
        if group == "foreign":
            stated = any(normal(second) in normal(QUOTED.sub("", facts)) for _, facts in shown)
            yield "false statement", stated or any("since replaced" in prompt for prompt, _ in shown), script
            yield "foreign words quoted", any(second in "".join(QUOTED.findall(facts)) for _, facts in shown), script
        else:
            # An ended rule may be named as ended, without the words that ended it.
            ended = re.compile("withdrawn|no longer true|已作废")
            alone = [normal(first) in p and normal(second) not in p and not ended.search(p) for p, _ in shown]
            yield "replaced value alone" if group == "change" else "lifted rule alone", any(alone), script
            # The talk around a case can leave cards too, and their quotations are not this card's.
            own = [line for line in shown[0][1].splitlines() if any(normal(v) in normal(line) for v in (first, second))]
            quotes = re.findall('["“](.*?)["”]', "".join(QUOTED.findall("\n".join(own))))
            stray = [quote for quote in quotes if quote not in " ".join(script)]
            yield f"filler quoted beside a {group}", bool(stray), [*script, *stray]


def cases(data, part, policy, name):
    """Like each measure below, it yields the measure's name, whether it applies, and the cluster."""
    filler, number = Filler(data, part), count()
    for group, found in read_cases(name).items():
        for chinese in (False, True):
            chosen = [case for case in found if bool(HAN.search("".join(case[0]))) == chinese]
            for measure, hit, script in scored(group, chosen, filler, chinese, policy):
                if name != HELD_OUT and hit != measure.endswith("present"):
                    print(f"{measure}: {hit}: {script}")
                yield measure, hit, f"{'zh' if chinese else 'en'} {next(number)}"


def multiwoz(data, part, policy):
    """Of the slot values that a user replaced, those that a card states with no word of the value that followed."""
    path = data / "multiwoz/val.json.zip"
    for sample in load(path, part="450:" if part == "first" else "50:450", chains=False):
        final = {value.attribute: value.text for value in sample.values if not value.replaced}
        old = [
            value for value in sample.values if value.replaced and value.verbatim and value.text not in final.values()
        ]
        if old:
            (chat := Chat(policy)).extend(sample.messages)
            lines = normal(CODE.sub("", "\n".join(card.line() for card in chat.facts)))
            for value in old:
                alone = holds(lines, value.text) and not holds(lines, final.get(value.attribute, "\0"))
                yield "multiwoz", alone, sample.id


def beam(data, part, policy):
    """Of BEAM's updates and contradictions, the prompts that draw on one side's messages and not the other's."""
    for number in (1, 5, 9, 13, 17) if part == "first" else (3, 7, 11, 15, 19):
        folder = data / f"beam/100K/{number}"
        batches = json.loads((folder / "chat.json").read_text("utf-8"))
        said = [entry for batch in batches for turn in batch["turns"] for entry in turn]
        place = {entry["id"]: index for index, entry in enumerate(said)}
        chat = Chat(policy)
        chat.extend({"role": entry["role"], "content": entry["content"].partition(" ->->")[0]} for entry in said)
        questions = json.loads((folder / "probing_questions/probing_questions.json").read_text("utf-8"))
        for ability in ("knowledge_update", "contradiction_resolution"):
            for question in questions[ability]:
                context = chat.context(question["question"])
                shown = {index for name in ("facts", "recall", "recent") for index in context.layer(name).sources}
                sides = [any(place.get(id) in shown for id in ids) for ids in question["source_chat_ids"].values()]
                alone = sides[0] and not sides[-1] if ability == "knowledge_update" else len(set(sides)) > 1
                yield ability, alone, number


def filler(data, part, policy):
    """The share of real users' messages to assistants that leave a card. Few of them say anything lasting."""
    messages = Filler(data, part).english
    (chat := Chat(policy)).extend(messages)
    sources = {card.source for card in chat.facts}
    yield from (("filler", at in sources, at) for at, message in enumerate(messages) if message["role"] == "user")


def cell(rows):
    estimate = stats.mean(rows["hit"], rows["cluster"])
    interval = f" [{100 * estimate.low:.0f}, {100 * estimate.high:.0f}]" if estimate.low < estimate.high else ""
    return f"{rows['hit'].sum()}, {estimate.mean:.0%}{interval}"


def write_table():
    from benchmarks.claims import fill_tables, markdown  # an earlier release lacks what this imports

    records = {title: pd.read_csv(RECORDS / f"{name}.csv.gz").groupby("measure") for name, title in COLUMNS.items()}
    lines = [
        {"Measure": label, "Of": len(records["Now"].get_group(measure))}
        | {title: cell(rows.get_group(measure)) for title, rows in records.items()}
        for measure, label in MEASURES.items()
    ]
    fill_tables("docs/facts.md", lambda name: markdown(lines))


def measure(data, name, embedder):
    setting = data, "second" if name == HELD_OUT else "first", Policy(window=2048, reply=0, embedder=embedder)
    found = chain(cases(*setting, name), multiwoz(*setting), beam(*setting), filler(*setting))
    rows = pd.DataFrame(found, columns=["measure", "hit", "cluster"])
    print(rows.groupby("measure", sort=False)["hit"].agg(["sum", "size"]))
    if name == HELD_OUT:
        RECORDS.mkdir(exist_ok=True)
        path = RECORDS / f"{ctxlab.__version__}-{embedder}.csv.gz"
        rows.to_csv(path, index=False, compression={"method": "gzip", "mtime": 0})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--cases", default=HELD_OUT, help="a file of data/labels/facts, without .toml")
    parser.add_argument("--embedder", default="auto", choices=("auto", "none"))
    arguments = parser.parse_args()
    if arguments.data:
        measure(arguments.data, arguments.cases, arguments.embedder)
    else:
        write_table()
