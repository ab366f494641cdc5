"""A help desk's HTTP service. Each request is a run, and its id comes back for feedback."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated, Any
from uuid import uuid4

from anthropic import AsyncAnthropic
from fastapi import FastAPI, Header
from fastapi.responses import StreamingResponse
from pydantic import BaseModel

from trimtab.sdk import Agent, Run
from trimtab.sdk.anthropic import wrap

MODEL = "claude-sonnet-5-6"

frontdesk = Agent.load(Path(__file__).with_name("agent.yaml"))
claude = wrap(AsyncAnthropic())

Traceparent = Annotated[str | None, Header()]


class Question(BaseModel):
    customer: str
    text: str
    plan: str | None = None


class Answer(BaseModel):
    run: str
    text: str


class Rating(BaseModel):
    helpful: bool


@asynccontextmanager
async def lifespan(_: FastAPI) -> AsyncIterator[None]:
    yield
    await frontdesk.aflush()


app = FastAPI(lifespan=lifespan)


@app.post("/answers")
async def answer(question: Question, traceparent: Traceparent = None) -> Answer:
    async with start(question, traceparent) as run:
        message = await claude.messages.create(**request(run, question))
        run.output = "".join(block.text for block in message.content if block.type == "text")
    return Answer(run=run.id, text=run.output)


@app.post("/streams")
async def stream(question: Question, traceparent: Traceparent = None) -> StreamingResponse:
    """The run lives in the generator, which goes on after this function has returned."""
    run_id = uuid4().hex

    async def pieces() -> AsyncIterator[str]:
        async with (
            start(question, traceparent, run_id) as run,
            claude.messages.stream(**request(run, question)) as reply,
        ):
            async for text in reply.text_stream:
                yield text
            run.output = await reply.get_final_text()

    return StreamingResponse(pieces(), media_type="text/plain", headers={"Run-Id": run_id})


@app.post("/runs/{run_id}/rating", status_code=202)
async def rate(run_id: str, rating: Rating) -> None:
    frontdesk.feedback(run_id, "helpful", rating.helpful)


def start(question: Question, traceparent: str | None, run_id: str | None = None) -> Run:
    return frontdesk.run(
        id=run_id, unit=question.customer, input=question.text, traceparent=traceparent
    )


def request(run: Run, question: Question) -> dict[str, Any]:
    return {
        "model": MODEL,
        "max_tokens": 1024,
        "system": run.prompt("system", plan=question.plan),
        "messages": [{"role": "user", "content": question.text}],
    }
