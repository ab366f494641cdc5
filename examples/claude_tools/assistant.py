"""A Claude agent with two tools. Its calls, tools and tokens are recorded by `wrap` alone."""

import json

from anthropic import Anthropic, beta_tool

from trimtab.sdk import Run
from trimtab.sdk.anthropic import wrap

MODEL = "claude-sonnet-5-6"

CUSTOMERS = {"sam@example.com": ["A-1", "A-2"]}
ORDERS = {
    "A-1": {"item": "saddle", "status": "delivered"},
    "A-2": {"item": "chain", "status": "in transit"},
}

claude = wrap(Anthropic())


@beta_tool
def list_orders(email: str) -> str:
    """The ids of a customer's orders."""
    return json.dumps(CUSTOMERS.get(email, []))


@beta_tool
def get_order(order_id: str) -> str:
    """An order's item and status."""
    return json.dumps(ORDERS[order_id])


def handle(run: Run) -> str:
    message = claude.beta.messages.tool_runner(
        model=MODEL,
        max_tokens=1024,
        max_iterations=10,
        system=run.prompt("system"),
        tools=[list_orders, get_order],
        messages=[{"role": "user", "content": run.input}],
    ).until_done()
    return "".join(block.text for block in message.content if block.type == "text")
