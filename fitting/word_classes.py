"""Sort common words into classes, so that what a classifier learns of "concise" also holds for "terse".

    python -m fitting.word_classes    # about half a minute; then run fitting.facts again

The classes are k-means clusters, at three sizes, of the word vectors that the two sentence embedders start from.
"""

import re

import numpy as np
import rjieba
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize
from transformers import AutoModel, AutoTokenizer

from ctxlab.layers.facts.intents import WEIGHTS
from ctxlab.text.embeddings import ENGLISH, MULTILINGUAL

SIZES = (30, 150, 600)
WORDS = 14_000  # of each language; both vocabularies list common words first
DIMENSIONS = 96


def is_english(word):
    return bool(re.fullmatch("[a-z]{2,}", word))


def is_chinese(word):
    """One word, in simplified characters."""
    simplified = word.encode("gb2312", "ignore").decode("gb2312") == word
    return bool(re.fullmatch("[\u4e00-\u9fff]+", word)) and simplified and rjieba.cut(word) == [word]


def rows(model, wanted):
    vocabulary = AutoTokenizer.from_pretrained(model).get_vocab()
    chosen = [word for word in sorted(vocabulary, key=vocabulary.get) if wanted(word)][:WORDS]
    table = AutoModel.from_pretrained(model).get_input_embeddings().weight.detach().numpy()
    vectors = normalize(table[[vocabulary[word] for word in chosen]])
    vectors = normalize(PCA(DIMENSIONS, random_state=0).fit_transform(vectors))
    classes = np.array([KMeans(size, n_init=1, random_state=0).fit_predict(vectors) for size in SIZES]).T
    return [f"{word}\t{' '.join(map(str, row))}\n" for word, row in zip(chosen, classes, strict=True)]


if __name__ == "__main__":
    lines = [*rows(ENGLISH, is_english), *rows(MULTILINGUAL, is_chinese)]
    (WEIGHTS / "word_classes.tsv").write_text("".join(sorted(lines)), encoding="utf-8")
