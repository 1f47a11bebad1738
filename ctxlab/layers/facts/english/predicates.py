"""What an English predicate says of its subject: "live in Leeds", "am allergic to nuts", "need to call the bank"."""

import re
from collections.abc import Iterator
from dataclasses import replace

from ctxlab.layers.facts.cards import WEAK, Statement
from ctxlab.layers.facts.english.phrases import (
    CAPITAL,
    FEELING,
    NAME,
    RELATION,
    concrete,
    core,
    head,
    items,
    phrase,
    specific,
    timeless,
)
from ctxlab.layers.facts.grammar import frame
from ctxlab.layers.facts.pattern import Pattern
from ctxlab.layers.facts.values import WHEN, has_shape, shape_of, spans

_ADVERB = Pattern(
    r"""(?<![\w-])(?:really|also|just|still|currently|now|actually|absolutely|totally|definitely|already|recently|finally
    |usually|generally|mostly|always|truly|both|all|originally|officially|severely|highly|very|strictly|much|quite)[ ]
    (?=\S)"""
)
_AUXILIARY = Pattern(r"(?:(?P<be>am|is|are)|(?P<have>have|has)(?= got| been| not)|do|does)\b ?")
_NEGATION = Pattern(r"(?:not|never|no longer) ")
_LAPSE = Pattern(r"(?:used to|stopped|quit|gave up) (?=\w)")
_NO_MORE = Pattern(r"\b(?:no longer|any ?more|any longer)\b")
_TRADE = r"""(?:[\w-]+ ){0,3}?(?:\w{2,}(?:er|or|ist|ian|ant|ect|yst|man)|nurse|chef|cook|pilot|student|vet|coach|judge
    |mechanic|medic|paramedic|midwife|surgeon|attorney|agent|clerk|nanny|barista|intern|dev|ceo|cto|pm|secretary)"""
_NO_TRADE = r"""(?!(?:[\w-]+ ){0,3}(?:believer|lover|sucker|loser|beginner|member|customer|owner|user|\w*(?:mo|fa|bro)ther
    |sister|daughter|\w*man(?<=woman)|man|vegetarian|christian|smoker|disaster|bit|little|lot|better|supporter|survivor
    |sleeper|eater|drinker|person|fan|optimist|pessimist|perfectionist|procrastinator|learner|reader|\w+ian(?<!cian)(?<!rian))\b)"""
_PLACE = r"(?!(?:an?|the|my|our|fear|hope|constant|denial|peace|bed|step|plan|version|production)\b)"
_NO_PRODUCT = r"(?!\w+ ?\d|(?!(?:UK|USA?|LA|NYC?|SF|DC|UAE|NZ)\b)(?-i:[A-Z]{2,})\b)"  # "we moved to AWS"
_DETERMINED = r"(?:an?|\d+|one|two|three|four|five|six) "
_FOOD = r"(?:eat|drink|have(?= (?:gluten|dairy|nuts|sugar|caffeine|alcohol)))(?:s|ing)?"


