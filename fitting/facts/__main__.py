"""Fit the classifiers of `ctxlab.layers.facts`, in about half an hour.

    python -m fitting.facts DATA [intents replies scope bearing revisions lasting]   # DATA holds the public sets

`scope` reads what `intents` says of a sentence's neighbours, so it is fitted after it.
"""

import argparse
from pathlib import Path

import numpy as np

from ctxlab.layers.facts.intents import WEIGHTS, intents
from ctxlab.text.classifier import load_classifier
from ctxlab.text.embeddings import load_embedder
from ctxlab.text.head import LANGUAGES, head_file
from fitting.facts.bearing import fit_bearing
from fitting.facts.lasting import LABELS, SMOOTHING, lasting_examples
from fitting.facts.real import real_chats
from fitting.facts.revisions import revision_examples
from fitting.facts.scope import fit_scope
from fitting.facts.sentences import fit_intents, fit_replies
from fitting.facts.written import languages
from fitting.head import fit_head
from fitting.linear import save
from fitting.pair import fit_pair

MODELS = {"intents": fit_intents, "replies": fit_replies, "scope": fit_scope, "bearing": fit_bearing}
NETWORKS = {
    "revisions": lambda language, real, encoder: fit_pair(*revision_examples(language, real), encoder),
    "lasting": lambda language, real, encoder: fit_head(lasting_examples(language, real), LABELS, encoder, SMOOTHING),
}


def refit(name, written, real):
    linear, examples = MODELS[name](written, real)
    save(linear, path := WEIGHTS / f"{name}.tsv")
    for encoder in LANGUAGES if examples else ():
        own = [pair for pair in examples if load_embedder().space(pair[0]) == encoder]
        np.savez(head_file(path, encoder), **fit_head(own, linear.labels, encoder))
    load_classifier.cache_clear()
    intents.cache_clear()


def refit_network(name, written, real):
    for language in written:
        encoder = load_embedder().space(language.user["task"][0])
        np.savez(head_file(WEIGHTS / name, encoder), **NETWORKS[name](language, real, encoder))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("models", nargs="*", metavar="MODEL")
    arguments = parser.parse_args()
    found = list(languages()), real_chats(arguments.data)
    for model in arguments.models or [*MODELS, *NETWORKS]:
        (refit if model in MODELS else refit_network)(model, *found)
