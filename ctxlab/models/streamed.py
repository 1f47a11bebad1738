"""One reply of an OpenAI-compatible server, put together from its chunks, with any reasoning kept out of its text."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from openai.types import CompletionUsage
    from openai.types.chat import ChatCompletionChunk

_OPEN, _CLOSE = "<think>", "</think>"


class StreamedReply:
    def __init__(self) -> None:
        self.text = ""
        self.refusal = ""
        self.reasoned = False
        self.ending: str | None = None
        self.usage: CompletionUsage | None = None
        self._held = ""  # what has come before the answer, or may yet turn out to

    def take(self, chunk: "ChatCompletionChunk") -> str:
        """Returns what the chunk adds to the answer."""
        self.usage = chunk.usage or self.usage
        if chunk.usage and getattr(chunk.usage.completion_tokens_details, "reasoning_tokens", None):
            self.reasoned = True
        piece = ""
        for choice in (chunk.choices or [])[:1]:
            self.ending = choice.finish_reason or self.ending
            if delta := choice.delta:
                self.reasoned |= any(getattr(delta, name, None) for name in ("reasoning_content", "reasoning"))
                self.refusal += delta.refusal or ""
                piece = delta.content or ""
        piece = piece if self.text else self._start_of_answer(piece)
        self.text += piece
        return piece

    def _start_of_answer(self, piece: str) -> str:
        """A server that does not parse reasoning sends it as text, between tags that open the reply."""
        self._held += piece
        start = self._held.lstrip()
        if start.startswith(_OPEN):
            self.reasoned = True
            return start.partition(_CLOSE)[2].lstrip()
        undecided = _OPEN.startswith(start) and not self.ending
        return "" if undecided else start if self.reasoned else self._held