# The predicate arrives without adverbs or negation, and with any form of "to be" as "be".
_NAMES = (
    frame(rf"(?:work(?:s|ing)?|be (?:working|employed)|have been working) (?:[\w-]+ly |as .{{3,40}}? )?(?:at|for|by) (?!home\b|night|an? |my |our |\d+ ?(?:hours|years)|myself)(?P<v>.+)", "employer"),
    frame(rf"(?:(?:got|took|started|accepted|have) an? (?:new )?(?:job|role|position)(?: as .{{3,40}}?)?|started(?: work(?:ing)?)?|(?:switched|changed) jobs) (?:at|with|to) (?P<v>{CAPITAL}.*)", "employer"),
    frame(rf"(?:have )?joined (?P<v>{NAME}) as |(?:left|quit) {NAME} (?:for|to join) (?P<w>{NAME})", "employer"),
    frame(rf"be an? {_NO_TRADE}{_TRADE}(?<!student) (?:at|for) (?P<v>{CAPITAL}.*)", "employer"),
    frame(rf"(?:lives?|living|resides?|be (?:living|based|located)|have (?:been living|lived)) (?:[\w-]+ly |alone |with .{{3,30}}? )?in (?:an? [\w -]{{3,30}} in )?(?P<v>{_PLACE}.+|the {CAPITAL}.*)", "home"),
    frame(rf"(?:have )?(?:moved|relocated)(?: back| house)?(?: from {NAME})? to {_NO_PRODUCT}(?P<v>{_PLACE}.+|the {CAPITAL}.*)", "home"),
    frame(rf"(?:be|comes?) from (?P<v>{_PLACE}.+|the {CAPITAL}.*)", "hometown"),
    frame(rf"grew up in (?P<v>{CAPITAL}.*)", "hometown"),
    frame(rf"(?:stud(?:y|ies)|be studying|be an? [\w ]{{0,20}}student)(?: [\w ]{{3,30}}?)? at (?P<v>(?:the )?{CAPITAL}.*)", "school"),
    frame(r"(?:works?|working|be working|got a job) (?:(?:at|for) .{2,40}? )?as (?P<v>an? .+)", "job"),
    frame(rf"be (?P<v>an? {_NO_TRADE}{_TRADE})(?=$|,| (?:at|in|for|with|from|by|now|and|who|based|any))", "job", holds="unsure"),
    frame(rf"be an? {_NO_TRADE}{_TRADE} (?:based|living) in (?P<v>{CAPITAL}.*)", "home"),
    frame(rf"be (?:called|named) (?P<v>{NAME})", "name"),
    frame(rf"be staying (?:at|in) (?P<v>(?:the )?{CAPITAL}.*)", "lodging"),
    frame(r"(?:stud(?:y|ies)|be (?:studying|learning|majoring in)) (?!hard|late|every)(?P<v>.+)", "studies", holds="many"),
)  # fmt: skip
_PHRASES = (
    frame(r"be (?:\w+ly )?allergic to (?P<v>.+)", "allergy", "constraint", holds="many", listed=True),
    frame(r"ha(?:ve|s) an? (?:severe |mild |serious |bad )?(?!food)(?P<v>[\w -]{3,30}) allergy", "allergy", "constraint", holds="many", listed=True),
    frame(r"ha(?:ve|s) (?:an? )?(?:\w+ )?allerg(?:y|ies) to (?P<v>.+)", "allergy", "constraint", holds="many", listed=True),
    frame(r"(?:be|went|became|have been) (?:an? )?(?:strict )?(?P<v>vegetarian|vegan|pesc[ae]tarian)\b(?! food)", "diet", "constraint"),
    frame(r"be (?:an? )?(?P<v>\w+[ -]intolerant|(?:gluten|dairy)[ -]free|diabetic|c[o]?eliac|(?:\w+ (?:months|weeks) )?pregnant|colou?r[ -]?blind|deaf|left-handed|on an? [\w-]+ diet|in a wheelchair|(?:afraid|scared|terrified) of \w+$)", "status", "constraint", holds="many"),
    frame(r"be (?P<v>married|single|divorced|widowed|engaged|retired)(?=$| with| now| and| any)", "status", holds="unsure"),
    frame(r"be (?P<v>an? (?:[\w-]+ ){1,2}member|an? (?:complete |total )?beginner.*)", "status", holds="many"),
    frame(r"(?:be|turned) (?:an? )?(?P<v>\d\d?)(?:[ -]years?[ -]old\b|$| now$| this year$| and | (?:last|yesterday|today))", "age"),
    frame(r"(?:was|were) born on (?P<v>.+)", "birthday", "date"),
    frame(r"(?:was|were) born in (?P<v>.+)", "birth"),
    frame(r"be on the (?P<v>\w+) (?:plan|tier)\b", "current plan"),
    frame(r"be (?P<v>(?:only )?(?:free|available|unavailable|away|busy) (?:on|after|before|until|from|between|in the|next) .+)", "availability", "constraint", holds="many"),
    frame(r"(?:can only (?!imagine|hope|say|guess|spend|afford|pay|go up|think|dream)|only (?=(?:eat|drink|speak|use|fly|wear) ))(?P<v>\w+ .+)", "can only", "constraint", holds="many"),
    frame(r"(?:likes?|loves?) (?P<v>to (?!know|ask|see|hear|think|say|have|be|get|keep|make)\w+.*)", "likes", "preference", holds="many"),
    frame(r"be an? (?P<v>family of \w+)", "household"),
    frame(r"(?:earns?|makes?) (?P<v>(?:about |around )?[$€£]?\d[\w,.]*(?: \w+)? (?:a|per) (?:year|month|week|hour))", "income", "amount"),
    frame(r"weighs? (?P<v>(?:about |around )?\d.*)", "weight"),
    frame(r"be (?P<v>\d.{1,12}) tall", "height"),
    frame(r"lives? in (?P<v>an? (?:[\w-]+ ){0,3}(?:flat|apartment|house|condo|studio|dorm))", "housing"),
    frame(r"lives? (?:at|on) (?P<v>\d+\w? .+)", "address"),
    frame(rf"(?:can )?speaks? (?:fluent |only |some )?(?P<v>{CAPITAL}.*)", "speaks", holds="many", listed=True),
    frame(r"drives? (?P<v>an? (?!lot).+)", "drives"),
    frame(rf"(?:uses?|be (?:using|running)) (?P<v>(?:an? )?(?:i?{CAPITAL}).*)", "uses", holds="many", listed=True),
    frame(r"plays? (?P<v>(?:the )?\w+(?: and (?:the )?\w+)?)$", "plays", holds="many", listed=True),
    frame(r"teach(?:es)? (?P<v>.+)", "teaches", holds="many"),
    frame(r"(?:takes?|taking|be taking|be on) (?P<v>.*\d ?mg\b.*|\w+(?:in|ine|ol|pril|ide|pam|fen)\b.*)", "takes", "constraint", holds="many"),
    frame(r"(?:ha(?:ve|s)|suffers? from|was diagnosed with) (?P<v>(?:type \w+ |chronic |mild |severe )?(?:\w+(?:itis|betes|emia|omnia|exia|epsy|phobia)|asthma|adhd|eczema|migraines|high \w+(?: pressure)?|\w+ (?:disease|disorder|syndrome)))\b", "has", "constraint", holds="many"),
    frame(r"(?:would )?prefers? (?P<v>.+?)(?: (?:over|to) (?!go\b|be\b).+)?$", "prefers", "preference", holds="unsure"),
    frame(r"would rather not (?!say|talk|go into)(?P<v>\w+ .+)", "would rather not", "prohibition", holds="many"),
    frame(r"would rather (?:have |take |get )(?P<v>.+?)(?: than .+)?$", "prefers", "preference", holds="unsure"),
    frame(r"(?:(?:likes?|loves?|enjoys?|adores?)|be (?:an? (?:big |huge )?fan of|into|fond of|keen on|passionate about)) (?!the (?-i:[a-z])|an? |being|having|seeing|hearing|getting|my |our )(?P<v>.+)", "likes", "preference", holds="many", denial="dislikes", listed=True),
    frame(r"(?:hates?|dislikes?|detests?|can not (?:stand|bear)) (?!the (?-i:[a-z])|being|having|feeling|my )(?P<v>.+)", "dislikes", "preference", holds="many", denial="likes", listed=True),
    frame(rf"(?:can not {_FOOD}|avoids?|(?:need|want|have|try) to avoid|must avoid) (?:any )?(?P<v>.+)", "avoids", "prohibition", holds="many", listed=True),
    frame(rf"ha(?:ve|s) (?P<v>{_DETERMINED}.+)|owns? (?P<w>{_DETERMINED}.+)", "has", holds="unsure"),
)  # fmt: skip
_ABSTAINING = frame(rf"(?:{_FOOD}|wants?|wanting) (?:any )?(?P<v>.+)|(?P<w>smok|drink)(?:e?s?|ing)$", "avoids", "prohibition", holds="many", listed=True)  # fmt: skip
_POSSESSION = Pattern(
    rf"""(?:{RELATION}|sibling|boy|girl|twin|toddler|pet|pup|kitty|rabbit|horse|parrot|hamster|turtle|car|van|truck|bike|house|flat
    |apartment|garden|laptop|phone|degree|licen[cs]e|card|pass|subscription|membership|account|visa|passport|mortgage|loan
    |injury|condition|disability|knee|back|business|shop|reservation|booking|voucher|bag|suitcase)s?"""
)
_SELF = Pattern(rf"be (?P<v>{NAME})(?:$|,| and | from )")
_NO_NAME = Pattern(
    r"""(?:\w+(?:ish|ese|ing)|american|canadian|indian|italian|german|french|dutch|swiss|greek|korean|russian|mexican|ok
    |brazilian|australian|asian|african|european|muslim|christian|catholic|hindu|buddhist|thai|okay|sorry|back|done|here
    |ready|sure|(?-i:[A-Z ]{2,}))"""
)
_SPENDING = Pattern(
    r"""(?:(?:can|could|want to|would like to|be (?:willing|looking|able|happy) to|plan to|will)(?: only| not)?[ ]
    (?:spend|afford|pay|go (?=up|over|above))|ha(?:ve|s)(?= .* to spend)) ?(?:to spend )?(?P<v>.+?)(?: to spend.*)?$"""
)
_UNABLE = Pattern(
    r"""(?:can not|be unable to|must not|be not allowed to) (?P<v>(?:drive|use|swim|walk|climb|lift|fly|travel|ride|cook|sit)\b.*
    |(?P<dated>(?:do|make|attend|come|meet|work|leave|go|start|stay) .+))"""
)
_DECIDING = Pattern(
    r"""(?:have )?(?:decided (?:on|to go with)|chose|chosen|picked(?! up)|settled on|opted for|went with|agreed on|choose
    |(?:will|be going to|would like to|want to) (?:go with|go for|stick with|take(?= the| option| plan))|be going with) (?P<v>.+)"""
)
_RESOLVING = Pattern(r"(?:have )?(?:decided|agreed) (?P<v>(?:not )?to .+|against .+)")
_OBLIGED = Pattern(
    r"""(?:needs? to|ha(?:ve|s) to|must|should(?= (?:remember|call|pay|send|book|renew|buy))|be supposed to|promised to) (?:remember to )?(?!(?:know|say|admit
    |ask|be|have|go$|go now|run$|think|see|tell you|understand|find|agree|vent|talk|figure|get going|keep|stay|try|do (?:it|that))\b)(?P<v>.+)"""
)
_ERRAND = Pattern(
    r"""(?:call|buy|pay|send|e-?mail|text|renew|finish|submit|pick up|drop off|return|cancel|fix|schedule|sign|file|order|book(?! an?)
    |update|clean|pack|review|print|apply|register|replace|contact|collect|visit|water|(?:get|write|prepare|take|check) (?:an?|my|our)) """
)
_PLANNING = Pattern(r"(?:(?P<firm>plans?|be planning|intends?) to|be going to|will) (?!(?:be|have|need|try|let|an?|the|my|remember|never|keep|check|see|get back|think)\b)(?P<v>(?-i:[a-z]).+)")
_UNDERWAY = Pattern(r"(?:will )?be (?P<v>(?!looking|trying|hoping|feeling|doing|having|wondering|asking|thinking)\w+ing\b.+)")
_HAPPENED = Pattern(
    r"""(?:have )?(?P<v>(?!need|wanted|used|tried|asked|wondered|liked|loved)(?:\w{2,}ed|went|bought|got|sold|met|won|ran|took
    |began|left|lost|broke|flew|paid|sent|quit|made|gave|wrote|spent|saw|found|was (?:charged|billed|quoted|refunded))\b.*)"""
)
_LEFT = Pattern(r"(?:have )?(?:left|quit|resigned from|(?:was|got) (?:laid off|fired) (?:from|by)) (?:my job(?: at |$))?(?P<v>.*)")
_HABIT = Pattern(r"(?!be\b|can\b|will\b|would\b|should|need|want|have\b|\w+ed\b)\w+ .{0,50}\b(?:every (?:\w*day|week\w*|morning|evening|night|month|year|summer|winter)|on \w+days|(?:once|twice|times) a \w+)\b.{0,20}$")


