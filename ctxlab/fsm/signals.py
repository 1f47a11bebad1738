"""The signals that rules can name: what a message does in a dialogue."""

SIGNALS = {
    "empty": "no text",
    "vague": "user: a request with no particulars",
    "incomplete": "user: a required slot is still open",
    "question": "user: asks for information",
    "clear": "user: any other request or statement",
    "acknowledgement": "user: only agrees or thanks",
    "consent": "user: says to go ahead; comes beside another signal",
    "closing": "user: needs nothing more",
    "request": "assistant: asks for a detail",
    "check": "assistant: asks whether it understood or helped",
    "proposal": "assistant: offers to act",
    "more": "assistant: asks whether anything else is needed",
    "farewell": "assistant: says goodbye",
    "call": "assistant: calls a tool",
    "answer": "assistant: any other reply",
}
