"""What an English predicate says of its subject: "live in Leeds", "am allergic to nuts", "do not eat pork"."""

import re
from collections.abc import Iterator
from dataclasses import replace

from ctxlab.layers.facts.cards import WEAK, Statement
from ctxlab.layers.facts.english.actions import SPENDING, budget, doing
from ctxlab.layers.facts.english.frames import ABSTAINING, NAME_FRAMES, PHRASE_FRAMES
from ctxlab.layers.facts.english.phrases import (
    FEELING,
    NAME,
    RELATION,
    concrete,
    core,
    head,
    items,
    phrase,
    specific,
)
from ctxlab.layers.facts.pattern import Pattern
from ctxlab.layers.facts.sorts import ORIGIN
from ctxlab.layers.facts.values import WHEN, has_shape, shape_of

_ADVERB = Pattern(
    r"""(?<![\w-])(?:really|also|just|still|currently|now|actually|absolutely|totally|definitely|already|recently
    |finally|usually|generally|mostly|always|truly|both|all|originally|officially|severely|highly|very|strictly|much
    |quite)[ ](?=\S)"""
)
_AUXILIARY = Pattern(r"(?:(?P<be>am|is|are)|(?P<have>have|has)(?= got| been| not)|do|does)\b ?")
_NEGATION = Pattern(r"(?:not|never|no longer) ")
_LAPSE = Pattern(r"(?:used to|stopped|quit|gave up) (?=\w)")
_NO_MORE = Pattern(r"\b(?:no longer|any ?more|any longer)\b")
_POSSESSION = Pattern(
    rf"""(?:{RELATION}|sibling|boy|girl|twin|toddler|pet|pup|kitty|rabbit|horse|parrot|hamster|turtle|car|van|truck
    |bike|house|flat|apartment|garden|laptop|phone|degree|licen[cs]e|card|pass|subscription|membership|account|visa
    |passport|mortgage|loan|injury|condition|disability|knee|back|business|shop|reservation|booking|voucher|bag
    |suitcase)s?"""
)
_SELF = Pattern(rf"be (?P<v>{NAME})(?:$|,| and | from )")
_NO_NAME = Pattern(
    rf"""(?:\w+(?:ish|ese|ing)|{ORIGIN}|ok|muslim|christian|catholic|hindu|buddhist|okay|sorry|back|done|here
    |ready|sure|(?-i:[A-Z ]{{2,}}))"""
)


def predicate(text: str, subject: str, *, own: bool) -> list[Statement]:
    """`own` is true when the subject is the speaker."""
    besides = text.startswith("also ")
    text, negated, lapsed = _plain(text)
    if found := [*_named(text, subject, negated, lapsed), *_described(text, subject, negated, lapsed)]:
        # "I also work at Cedar" leaves the first employer standing.
        return [replace(one, holds="many") if besides and one.action == "set" else one for one in found]
    if lapsed or negated:
        return list(_denial(text, subject, over=lapsed)) if negated else []
    if own and (named := _SELF.match(text)) and not (_NO_NAME.fullmatch(named["v"]) or FEELING.search(named["v"])):
        return [Statement("name", named["v"], subject, confidence=WEAK)] if "'" not in named["v"] else []
    return list(doing(text, subject))


def _plain(text: str) -> tuple[str, bool, bool]:
    """The predicate in its base form, and whether it was negated or is no longer so."""
    words = text.split(" ", 4)
    text = _ADVERB.remove(" ".join(words[:4]) + " x")[:-2] + "".join(f" {rest}" for rest in words[4:])
    no_more = bool(_NO_MORE.search(text))
    verb = ""
    if auxiliary := _AUXILIARY.match(text):
        verb, text = "be " if auxiliary["be"] else "have " if auxiliary["have"] else "", text[auxiliary.end() :]
    if negation := _NEGATION.match(text):
        text = text[negation.end() :]
    if (lapse := _LAPSE.match(text)) and not verb and (lapse[0].lower() == "used to " or "ing" in text):
        return text[lapse.end() :], lapse[0].lower() != "used to ", True
    return verb + (text.removeprefix("got ") if verb == "have " else text), bool(negation), no_more and bool(negation)


