"""The five states, with two sets of rules over the same legal transitions: the published one and the default."""

from functools import partial
from typing import Any

from ctxlab.fsm.parts import Rule, State

IDLE, CLARIFYING, ANALYZING, RESPONDING, CONFIRMING = "IDLE", "CLARIFYING", "ANALYZING", "RESPONDING", "CONFIRMING"
FAREWELL = "the reply says goodbye"
_UNCLEAR = ("vague", "incomplete", "empty")
_TO_CONFIRM = ("check", "proposal", "more")


def states() -> list[State]:
    """The five states, with the published markers and patches."""
    return [
        State(
            name=IDLE,
            next=(CLARIFYING,),
            marker="(State: idle. Finish anything agreed and reply briefly.)",
            marker_zh="(State: idle. 简短回复)",
            patch="No question is open. Carry out anything that the user has just agreed to, and reply briefly.",
            patch_zh="当前没有待解决的问题。如果用户刚同意了某项操作，请完成它，然后简短回复。",
        ),
        State(
            name=CLARIFYING,
            next=(ANALYZING,),
            marker="(State: clarifying. Ask the user for the {missing}.)",
            marker_zh="(State: clarifying. 请问{missing})",
            patch="The request is not complete yet. Ask one short question about the {missing}, and do not guess.",
            patch_zh="用户的请求还不完整。请用一个简短的问题询问{missing}，不要猜测。",
        ),
        State(
            name=ANALYZING,
            next=(RESPONDING,),
            marker="(State: analyzing. Work out what is needed, then answer.)",
            marker_zh="(State: analyzing. 分析后回答)",
            patch="The request is clear. Check it against what the user has already said, then answer.",
            patch_zh="请求已经明确。请结合用户此前提供的信息进行分析，然后回答。",
        ),
        State(
            name=RESPONDING,
            next=(CONFIRMING, IDLE),
            marker="(State: responding. Answer directly, using what was said.)",
            marker_zh="(State: responding. 直接回答)",
            patch="Answer the request directly. Use the details already given, and do not ask for them again.",
            patch_zh="请直接回答。使用用户已经提供的信息，不要重复询问。",
        ),
        State(
            name=CONFIRMING,
            next=(IDLE, RESPONDING),
            marker="(State: confirming. Check whether the user needs anything more.)",
            marker_zh="(State: confirming. 请用户确认)",
            patch="Check that the user is content with the result, and ask whether anything more is needed.",
            patch_zh="请确认用户对结果是否满意，并询问是否还需要其他帮助。",
        ),
    ]


def _rule(source: str, target: str, reason: str, **conditions: Any) -> Rule:
    return Rule(source=source, target=target, reason=reason, **conditions)


_user, _reply = partial(_rule, on="user"), partial(_rule, on="assistant")


def published_rules() -> list[Rule]:
    """The rules as published: a user's message makes one transition."""
    agreed = ("acknowledgement", "closing")
    return [
        _user(IDLE, CLARIFYING, "the user wrote", unless="empty"),
        _user(CLARIFYING, ANALYZING, "the request is clear", unless=_UNCLEAR),
        _user(ANALYZING, RESPONDING, "the request is understood"),
        _user(CONFIRMING, IDLE, "the user acknowledges", when=agreed),
        _user(CONFIRMING, RESPONDING, "the user wants more", unless="empty"),
        _reply(ANALYZING, RESPONDING, "the request is understood", through=True),
        _reply(RESPONDING, CONFIRMING, "the reply needs confirmation", when=_TO_CONFIRM),
        _reply(RESPONDING, IDLE, "the request is answered", unless="call"),
    ]


def rules() -> list[Rule]:
    """A message passes through as many states as it settles, and a reply moves the machine to what it did."""
    return [
        _user(IDLE, CLARIFYING, "the user wrote", unless=("empty", "closing"), through=True),
        _user(CLARIFYING, ANALYZING, "the user says to go ahead", when="consent", through=True),
        _user(CONFIRMING, RESPONDING, "the user says to go ahead", when="consent"),
        _user(CLARIFYING, ANALYZING, "the request is clear", unless=_UNCLEAR, through=True),
        _user(ANALYZING, RESPONDING, "the request is understood", through=True),
        _user(RESPONDING, CONFIRMING, "the user accepts the answer", when="acknowledgement", unless="consent"),
        _user(RESPONDING, IDLE, "the user closes", when="closing"),
        _user(RESPONDING, IDLE, "a new request begins", when=("vague", "incomplete"), unless="consent", through=True),
        _user(CONFIRMING, IDLE, "the user acknowledges", when=("acknowledgement", "closing")),
        _user(CONFIRMING, IDLE, "a new request begins", when=("vague", "incomplete"), through=True),
        _user(CONFIRMING, RESPONDING, "the user wants more", unless="empty"),
        _reply(IDLE, CLARIFYING, "the reply asks for details", when="request"),
        _reply(IDLE, CLARIFYING, "the assistant goes on", unless=("farewell", "empty"), through=True),
        _reply(CLARIFYING, ANALYZING, "the reply asks for nothing more", unless=("request", "empty"), through=True),
        _reply(ANALYZING, RESPONDING, "the request is understood", through=True),
        _reply(RESPONDING, CONFIRMING, "the reply needs confirmation", when=_TO_CONFIRM),
        _reply(RESPONDING, IDLE, "the reply puts the request off", when="request", through=True),
        _reply(RESPONDING, IDLE, FAREWELL, when="farewell"),
        _reply(RESPONDING, IDLE, "the request is answered", when="answer"),
        _reply(CONFIRMING, IDLE, "the reply puts the request off", when="request", through=True),
        _reply(CONFIRMING, RESPONDING, "the assistant goes on", when=("answer", "call", "farewell"), through=True),
    ]
