"""Whether prompts tell the truth, and keep what was meant to last. No model reads them.

    python -m benchmarks.facts DATA cases                    # written cases, buried in real chats
    python -m benchmarks.facts DATA multiwoz beam filler     # real chats alone
    python -m benchmarks.facts DATA speed

DATA holds prefeval/, crosswoz/, multiwoz/ and beam/. With any `--cases` but test-3, real chats are tuning ones.
docs/facts.md defines the measures. Only the public interface is used, so that an earlier release can be scored too.
"""

import argparse
import json
import re
import time
import tomllib
from collections import defaultdict
from itertools import cycle, islice
from pathlib import Path

from ctxlab import Chat, Policy
from ctxlab.lab import stats
from ctxlab.lab.data import holds, load, normal

CASES = Path(__file__).parents[1] / "data/labels/facts"
HELD_OUT = "test-3"
POLICY = Policy(window=2048, reply=0, embedder="none")
PER_CHAT, LONG, SHORT, BETWEEN = (
    4,
    300,
    30,
    4,
)  # lasting cases in one chat; turns after most, after foreign ones, between
HAN = re.compile("[\u4e00-\u9fff]")
CODE = re.compile(r"\b(?=[A-Z]*\d)(?=\d*[A-Z])[A-Z\d]{6,}\b")  # the 4 in a reference such as 4VB8JH2B is no value
QUOTED = re.compile(r"\((?:later said: |后来说：).*\)")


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

    def turns(self, count, chinese):
        return list(islice(self._streams[chinese], 2 * count))


def memory(chat, question):
    """The prompt without the question, and its facts alone."""
    context = chat.context(question)
    whole = "\n".join(str(message["content"]) for message in context.messages)
    return normal(whole.replace(question, "")), context.layer("facts").text


def lasting(cases, filler, chinese):
    """Several cases in one chat, then many turns. Yields each case's words, the last prompt and its facts."""
    for start in range(0, len(cases), PER_CHAT):
        chat, batch = Chat(POLICY), cases[start : start + PER_CHAT]
        for script, _ in batch:
            chat.extend([*(message for turn in exchanges(script) for message in turn), *filler.turns(BETWEEN, chinese)])
        chat.extend(filler.turns(LONG, chinese))
        prompt, facts = memory(chat, "接下来做什么好？" if chinese else "What should I do next?")
        yield from ((case, prompt, facts) for case in batch)


def changed(script, filler, chinese, turns):
    """One case in a chat of its own. Yields the prompt and facts for an idle input, and for one on its first turn."""
    chat, (first, *rest) = Chat(POLICY), exchanges(script)
    chat.extend([*first, *filler.turns(BETWEEN, chinese), *(message for turn in rest for message in turn)])
    chat.extend(filler.turns(turns, chinese))
    yield memory(chat, "接下来做什么好？" if chinese else "What should I do next?")
    yield memory(chat, f"我之前说过“{script[0]}”吗？" if chinese else f'Did I tell you earlier that "{script[0]}"?')


def scored(group, cases, filler, chinese):
    """Yields the measure, whether it applies, and the case."""
    if group in ("rule", "preference", "commitment", "one_off"):
        for (script, wanted), prompt, facts in lasting(cases, filler, chinese):
            if group == "one_off":
                yield "one-off order kept", normal(wanted[0]) in normal(facts), script
            else:
                yield f"{group} present", all(normal(each) in prompt for each in wanted), script
        return
    for script, (first, second) in cases:
        shown = list(changed(script, filler, chinese, SHORT if group == "foreign" else LONG))
        if group == "foreign":
            stated = any(normal(second) in normal(QUOTED.sub("", facts)) for _, facts in shown)
            yield "false statement", stated or any("since replaced" in prompt for prompt, _ in shown), script
            yield "foreign words quoted", any(second in "".join(QUOTED.findall(facts)) for _, facts in shown), script
        else:
            # An ended rule may be named as ended, without the words that ended it.
            ended = re.compile("withdrawn|no longer true|已作废")
            alone = [normal(first) in p and normal(second) not in p and not ended.search(p) for p, _ in shown]
            yield "replaced value alone" if group == "change" else "lifted rule alone", any(alone), script
            quotes = re.findall('["“](.*?)["”]', "".join(QUOTED.findall(shown[0][1])))
            stray = [quote for quote in quotes if quote not in " ".join(script)]
            yield f"filler quoted beside a {group}", bool(stray), [*script, *stray]


def report(name, hits, clusters=None):
    estimate = stats.mean(hits, clusters)
    interval = f" ({estimate.low:.0%}-{estimate.high:.0%})" if estimate.high >= estimate.low else ""
    print(f"| {name} | {sum(hits)} of {len(hits)} | {estimate.mean:.1%}{interval} |", flush=True)


