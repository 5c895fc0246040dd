import pytest

from pytest_replayer.base.words import singular, stem


@pytest.mark.parametrize("forms", ["Scaled scaling scales scale", "query queries", "eviction evicted"])
def test_the_forms_of_a_word_have_one_stem(forms):
    assert len(set(map(stem, forms.split()))) == 1


@pytest.mark.parametrize("word", ["exception", "ready", "rate"])
def test_a_cautious_stem_does_not_make_another_word(word):
    assert stem(word, cautious=True) == word


def test_a_name_loses_only_its_plural():
    assert list(map(singular, ["stats", "state", "dns"])) == ["stat", "state", "dns"]
