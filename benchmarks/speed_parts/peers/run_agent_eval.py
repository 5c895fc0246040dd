"""The suite in pytest-agent-eval, through its Python API: a YAML transcript takes only one rubric a turn.

Tuned: cases come from JSON, and each worker has one event loop, one agent client and one judge model.
"""

import asyncio
import json
import os
from pathlib import Path

import httpx2
import pytest
from pytest_agent_eval import ContainsEvaluator, Expect, JudgeEvaluator, Turn

ROWS = json.loads(Path("cases.json").read_text())


@pytest.fixture(scope="session")
def loop():
    with asyncio.Runner() as runner:
        yield runner


@pytest.fixture(scope="session")
def agent():
    client = httpx2.AsyncClient(timeout=60)

    async def ask(history):
        response = await client.post(os.environ["AGENT_URL"], json={"model": "default", "messages": history})
        return response.json()["choices"][0]["message"]["content"], []

    return ask


@pytest.fixture(scope="session")
def model():
    if not ROWS[0]["prose"]:
        return None
    from pydantic_ai.models.openai import OpenAIChatModel

    return OpenAIChatModel("stand-in")


@pytest.mark.agent_eval(threshold=1.0, runs=1)
@pytest.mark.parametrize("row", ROWS, ids=[row["id"] for row in ROWS])
def test_incident(agent_eval, loop, agent, model, row):
    checks = [JudgeEvaluator(text, model=model) for text in row["prose"]]
    checks = checks or [ContainsEvaluator(all_of=row["literals"], matches_all=row["patterns"])]
    turn = Turn(user=row["prompt"], expect=Expect(evaluators=checks))
    loop.run(agent_eval.run(agent=agent, turns=[turn])).assert_threshold()
