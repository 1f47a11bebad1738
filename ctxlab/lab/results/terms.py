"""Plain definitions of the strategies and measures that a table names, for a reader who is new to ctxlab."""

from collections.abc import Iterable

import pandas as pd

from ctxlab.lab.language import say
from ctxlab.lab.metrics.names import DEFINITIONS
from ctxlab.lab.results.tables import label

STRATEGIES = {
    "default": "ctxlab's own method: recent messages, short facts, summaries, and a search of the older messages.",
    "full": "The whole chat, whatever its size.",
    "truncate": "The start of the chat, cut off where the budget ends.",
    "window": "The latest messages that fit.",
    "user_only": "The latest of the user's messages that fit, with no replies.",
    "summary": "The latest messages, and a running summary of the rest.",
    "cached_summary": "Recent messages and a summary that is rewritten seldom, so that a cache can reuse the prompt.",
    "bm25": "The messages that best match the question's words, however old.",
    "dense": "The messages that are closest to the question in meaning, however old.",
    "user_bm25": "A keyword search of the user's messages alone.",
    "user_dense": "A search for similar meaning, of the user's messages alone.",
    "task_window": "An agent's task, and its latest steps that fit.",
    "mask": "An agent's steps, with the older tool outputs hidden.",
    "on_device": "A published design for phones: recent messages, facts and one-line summaries, with no search.",
    "service": "A published design for customer service: recent messages, facts and summaries, with no search.",
    "layered": "The chat after ctxlab has fitted it into a small window.",
    "tuned": "The settings that a search found best on these chats.",
    "rejected candidate": "The best settings that the search found. They were not clearly better on other chats.",
    "trim_messages": "LangChain's function that keeps the latest messages.",
    "langchain_summary": "LangChain's summarising middleware.",
    "langmem": "LangMem's running summary.",
    "llamaindex": "LlamaIndex's memory, with its search of older messages.",
    "mem0": "Mem0's memory, with its search.",
    "llmlingua": "LLMLingua-2, which drops the words that matter least.",
    "neither": "Every turn is summarised alone, and at once.",
    "debounce only": "Summarising waits until a burst of messages has ended.",
    "anchors only": "Several turns are summarised together, in one call.",
    "both": "Summarising waits for a burst to end, and takes several turns together.",
    "evidence alone": "A check on the model: it is shown only the messages that hold the answer.",
    "no history": "A check on the model: it is shown nothing of the chat.",
}
# What a sentence calls a strategy whose name says too little.
_CALLED = {
    "default": "ctxlab's default",
    "full": "the full history",
    "truncate": "the start of the chat (truncate)",
    "window": "a sliding window",
    "user_only": "the user's latest messages (user_only)",
    "summary": "a running summary",
    "bm25": "keyword search (bm25)",
    "dense": "search by meaning (dense)",
    "user_bm25": "keyword search of the user's messages (user_bm25)",
    "user_dense": "search by meaning of the user's messages (user_dense)",
    "task_window": "the task and the latest steps (task_window)",
    "mask": "hiding old outputs (mask)",
    "on_device": "the on-device design",
    "service": "the service design",
}
PRECISIONS = {
    "fp32": "The model's weights as 32-bit numbers.",
    "fp16": "The model's weights as 16-bit numbers.",
    "bf16": "The model's weights as 16-bit numbers, with a wider range than fp16.",
    "int8": "The model's weights in 8 bits.",
    "nf4": "The model's weights in 4 bits: the usual form of int4.",
}
MEASURES = {
    "judged": "The share of replies that a second model judged to be right.",
    "accuracy": "The share of questions that the model answered correctly.",
    "f1": "How far the reply's words overlap with the right answer's. 100% is the same words.",
    "stale": "The share of replies that gave a value which the user had since changed.",
    "evidence_recall": "The share of questions for which the messages that hold the answer were in the prompt.",
    "evidence_kept": "The share of those messages' words that were in the prompt.",
    "answer_kept": "The share of questions whose answer was anywhere in the prompt, even in a short fact or summary.",
    "value_kept": "The share of the user's names, dates and amounts that the prompt held when nothing asked for them.",
    "recall": "The share of questions, and of real replies, for which the prompt held what was needed.",
    "next_step": "The share of an agent's steps for which the prompt held every name and id that the step used.",
    "turn_score": "How much of what each real reply relied on was in its prompt. 100% is all of it.",
    "needs_kept": "The share of the older names, numbers and code in each real reply that were in its prompt.",
    "rules_kept": "The share of the user's standing instructions that were in the prompt.",
    "recent_whole": "The share of the last three messages that were in the prompt uncut.",
    "stale_shown": "The share of prompts that showed an outdated value without the new one.",
    "prompt_tokens": "The size of the prompt, which is what the model is sent. A token is a word or a piece of one.",
    "prefill_per_turn": "The tokens that the model must read afresh at each turn. Fewer mean a shorter wait.",
    "billed_per_turn": "The input tokens paid for at each turn, with cached tokens counted at their lower price.",
    "cost_per_turn": "What the input of one turn costs, at the prices given.",
    "cost_per_chat": "What the input of a whole chat costs, at the prices given.",
    "compactions": "How often older messages were condensed into facts and summaries.",
    "compactions_per_100_turns": "How often older messages were condensed into facts and summaries.",
    "latency_s": "The time from sending a question to the end of its answer.",
    "cold_s": "The wait for a reply to begin, when the model must read the whole prompt.",
    "cached_s": "The same wait, when the model has already read all but the last message.",
    "kv_mb": "The memory in which the model keeps what it has read of the prompt.",
    "formula_mb": "The least memory that any program needs to run the model on such a prompt.",
    "peak_mb": "All the memory that this run took, with Python, PyTorch and their working space.",
    "consistency": "The share of questions about the chat's facts that the model answered exactly.",
    "loss": "How much less consistent this precision is than the first.",
    "log_prob": "How likely the model found the right answer. Nearer 0 is better.",
    "KL_millinats": "How far the model's predictions are from those at the first precision. 0 is the same.",
    "length": "How long the chat is, in tokens. A token is a word or a piece of one.",
    "top1_agreement": "How often the model's likeliest next token is the same as at the first precision.",
    "exponent": "How the wait grows with length: 1 is in proportion, and 2 is with its square.",
    "last_doubling": "By how much the wait is multiplied between the two longest lengths, per doubling.",
    "data": "Which half of the chats the row is measured on. The search never saw the held-out half.",
    "returned": "Whether this is the policy to deploy.",
    "importance": "How much of the difference between the policies tried comes from this setting.",
    "rank_correlation": "Whether recall rose (towards 1) or fell (towards -1) as this setting grew.",
    "trial": "The number of a policy that was tried. 0 is the one that the search started from.",
    "within_limits": "Whether the policy kept to the limits, and lost few stated values and recent turns.",
    "tokens_per_second": "How fast the reply is written, once it has begun.",
    "right_to_wrong": "Questions that the first precision answered correctly, and this one did not.",
    "wrong_to_right": "Questions that this precision answered correctly, and the first did not.",
    "discarded": "How often a summary was thrown away because a new message had arrived, per 100 turns.",
    "on_frontier": "Whether nothing else here is both as good and as cheap.",
    "off_track": "The share of replies that did not do what the user's message called for.",
    "calls": "How often the summariser was called, per 100 turns.",
    "tokens_read": "How much the summariser had to read, per 100 turns.",
    "n": "How many questions, turns or chats the figures rest on.",
}
KINDS = {
    "asked": "Questions about something that the user said earlier.",
    "standing": "Requests to which an earlier instruction or preference applies, though they do not name it.",
    "code": "Orders that name a function written long before.",
    "advice": "Questions about what the assistant advised earlier.",
    "stated": "Questions about a value that the user gave once.",
    "corrected": "Questions about a value that the user later changed.",
    "look-alike": "Questions about a value that has a similar one elsewhere in the chat.",
    "reworded": "Questions that use other words than the user did.",
    "choice": "Questions about which option the user picked.",
    "assistant": "Questions about something that the assistant said.",
    "step": "Real replies, each checked for the older details that it used.",
    "statement": "Questions about something that the user said earlier.",
    "single-hop": "Questions that one message answers.",
    "multi-hop": "Questions that take several messages to answer.",
    "temporal": "Questions about when something happened.",
    "open-domain": "Questions that also take general knowledge.",
    "unanswerable": "Questions that the chat does not answer.",
}
SETTINGS = {
    "window": "The most tokens that the model is given.",
    "facts_share": "The part of the prompt that is set aside for short facts.",
    "summaries_share": "The part of the prompt that is set aside for summaries.",
    "recent_share": "The part of the prompt that is set aside for the latest messages.",
    "recall_share": "The part of the prompt that is set aside for older messages found by a search.",
    "lend": "Whether room that one part does not need goes to the others.",
    "compact_at": "How full the prompt gets before older messages are condensed.",
    "keep_turns": "How many of the latest turns stay word for word when the rest is condensed.",
    "recall_gate": "Whether the search brings back only as much as the latest message needs.",
    "anchor_turns": "The most turns that one summary covers.",
    "anchor_min_turns": "The fewest turns that one summary covers.",
    "max_anchors": "How many summaries are kept before the oldest two are merged.",
}
_NAMING = ("strategy", "policy", "against", "precision", "context")  # the columns whose values may be terms


def called(strategy: str, opening: bool = False) -> str:
    """A strategy as a sentence names it, with a capital if it is the sentence's `opening`."""
    if strategy not in _CALLED:
        return strategy
    name = say(_CALLED[strategy])
    return name[0].upper() + name[1:] if opening and strategy != "default" else name


def terms_in(table: pd.DataFrame, known: Iterable[str] = ()) -> dict[str, str]:
    """The definition of each term in a table, but for those already `known`. Strategies come first."""
    named = {**STRATEGIES, **PRECISIONS}
    values = [str(value) for column in _NAMING if column in table for value in table[column]]
    families = [value.partition(":")[0].partition(",")[0] for value in values]
    found = {name: named[name] for name in families if name in named}
    columns = {**DEFINITIONS, **MEASURES, **SETTINGS}
    found |= {label(name): columns[name] for name in map(str, table) if name in columns}
    headings = [str(name).partition(" (n=")[0] for name in table]
    found |= {label(say(kind)): meaning for kind, meaning in KINDS.items() if say(kind) in headings}
    return {term: say(found[term]) for term in found if term not in set(known)}
