"""Which card a statement means when it names no attribute: "make it 4,000", "scratch that", 取消了."""

from ctxlab.layers.facts.cards import ALIKE, MEANT, NAMED, WEAK, Card, Statement
from ctxlab.layers.facts.chinese.clauses import tagged
from ctxlab.layers.facts.matching import content, fits
from ctxlab.layers.facts.rewording import reworded, swapped
from ctxlab.layers.facts.values import has_shape
from ctxlab.layers.facts.wording import RULES, canonical
from ctxlab.text.words import fold, has_chinese

NEAR = 12  # messages within which "it", or a detail with no topic of its own, still points back
JUST = 2  # messages back to the speaker's last turn

_ARRANGEMENTS = ("date", "todo", "decision", "request", "detail")
# As stems. A ban is lifted by naming all of it but these.
_BANNING = frozenset(
    ("do", "not", "never", "ever", "stop", "avoid", "ani", "use", "suggest", "recommend", "mention", "includ", "add")
) | frozenset("不要别许准禁止用以后请都推荐")


def corrected(statement: Statement, recent: list[Card]) -> list[Card]:
    """The card that takes a new typed value or name."""
    fitting = [card for card in recent if fits(card, statement)]
    about = [card for card in fitting if statement.topic in fold(card.attribute + card.value)]
    near = [card for card in fitting if _age(card, statement) <= _reach(card, statement)]
    if statement.topic and (about or statement.topic not in ("trip", "旅行")):  # any recent booking is of the trip
        unfiled = [card for card in near if card.kind == "detail" and statement.attribute.endswith(card.attribute)]
        return (about or unfiled)[-1:]
    if statement.shape == "number":  # "make it 6" is a count before it is an hour
        near = [card for card in near if not has_shape(card.value, "time")] or near
    if statement.shape in (NAMED, MEANT) and len(near) > 1:
        return []  # names have no type to tell them apart by
    if near:
        return sorted(near, key=lambda card: card.mentioned)[-1:]
    amount = statement.shape in ("money", "number") and statement.confidence > WEAK
    return fitting if amount and len(fitting) == 1 and fitting[0].shape not in ("", "time") else []


def _reach(card: Card, statement: Statement) -> int:
    """How long ago a card can have been mentioned. "It went up" may be about anything, but hardly a budget."""
    if not statement.attribute and statement.confidence <= WEAK:
        return -1 if canonical(card.attribute) in ("budget", "birthday") else 2 * JUST
    return JUST if statement.shape == "number" and card.kind == "todo" else NEAR


def restated(statement: Statement, recent: list[Card], sole: Card | None) -> tuple[Card, str] | None:
    """The card that takes a value with no type, and what it then holds."""
    if sole and statement.kind in ("profile", sole.kind):
        # Only the speaker's own slip changes one of many values: "no, German" may answer something else.
        open_to_it = statement.shape == MEANT or sole.holds != "many" or sole.attribute in RULES
        if open_to_it and (value := reworded(sole, statement)):
            return sole, value
    for card in reversed(recent):
        wanted = card.kind in ("request", "detail") and _age(card, statement) <= NEAR
        chosen = card.kind == "decision" and card.holds != "many" and _age(card, statement) <= JUST
        if (wanted or (chosen and statement.kind != "request")) and (value := swapped(card, statement)):
            return card, value
    return None


def is_name(statement: Statement) -> bool:
    """Whether a new value is a proper name, which can also correct a name that was said among other things."""
    if statement.shape != MEANT:
        return statement.shape == NAMED
    if has_chinese(statement.value):
        return any(tag in ("ns", "nr", "nt", "nz", "eng") for _, tag in tagged(statement.value))
    return not statement.value.islower()


def withdrawn(statement: Statement, recent: list[Card], sole: Card | None) -> list[Card]:
    """The cards that end. The statement's kind says what it can end: a to-do, a ban, or any arrangement."""
    if statement.shape == MEANT:  # "never mind" drops a request, and "scratch that" anything
        return [sole] if sole and (statement.kind == "profile" or sole.kind in ("todo", "request")) else []
    denied = content(statement.value) if statement.value else frozenset()
    if statement.kind == "prohibition":  # "you can call me" does not lift "do not call me after 9"
        banned = [card for card in recent if card.kind == "prohibition" and card.attribute in RULES]
        return [card for card in banned if denied <= content(card.value) <= denied | _BANNING]
    kinds = ("todo",) if statement.kind == "todo" else _ARRANGEMENTS
    cards = [card for card in recent if card.kind in kinds or (_is_demand(card) and denied and len(kinds) > 1)]
    named = [card for card in cards if denied <= content(f"{card.attribute} {card.value}")]
    if statement.shape == ALIKE:  # "it is cancelled" needs one thing that was just spoken of
        named = just_mentioned(statement, named)
        return named if len(named) == 1 or all(card.kind == "detail" for card in named) else []
    return [card for card in named if card is named[-1] or card.kind == named[-1].kind == "detail"]


def just_mentioned(statement: Statement, cards: list[Card]) -> list[Card]:
    """For a weak statement, the other's last message must have named the card too."""
    reach = 1 if statement.confidence <= WEAK else JUST
    return [card for card in cards if _age(card, statement) <= reach and card.source < statement.source]


def _is_demand(card: Card) -> bool:
    """Of the constraints, "forget the pool" ends "it must have a pool", and never an allergy."""
    return card.kind == "constraint" and card.attribute in RULES


def _age(card: Card, statement: Statement) -> int:
    return statement.source - card.mentioned
