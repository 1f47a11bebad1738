"""What anchors and debounce save: a real background `Chat` gets messages in bursts, and its summarizer is metered."""

import random
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING, Any

import pandas as pd

from ctxlab.chat import Chat
from ctxlab.errors import PolicyError
from ctxlab.lab import stats
from ctxlab.lab.data import Sample, load
from ctxlab.lab.data.sources import BUNDLED, Part
from ctxlab.lab.language import say
from ctxlab.lab.progress import progress_bar
from ctxlab.lab.results import Result, describe_run
from ctxlab.layers.summaries.summary import Style
from ctxlab.messages import Message
from ctxlab.policy import Policy
from ctxlab.text.tokens import Tokenizer, load_tokenizer
from ctxlab.text.words import STOP_WORDS, words

if TYPE_CHECKING:
    from matplotlib.figure import Figure

GAP_S = 0.1  # between the messages of a burst
CALL_S = 0.3
BURST = (1, 6)  # messages
_SUMMARY_WORDS = 10
COSTS = {"calls": "Summariser calls per 100 turns", "tokens_read": "Tokens read per 100 turns"}


def variants(policy: Policy) -> dict[str, Policy]:
    """The policy without and with each saving. With no anchors, every turn is summarised alone and none merge."""
    single = policy.replace(anchor_min_turns=1, anchor_turns=1, max_anchors=10**6)
    return {
        "neither": single.replace(debounce=0),
        "debounce only": single,
        "anchors only": policy.replace(debounce=0),
        "both": policy,
    }


def bursts(
    data: Any = "dev",
    policies: Mapping[str, Policy] | None = None,
    *,
    window: int = 1024,
    part: Part = 6,
    speed: float = 4.0,
    tokenizer: Any = None,
    seed: int = 0,
    progress: bool = True,
) -> "Bursts":
    """Summarizer calls, and the tokens that they read, under each policy. The last is compared with the first.

    Args:
        data: Anything that `ctxlab.lab.data.load` takes.
        policies: By name. Left out, the `variants` of the on-device preset.
        window: The budget in prompt tokens.
        part: Which conversations: "first", "second", a count or a slice.
        speed: How many times faster than life the clock runs. Too high, and the computer's own delays decide.
        tokenizer: What to count with, by default SmolLM2's.
        seed: Of the bursts' lengths.
        progress: Show a progress bar.

    >>> bursts("dev", part=2).saving("calls")  # doctest: +SKIP
    """
    if not speed > 0:
        raise PolicyError(f"speed is a factor above 0, not {speed!r}")
    chosen, counter = dict(policies or variants(Policy.preset("on_device"))), load_tokenizer(tokenizer)
    runs = [(sample, name) for sample in load(data, part=part, seed=seed) for name in chosen]
    rows = [
        {"policy": name, **_play(sample, chosen[name].replace(window=window, reply=0), counter, speed, seed)}
        for sample, name in progress_bar(runs, unit="chat", disable=not progress)
    ]
    source = data if isinstance(data, str | PathLike) else "..."
    part = f"{part.start or ''}:{part.stop or ''}" if isinstance(part, slice) else part
    settings = {"policies": policies, "window": window, "part": part, "speed": speed, "tokenizer": tokenizer}
    meta = describe_run("lab.timeline.bursts", data=source, **settings, seed=seed)
    return Bursts(rows, meta | {"synthetic": source in BUNDLED, "policies": chosen})


@dataclass
class _Meter:
    """Takes a model's time, and keeps a few words. How often it is called does not hang on its eloquence."""

    tokenizer: Tokenizer
    seconds: float
    calls: int = 0
    read: int = 0

    def summarize(self, messages: Sequence[Message], style: Style, max_tokens: int) -> str:
        return self.rewrite([message.text for message in messages], (), max_tokens)

    def rewrite(self, summaries: Sequence[str], facts: Sequence[str], max_tokens: int) -> str:
        self.calls += 1
        self.read += sum(map(self.tokenizer.count, (*summaries, *facts)))
        time.sleep(self.seconds)
        kept = [word for word in words(" ".join(summaries)) if word.isalpha() and word not in STOP_WORDS]
        return " ".join(kept[: _SUMMARY_WORDS * 2 : 2])


