"""Each measure's column, its label in tables and charts, and its definition in a result's method."""

LABELS = {
    "judged": "Judged correct",
    "accuracy": "Answer accuracy",
    "f1": "Answer F1",
    "stale": "Stale answers",
    "evidence_recall": "Evidence recall",
    "evidence_kept": "Evidence kept",
    "answer_kept": "Answer in the prompt",
    "value_kept": "Values kept unasked",
    "next_step": "Next step",
    "turn_score": "Turn score",
    "needs_kept": "Needs of the real reply kept",
    "rules_kept": "Standing rules kept",
    "recent_whole": "Last turns whole",
    "stale_shown": "Stale values shown alone",
    "reply_log_p": "Log-probability of the real reply",
    "reply_log_p_gap": "Log-probability against the full history",
    "prompt_tokens": "Prompt tokens",
    "prefill_per_turn": "Tokens to prefill per turn",
    "billed_per_turn": "Billed tokens per turn",
    "billed_per_chat": "Billed tokens per chat",
    "cost_per_turn": "Cost per turn",
    "cost_per_chat": "Cost per chat",
    "compactions_per_100_turns": "Compactions per 100 turns",
    "summary_calls_per_100_turns": "Summariser calls per 100 turns",
    "latency_s": "Seconds per answer",
}
SHARES = (
    *("judged", "accuracy", "f1", "stale", "evidence_recall", "evidence_kept", "answer_kept", "value_kept"),
    *("next_step", "turn_score", "needs_kept", "rules_kept", "recent_whole", "stale_shown"),
)
# With no reader, a result's main measure is the first of these that it has.
MAIN = ("turn_score", "evidence_recall", "next_step", "value_kept", "prefill_per_turn")
# These stand beside the main measure in its table.
COLUMNS = (
    *("turn_score", "next_step", "reply_log_p_gap", "value_kept"),
    *("prefill_per_turn", "billed_per_turn", "cost_per_turn", "cost_per_chat"),
)

DEFINITIONS = {
    "judged": "A judge model says whether the reply gives the answer or, where there is a rubric, whether it meets "
    "each point; the score is the share met.",
    "accuracy": "A reply is accurate if it names the answer and no look-alike value, or says that it does not know "
    "when the conversation holds no answer.",
    "stale": "It is stale if it names a replaced value and not the current one.",
    "evidence_recall": "Evidence recall is the share of questions whose evidence is all in the prompt: a message "
    "whole or, where a part is labelled, code byte for byte and seven tenths of prose, as runs of three words.",
    "evidence_kept": "Evidence kept is the share of the evidence's content words that are in the prompt beside one "
    "of their neighbours; a line of code counts only with its indentation.",
    "answer_kept": "Answer kept is the share whose answer is anywhere in the prompt, a fact card or summary included, "
    "among questions whose evidence has the answer's very words.",
    "value_kept": "Value kept is the share of the values that the user stated which are in the prompt when the last "
    "message points at none of them.",
    "next_step": "Next step is the share of tool calls, after the history outgrew the budget, whose prompt held every "
    "identifier that the real call reused from earlier.",
    "turn_score": "The turn score judges the prompt before each sampled real reply. It is the mean of the share held "
    "of the names, numbers, identifiers and code that the reply reuses from beyond the budget (counted three "
    "times), the share of the "
    "last three messages that are whole, the share of standing rules present, and a 0 if a stale value is shown alone.",
    "reply_log_p_gap": "The reader's mean log-probability for the first 128 tokens of the real reply is set against "
    "that under the full history, at the turns where the full history fits the reader.",
    "prefill_per_turn": "Prefill per turn is the mean number of tokens after the prefix shared with the previous "
    "prompt, over the turns after the history outgrew the budget.",
    "billed_per_turn": "Billed tokens are a turn's input tokens, with cache reads and writes weighed by their prices "
    "(0.1 and 1.25 unless given), under Anthropic's rules for breakpoints and with no entry expiring.",
}
