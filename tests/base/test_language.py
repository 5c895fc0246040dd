import re
from pathlib import Path
from string import Formatter

import pytest

import pytest_replayer
from pytest_replayer.base.language import load_phrases
from pytest_replayer.base.text import is_cjk

FEATURES = sorted(folder.parent.name for folder in Path(pytest_replayer.__file__).parent.glob("*/phrases"))


def values_of(text):
    return {name for _, name, _, _ in Formatter().parse(text) if name}


@pytest.mark.parametrize("feature", FEATURES)
def test_every_phrase_stands_in_both_languages_with_the_same_values(feature):
    for key, forms in load_phrases(feature).items():
        assert {"en", "zh"} <= forms.keys() <= {"en", "en_one", "zh"}, key
        assert values_of(forms["en"]) - {"n"} == values_of(forms["zh"]) - {"n"}, key
        assert values_of(forms.get("en_one", "")) <= values_of(forms["en"]) | {"n"}, key
        own_words = re.sub(r"\{.*?\}|Agent|\W", "", forms["zh"])  # Chinese teams say "Agent"
        assert not own_words or any(map(is_cjk, own_words)), key
        assert not any(map(is_cjk, forms["en"])), key
