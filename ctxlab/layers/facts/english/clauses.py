"""Split an English sentence into clauses, and tell which of them the speaker asserts."""

import re
from functools import lru_cache

from ctxlab.layers.facts.grammar import Clause, Mood, starred
from ctxlab.layers.facts.pattern import Pattern
from ctxlab.layers.facts.values import WHEN, shape_of, spans

_CONTRACTION = re.compile(
    r"(?=['ncigwlpt])(?:\b(?:can'?t|cannot|won'?t|im|ive|gonna|wanna|gotta|let's|pls|plz|thats)|n't|'(?:m|re|ve|ll|d)"
    r"|nt(?:(?<=\b(?:do|is)nt)|(?<=\b(?:did|are)nt)|(?<=\bdoesnt))|\blets(?= (?:go|do|use|try|make|say|stick|book)\b)"
    r"|\bits(?= [$€£]| (?:[a-z#]{0,4}\d[\w-]*$|\S{1,64}@|(?:an?|on|at|not|been|actually|really|now|my|off|done|fine"
    r"|cancell?ed|\w+day)\b))"
    # 's is "is" after these words, or before these; elsewhere it marks an owner.
    r"|'s(?:(?<=\b(?:it|he)'s)|(?<=(?:she|hat)'s)|(?<=(?:here|name)'s)|(?<=email's)|(?<=(?:budget|number)'s)"
    r"|(?<=address's)|(?<=(?:birthday|deadline)'s)"
    r"|(?= (?:an?|on|at|in|\d+|getting|going|coming|moving|allergic|called|been|now|off|done|moved|cancell?ed)\b)))\b",
    re.IGNORECASE,
)
# A quick test that most clauses fail.
_CONTRACTED = Pattern(r"['’]|nt\b|nnot|nna\b|tta\b|im\b|ive\b|pl[sz]|[ie]ts |thats")
_FULL = {"can't": "can not", "cant": "can not", "cannot": "can not", "won't": "will not", "im": "I am", "ive": "I have"}
_FULL |= {"gonna": "going to", "wanna": "want to", "gotta": "have to", "let's": "let us", "pls": "please"}
_FULL |= {"plz": "please", "n't": " not", "nt": " not", "'m": " am", "'re": " are", "'ve": " have", "'ll": " will"}
_FULL |= {"'d": " would", "'s": " is", "lets": "let us", "its": "it is", "thats": "that is", "wont": "will not"}

_OPENER = r"""(?:(?:i|we|he|she|they|it|its|im|please|let's|don't|do not|never|always|remind|make (?:it|that|sure)
    |actually|(?:can|could|would|will|do|should) (?:you|i|we)|what|where|how|which|is (?:it|there|that)|maybe|if
    |now)\b
    |(?:my|our|the|his|her|their) (?:[\w'-]+ ){1,4}?(?:is|are|was|has|have|will|needs?|must|should|\w{2,}(?:s|ed)) )"""
_VERB = r"""(?:(?:now |also |currently )?(?:am|is|live|lives|work|works|have|has|need|needs|want|love|loves|hate|hates
    |prefer|prefers|speak|can't|cannot|moved|joined|doesn't|book|change|keep) )"""