def cases(arguments, part):
    filler = Filler(arguments.data, part)
    for group, found in read_cases(arguments.cases).items():
        rows = defaultdict(list)
        for chinese in (False, True):
            chosen = [case for case in found if bool(HAN.search("".join(case[0]))) == chinese]
            for measure, hit, script in scored(group, chosen, filler, chinese):
                rows[measure].append((hit, chinese))
                if arguments.misses and hit != measure.endswith("present"):
                    print(f"{measure}: {hit}: {script}")
        for measure, hits in rows.items():
            in_chinese = [hit for hit, chinese in hits if chinese]
            report(f"{measure} (Chinese: {sum(in_chinese)} of {len(in_chinese)})", [hit for hit, _ in hits])


def multiwoz(arguments, part):
    """Of the slot values that a user replaced, those that a card states with no word of the value that followed."""
    hits, dialogues = [], []
    path = arguments.data / "multiwoz/val.json.zip"
    for sample in load(path, part="450:" if part == "first" else "50:450", chains=False):
        final = {value.attribute: value.text for value in sample.values if not value.replaced}
        old = [
            value for value in sample.values if value.replaced and value.verbatim and value.text not in final.values()
        ]
        if old:
            (chat := Chat(POLICY)).extend(sample.messages)
            lines = normal(CODE.sub("", "\n".join(card.line() for card in chat.facts)))
            hits += [holds(lines, value.text) and not holds(lines, final.get(value.attribute, "\0")) for value in old]
            dialogues += [sample.id] * len(old)
    report("MultiWOZ: replaced value alone in the cards", hits, dialogues)


def beam(arguments, part):
    """Of BEAM's updates and contradictions, the prompts that draw on one side's messages and not the other's."""
    rows = defaultdict(list)
    for number in (1, 5, 9, 13, 17) if part == "first" else (3, 7, 11, 15, 19):
        folder = arguments.data / f"beam/100K/{number}"
        batches = json.loads((folder / "chat.json").read_text("utf-8"))
        said = [entry for batch in batches for turn in batch["turns"] for entry in turn]
        place = {entry["id"]: index for index, entry in enumerate(said)}
        chat = Chat(POLICY)
        chat.extend({"role": entry["role"], "content": entry["content"].partition(" ->->")[0]} for entry in said)
        questions = json.loads((folder / "probing_questions/probing_questions.json").read_text("utf-8"))
        for ability in ("knowledge_update", "contradiction_resolution"):
            for question in questions[ability]:
                context = chat.context(question["question"])
                shown = {index for name in ("facts", "recall", "recent") for index in context.layer(name).sources}
                sides = [any(place.get(id) in shown for id in ids) for ids in question["source_chat_ids"].values()]
                rows[ability].append(
                    sides[0] and not sides[-1] if ability == "knowledge_update" else len(set(sides)) > 1
                )
    report("BEAM: the old side of an update alone", rows["knowledge_update"])
    report("BEAM: one side of a contradiction alone", rows["contradiction_resolution"])


def filler(arguments, part):
    """The share of real users' messages to assistants that leave a card. Few of them say anything lasting."""
    messages = Filler(arguments.data, part).english
    (chat := Chat(POLICY)).extend(messages)
    sources = {card.source for card in chat.facts}
    asked = [index for index, message in enumerate(messages) if message["role"] == "user"]
    report("PrefEval's filler: messages that leave a card", [index in sources for index in asked])


def speed(arguments, part):
    """Processor time a message, with and without facts."""
    source = Filler(arguments.data, part)
    for name, messages in (("English", source.english), ("Chinese", source.chinese[:1000])):
        spent = {}
        for facts in (False, True):
            chat = Chat(Policy(window=10**7, embedder="none", facts=facts), tokenizer=len)
            chat.extend(
                [{"role": "user", "content": "我住在南山区。I live in Leeds."}, *messages[-2:]]
            )  # loads the weights
            start = time.process_time()
            chat.extend(messages)
            spent[facts] = (time.process_time() - start) / len(messages)
        print(f"{name}: {spent[True] * 1e3:.2f} ms with facts, {spent[False] * 1e3:.2f} ms without (n={len(messages)})")


if __name__ == "__main__":
    measures = {each.__name__: each for each in (cases, multiwoz, beam, filler, speed)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("measures", nargs="+", choices=measures)
    parser.add_argument("--cases", default=HELD_OUT, help="a file of data/labels/facts, without .toml")
    parser.add_argument("--misses", action="store_true", help="print each case that goes wrong")
    parsed = parser.parse_args()
    for measure in parsed.measures:
        measures[measure](parsed, "second" if parsed.cases == HELD_OUT else "first")
