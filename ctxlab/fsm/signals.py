"""The signals that rules can name: what a message does in a dialogue."""

from typing import Literal

from ctxlab.fsm import fitted, reply_keywords, user_keywords
from ctxlab.text.vocabulary import yes_or_no

Detector = Literal["keywords", "classifier"]

SIGNALS = {
    "empty": "no text",
    "vague": "user: a request that lacks the details to act on",
    "incomplete": "user: a required slot is still open",
    "question": "user: asks for information",
    "clear": "user: any other request or statement",
    "acknowledgement": "user: only agrees or thanks",
    "consent": "user: says to go ahead; comes beside another signal",
    "closing": "user: needs nothing more",
    "request": "assistant: asks for a detail",
    "check": "assistant: asks whether it understood or helped",
    "proposal": "assistant: offers to act",
    "more": "assistant: asks whether anything else is needed",
    "farewell": "assistant: says goodbye",
    "call": "assistant: calls a tool",
    "answer": "assistant: any other reply",
}


def of_user(text: str, last_reply: str, detector: Detector) -> set[str]:
    """The signals of a user's message. `last_reply` is the signal of the assistant's last message."""
    if not text.strip():
        return {"empty"}
    tell = fitted.user_signal if detector == "classifier" else user_keywords.user_signal
    signal = tell(text, last_reply)
    if signal == "consent":
        return {"consent", "acknowledgement"}
    if yes_or_no(text) != "yes":
        return {signal}
    if last_reply in ("proposal", "check"):  # "Yes, and that's all" asks for the action before it closes
        return {"consent", "acknowledgement" if signal in ("closing", "vague") else signal}
    # Keywords miss an offer worded as a statement, so a yes to any statement counts, unless it thanks or closes.
    may_be_offer = detector == "keywords" and last_reply == "answer"
    return {"consent", signal} if may_be_offer and signal != "closing" and not user_keywords.thanks(text) else {signal}


def of_reply(text: str, detector: Detector) -> str:
    """The signal of an assistant's reply that calls no tool."""
    if not text.strip():
        return "empty"
    return fitted.reply_signal(text) if detector == "classifier" else reply_keywords.reply_signal(text)
