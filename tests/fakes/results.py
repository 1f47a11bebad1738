"""A small result of the usual shape, whose text can be anything."""

import numpy as np

from ctxlab.lab import plots, stats
from ctxlab.lab.results import Result, describe_run

HOSTILE = (
    "<script>window.hacked = 1</script>",
    '"><img src=missing.png onerror="window.hacked = 1">',
    "</style></td></table><h1>forged</h1>",
    "=SUM(A1)",
    r"\input{secret} 100% $\frac$ & #_^~",
    "{{ 7 * 7 }} [red]我住在南山区\x1b[2J",
)


class Example(Result):
    kind = "example"
    title = "An example"
    text_columns = ("question",)
    detail_groups = ("strategy", "lost_by")

    def table(self):
        return stats.summarize(self.rows, "strategy", ["recall", "prompt_tokens"])

    def finding(self):
        return f"{self.table().strategy[0]} was measured first. It was asked {self.rows.question[0]}"

    def method(self):
        return "Seeded draws.\n\nNothing was run."

    def figures(self):
        title = f"Recall of {self.rows.question[0]}"
        return {"recall": plots.bars(self.table(), "strategy", "recall", title=title, percent=True)}

    def details(self):
        return self.rows[~self.rows.recall]


def example(strategies=("default", "bm25", "window"), questions=("Where does Zelda live?",), **settings):
    random = np.random.default_rng(0)
    rows = [
        {
            "strategy": strategy,
            "conversation": f"Quentin's chat {conversation}",
            "question": questions[item % len(questions)],
            "recall": bool(item and random.random() < 0.9 / (1 + number)),
            "prompt_tokens": (900, 10_000, 80)[number % 3] + int(random.integers(20)),
            "lost_by": ("recall", "facts")[item % 2],
        }
        for number, strategy in enumerate(strategies)
        for conversation in range(4)
        for item in range(6)
    ]
    return Example(rows, describe_run("example", **settings))