_BOUNDARY = Pattern(
    rf"""(?=[ ,;:.—…])(;|\s[-–]+\s|\s?—\s?|\.{{3}}|…|,? (?:because|'?cause|cuz) |,? (?:but|although|though
    |whereas) (?!not\b)|,? (?:and|so|since|while|plus)(?: also| then)?,? (?={_OPENER})|,? and (?={_VERB})
    |, as (?={_OPENER})|,? since (?=(?:\w+ ){{1,2}}(?:is|are|has|have) )|,? so (?=no )|[,:] (?={_OPENER})
    |, (?=(?:my|our) \S+ \S+ \S|(?:live|work|budget|no|book|change|keep|use(?= \S*[\d@])) ))"""
)
_LEAD_IN = Pattern(
    r"""(?:(?:oh+|ok(?:ay)?|well|so|and|but|also|plus|then|hi|hello|hey(?: there)?|yes|yeah|yep|yup|sure|great
    |perfect|thanks|thank you|alright|all right|hmm+|um+|ah|anyway|btw|by the way|fyi|honestly|personally
    |unfortunately|sadly|actually|sorry|wait|(?:wh)?oops|correction|(?:quick )?(?:update|edit)(?=[,:!])|ideally
    |this time|instead(?! of)|(?:good |big )?news|in fact|on second thoughts?|scratch that|never ?mind|nvm|typo
    |my (?:bad|mistake|apologies)|that is wrong|(?:i )?changed my mind|i am sorry|i was wrong
    |i got (?:it|that|the \w+) wrong|i meant?(?= (?:i|we|my) )|ugh|err+|lol|haha|technically|looks like
    |change of plans?|just so you know|for the record
    |for (?:context|reference)|to be (?:clear|honest)|one more thing|in that case|now|these days|currently|please
    |kindly|just|first(?= ?,)|finally|right(?=,)|no(?=,| (?:wait|i|it|we|no|sorry|actually|make|let|the)\b| [$€£]?\d)
    |nope|(?:remember|note|keep in mind
    |bear in mind|(?:do not|don't) forget)(?: that)?(?![ ]to\b)(?=[,:]| (?:i|we|my|our|the)\b)
    |(?:i (?:should|forgot to) (?:mention|say|add)|(?:as|like) i (?:said|mentioned)|it turns out
    |turns out)(?: that)?|i think(?= (?:i will|we will|i would|let us))|since(?= (?:i|we|my) )
    |as(?= (?:i am|we are) ))\b[\s,:!.-]*)+"""
)
_CORRECTING = Pattern(
    r"""\b(?:actually|instead|correction|meant|second thoughts?|scratch that|never ?mind|changed? (?:of plans?
    |my mind)|my (?:mistake|bad)|(?:wh)?oops|typo|nvm|wrong (?:one|number|date)|i was wrong
    |that (?:\w+ )?(?:is|was) (?:wrong|outdated|old$)|got (?:it|that|the \w+) wrong|turns out
    |err+|technically|i mean$|it is really [$€£]?\d+|(?:forget|ignore) (?:what|that)|misspoke|wait
    |update[,:!]|after all|(?<=[a-z] )(?<!for )(?<!right )(?<!and )
    (?<!from )now|these days|rather than|sorry(?! (?:for|to|about)))\b|^no(?:,| no\b| i said| it is| the | [$€£]?\d)"""
)
_ADDING = Pattern(r"\b(?:also|too$|as well|another|second (?!thought))")
_UNREAL = Pattern(
    r"""\b(?:if(?! (?:possible|necessary|needed|you (?:can|could|would|do not mind|don't mind|need|want)
    |that (?:helps|matters|is ok)|it (?:helps|matters)|available))|unless|suppose|supposing|imagine|pretend
    |hypothetical(?:ly)?|assum(?:e|ing)|wish|in case|let(?:'s| us) say|^say|for (?:example|instance)|dreamt?|dreamed
    |in (?:my|the|this) (?:story|novel|game))\b"""
)
_REPORTED = Pattern(
    r"""\b(?:(?<!\bi )(?<!\bwe )(?<!second )(?:said|says|claims?|claimed|thinks?|thought|believes
    |told (?:me|us|him|her|them)|wrote|writes|insists|assumed|asked (?:if|whether))\b(?! (?:of|about|so)\b)
    |i (?:thought|never said|did not say|didn't say|heard)\b|according to\b|not true\b|(?:kidding|joking|jk)\b)"""
)
_HEDGED = Pattern(
    r"""\b(?:maybe|perhaps|might|possibly|probably|someday|one day|not sure|unsure|wonder(?:ing)?|considering
    |whether|doubt|thinking (?:of|about)|hop(?:e|ing)|(?:i|we) (?:may|could|almost|nearly)
    |(?:would|should|could) have)\b|^(?:when|whenever|once|until|before|after|back (?:in|then|when))\b.* (?:i
    |we) |^(?:when|whenever|once) """
)
_POLITE = Pattern(
    r"""(?:(?:can|could|would|will) (?:you|we)(?: please| also| just)*(?: be able to)?(?: help(?: me| us)?(?: to
    | with)?)?|(?:can|could|may) i(?: please| also)*(?= (?:get|have|book|reserve|order|change|make)\b)
    |help (?:me|us)(?: to)?|(?:i|we) (?:would like|want|need) you to|why do not (?:we|you)|is it possible to
    |go ahead and)(?: please)? """
)
_QUESTION = Pattern(
    r"""(?:what|where|when|why|who|whose|which|how)\b|(?:am|is|are|was|were|do|does|did|have|has|can|could|should
    |shall|would|will|may)(?: not)?(?: (?:i|you|we|he|she|it|they|there|my|our|that|this)\b)"""
)
_TAIL = Pattern(
    r"""(?=[, ])(?:,? (?:please|thanks|thank you|though|too|as well|btw|by the way|actually|lol|haha|after all
    |for me|for us|if (?:possible|needed|necessary|you can|that helps|it matters)|instead|i mean|(?<!am )(?<!so )sorry
    |(?<=, )(?:ok|okay|remember)))+$"""
)
_REPLACING = Pattern(
    r"(?:,? (?:instead of|rather than)|, not|,? (?:and|but) not| \(not) (?P<old>[^,()]{1,40}(?:,\d{3})*)\)?$"
)
_NOT_BUT = Pattern(r"\bnot (?P<old>[^,]{1,30}(?:,\d{3})*),? but ")
_FRONTED = Pattern(r"(?:instead of|rather than|not) (?P<old>[^,]{1,40}(?:,\d{3})*), ")
_PERSON = Pattern(r"(?:i|we|my)\b")
_PADDING = " .!?,;:~*\"'-•)("


