"""A support agent that looks up a customer and then each order, until it has a skill for that.

A script stands in for the model, so that no key is needed. Each step is a turn that a model
would have taken. The customers are generated.
"""

import random
from collections.abc import Callable
from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple

from trimtab.sdk import Agent, Run

AGENT_FILE = Path(__file__).with_name("agent.yaml")

_random = random.Random(1)
CUSTOMERS = {
    f"customer{n}@example.com": [f"A{n}-{k}" for k in range(_random.randint(2, 5))]
    for n in range(500)
}
PRICES = {order: _random.randint(5, 200) for orders in CUSTOMERS.values() for order in orders}


def get_customer(email: str) -> dict[str, Any]:
    return {"email": email, "orders": CUSTOMERS[email]}


def get_order(order_id: str) -> dict[str, Any]:
    return {"id": order_id, "price": PRICES[order_id]}


TOOLS: dict[str, Callable[..., Any]] = {"get_customer": get_customer, "get_order": get_order}


class Shift(NamedTuple):
    steps_per_task: float
    success_rate: float


def answer(run: Run, question: str, email: str) -> tuple[int, int]:
    """The total, and the steps that it took."""
    steps = 0
    if skill := run.skills.find(question):
        outcome = run.skills.use(skill.name, {"email": email})
        steps += 1
        if outcome.status == "succeeded":
            return sum(order["price"] for order in outcome.outputs["get_order"]), steps

    customer = call(run, "get_customer", email=email)
    orders = [call(run, "get_order", order_id=order) for order in customer["orders"]]
    return sum(order["price"] for order in orders), steps + 1 + len(orders)


def call(run: Run, tool: str, **arguments: str) -> Any:
    with run.step(tool, tool=tool, arguments=arguments) as step:
        step.result = TOOLS[tool](**arguments)
    return step.result


def work(agent: Agent, tasks: int = 100) -> Shift:
    """Answer the same customers each time, so that two shifts can be compared."""
    for function in TOOLS.values():
        agent.tool(function)
    steps, right = [], []
    for email in list(CUSTOMERS)[:tasks]:
        question = f"What have my orders cost? I am {email}."
        with agent.run(unit=email, input=question) as run:
            run.output, taken = answer(run, question, email)
        steps.append(taken)
        right.append(run.output == sum(PRICES[order] for order in CUSTOMERS[email]))
        agent.feedback(run.id, "correct", right[-1])
    agent.flush()
    return Shift(mean(steps), mean(right))


if __name__ == "__main__":
    shop = Agent.load(AGENT_FILE)
    shift = work(shop)
    print(f"{shift.steps_per_task:.2f} steps per task, {shift.success_rate:.0%} right")
