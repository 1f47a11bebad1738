"""LongMemEval (Wu et al. 2025, MIT): one question over a haystack of dated sessions with an assistant."""

from datetime import datetime
from typing import Any

from ctxlab.lab.data.samples import Question, Sample
from ctxlab.messages import MessageDict


def read(record: dict[str, Any]) -> Sample:
    sessions = zip(map(_time, record["haystack_dates"]), record["haystack_sessions"], strict=True)
    messages: list[MessageDict] = []
    evidence = []
    for time, turns in sorted(sessions, key=lambda session: session[0]):  # the oracle file is not in order of time
        for turn in turns:
            if turn.get("has_answer"):
                evidence.append(len(messages))
            messages.append({"role": turn["role"], "content": turn["content"], "time": time})
    unanswerable = record["question_id"].endswith("_abs")
    question = Question(
        text=record["question"],
        answers=() if unanswerable else (str(record["answer"]),),
        evidence=() if unanswerable else tuple(evidence),
        kind="unanswerable" if unanswerable else record["question_type"],
        time=_time(record["question_date"]),
    )
    return Sample(id=record["question_id"], messages=tuple(messages), questions=(question,), origin="longmemeval")


def _time(text: str) -> str:
    return datetime.strptime(text, "%Y/%m/%d (%a) %H:%M").isoformat(timespec="minutes")
