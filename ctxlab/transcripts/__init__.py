"""Read the transcripts that people have, whatever their format, as conversations of OpenAI-style messages."""

from ctxlab.transcripts.conversations import Conversation, from_records
from ctxlab.transcripts.files import load_records, parse_records
from ctxlab.transcripts.sources import read

__all__ = ["Conversation", "from_records", "load_records", "parse_records", "read"]
