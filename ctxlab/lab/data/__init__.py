"""Labelled conversations: the bundled synthetic set and its generator, public benchmarks, and a user's own."""

from ctxlab.lab.data.samples import Need, Question, Quote, Sample, Step, Value, holds, normal
from ctxlab.lab.data.sources import dataset, load, sample_questions
from ctxlab.lab.data.synthetic import generate, write

__all__ = [
    "Need",
    "Question",
    "Quote",
    "Sample",
    "Step",
    "Value",
    "dataset",
    "generate",
    "holds",
    "load",
    "normal",
    "sample_questions",
    "write",
]
