"""The `gepa` package, with its own adapter and reflection prompt, on one draw of the demo."""

import json
from statistics import fmean

import gepa
from openai import OpenAI

from trimtab.demo import prompt_demo

VALIDATION_TICKETS = 16  # As many as the analyst screens on.
REFLECTION_TOKENS = 400


def holdout_accuracy(proxy, model, first_prompt, split, tickets, calls):
    """It stops at the end of the iteration in which it has made `calls` calls, reflections too."""
    client = OpenAI(base_url=proxy.url, api_key="none", timeout=600)
    schema = {"name": "reply", "schema": {"type": "string", "enum": split.queues}}

    def ask(messages, **options):
        reply = client.chat.completions.create(
            model=model, messages=messages, temperature=0, **options
        )
        return reply.choices[0].message.content

    def route(messages):
        held = {"type": "json_schema", "json_schema": schema}
        return json.loads(ask(messages, response_format=held))

    def reflect(question):
        return ask([{"role": "user", "content": question}], max_tokens=REFLECTION_TOKENS)

    data = [{"input": t.text, "answer": t.queue, "additional_context": {}} for t in tickets]
    last_call = proxy.calls + calls
    result = gepa.optimize(
        seed_candidate={"system": first_prompt},
        trainset=data[VALIDATION_TICKETS:],
        valset=data[:VALIDATION_TICKETS],
        task_lm=route,
        reflection_lm=reflect,
        stop_callbacks=lambda _: proxy.calls >= last_call,
    )
    made, best = proxy.calls - last_call + calls, result.best_candidate["system"]
    system = {"role": "system", "content": best}
    accuracy = fmean(
        route([system, {"role": "user", "content": row.text}]) == row.label
        for row in split.holdout[: prompt_demo.HOLDOUT_TICKETS]
    )
    return accuracy, made, best
