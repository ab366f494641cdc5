"""Runs agents that are only a prompt, on Claude."""

from datetime import date

from trimtab.bus.following import Mirror
from trimtab.llm import Claude, MemoryAccount, MessagesApi, ModelError
from trimtab.llm.claude import SERVING
from trimtab.llm.prompting import answer
from trimtab.runtime.host import Host
from trimtab.schemas.claude import UNANSWERED, Reply, Spending
from trimtab.schemas.definition import Definition
from trimtab.sdk import Run
from trimtab.sdk._step import Step


async def open_claude(host: Host) -> Claude:
    """Claude, with a budget that knows what other replicas and services have spent today."""
    spending = Mirror(host.settings, Spending)
    if host.settings.prompt_agents:
        host.spawn(spending.run())
        await spending.ready.wait()

    def reported(agent: str, day: date) -> int:
        record = spending.records.get(agent)
        return record.tokens if record and record.day == day else 0

    return Claude(await host.enter(MessagesApi(host.settings)), MemoryAccount(reported))


async def handle(claude: Claude, definition: Definition, run: Run) -> str:
    """A refusal or a cut-off reply fails the run, which keeps the text and the tokens."""
    assert definition.claude.prompt
    prompt = run.prompt(definition.claude.prompt)
    model = claude.model(definition, purpose=SERVING, occasion=run.id)
    with run.step("claude", type="model") as step:
        try:
            reply = await answer(model, definition, prompt, run.input)
        except ModelError as error:
            if error.reply:
                _record(error.reply, run, step)
            else:
                run.labels[UNANSWERED] = error.failure
            raise
        _record(reply, run, step)
    return reply.text


def _record(reply: Reply, run: Run, step: Step) -> None:
    run.model = reply.model
    step.result = reply.text
    step.branch = reply.stop_reason
    step.input_tokens = reply.usage.input_tokens
    step.output_tokens = reply.usage.output_tokens
