"""Replace credentials and ID numbers with a note that one was given, in English and Chinese."""

from ctxlab.redact.redactor import Redactor, redact
from ctxlab.redact.spans import NOTE, Span

__all__ = ["NOTE", "Redactor", "Span", "redact"]
