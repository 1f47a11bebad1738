"""A synthetic chat with facts planted at known depths, whose every shorter length is a prefix of the longer ones.

One pass over the longest chat therefore serves all lengths, and each length is asked about facts spread evenly from
its start to its end. Several people share each attribute, so a longer chat also holds more near misses.
"""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product

from ctxlab.errors import PolicyError
from ctxlab.messages import MessageDict
from ctxlab.text.tokens import Tokenizer

SYSTEM = "You are a personal assistant. Answer from what the user has told you."
QUESTION_ROOM = 48  # of each length, for the question and its answer
FACT_TOKENS = 48  # a generous size for one fact and its acknowledgement

PEOPLE = """Priya Tomas Helen Marcus Yuki Omar Clara Felix Nadia Victor Irene Samuel Leila Anton Grace Diego Hannah
Pavel Rosa Ethan Mira Jonas Alice Karim"""
CITIES = "Lisbon Denver Oslo Nairobi Kyoto Dublin Lima Prague Perth Austin Geneva Manila Naples Quebec Seville Warsaw"
PETS = "Biscuit Pepper Mango Ziggy Olive Rocket Maple Domino Pickle Shadow Waffles Juniper Comet Noodle Clover Bandit"
FIRMS = "Alderon Brightway Corvex Dunmore Eastlake Fenwick Glenhart Halcyon Ironwood Kestrel Larkspur Meridian"
MONTHS = "January February March April May June July August September October November December"

Draw = Callable[[random.Random], str]


def _one_of(words: str) -> Draw:
    return lambda rng: rng.choice(words.split())


def _between(low: int, high: int, prefix: str = "") -> Draw:
    return lambda rng: f"{prefix}{rng.randint(low, high)}"


def _birthday(rng: random.Random) -> str:
    return f"{rng.choice(MONTHS.split())} {rng.randint(10, 28)}"


# kind, what the user says, the question, the opening of the reply, the value
ATTRIBUTES: tuple[tuple[str, str, str, str, Draw], ...] = (
    ("name", "{who} has moved to {value}.", "Which city does {who} live in?", "{who} lives in", _one_of(CITIES)),
    (
        "name",
        "{who} adopted a dog called {value}.",
        "What is {who}'s dog called?",
        "{who}'s dog is called",
        _one_of(PETS),
    ),
    ("name", "{who} got a job at {value}.", "Where does {who} work?", "{who} works at", _one_of(FIRMS)),
    (
        "number",
        "The code for {who}'s locker is {value}.",
        "What is {who}'s locker code?",
        "{who}'s locker code is",
        _between(1000, 9999),
    ),
    ("number", "I booked room {value} for {who}.", "Which room is {who} in?", "{who} is in room", _between(101, 989)),
    (
        "number",
        "{who} gave me the order number {value}.",
        "What is {who}'s order number?",
        "{who}'s order number is",
        _between(10000, 99999),
    ),
    ("amount", "I borrowed {value} from {who}.", "How much do I owe {who}?", "You owe {who}", _between(110, 990, "$")),
    ("date", "{who} was born on {value}.", "When is {who}'s birthday?", "{who}'s birthday is on", _birthday),
)

