"""Takes a chat back to an earlier length. No message is counted, redacted, read for facts or embedded again."""

from bisect import bisect_right
from operator import attrgetter

from ctxlab.engine.replay import model_free_summary
from ctxlab.engine.state import ChatState
from ctxlab.errors import InputError
from ctxlab.layers.memory import Memory
from ctxlab.layers.recall.retriever import HybridRetriever
from ctxlab.layers.summaries.summary import Summary

_AT = attrgetter("at")


def check_size(state: ChatState, size: int) -> None:
    held = len(state.log.messages)
    if not 0 <= size <= held:
        raise InputError(f"rewind takes the number of messages to keep, from 0 to {held}, not {size}")


def truncate(state: ChatState, size: int) -> None:
    """Drop the messages from `size` on, and whatever happened to the chat while it held any of them."""
    checkpoint = state.checkpoints.latest(size)
    readings = state.readings[checkpoint.messages : size]
    entries = state.log.entries[: bisect_right(state.log.entries, size, key=_AT)]
    retriever, state.log.retriever = state.log.retriever, None
    state.rewinds += 1

    # The ledger cannot undo a statement, so go back to a copy of it, and forward again from there.
    state.log.truncate(checkpoint.messages)
    del state.readings[checkpoint.messages :]
    state.restore(checkpoint, entries)
    state.replay(readings, entries[checkpoint.statements :])

    del state.memories[bisect_right(state.memories, size, key=_AT) :]
    del state.compactions[bisect_right(state.compactions, size, key=_AT) :]
    if type(retriever) is HybridRetriever:
        retriever.truncate(size)
        state.attach(retriever, size)
    elif retriever is not None:
        retriever.clear()
        state.attach(retriever)


def lacks_memory(state: ChatState) -> bool:
    """Whether the chat has compacted, yet has no memory: deriving it again keeps only the last that a model wrote."""
    return not state.memories and any(not record.discarded for record in state.compactions)


def cut_back(later: Memory, state: ChatState) -> Memory:
    """The part of a later memory that cannot hold anything from the messages that the state has dropped."""
    done = [record for record in state.compactions if not record.discarded]
    folded = done[-1].last + 1

    def kept(summary: Summary) -> Summary:
        # Others are merged into the oldest summary, along with the facts of the time.
        if summary is later.summaries[0] or summary.last >= folded:
            return model_free_summary(state.log.messages, summary.first, min(summary.last, folded - 1))
        return summary

    return Memory(
        folded=folded,
        anchors=tuple(kept(anchor) for anchor in later.anchors if anchor.first < folded),
        overall=later.overall and kept(later.overall),
        important=tuple(index for index in later.important if index < folded),
    )