def _play(sample: Sample, policy: Policy, tokenizer: Tokenizer, speed: float, seed: int) -> dict[str, Any]:
    meter, draw = _Meter(tokenizer, CALL_S / speed), random.Random(f"{seed}:{sample.id}")
    hurried = policy.replace(background=True, debounce=policy.debounce / speed, max_wait=policy.max_wait / speed)
    with Chat(hurried, system=sample.system, tokenizer=tokenizer, summarizer=meter) as chat:
        left = draw.randint(*BURST)
        for message in sample.messages:
            chat.add(message)
            if left := left - 1:
                time.sleep(GAP_S / speed)
            else:
                chat.wait()  # a pause long enough for any debounce
                left = draw.randint(*BURST)
        chat.wait()
        discarded = sum(record.discarded for record in chat.compactions)
        counts = {"calls": meter.calls, "tokens_read": meter.read, "compactions": len(chat.compactions) - discarded}
    turns = max(1, sum(message["role"] == "user" for message in sample.messages))
    per_100 = {name: 100 * count / turns for name, count in (counts | {"discarded": discarded}).items()}
    return {"conversation": sample.id, **per_100}


class Bursts(Result):
    """One row per policy and conversation. Counts are per 100 turns."""

    kind = "timeline.bursts"
    title = "The cost of summarising"

    def table(self) -> pd.DataFrame:
        return stats.summarize(self.rows, "policy", [*COSTS, "compactions", "discarded"])

    def saving(self, cost: str = "calls", policy: str | None = None, against: str | None = None) -> stats.Estimate:
        """The share of a cost that a policy (the last) saves against another (the first), by conversation."""
        costs = self.rows.pivot_table(cost, "conversation", "policy", sort=False)
        baseline = costs[against or costs.columns[0]]
        left = costs[policy or costs.columns[-1]] / baseline.where(baseline > 0)
        saved = stats.difference([1.0] * len(left), left)
        return saved._replace(high=1.0) if saved.high > 1 else saved

    def finding(self) -> str:
        first, *others = dict.fromkeys(self.rows["policy"])
        if not others or not self.saving().n:
            return say("There is no saving to measure: it takes two policies, and chats that outgrow the window.")
        calls, read = self.saving("calls"), self.saving("tokens_read")
        if [first, *others] == list(variants(Policy())):
            headline = say("Anchors and debounce together save {saved:z.0%} of the summariser's calls.")
        else:
            headline = say('Against "{first}", "{last}" saves {saved:z.0%} of the summariser\'s calls.')
        said = [
            headline.format(first=first, last=others[-1], saved=calls.mean),
            say("The saving is {calls:z.0%} in calls and {read:z.0%} in tokens read.", calls=calls, read=read),
        ]
        for name in others[:-1]:
            saved = self.saving("calls", name).mean
            said.append(say('With "{name}", {saved:z.0%} of the calls are saved.', name=name, saved=saved))
        return " ".join(said)

    def figures(self) -> dict[str, "Figure"]:
        from ctxlab.lab import plots

        return {cost: plots.bars(self.table(), "policy", cost, title=title) for cost, title in COSTS.items()}

    def method(self) -> str:
        traffic = say(
            "{chats} conversations went to a real chat with background compaction and a budget of {window:,} tokens. "
            "Messages came in seeded bursts of {least} to {most}, {gap:g} s apart, with a long pause after each burst. "
            "The clock ran {speed:g} times faster than life.",
            chats=self.rows["conversation"].nunique(),
            least=BURST[0],
            most=BURST[1],
            gap=GAP_S,
            **self.meta["settings"],
        )
        meter = say(
            "The summariser is a stand-in that takes {seconds:g} s and counts what it is given, so this measures how "
            "often a model would be called, not the quality of its summaries. Debounce saves only what bursts waste, "
            "so its saving depends on this traffic. Counts are per 100 turns, and intervals are 95%, over "
            "conversations.",
            seconds=CALL_S,
        )
        return f"{traffic}\n\n{meter}"
