"""Stand-ins for models, and ways to look inside a store."""

import sqlite3
import subprocess
import sys
import threading
import time
import zlib
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import psycopg

from ctxlab.stores import schema
from tests.fakes.chats import assistant, chatter, user

QUESTIONS = ("What is my budget?", "Where do I work?", "Who talks about chess?")


def story(turns=30):
    return [
        user("I work at Alder."),
        assistant("Noted."),
        user("My budget is $5,000."),
        assistant("Shall I book the 9:30 train?"),
        *chatter(turns // 2),
        user("I work at Birch now.", time="2024-05-24T09:30"),
        assistant("我住在南山区 is Chinese for where someone lives."),
        *chatter(turns // 2),
    ]


def seen(chat):
    """All that a user can see of a chat, but for timings."""
    prompts = [chat.context(question).messages for question in (None, *QUESTIONS)]
    spans = [(record.at, record.first, record.last) for record in chat.compactions]
    return chat.history, chat.facts, chat.summaries, chat.state, chat.trace, spans, prompts


class Quoting:
    """A summarizer that quotes its first message. It takes `seconds`, and waits while its `gate` is cleared."""

    def __init__(self, seconds=0.0, *, held=False):
        self.seconds, self.ranges, self.texts = seconds, [], []
        self.called, self.gate = threading.Event(), threading.Event()
        if not held:
            self.gate.set()

    def summarize(self, messages, style, max_tokens):
        self.ranges.append(range(messages[0].index, messages[-1].index + 1))
        self.texts += [message.text for message in messages]
        self.called.set()
        self.gate.wait(30)
        time.sleep(self.seconds)
        return f"Goal: they said {messages[0].text}"

    @property
    def read(self):
        return [index for each in self.ranges for index in each]


class Hashing:
    """An embedder with a random vector for each text."""

    def __init__(self):
        self.texts = []

    def space(self, text):
        return "plain" if text.isascii() else "other"

    def embed(self, texts, space=None):
        self.texts += texts
        rows = np.array([np.random.default_rng(zlib.crc32(text.encode())).normal(size=16) for text in texts])
        return (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(np.float16).astype(np.float32)


def sql(place, *statements):
    """Run statements behind ctxlab's back. Returns the last one's rows."""
    is_url = "://" in str(place)
    connection = psycopg.connect(place, autocommit=True) if is_url else sqlite3.connect(place, isolation_level=None)
    with closing(connection):
        for statement in statements:
            cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else []


def tables(place):
    """The text of each table, in lower case."""
    return {name: repr(sql(place, f"SELECT * FROM {name}")).lower() for name in schema.metadata.tables}


def file_bytes(path):
    """A SQLite file and its companions. Another process reads them, since closing one here would drop its locks."""
    return subprocess.run(["cat", *Path(path).parent.iterdir()], check=True, capture_output=True).stdout.lower()


@contextmanager
def process(code, *arguments):
    """Run Python code whose lines of output the caller reads. Leaving the block kills it with SIGKILL."""
    code = f"import sys, time\nfrom tests.fakes.chats import *\n{code}"
    command = [sys.executable, "-u", "-c", code, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=Path(__file__).parents[2]) as child:
        try:
            yield child
        finally:
            child.kill()


def eventually(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.005)
