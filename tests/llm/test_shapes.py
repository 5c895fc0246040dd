from typing import Literal

import msgspec
import pytest

from pytest_replayer.llm.shapes import read_as


class Finding(msgspec.Struct):
    type: Literal["FLOW", "CROSS-REF"]
    title: str


class Findings(msgspec.Struct):
    findings: list[Finding]


def test_a_listed_word_may_come_back_in_another_case():
    reply = {"findings": [{"type": " cross-ref", "title": "flow"}]}
    assert read_as(Findings, reply) == Findings([Finding("CROSS-REF", "flow")])


def test_an_unlisted_word_is_refused():
    with pytest.raises(msgspec.ValidationError, match="flowing"):
        read_as(Finding, {"type": "flowing", "title": ""})
