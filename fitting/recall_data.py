"""The chats on which recall is fitted. All are tuning parts; docs/results.md lists what is held out."""

import random
import re

from benchmarks import assistants, labelled
from ctxlab.lab.data import Question, beam, load
from ctxlab.lab.data.probes import questions as reply_probes
from ctxlab.lab.data.samples import Quote
from ctxlab.text.words import STOP_WORDS, has_chinese, sentences, words

ABOUT_A_DOCUMENT = (
    "What does it say about {}?",
    "Where is {} mentioned?",
    "What about {}?",
    "Explain the part on {}.",
    "{}?",
)
# A statement that links a name to a description, and how a question then describes its owner.
LINKS = (
    ("{} teaches chemistry in Derby.", "the person who teaches chemistry"),
    ("My flatmate is called {}.", "my flatmate"),
    ("I share an office with {}.", "whoever shares my office"),
    ("{} lent me a ladder last year.", "the one who lent me the ladder"),
    ("Our neighbour {} keeps bees.", "the neighbour with the bees"),
    ("I met {} at the climbing gym.", "my friend from the climbing gym"),
    ("{} is my oldest cousin.", "my oldest cousin"),
    ("The vet is {}.", "the vet"),
)
DETAILS = (
    ("{} cannot stand olives.", "Which food does {} dislike?"),
    ("{} was born in Tromsø.", "Where is {} from?"),
    ("{} drives a green Skoda.", "What car does {} have?"),
    ("{} plays the oboe.", "What instrument does {} play?"),
    ("{} turns forty in June.", "How old is {}?"),
    ("{} collects postcards.", "What is the hobby of {}?"),
    ("{} speaks Farsi.", "Which language does {} know?"),
    ("{} has twins.", "Does {} have children?"),
)
NAMES = ("Odile", "Bruno", "Keiko", "Amara", "Lucian", "Petra", "Rafael", "Sunita")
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
        "two hops": [
            with_two_hops(chain, seed) for seed, chain in enumerate(load(data / "multiwoz/val.json.zip", part=50) * 3)
        ],
        "planted": load("dev"),
        "assistants": [
            *map(with_written_questions, assistants.beam(data, "tune", probes=20)),
            large.model_copy(update={"questions": (*large.questions, *orders)}),
        ],
        "documents": [with_documents(chat) for chat in assistants.unlabelled_beam(data, "tune")],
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


def with_documents(chat, documents=4, each=10):
    """A chat in which runs of its replies are pasted documents or tool results, and questions on single sentences.

    No public set asks about one place in a long message, which is most of what recall does with one.
    """
    draw, messages, questions = random.Random(0), [], []
    for number in range(documents):
        stretch = chat.messages[40 * number : 40 * (number + 1)]
        text = "\n\n".join(message["content"] for message in stretch[20:] if message["role"] == "assistant")
        messages += [
            *stretch[:20],
            {"role": ("user", "tool")[number % 2], "content": text},
            {"role": "assistant", "content": "Done."},
        ]
        content = {said: [word for word in words(said) if word not in STOP_WORDS] for said in sentences(text)}
        for said in draw.sample([said for said in content if len(content[said]) > 5 and text.count(said) == 1], each):
            first = draw.randrange(len(content[said]) - 3)
            asked = draw.choice(ABOUT_A_DOCUMENT).format(" ".join(content[said][first : first + draw.randint(2, 4)]))
            quote = Quote(message=len(messages) - 2, start=text.index(said), end=text.index(said) + len(said))
            questions.append(Question(text=asked, evidence=quote.message, quotes=(quote,), kind="document"))
    return chat.model_copy(update={"messages": tuple(messages), "questions": tuple(questions)})


def with_two_hops(chain, seed):
    """Task dialogues with facts scattered through them, and questions that describe a person but do not name them."""
    draw, messages = random.Random(seed), list(chain.messages)
    people = list(zip(*(draw.sample(each, len(each)) for each in (NAMES, LINKS, DETAILS)), strict=True))
    for name, (link, _), (detail, _) in people:
        for statement in (link, detail):
            place = 2 * draw.randrange(len(messages) // 2)
            messages[place:place] = [
                {"role": "user", "content": statement.format(name)},
                {"role": "assistant", "content": "I see."},
            ]
    places = {message["content"]: place for place, message in enumerate(messages)}
    questions = tuple(
        Question(text=asked.format(described), evidence=(places[link.format(name)], places[detail.format(name)]))
        for name, (link, described), (detail, asked) in people
    )
    return chain.model_copy(update={"messages": tuple(messages), "questions": questions})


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
