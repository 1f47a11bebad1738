"""The chats on which recall is fitted. All are tuning parts; docs/results.md lists what is held out."""

import random
import re

from benchmarks import assistants, labelled
from ctxlab.lab.data import Question, beam, load, reply_probes
from ctxlab.text.words import STOP_WORDS, has_chinese, words

WRITTEN = labelled.LABELS / "inputs.txt"


def labelled_chats(data):
    """Samples with evidence labels, by kind of chat."""
    bank = labelled.memorybank(data / "memorybank")
    large = beam.read(data / "beam/500K/1/chat.json")
    orders = reply_probes.code_orders(large.messages, 60, wordings=reply_probes.CODE_ORDERS[::2])
    return {
        "people": load(data / "locomo/locomo10.json", part="first"),
        "bookings": [
            *labelled.joined("sgd", *sorted((data / "sgd").glob("dialogues_*.json"))),
            *labelled.multiwoz(data / "multiwoz/val.json.zip")[:18],
        ],
        "chinese": [
            *labelled.joined("crosswoz", data / "crosswoz/val.json.zip"),
            *bank[:7],
            *labelled.with_written_questions(bank)[:7],
        ],
        "personal": assistants.chinese(data, "tune"),
        "planted": load("dev"),
        "assistants": [
            *map(with_written_questions, assistants.beam(data, "tune", probes=20)),
            large.model_copy(update={"questions": (*large.questions, *orders)}),
        ],
        "preferences": assistants.prefeval(data, "tune"),
    }


def with_written_questions(chat):
    lines = (line.split(maxsplit=2) for line in (labelled.LABELS / "beam.txt").read_text("utf-8").splitlines()[1:])
    written = [
        Question(text=text, evidence=evidence.split(","), kind="asked")
        for number, evidence, text in lines
        if chat.id == f"100K-{number}"
    ]
    return chat.model_copy(update={"questions": (*chat.questions, *written)})


def written_inputs(chats, each=4):
    """(label, text) pairs. A wording with a gap is filled `each` times, from the chats' own words."""
    draw, topics = random.Random(0), {False: [], True: []}
    for sample in (sample for samples in chats.values() for sample in samples):
        for message in draw.sample(sample.messages, 10):
            said = words(text := str(message["content"])[:200])
            if len(said) > 8 and said[3] not in STOP_WORDS:
                topics[has_chinese(text)].append(("" if has_chinese(text) else " ").join(said[3 : draw.randint(4, 9)]))
    found = []
    for label, body in re.findall(
        r"^\[(\w+)\]\n(.*?)(?:\n\n|\Z)", WRITTEN.read_text("utf-8"), re.MULTILINE | re.DOTALL
    ):
        for line in body.splitlines():
            found += [(label, line.replace("{}", draw.choice(topics[has_chinese(line)]))) for _ in range(each)]
    return found
