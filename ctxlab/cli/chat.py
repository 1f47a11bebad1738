"""`ctxlab chat`: a conversation in the terminal, with commands that show what the compressor holds."""

import argparse
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING, Any

from ctxlab.cli import options
from ctxlab.errors import BudgetError, CtxlabError, InputError, unknown

if TYPE_CHECKING:
    from ctxlab.chat import Chat
    from ctxlab.models import Model
    from ctxlab.policy import Policy


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct", help="NAME, NAME@nf4 or NAME@URL (%(default)s)")
    add("--policy", default="default", metavar="NAME|FILE", help="default, on_device, service or a policy file")
    add("--window", type=options.positive, metavar="N", help="tokens for the prompt and the reply (the policy's)")
    add("--reply", type=options.positive, metavar="N", help="the longest reply, in tokens (the policy's)")
    add("--system", default="You are a helpful assistant.", metavar="TEXT", help="the system prompt")
    add("--tokenizer", metavar="NAME", help="what a served model counts with (SmolLM2's, which is an estimate)")
    add("--summarizer", metavar="MODEL", help="a model that writes the summaries (none)")
    add("--store", metavar="PATH|URL", help="keep the chat here, and resume it")
    add("--id", default="terminal", help="which chat of the store (%(default)s)")
    options.add_endpoint(parser)


def _facts(chat: "Chat", _: str) -> str:
    lines = [
        f"{card.line()}  [message {card.source}]" + (f"  {card.change()}" * bool(card.history)) for card in chat.facts
    ]
    return "\n".join(lines) or "No facts yet."


def _state(chat: "Chat", _: str) -> str:
    return "\n".join([*(f"  {move.source} -> {move.target}: {move.reason}" for move in chat.trace[-5:]), chat.state])


def _forget(chat: "Chat", text: str) -> str:
    count = chat.forget(text)
    return f"Erased from {count} message{'s' * (count != 1)}." if count else "No message holds that text."


def _undo(chat: "Chat", _: str) -> str:
    asked = [index for index, message in enumerate(chat.history) if message["role"] == "user"]
    if not asked:
        return "Nothing to undo."
    chat.rewind(asked[-1])
    return "Your last message and its reply are dropped."


def _help(*_: object) -> str:
    return "\n".join([*(f"{name:<9}{does}" for name, (does, _) in COMMANDS.items()), "/quit    leave (or Ctrl-D)"])


COMMANDS: dict[str, tuple[str, Callable[["Chat", str], str]]] = {
    "/facts": ("the current fact cards", _facts),
    "/state": ("the dialogue state and its last changes", _state),
    "/budget": (
        "what the prompt holds; /budget TEXT, if you said that",
        lambda c, text: c.context(text or None).explain(),
    ),
    "/forget": ("/forget TEXT erases that text everywhere", _forget),
    "/undo": ("drop your last message and its reply", _undo),
    "/help": ("these commands", _help),
}


def run(args: argparse.Namespace) -> None:
    from dataclasses import replace

    from ctxlab.chat import Chat
    from ctxlab.lab.results.tables import printable
    from ctxlab.models import Endpoint, ModelSummarizer, resolve

    options.resolve(args)
    policy, model = _policy(args), resolve(args.model)
    if isinstance(model, Endpoint):
        model = replace(model, window=args.model_window or max(model.window, policy.window))
    elif args.tokenizer:
        raise InputError("--tokenizer is for a served model; a local one counts with its own")
    if policy.window > model.window:
        raise BudgetError(f"a window of {policy.window:,} is over the {model.window:,} tokens of {model.name}")
    summarizer = ModelSummarizer(args.summarizer) if args.summarizer else None
    kept: dict[str, Any] = {"store": args.store, "id": args.id} if args.store else {}
    with Chat(policy, system=args.system, tokenizer=model.tokenizer, summarizer=summarizer, **kept) as chat:
        model.load()
        print(
            f"{model.name}, {policy.window:,}-token window, {len(chat.history)} earlier messages. /help lists commands."
        )
        for line in _lines():
            if line in ("/quit", "/exit"):
                break
            try:
                for piece in _answer(line, chat, model):
                    print(printable(piece), end="", flush=True)  # a reply must not steer the terminal
                print()
            except KeyboardInterrupt:
                print()
            except CtxlabError as error:
                if not sys.stdin.isatty():
                    raise
                print(f"ctxlab: {printable(error)}", file=sys.stderr)


def _policy(args: argparse.Namespace) -> "Policy":
    from ctxlab.policy import PRESETS, Policy

    is_file = args.policy not in PRESETS and any(mark in args.policy for mark in "./\\")
    policy = Policy.load(args.policy) if is_file else Policy.preset(args.policy)
    return policy.replace(window=args.window or policy.window, reply=args.reply or policy.reply)


def _lines() -> Iterator[str]:
    with suppress(ImportError):
        import_module("readline")  # gives input() editing and history, where the platform has it
    with suppress(EOFError):
        while True:
            if line := input("> " if sys.stdin.isatty() else "").strip():
                yield line


def _answer(line: str, chat: "Chat", model: "Model") -> Iterator[str]:
    name, _, rest = line.partition(" ")
    if not (name.startswith("/") and name[1:].isalpha()):  # "/etc/hosts is empty" is a message
        yield from chat.stream(line, model)
    elif name in COMMANDS:
        yield COMMANDS[name][1](chat, rest.strip())
    else:
        raise InputError(unknown("command", name, [*COMMANDS, "/quit"]))
