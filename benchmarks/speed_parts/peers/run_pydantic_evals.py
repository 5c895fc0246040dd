"""The suite in pydantic-evals: `run_pydantic_evals.py CASES_AT_ONCE CONVERSATIONS_AT_ONCE`.

Tuned: cases come from JSON, clients are shared, there is no progress bar, and the limit on conversations is
the task's own, so that judging holds no slot. Like ours, it stores every answer and prints a report.
"""

import asyncio
import json
import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path

import httpx2
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import Contains, Evaluator, EvaluatorContext, LLMJudge
from pydantic_evals.reporting import EvaluationReportAdapter


@dataclass
class Matches(Evaluator):
    pattern: str

    async def evaluate(self, ctx: EvaluatorContext) -> bool:
        return re.search(self.pattern, ctx.output, re.IGNORECASE) is not None


async def main(cases_at_once: int, conversations: int) -> None:
    rows, model = json.loads(Path("cases.json").read_text()), None
    if rows[0]["prose"]:
        from pydantic_ai.models.openai import OpenAIChatModel

        model = OpenAIChatModel("stand-in")
    cases = [
        Case(
            name=row["id"],
            inputs=row["prompt"],
            evaluators=(
                *(LLMJudge(text, model=model, include_input=True) for text in row["prose"]),
                *(Contains(text, case_sensitive=False) for text in row["literals"]),
                *map(Matches, row["patterns"]),
            ),
        )
        for row in rows
    ]
    slots, client = asyncio.Semaphore(conversations), httpx2.AsyncClient(timeout=60)

    async def ask(prompt: str) -> str:
        body = {"model": "default", "messages": [{"role": "user", "content": prompt}]}
        async with slots:
            response = await client.post(os.environ["AGENT_URL"], json=body)
        return response.json()["choices"][0]["message"]["content"]

    dataset = Dataset(name="incidents", cases=cases)
    report = await dataset.evaluate(ask, max_concurrency=cases_at_once, progress=False)
    Path("report.json").write_bytes(EvaluationReportAdapter.dump_json(report))
    report.print()


asyncio.run(main(*map(int, sys.argv[1:])))
