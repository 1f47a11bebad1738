"""Each real reply shows what the prompt before it needed: the details that it reuses from long before."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from ctxlab.lab.data.agents import arguments_text
from ctxlab.lab.data.probes.details import MAX_CHARS, Detail, common_words, details, from_person, phrases, prose
from ctxlab.lab.data.samples import RECENT_MESSAGES, Need, Quote, Step
from ctxlab.messages import SYSTEM_ROLES, MessageDict, content_text
from ctxlab.text.words import STOP_WORDS, fold, sentences, words

MOST_NEEDS = 12  # a step keeps its oldest
MOST_RULES = 20  # the latest
_UBIQUITOUS = 0.1  # a detail in this share of the messages, and in more than a few, is in any prompt
_FEW = 4
_CONTEXT_WORDS, _CONTEXT_CHARS = 3, 60
_CLAUSE_END = re.compile(r"[,.;!?，。；！？\n]")
_RULE_CHARS = 300
_PHRASE_CHARS = 7
# Only orders that say themselves that they last. This is a sample of a chat's rules, chosen to be sure of each.
_LASTING = re.compile(
    r"^(?:please |and )?(?:always|never|stop \w+ing)\b(?! mind)|\bfrom now on\b|\bgoing forward\b"
    r"|\bfor the rest of (?:this|the|our) (?:chat|conversation)|^请?(?:以后|今后|从现在|每次|始终|永远)",
    re.IGNORECASE,
)


def needed_steps(messages: Sequence[MessageDict], secrets: re.Pattern[str]) -> list[Step]:
    """A step for each reply that reuses a detail which is neither in the last turns nor in the system prompt."""
    common = common_words("\n".join(content_text(message) for message in messages))
    found = [[each for each in _details_of(message, common) if not secrets.search(each.text)] for message in messages]
    first: dict[Detail, int] = {}
    last: dict[Detail, int] = {}
    spread: Counter[Detail] = Counter()
    changes, steps = _Changes(found), []
    rules: list[Quote] = []
    between_people = any(message["role"] == "assistant" and from_person(message) for message in messages)
    for index, (message, own) in enumerate(zip(messages, found, strict=True)):
        if message["role"] == "assistant":
            limit = max(_FEW, _UBIQUITOUS * index)
            old = [each for each in own if last.get(each, index) < index - RECENT_MESSAGES and spread[each] <= limit]
            old = [each for each in old if messages[first[each]]["role"] not in SYSTEM_ROLES]
            old = [each for each in old if each.kind != "phrase" or from_person(messages[first[each]])]
            oldest = sorted(old, key=last.__getitem__)[:MOST_NEEDS]
            if needs := tuple(Need(**each._asdict(), source=first[each], latest=last[each]) for each in oldest):
                replaced = changes.used_by(own)
                steps.append(Step(reply=index, needs=needs, rules=tuple(rules[-MOST_RULES:]), replaced=replaced))
        elif message["role"] == "user":
            given = () if between_people else _rules(index, message)
            rules += [rule for rule in given if not secrets.search(rule.text(messages))]
            changes.read(index, content_text(message))
        for each in own:
            first.setdefault(each, index)
            last[each] = index
        spread.update(own)
    return steps


def _details_of(message: MessageDict, common: set[str]) -> list[Detail]:
    """A call's arguments are read as code. A tool's result is read as both code and prose, since it may be either."""
    text = content_text(message)
    code = text if message["role"] == "tool" else arguments_text(message)
    topics = [Detail("phrase", fold(each.text)) for each in phrases(prose(text)) if len(each.text) >= _PHRASE_CHARS]
    return list(dict.fromkeys(details(text, common) + details(code, common) + details(f"```\n{code}") + topics))


def _rules(index: int, message: MessageDict) -> Iterator[Quote]:
    text = content_text(message)
    for sentence in sentences(prose(text[:MAX_CHARS])):
        if len(sentence) <= _RULE_CHARS and _LASTING.search(sentence) and not sentence.endswith(("?", "？")):
            yield Quote(message=index, start=(start := text.find(sentence)), end=start + len(sentence))


class _Changes:
    """A user's value replaces an earlier one that had the same shape and context, and that is never used again."""

    def __init__(self, found: Sequence[Sequence[Detail]]) -> None:
        self._found = found
        self._last_use = {detail: index for index, own in enumerate(found) for detail in own}
        self._latest: dict[tuple[str, str], Detail] = {}  # by shape, and a word before it
        self._replaced: dict[Detail, Detail] = {}  # the old value, by the new

    def read(self, index: int, text: str) -> None:
        stated: dict[tuple[str, str], Detail] = {}
        for detail in (each for each in self._found[index] if each.kind in ("name", "number")):
            start = text.find(detail.text)
            clause = _CLAUSE_END.split(text[max(0, start - _CONTEXT_CHARS) : start])[-1]
            before = [word for word in words(clause) if word not in STOP_WORDS][-_CONTEXT_WORDS:]
            shape = re.sub(r"\d[\d,]*", "0", detail.text) if detail.kind == "number" else "name"
            keys = [(shape, word) for word in before]
            for old, shared in Counter(self._latest[key] for key in keys if key in self._latest).items():
                if old != detail and shared >= min(2, len(keys)) and self._last_use[old] <= index + 1:
                    self._replaced[detail] = old
            stated |= dict.fromkeys(keys, detail)
        self._latest |= stated

    def used_by(self, reply: Sequence[Detail]) -> tuple[tuple[str, str], ...]:
        """Matching words is a weak sign, so a change counts only where the reply has the new value and not the old."""
        pairs = ((self._replaced[new], new) for new in reply if new in self._replaced)
        return tuple((old.text, new.text) for old, new in pairs if old not in reply)
