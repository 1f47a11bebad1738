"""Lets a model read the new front of the prompt after a compaction, while the user reads the reply."""

import logging
from collections.abc import Sequence
from threading import Thread
from typing import TYPE_CHECKING

from ctxlab.messages import MessageDict
from ctxlab.text.tokens import Tools

if TYPE_CHECKING:
    from ctxlab.models import Model

logger = logging.getLogger("ctxlab")


def start_prefill(model: "Model", messages: Sequence[MessageDict], tools: Tools) -> Thread:
    def run() -> None:
        try:
            model.prefill(messages, tools)
        except Exception as error:  # the next reply reads the whole prompt, and reports a model that is broken
            logger.warning("The model raised %s while it read ahead.", type(error).__name__)

    thread = Thread(target=run, name="ctxlab-prefill", daemon=False)  # torch can abort if the process exits under it
    thread.start()
    return thread