_LEADS = ("", "By the way, ", "Before I forget: ", "Some news: ", "Please note this. ")
_NODS = ("Noted.", "Got it, thanks for telling me.", "All right, I will keep that in mind.", "Good to know.")
_PASTIMES = """baking bread,learning the guitar,growing tomatoes,running,sketching,playing chess,swimming,bird watching,
writing a journal,cooking curries,taking photographs,knitting,hiking,speaking French,making pottery,cycling to work"""
_TROUBLES = (
    "I have been thinking about {topic} lately, but I never seem to find the time.",
    "Do you have any advice on {topic}? I feel stuck at the same level.",
    "I tried {topic} again and it went worse than I hoped.",
    "Is {topic} something that a beginner can pick up without a teacher?",
    "A friend says that {topic} is relaxing, though I mostly find it tiring.",
    "What is a common mistake that people make with {topic}?",
    "I keep losing interest in {topic} after the first few attempts.",
    "How do I make {topic} part of an ordinary week?",
)
_ADVICE = (
    "Short, regular sessions of {topic} do more than a rare long one.",
    "Most people improve at {topic} once they slow down and repeat the basics.",
    "It helps to prepare everything beforehand, so that starting takes no effort.",
    "A local group can make {topic} more fun, and you learn by watching others.",
    "Try changing a single thing at a time and noticing what difference it makes.",
    "A bad attempt is normal, and it usually shows you what to practise next.",
    "You do not need expensive equipment to get a lot out of {topic}.",
    "Keep brief notes, because progress is hard to see from one day to the next.",
    "Rest matters too, so stop while you are still enjoying it.",
    "Choose a small goal that you care about, and let it guide your practice.",
)


@dataclass(frozen=True)
class Fact:
    id: int
    kind: str
    question: str
    opening: str
    value: str
    said: str
    position: int  # tokens before the message that states it


@dataclass(frozen=True)
class Cut:
    """The chat up to one length, and the facts to ask about."""

    length: int
    messages: tuple[MessageDict, ...]
    facts: tuple[Fact, ...]


def small_talk(rng: random.Random) -> list[MessageDict]:
    """One exchange that states nothing worth remembering."""
    topic = rng.choice(_PASTIMES.split(",")).strip()
    return _exchange(rng.choice(_TROUBLES).format(topic=topic), " ".join(rng.sample(_ADVICE, 2)).format(topic=topic))


def _exchange(said: str, reply: str) -> list[MessageDict]:
    return [{"role": "user", "content": said}, {"role": "assistant", "content": reply}]


def plant(lengths: Sequence[int], questions: int, tokenizer: Tokenizer, seed: int) -> list[Cut]:
    """One chat, cut at each length (ascending, in prompt tokens), with `questions` facts for each cut."""
    if questions * FACT_TOKENS > lengths[0] - 2 * QUESTION_ROOM:
        needed = questions * FACT_TOKENS + 2 * QUESTION_ROOM
        raise PolicyError(f"{questions} questions need a length of {needed:,} tokens, and the shortest is {lengths[0]}")
    rng = random.Random(seed)
    unused = rng.sample(pairs := list(product(PEOPLE.split(), ATTRIBUTES)), len(pairs))
    messages: list[MessageDict] = []
    facts: list[Fact] = []
    cuts: list[Cut] = []
    owed = 1.0  # facts that are due, so that each length has enough of them, evenly spread
    used = tokenizer.count_message({"role": "system", "content": SYSTEM})
    for length in lengths:
        room = length - QUESTION_ROOM
        while True:
            fact = None
            if owed >= 1 and unused:
                who, (kind, statement, question, opening, draw) = unused.pop()
                value = draw(rng)
                said = statement.format(who=who, value=value)
                fact = Fact(len(facts), kind, question.format(who=who), opening.format(who=who), value, said, used)
                turn = _exchange(rng.choice(_LEADS) + said, rng.choice(_NODS))
            else:
                turn = small_talk(rng)
            size = sum(map(tokenizer.count_message, turn))
            if used + size > room:
                break
            messages += turn
            facts += [fact] if fact else []
            used += size
            owed += size * (questions + 1) / room - bool(fact)
        cuts.append(Cut(length, tuple(messages), _spread(facts, questions, used)))
    return cuts


def _spread(facts: Sequence[Fact], count: int, tokens: int) -> tuple[Fact, ...]:
    """The facts nearest to evenly spaced depths."""
    left, chosen = list(facts), []
    for slot in range(min(count, len(left))):
        distances = [abs(fact.position - (slot + 0.5) * tokens / count) for fact in left]
        chosen.append(left.pop(distances.index(min(distances))))
    return tuple(chosen)