def predicate(text: str, subject: str, *, own: bool) -> list[Statement]:
    """`own` is true when the subject is the speaker."""
    besides = text.startswith("also ")
    text, negated, lapsed = _plain(text)
    if found := list(_framed(text, subject, negated, lapsed)):
        # "I also work at Cedar" leaves the first employer standing.
        return [replace(one, holds="many") if besides and one.action == "set" else one for one in found]
    if lapsed or negated:
        return list(_denial(text, subject, over=lapsed)) if negated else []
    if own and (named := _SELF.match(text)) and not (_NO_NAME.fullmatch(named["v"]) or FEELING.search(named["v"])):
        return [Statement("name", named["v"], subject, confidence=WEAK)] if "'" not in named["v"] else []
    return list(_doing(text, subject))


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


def _framed(text: str, subject: str, negated: bool, lapsed: bool) -> Iterator[Statement]:
    for rule in _NAMES:
        if match := rule.pattern.match(text):
            value = phrase(match[str(match.lastgroup)], 16)
            name = re.match(NAME, value)
            value = name[0] if name and " of " in name[0] else core(value)
            value = re.sub(r"\d+[ -]years?[ -]old ", "", value)
            if value and value.count(" ") < 6 and not shape_of(value) and concrete(value):
                for statement in rule.state(value, subject, negated=negated, lapsed=lapsed):
                    # With no capital, "I live in sweatpants" cannot be told from "i live in leeds".
                    yield replace(statement, confidence=WEAK) if value.islower() and rule.attribute != "job" else statement
                if rule.attribute == "home" and not negated and "moved" in text and has_shape(text, "date"):
                    yield Statement("event", phrase(text.removeprefix("have "), 12), subject, "event", holds="many")
    for rule in _PHRASES:
        if not (match := rule.pattern.match(text)):
            continue
        value = match[str(match.lastgroup)]
        if rule.attribute in ("prefers", "likes") and value.startswith(("to ", "not to ")):
            value = value if (specific(value) or value.count(" ") > 1) and value.count(" ") < 9 else ""
        elif rule.attribute != "status":
            value = phrase(value, 12 if rule.attribute == "has" else 7)
        if rule.attribute in ("has", "likes", "dislikes", "prefers") and not (concrete(value) or value[:3] == "to "):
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
    elif (spending := _SPENDING.match(text)) and has_shape(text, "money"):
        yield _budget(spending["v"], subject)
    elif dropped := re.match(r"(?:needs?|ha(?:ve|s)) to (.+)|needs? (.+)", text):
        attribute = "to-do" if dropped[1] else "wants"
        if value := phrase(dropped[1] or dropped[2]):
            yield Statement(attribute, value, subject, action="retract")
    elif match := _ABSTAINING.pattern.match(text):
        value = phrase(match["v"], 5) if match["v"] else "smoking" if match["w"] == "smok" else "alcohol"
        if concrete(value) and not re.search(r"^(?:the |enough|breakfast|lunch|dinner)| to ", value):
            for item in items(value):
                yield from _ABSTAINING.state(item, subject)


