"""The policy: every number and switch of the compressor, validated, immutable and saved as TOML."""

import math
import tomllib
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import tomli_w
from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator

from ctxlab.errors import PolicyError, unknown

LAYERS = ("system", "facts", "summaries", "recent", "recall")
FORMAT = 1
MAX_FILE_BYTES = 2**20

Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=0)]
Positive = Annotated[int, Field(gt=0)]
Weight = Annotated[float, Field(ge=0)]


class Policy(BaseModel):
    """How a chat spends its token budget. It is immutable, and docs/policy.md describes every field.

    window, reply: the model's window, and the tokens of it that are kept for the reply.
    system_share, facts_share, summaries_share, recent_share, recall_share: each layer's part of the rest.
    compact_at: the part of the window at which old turns are folded into summaries.
    embedder: "auto", "none" (recall by words, with no download), or a sentence model's name or folder.

    >>> Policy(window=8192, reply=512).budget
    7680
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    window: Positive = 4096
    reply: Count = 256
    image_tokens: Count = 765

    system_share: Share = 0.02
    facts_share: Share = 0.10
    summaries_share: Share = 0.12
    recent_share: Share = 0.06
    recall_share: Share = 0.70
    lend: bool = True

    compact_at: Annotated[float, Field(gt=0, le=1)] = 0.85
    renew_at: Weight = 1.0
    rewrite_at: Weight = 1.2
    keep_turns: Positive = 2
    stable_front: bool = True
    labels: bool = True
    facts_first: bool = True

    facts: bool = True
    fact_turns: Count = 0
    fact_tokens: Count = 0
    keep_important: bool = False
    important_chars: Count = 100

    summaries: bool = True
    summary_style: Literal["fields", "sentence"] = "fields"
    anchor_min_turns: Positive = 1
    anchor_turns: Positive = 20
    max_anchors: Positive = 2
    global_summary: bool = True

    recall: bool = True
    embedder: str = "auto"
    dense_weight: Weight = 1.0
    neighbour_weight: Weight = 1.0
    speaker_weight: Weight = 1.0
    date_weight: Weight = 1.0
    hop_weight: Weight = 1.0
    recall_gate: bool = True

    marker: Literal["end", "system", "off"] = "end"
    pass_through: bool = True

    background: bool = True
    debounce: Weight = 0.5
    max_wait: Weight = 5.0
    summary_timeout: Annotated[float, Field(gt=0)] = 120.0
    commit_check: Literal["range", "version"] = "range"
    redact: bool = True

    @field_validator("*", mode="before")
    @classmethod
    def _no_switch_for_a_number(cls, value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, bool) and cls.model_fields[str(info.field_name)].annotation is not bool:
            raise ValueError("true and false are only for switches")
        return value

    def __init__(self, /, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            raise PolicyError("; ".join(map(_describe, error.errors()))) from None
        if self.reply >= self.window:
            raise PolicyError(f"reply ({self.reply}) leaves no room for a prompt in a window of {self.window}")
        if not math.isclose(total := sum(self.shares.values()), 1, abs_tol=1e-3):
            listed = ", ".join(f"{layer} {share:g}" for layer, share in self.shares.items())
            raise PolicyError(f"the shares add up to {total:g}, not 1 ({listed}); with_shares() rescales the others")
        if self.anchor_min_turns > self.anchor_turns:
            raise PolicyError(f"anchor_min_turns ({self.anchor_min_turns}) is over anchor_turns ({self.anchor_turns})")

    def __setattr__(self, name: str, value: Any) -> None:
        raise PolicyError(f"a policy is immutable; use policy.replace({name}={value!r})")

    def __repr__(self) -> str:
        shown = {"window": self.window, **self.model_dump(exclude_defaults=True)}
        return f"Policy({', '.join(f'{name}={value!r}' for name, value in shown.items())})"

    __str__ = __repr__

    @property
    def budget(self) -> int:
        """The most tokens that a prompt may hold."""
        return self.window - self.reply

    @property
    def embeds(self) -> bool:
        """Whether recall needs the embedder."""
        return self.recall and self.embedder != "none" and self.dense_weight > 0

    @property
    def embeds_facts(self) -> bool:
        """Whether the embedder also helps to read facts. Only the default one can."""
        return self.embeds and self.embedder == "auto"

    @property
    def shares(self) -> dict[str, float]:
        return {layer: getattr(self, f"{layer}_share") for layer in LAYERS}

    def allowance(self, layer: str) -> int:
        """The share of a `layer` in tokens, before any lending.

        >>> Policy(window=1000, reply=0).allowance("facts")
        100
        """
        return int(getattr(self, f"{layer}_share") * self.budget)

    def replace(self, **changes: Any) -> Self:
        """A copy with `changes` to some fields, checked like a new policy.

        >>> Policy().replace(compact_at=0.8)
        Policy(window=4096, compact_at=0.8)
        """
        return type(self)(**{**self.model_dump(), **changes})

    def with_shares(self, **shares: float) -> Self:
        """Set some layers' shares. The others divide the rest in their present proportions.

        shares: a part of the budget for any of system, facts, summaries, recent and recall.

        >>> Policy().with_shares(facts=0.55).recall_share
        0.35
        """
        for layer in shares.keys() - set(LAYERS):
            raise PolicyError(unknown("layer", layer, LAYERS))
        others = {layer: share for layer, share in self.shares.items() if layer not in shares}
        rest, total = max(0.0, 1 - sum(shares.values())), sum(others.values())
        scaled = {layer: rest * (share / total if total else 1 / len(others)) for layer, share in others.items()}
        return self.replace(**{f"{layer}_share": round(share, 6) for layer, share in {**scaled, **shares}.items()})

    @classmethod
    def preset(cls, name: str, **changes: Any) -> Self:
        """The policy with a `name`: "default", or a published design, "on_device" or "service".

        changes: fields to set on top of it.

        >>> Policy.preset("service", window=4096).compact_at
        0.6
        """
        if name not in PRESETS:
            raise PolicyError(unknown("preset", name, PRESETS))
        return cls(**{**PRESETS[name], **changes})

    def save(self, path: str | PathLike[str]) -> None:
        """Write every field to a TOML file at `path`, so that it means the same when a default changes.

        >>> Policy(window=8192).save("policy.toml")  # doctest: +SKIP
        """
        try:
            Path(path).write_text(tomli_w.dumps({"format": FORMAT, **self.model_dump()}), encoding="utf-8")
        except OSError as error:
            raise PolicyError(f"{path}: {error.strerror}") from error

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read the TOML file at `path`, as `save` or `ctxlab tune` wrote it. Missing fields get their defaults.

        >>> policy = Policy.load("policy.toml")  # doctest: +SKIP
        """
        try:
            if Path(path).stat().st_size > MAX_FILE_BYTES:
                raise PolicyError(f"a policy file is at most {MAX_FILE_BYTES:,} bytes")
            written = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
            fields = {key.lower(): value for key, value in written.items()}
            if len(fields) < len(written):
                raise PolicyError("a key is given twice, in different letter case")
            if (version := fields.pop("format", FORMAT)) != FORMAT:
                raise PolicyError(f"it has format {version!r}, and this ctxlab reads `format = {FORMAT}`")
            if not fields:
                raise PolicyError("it holds no policy field")
            return cls(**fields)
        except OSError as error:
            raise PolicyError(f"{path}: {error.strerror}") from error
        except UnicodeDecodeError as error:
            raise PolicyError(f"{path}: byte {error.start} is not UTF-8; save the file as UTF-8") from None
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise PolicyError(f"{path}: not valid TOML: {error}") from None
        except PolicyError as error:
            raise PolicyError(f"{path}: {error}") from None