def _named(text: str, subject: str, negated: bool, lapsed: bool) -> Iterator[Statement]:
    for rule in NAME_FRAMES:
        if match := rule.pattern.match(text):
            value = phrase(match[str(match.lastgroup)], 16)
            name = re.match(NAME, value)
            whole = re.fullmatch(f"{NAME} and {NAME}", value) if rule.attribute == "employer" else None
            value = value if whole else name[0] if name and " of " in name[0] else core(value)
            value = re.sub(r"\d+[ -]years?[ -]old ", "", value)
            if value and value.count(" ") < 6 and not shape_of(value) and concrete(value):
                # With no capital, "I live in sweatpants" is like "i live in leeds"; a move in 2010 may not be the last.
                weak = (value.islower() and rule.attribute != "job") or re.search(r"moved.*(?:\d{4}|years ago)", text)
                for statement in rule.state(value, subject, negated=negated, lapsed=lapsed):
                    yield replace(statement, confidence=WEAK) if weak else statement
                if rule.attribute == "home" and not negated and "moved" in text and has_shape(text, "date"):
                    yield Statement("event", phrase(text.removeprefix("have "), 12), subject, "event", holds="many")


def _described(text: str, subject: str, negated: bool, lapsed: bool) -> Iterator[Statement]:
    for rule in PHRASE_FRAMES:
        if not (match := rule.pattern.match(text)):
            continue
        value = match[str(match.lastgroup)]
        if rule.attribute in ("prefers", "likes") and value.startswith(("to ", "not to ")):
            value = value if (specific(value) or value.count(" ") > 1) and value.count(" ") < 9 else ""
        elif rule.attribute != "status":
            value = phrase(value, 12 if rule.attribute == "has" else 7)
        if rule.attribute in ("has", "needs", "likes", "dislikes", "prefers") and not (
            concrete(value) or value[:3] == "to "
        ):
            continue
        lasting = _POSSESSION.fullmatch(head(value)) or re.search("[A-Z]", core(value)) or has_shape(value, *WHEN)
        if rule.attribute == "has" and rule.kind == "profile" and not (lasting or text.startswith("own")):
            continue  # "I have a list of numbers" sets a task, and says nothing of the speaker
        if rule.attribute == "has" and has_shape(value, *WHEN):
            rule = replace(rule, kind="date")
        if negated and value and rule.attribute == "availability" and not lapsed:
            yield from rule.state(value, subject, negated=True)
            value, negated = f"not {value}", False
        if negated and rule.attribute == "dislikes":
            rule = replace(rule, denial="")  # not hating is not liking
        for item in filter(None, items(value) if rule.listed else [value]):
            yield from rule.state(item, subject, negated=negated, lapsed=lapsed)
        return


def _denial(text: str, subject: str, *, over: bool) -> Iterator[Statement]:
    if gone := re.match(r"(work|live)s? (?:there|here)\b", text):
        yield Statement("employer" if gone[1] == "work" else "home", "", subject, action="retract")
    elif gone := re.match(rf"be (?:at|with|in) ({NAME})", text):
        if over:
            yield from (Statement(name, gone[1], subject, action="retract") for name in ("employer", "home"))
    elif (spending := SPENDING.match(text)) and has_shape(text, "money"):
        yield budget(spending["v"], subject)
    elif dropped := re.match(r"(?:needs?|ha(?:ve|s)) to (.+)|needs? (.+)", text):
        attribute = "to-do" if dropped[1] else "wants"
        if value := phrase(dropped[1] or dropped[2]):
            yield Statement(attribute, value, subject, action="retract")
    elif match := ABSTAINING.pattern.match(text):
        value = phrase(match["v"], 5) if match["v"] else "smoking" if match["w"] == "smok" else "alcohol"
        if concrete(value) and not re.search(r"^(?:the |enough|breakfast|lunch|dinner)| to ", value):
            for item in items(value):
                yield from ABSTAINING.state(item, subject)