def _doing(text: str, subject: str) -> Iterator[Statement]:
    """Decisions, duties, plans and dated events."""
    if (match := _SPENDING.match(text)) and has_shape(match["v"], "money"):
        yield _budget(match["v"], subject)
    elif match := _UNABLE.match(text):
        if not match["dated"] or has_shape(text, *WHEN) or re.search(r"days|weekends|mornings|evenings", text):
            yield Statement("cannot", phrase(match["v"], 10), subject, "constraint", holds="many")
    elif match := re.match(r"can (?:eat|drink|have) (.+) (?:again|now)$", text):
        yield Statement("avoids", match[1], subject, action="retract", holds="many")
    elif match := _DECIDING.match(text):
        yield decision(phrase(match["v"], 10), subject)
    elif match := _RESOLVING.match(text):
        yield Statement("decided", match["v"] if match["v"].count(" ") < 12 else "", subject, "decision", holds="many")
    elif match := _OBLIGED.match(text):
        if _ERRAND.match(match["v"]) or has_shape(text, *WHEN):
            yield todo(match["v"], subject)
    elif match := _PLANNING.match(text):
        if match["firm"] or has_shape(text, "date"):
            yield Statement("plan", phrase(match["v"], 14), subject, "todo", 0.7, holds="many")
    elif match := _UNDERWAY.match(text):
        value = phrase(re.split(r" and \w+ing ", match["v"])[0], 14)
        if (has_shape(value, "date") and "today" not in value) or re.match(rf"\w+ to {CAPITAL}", value):
            yield Statement("status", value, subject, "date", 0.7, holds="many")
    elif match := _HAPPENED.match(text):
        yield from _happened(text, phrase(match["v"], 12), subject)
    elif re.match(r"(?:start|begin|graduate|retire|turn|arrive)s? ", text) and has_shape(text, "date"):
        yield Statement("plan", phrase(re.sub(r"^(\w+?)s? ", r"\1 ", text), 12), subject, "date", 0.7, holds="many")
    elif _HABIT.match(text) and not FEELING.search(text) and not re.search(r"\b(?:it|them|that|you|him|her)\b", text):
        yield Statement("habit", text, subject, "event", 0.7, holds="many")


