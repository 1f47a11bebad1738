"""From bare transcripts to labelled samples."""

import re
from collections.abc import Iterable, Iterator

from ctxlab.lab.data.agents import call_steps
from ctxlab.lab.data.probes.questions import advice_questions, code_orders, statement_questions
from ctxlab.lab.data.probes.steps import needed_steps
from ctxlab.lab.data.samples import Sample, Step
from ctxlab.messages import MessageDict, full_text
from ctxlab.redact import Redactor
from ctxlab.transcripts import Conversation

QUESTIONS = 40  # a conversation, at most
STEPS = 40
_REPLY_PROBES = 6  # one in so many questions is about code, and as many about advice
_LOOKED_BACK = 3  # messages in which a secret may have been asked for


def generate(
    conversations: Iterable[Conversation], *, seed: int = 0, questions: int = QUESTIONS, steps: int = STEPS
) -> list[Sample]:
    """Label conversations by their own content.

    Args:
        conversations: As `ctxlab.read` gives them.
        seed: Of the draw of questions.
        questions: The most questions to make for each conversation.
        steps: The most real replies to label in each. Those that reach furthest back are taken.

    >>> said = ["My parcel is AB1234.", "Noted.", "Nice day.", "It is.", "Any news?", "AB1234 has left the depot."]
    >>> messages = [{"role": ("user", "assistant")[place % 2], "content": text} for place, text in enumerate(said)]
    >>> [need.text for need in generate([Conversation("chat", messages)])[0].steps[0].needs]
    ['AB1234']
    """
    return [_sample(conversation, seed, questions, steps) for conversation in conversations]


def _sample(conversation: Conversation, seed: int, questions: int, steps: int) -> Sample:
    messages, few = conversation.messages, questions // _REPLY_PROBES
    listed = "|".join(map(re.escape, set(_secrets(messages)))) or "(?!)"
    secrets = re.compile(rf"(?<!\w)(?:{listed})(?!\w)", re.ASCII)
    about_replies = code_orders(messages, few, seed=seed) + advice_questions(messages, few, seed=seed)
    asked = statement_questions(messages, questions - len(about_replies), seed=seed) + about_replies
    found = _with_identifiers(needed_steps(messages, secrets), call_steps(messages), secrets)
    furthest = sorted(found, key=lambda step: step.needs[0].latest - step.reply)[:steps]
    return Sample(
        id=conversation.id,
        messages=tuple(messages),
        tools=tuple(conversation.tools or ()),
        # Memory must leave secrets out, so no label may ask for one.
        questions=tuple(q for q in asked if not any(secrets.search(quote.text(messages)) for quote in q.quotes)),
        steps=tuple(sorted(furthest, key=lambda step: step.reply)),
        origin="self",
    )


def _secrets(messages: list[MessageDict]) -> Iterator[str]:
    texts, redactor = list(map(full_text, messages)), Redactor()
    for index, text in enumerate(texts):
        yield from (
            text[span.start : span.end] for span in redactor.find(text, texts[max(0, index - _LOOKED_BACK) : index])
        )


def _with_identifiers(steps: Iterable[Step], calls: Iterable[Step], secrets: re.Pattern[str]) -> list[Step]:
    named = {call.reply: tuple(name for name in call.identifiers if not secrets.search(name)) for call in calls}
    return [step.model_copy(update={"identifiers": named.get(step.reply, ())}) for step in steps]
