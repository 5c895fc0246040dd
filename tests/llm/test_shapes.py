from typing import Literal

import pytest
from pydantic import ValidationError

from pytest_replayer.llm.shapes import Shaped


class Finding(Shaped):
    type: Literal["FLOW", "CROSS-REF"]
    title: str


class Findings(Shaped):
    findings: list[Finding]


def test_a_listed_word_may_come_back_in_another_case():
    reply = {"findings": [{"type": " cross-ref", "title": "flow"}]}
    assert Findings.model_validate(reply).findings == [Finding(type="CROSS-REF", title="flow")]


def test_an_unlisted_word_is_refused():
    with pytest.raises(ValidationError, match="type\n  Input should be 'FLOW' or 'CROSS-REF'"):
        Finding.model_validate({"type": "flowing", "title": ""})