def _happened(text: str, value: str, subject: str) -> Iterator[Statement]:
    if (left := _LEFT.match(text)) and ((employer := timeless(phrase(left["v"]))) or "my job" in text):
        yield Statement("employer", employer, subject, action="retract")
    if (done := timeless(value)).count(" ") and not done.endswith((" it", " that")):
        yield Statement("to-do", done, subject, action="retract")
    if has_shape(value, "date", "money") and not FEELING.search(value) and not re.search(r"\b(?:it|that|you)\b", value):
        yield Statement("event", value, subject, "event", 0.7, holds="many")


def _budget(text: str, subject: str) -> Statement:
    money = next(span for span in spans(text) if span.shape == "money")
    rate = re.match(r" (?:a|per|each) \w+", text[money.end :])
    return Statement("budget", money.text + (rate[0] if rate else ""), subject, "amount", 0.85, shape="money")


def decision(value: str, subject: str) -> Statement:
    pointing = re.fullmatch(r"the (?:first|second|third|last|other|same|latter|former)(?: one| option)?", value)
    return Statement("decision", "" if pointing else value, subject, "decision", holds="unsure")


def todo(value: str, subject: str) -> Statement:
    return Statement("to-do", phrase(value, 14) if " " in value else "", subject, "todo", holds="many")