def _describe(error: Any) -> str:
    name = error["loc"][0]
    if error["type"] == "extra_forbidden":
        return unknown("policy field", name, Policy.model_fields)
    return f"{name} = {error['input']!r}: {error['msg'].lower()}"


_PUBLISHED = {"recall": False, "max_anchors": 3, "embedder": "none", "stable_front": False, "commit_check": "version"}

PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    # The article's table is lost. These shares follow from its sizes: a 500-token system prompt, 300 of core context.
    "on_device": {
        **_PUBLISHED,
        "window": 4096,
        "system_share": 0.13,
        "facts_share": 0.08,
        "summaries_share": 0.19,
        "recent_share": 0.50,
        "recall_share": 0.10,
        "compact_at": 0.8,
        "keep_turns": 5,
        "keep_important": True,
        "fact_turns": 3,
        "fact_tokens": 300,
        "summary_style": "sentence",
        "anchor_min_turns": 5,
        "anchor_turns": 10,
        "global_summary": False,
        "marker": "system",
        "pass_through": False,
    },
    "service": {
        **_PUBLISHED,
        "window": 8000,
        "system_share": 0.08,
        "facts_share": 0.22,
        "summaries_share": 0.30,
        "recent_share": 0.30,
        "recall_share": 0.10,
        "compact_at": 0.6,
        "keep_turns": 1,
        "renew_at": 0.85,
        "anchor_turns": 10,
        "marker": "off",
    },
}
