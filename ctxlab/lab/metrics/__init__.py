"""What the lab measures. Prompts are judged by their text alone, and replies against the labelled answers."""

from ctxlab.lab.metrics.answers import abstains, accuracy, f1, stale
from ctxlab.lab.metrics.prompts import PromptText, new_tokens

__all__ = ["LABELS", "SHARES", "PromptText", "abstains", "accuracy", "f1", "new_tokens", "stale"]

LABELS = {
    "accuracy": "Answer accuracy",
    "f1": "Answer F1",
    "stale": "Stale answers",
    "evidence_recall": "Evidence recall",
    "answer_kept": "Answer in the prompt",
    "value_kept": "Values kept unasked",
    "prompt_tokens": "Prompt tokens",
    "prefill_per_turn": "Tokens to prefill per turn",
    "compactions_per_100_turns": "Compactions per 100 turns",
    "summary_calls_per_100_turns": "Summariser calls per 100 turns",
    "latency_s": "Seconds per answer",
}
SHARES = ("accuracy", "f1", "stale", "evidence_recall", "answer_kept", "value_kept")
