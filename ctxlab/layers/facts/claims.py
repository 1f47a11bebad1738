"""Plain statements and explicit corrections, read by a few patterns in English and Chinese.

A clause makes a claim only if a pattern covers all of it. Whatever is less plain is left to be quoted.
"""

from dataclasses import replace

from ctxlab.layers.facts import chinese, english
from ctxlab.layers.facts.cards import Statement
from ctxlab.layers.facts.values import shape_of, typed_values
from ctxlab.layers.facts.wording import USER, canonical, label, relative
from ctxlab.text.words import has_chinese, sentences

MAX_VALUE = 80  # characters
_KINDS = {"allergy": "constraint", "money": "amount", "id": "identifier", "email": "identifier"}
_KINDS |= {"budget": "amount", "date": "date", "time": "date"}


def claims(sentence: str, speaker: str) -> tuple[list[Statement], str]:
    """What a sentence claims, and the part of it that was not understood."""
    language = chinese if has_chinese(sentence) else english
    if language.HEDGE.search(sentence):
        return [], sentence
    found: list[Statement] = []
    unread: list[str] = []
    corrects, subject = False, None
    for clause in language.clauses(sentence.replace("’", "'")):
        bare = language.FILLER.remove(clause)
        corrects = corrects or bool(language.CHANGE.search(clause))
        # After "in the story," or "if so," the rest is not simply true.
        framed = unread and not found and not language.PLAIN_CLAUSE.search(unread[0])
        read = [] if framed or not bare else language.read(bare, subject)
        if bare and not read:
            unread.append(clause)
        subject = read[-1].subject if read else subject
        found += (replace(one, quote=clause, corrects=one.corrects or corrects) for one in read)
    if not found:
        return [], sentence
    if len(unread) == 1 and len(unread[0]) <= MAX_VALUE and found[-1].corrects and not typed_values(unread[0]):
        found[-1] = replace(found[-1], reason=language.BECAUSE.remove(unread.pop()))
    return [_completed(one, speaker) for one in found if len(one.value) <= MAX_VALUE], language.COMMA.join(unread)


def answer(text: str, question: str, speaker: str) -> list[Statement]:
    """The claim in a bare answer, whose attribute the question names: "Where do you live?" "Berlin"."""
    if len(text) > MAX_VALUE or not (asked := sentences(question[-200:])):
        return []
    language = chinese if has_chinese(asked[-1]) else english
    if not (opening := language.answer_opening(asked[-1])):
        return []
    value = language.ANSWER_FILLER.remove(language.FILLER.remove(text))
    return [replace(one, quote=text) for one in claims(opening + value, speaker)[0]]


def _completed(claim: Statement, speaker: str) -> Statement:
    subject = speaker if claim.subject == USER else label(speaker, relative(claim.subject))
    shape = shape_of(claim.value)
    kind = _KINDS.get(canonical(claim.attribute)) or _KINDS.get(shape.partition(" ")[0], "profile")
    return replace(claim, subject=subject, shape=shape, kind=kind)
