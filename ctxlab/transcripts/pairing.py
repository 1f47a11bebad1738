"""Give each tool call an id and put its result straight after it, as chat APIs demand."""

from collections.abc import Iterable

from ctxlab.messages import MessageDict

NO_RESULT = "(no result was recorded)"


def paired(messages: Iterable[MessageDict]) -> list[MessageDict]:
    """Nothing is dropped: a result without a call gets one with no arguments, and a skipped result gets a note."""
    pairing = _Pairing()
    for message in messages:
        if message["role"] == "tool":
            pairing.add_result(message)
        else:
            pairing.add(message)
    return pairing.messages


class _Pairing:
    def __init__(self) -> None:
        self.messages: list[MessageDict] = []
        self._waiting: dict[str, str] = {}  # call id to tool name
        self._skipped: dict[str, MessageDict] = {}
        self._calls = 0

    def add(self, message: MessageDict) -> None:
        calls = message.get("tool_calls", [])
        # Some formats write parallel calls as one message each.
        parallel = calls and self._waiting and not message["content"] and self.messages[-1]["role"] == "assistant"
        if parallel:
            self.messages[-1]["tool_calls"] += calls
        else:
            for call_id in self._waiting:
                self._skipped[call_id] = {"role": "tool", "content": NO_RESULT, "tool_call_id": call_id}
                self.messages.append(self._skipped[call_id])
            self._waiting = {}
            self.messages.append(message)
        for call in calls:
            self._calls += 1
            if not call["id"] or call["id"] in self._waiting:
                call["id"] = f"call{self._calls:05}"  # nine letters and digits, which the strictest templates ask for
            self._waiting[call["id"]] = call["function"]["name"]

    def add_result(self, message: MessageDict) -> None:
        call_id, name = message.get("tool_call_id"), message.get("name")
        if call_id in self._skipped and call_id not in self._waiting:
            self._skipped.pop(call_id).update(message)
            return
        if call_id not in self._waiting:
            by_name = (waiting for waiting, tool in self._waiting.items() if not name or tool == name)
            call_id = next(by_name, None) or (None if call_id else next(iter(self._waiting), None))
        if call_id is None:
            if self._continues(message):
                self.messages[-1]["content"] += f"\n{message['content']}"
                return
            function = {"name": name or "tool", "arguments": "{}"}
            call = {"id": message.get("tool_call_id", ""), "type": "function", "function": function}
            self.add({"role": "assistant", "content": None, "tool_calls": [call]})
            call_id = call["id"]
        del self._waiting[call_id]
        self.messages.append(message | {"tool_call_id": call_id})

    def _continues(self, result: MessageDict) -> bool:
        """Whether this is more output from the tool that has just answered."""
        last = self.messages[-1] if self.messages else {}
        return (
            last.get("role") == "tool"
            and last.get("name") == result.get("name")
            and result.get("tool_call_id") in (None, last["tool_call_id"])
            and isinstance(last["content"], str)
            and isinstance(result["content"], str)
            and len(last["content"]) < 100_000  # joining copies the text, so a long run starts afresh
        )
