"""The lab's model and embedder behind LangChain's interfaces, which LangMem and Mem0 take too."""

from collections.abc import Callable
from typing import Any

from langchain_core.embeddings import Embeddings
from langchain_core.language_models import SimpleChatModel
from langchain_core.messages import BaseMessage, convert_to_openai_messages

from ctxlab.lab.compare.reader import Reader
from ctxlab.models import Model, resolve


class CountedModel(SimpleChatModel):
    """Replies are kept on disk like a reader's. `seconds` is what they took when they were first computed."""

    model: str | Model
    max_tokens: int
    calls: int = 0
    seconds: float = 0.0

    @property
    def _llm_type(self) -> str:
        return "ctxlab"

    def _call(self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **_: Any) -> str:
        answer = Reader(resolve(self.model)).answer(convert_to_openai_messages(messages), tokens=self.max_tokens)
        self.calls += 1
        self.seconds += answer["latency_s"]
        return str(answer["reply"])


class Embedded(Embeddings):
    def __init__(self, embed: Callable[[str], list[float]]) -> None:
        self._embed = embed

    def embed_query(self, text: str) -> list[float]:
        return self._embed(text)

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return list(map(self._embed, texts))
