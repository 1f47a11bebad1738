"""Replace credentials and ID numbers with a note that one was given, in English and Chinese."""

from ctxlab.redact.redactor import Redactor, redact
from ctxlab.redact.spans import NOTE, Secret

__all__ = ["NOTE", "Redactor", "Secret", "redact"]
