"""What a result says of where its conversations came from, and how answers to their questions are scored."""

_DESCRIPTIONS = {
    "synthetic": "The conversations are synthetic, from ctxlab's seeded generator.",
    "locomo": "The data is LoCoMo (Maharana et al. 2024, CC BY-NC 4.0), categories 1 to 4, scored by its own F1.",
    "longmemeval": "The data is LongMemEval (Wu et al. 2025). Answers are matched by their words, not by a judge.",
    "beam": "The data is BEAM (Tavakoli et al. 2025): model-written chats with an assistant.",
    "prefeval": "The data is PrefEval (Zhao et al. 2025, CC BY-NC 4.0): preferences scattered through real chats.",
    "tau-bench": "The data is runs of tau-bench (Yao et al. 2024), each labelled by its own tool calls.",
    "coding-agent": "The data is runs of a coding agent, each labelled by its own commands.",
    "probes": "The transcripts had no labels, so the questions and values are probes that ctxlab generated from them.",
    "self": "The transcripts had no labels, so they labelled themselves: by what their real replies reuse, and by "
    "questions generated from their structure.",
    "own": "The labels came with the conversations.",
}


def described(origin: str) -> str:
    return _DESCRIPTIONS.get(origin, f"The data is {origin}, with its publishers' slot labels.")


def answer_metric(origin: str | None) -> str:
    """Where answers are free text, F1 says more than exact mention does."""
    return "f1" if origin in ("locomo", "longmemeval") else "accuracy"
