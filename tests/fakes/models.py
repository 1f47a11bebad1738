"""A model that says what it is told to, and a loopback server that misbehaves on request."""

import json
import threading
from collections.abc import Callable
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from ctxlab.models import Model
from ctxlab.models.base import Usage
from ctxlab.text.tokens import load_tokenizer

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@dataclass(frozen=True)
class Scripted(Model):
    """`answer` is given the call's number and its messages."""

    answer: Callable[[int, list], str]
    window: int = 4096
    name: str = "scripted"
    asked: list = field(default_factory=list)

    @property
    def tokenizer(self):
        return load_tokenizer(SMALL)

    def identity(self):
        return {"name": self.name}

    def generate(self, messages, max_tokens, tools, schema):
        size = self.tokenizer.count_prompt(messages)
        self.asked.append({"messages": list(messages), "tokens": size + max_tokens, "schema": schema})
        text = self.answer(len(self.asked) - 1, messages)
        yield text
        return Usage(size, size, self.tokenizer.count(text))


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(self)
        with suppress(ConnectionError):
            self.server.respond(self, len(self.server.requests))

    def log_message(self, *args):
        pass

    def start(self, status=200, kind="text/event-stream"):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()

    def fail(self, status, message="busy"):
        self.start(status, "application/json")
        self.wfile.write(json.dumps({"error": {"message": message}}).encode())

    def chunk(self, content=None, finish=None, **more):
        choices = [{"index": 0, "delta": {"content": content}, "finish_reason": finish}]
        self.wfile.write(f"data: {json.dumps({'choices': choices, **more})}\n\n".encode())

    def say(self, text, **more):
        self.start()
        self.chunk(text, "stop", **more)


@contextmanager
def serving(respond):
    """Yields the base URL and the list of requests. `respond` is given a handler and the request's number, from 1."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.respond, server.requests = respond, []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1", server.requests
        finally:
            server.shutdown()
