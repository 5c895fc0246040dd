import json
from typing import Literal

import pytest
from pydantic import ValidationError

from pytest_replayer.judging.judge import SCHEMA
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
    with pytest.raises(ValidationError, match=r"type\n  Input should be 'FLOW' or 'CROSS-REF'") as raised:
        Finding.model_validate({"type": "flowing", "title": ""})
    assert [error["input"] for error in raised.value.errors()] == ["flowing"]


def test_the_judges_schema_is_sent_as_earlier_releases_sent_it():
    """Its text stands in the prompt, so the order of its keys counts too."""
    assert json.dumps(SCHEMA, separators=(",", ":")) == (
        '{"type":"object","properties":{"quote":{"type":"string"},"reason":{"type":"string"},'
        '"verdict":{"type":"string","enum":["met","met_by_absence","not_met","unknown"]},'
        '"hint":{"type":"string"}},"required":["quote","reason","verdict","hint"],"additionalProperties":false}'
    )