def expanded(text: str) -> str:
    """The text with its contractions written out, so that each rule needs one spelling."""
    if not _CONTRACTED.search_lower(text.lower()):
        return text
    return _CONTRACTION.sub(lambda match: _FULL.get(match[0].lower(), match[0]), text.replace("’", "'"))


@lru_cache(maxsize=8)  # a reply is read twice: alone, and as an answer
def clauses(sentence: str) -> tuple[Clause, ...]:
    sentence = sentence.replace("’", "'")
    if " but " in sentence and (
        turned := _NOT_BUT.search(sentence)
    ):  # "not Monday but Tuesday" reads as "Tuesday, not Monday"
        reworded = f"{sentence[: turned.start()]}{sentence[turned.end() :].rstrip(_PADDING)}, not {turned['old']}"
        return () if sentence.endswith("?") or "only" in turned[0] else (_clause(reworded, sentence, "statement"),)
    parts = ["", *_BOUNDARY.split(sentence)]
    for place in range(len(parts) - 2, 0, -2):  # "Last Friday, I ran" is one clause
        before, joint, after = parts[place - 1 : place + 2]
        if joint == ", " and _PERSON.match(after) and shape_of(before) in WHEN:
            parts[place - 1 : place + 2] = [before + joint + after]
    found: list[Clause] = []
    unreal = corrects = False
    for number, (joint, quote) in enumerate(zip(parts[::2], parts[1::2], strict=True), 1):
        lower = quote.lower()
        # A condition or a report covers what follows it, up to a "but".
        unreal = (unreal and "but" not in joint) or bool(_UNREAL.search_lower(lower) or _REPORTED.search_lower(lower))
        asked = 2 * number == len(parts) and "?" in sentence[-3:]
        clause = _clause(quote, quote.strip(" ,"), "unreal" if unreal else "question" if asked else "statement")
        clause.sentence = sentence
        clause.corrects = corrects = corrects or clause.corrects
        corrects = corrects or lower.endswith(("anymore", "any more"))  # what follows takes its place
        if joint and (link := re.search(r"cause|cuz|since|\bas\b|\bso\b|\band\b|^, $", joint)):
            clause.link = "so" if link[0] == "so" else "and" if link[0] in ("and", ", ") else "because"
        if found and unreal and re.match(r"(?:only )?(?:if|unless)\b(?! you)|just kidding", quote, re.IGNORECASE):
            found[-1].mood = "unreal"
        elif found and clause.link == "and" and found[-1].mood == "question" and found[-1].text and "and" in joint:
            clause.mood = "question" if clause.mood == "statement" else clause.mood
        found.append(clause)
    return tuple(found)


def _clause(text: str, quote: str, mood: Mood) -> Clause:
    corrects = starred(text)
    text = expanded(text).strip(" .!?,;:~*-•")
    corrects |= bool(_CORRECTING.search_lower(text.lower())) and not _ADDING.search_lower(text.lower())
    if lead := _LEAD_IN.match(text):
        text = text[lead.end() :]
    if mood != "unreal":
        if polite := _POLITE.match(text):
            text, mood = text[polite.end() :], "request"
        elif _HEDGED.search_lower(text.lower()):
            mood = "unreal"
        elif _QUESTION.match(text) and not text.lower().startswith("do not"):
            mood = "question"
    if tail := _TAIL.search_lower(ending := text[-40:].lower()):
        text = text[: tail.start() - len(ending)]
    replaces = ""
    contrast = any(word in text.lower() for word in ("not ", "instead of", "rather than"))
    if contrast and (named := _REPLACING.search(text) or _FRONTED.match(text)):
        text, replaces = text[: named.start()] + text[named.end() :], named["old"]
    elif contrast:
        text, replaces = _run_on(text)
    return Clause(text, quote, mood, corrects or bool(replaces), replaces)


def _run_on(text: str) -> tuple[str, str]:
    """The rest and the old value of "Tuesday not Monday" or "not Monday Tuesday", which have no comma."""
    found = spans(text)[-2:]
    if len(found) == 2 and found[0].shape == found[1].shape and found[1].end == len(text):
        first, second = found
        between = text[first.end : second.start]
        if between == " not ":
            return text[: first.end], second.text
        if between in (" ", " it is ") and text[: first.start].lower() == "not ":
            return second.text, first.text
    return text, ""
