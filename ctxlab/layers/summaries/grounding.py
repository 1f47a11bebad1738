"""Checks model-written memory against its source, so that nothing invented is remembered."""

import re

from ctxlab.text.words import STOP_WORDS, fold, has_chinese, sentences, stem, tagged, words

_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_CAPITALISED = re.compile(r"\b[A-Z][^\W\d_]+", re.ASCII)
_FIELD = re.compile(r"^[\W\d]*[^\W\d][^:：\n]{0,20}[:：]|^\s*\d+[.)]\s", re.MULTILINE)
_SPELLED = "zero one two three four five six seven eight nine ten eleven twelve"
_DIGITS = {
    **{word: str(value) for value, word in enumerate(_SPELLED.split())},
    **{character: str(value) for value, character in enumerate("零一二三四五六七八九十")},
    "两": "2",
}
_EXACT = re.compile(
    r"\b(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day|january|february|april|june|july|august|(?:septem|octo|novem"
    r"|decem)ber|tomorrow|yesterday|(?:thir|four|fif|six|seven|eigh|nine)teen|(?:twen|thir|for|fif|six|seven|eigh"
    r"|nine)ty|hundred|thousand|million)\b|(?:周|星期|礼拜)[一二三四五六日天]|[明后昨前]天"
    r"|[一二两三四五六七八九][十百千万][一二两三四五六七八九十百千万零]*"
)
_SMALL = re.compile(
    rf"\b(?:{'|'.join(_SPELLED.split()[2:])})\b|[二两三四五六七八九十](?=[个位人天晚张月日号点元块岁次])"
)
_PARTIES = frozenset({"user", "assistant", "customer", "agent", "ai", "client"})
_CHINESE_NAMES = ("nr", "ns", "nt", "nz")


def unsupported(text: str, source: str) -> list[str]:
    """The numbers, names and dates of a text that its source does not hold."""
    text, folded, known = _FIELD.sub("", text), fold(source), set(words(source))
    numbers = {_plain(number) for number in _NUMBER.findall(folded)}
    numbers |= {value for name, value in _DIGITS.items() if name in known or (has_chinese(name) and name in folded)}
    missing = [number for number in _NUMBER.findall(fold(text)) if _plain(number) not in numbers]
    missing += [name for name in _SMALL.findall(fold(text)) if _DIGITS[name] not in numbers]
    missing += [found for found in _EXACT.findall(fold(text)) if found not in folded]
    stems = {stem(word) for word in known}
    for sentence in sentences(text):
        for found in _CAPITALISED.finditer(sentence):
            word = fold(found[0])
            ordinary = word in STOP_WORDS or word in _PARTIES or (_opens(found) and _is_verb_form(word))
            if not ordinary and stem(word) not in stems:
                missing.append(found[0])
    if has_chinese(text):
        missing += [word for word, tag in tagged(text) if tag.startswith(_CHINESE_NAMES) and word not in source]
    return list(dict.fromkeys(missing))


def _plain(number: str) -> str:
    return re.sub(r"\.0+$", "", number.replace(",", "")).lstrip("0") or "0"


def _opens(found: re.Match[str]) -> bool:
    return not any(map(str.isalpha, found.string[: found.start()]))


def _is_verb_form(word: str) -> bool:
    """A sentence's first word has a capital anyway. It passes as a common word if it has a verb's or adverb's look."""
    openers = "none nothing yes book find plan send call check confirm get buy make pay ask help wants needs asks likes"
    return word.endswith(("ed", "ing", "ally")) or word in openers.split()
