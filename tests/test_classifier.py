import pytest

from ctxlab.text.classifier import END_CHARS, load_classifier, ngrams
from fitting.linear import fit, save

TEXTS = {
    "food": ["I love noodles", "noodles for lunch", "我想吃面条", "面条很好吃"],
    "rain": ["heavy rain today", "will it rain", "今天下雨", "明天下雨吗"],
    "work": ["the meeting is late", "one more meeting", "下午开会", "开会太久"],
}


@pytest.mark.parametrize("classes", [2, 3])
def test_a_saved_model_predicts_as_the_fitted_one(tmp_path, classes):
    pairs = [(ngrams(text), label) for label in list(TEXTS)[:classes] for text in TEXTS[label]]
    model = fit(*zip(*pairs, strict=True), min_count=1, keep=30)
    save(model, tmp_path / "weights.tsv")
    loaded = load_classifier(tmp_path / "weights.tsv")

    assert len(loaded.weights) == 31
    for text, label in [("Noodles, please", "food"), ("外面下雨了", "rain")]:
        assert loaded.predict(ngrams(text))[0] == label
        assert loaded.probabilities(ngrams(text)) == model.probabilities(ngrams(text))
    assert sum(loaded.probabilities(set()).values()) == pytest.approx(1)


def test_width_case_and_the_value_of_a_number_change_no_feature():
    assert ngrams("Ｒoom １２，it’s OK") == ngrams("room 7,it's ok")


def test_the_middle_of_a_long_text_is_not_read():
    edge = "word " * END_CHARS
    assert ngrams(edge + "one thing " + edge) == ngrams(edge + "another " * 1000 + edge)
