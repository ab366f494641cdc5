"""Expense notes with their right fields, drawn from model-written patterns."""

import json
import random

from trimtab.datasets import Labelled
from trimtab.demo.tickets import Split, Ticket

NOTES = (
    "Paid {money} at {merchant} for {what}.",
    "{merchant}, {what}: {money}",
    "Please refund {money} for {what} from {merchant}.",
    "{money} to {merchant} ({what})",
    "I got {what} at {merchant}, which came to {money}.",
    "Receipt from {merchant} attached, {money} for {what}.",
)
MERCHANTS = ("Halden", "Corvo", "Maple Inn", "Oxbow", "Tandem", "Lumen", "Portside", "Kestrel")
PURCHASES = ("lunch", "a taxi", "printer paper", "one night", "parking", "a charger", "coffee")
MONEY = {
    "USD": ("${}", "{} dollars", "{} bucks"),
    "EUR": ("€{}", "{} euros"),
    "GBP": ("£{}", "{} pounds", "{} quid"),
    "JPY": ("¥{}", "{} yen"),
    "CHF": ("{} Swiss francs",),
}


def split(seed, *, notes, holdout):
    chance, drawn = random.Random(seed), {}
    while len(drawn) < notes + holdout:
        currency, amount = chance.choice(list(MONEY)), chance.randrange(4, 400)
        merchant = chance.choice(MERCHANTS)
        text = chance.choice(NOTES).format(
            money=chance.choice(MONEY[currency]).format(amount),
            merchant=merchant,
            what=chance.choice(PURCHASES),
        )
        drawn[text] = json.dumps({"merchant": merchant, "amount": amount, "currency": currency})
    rows = list(drawn.items())
    stream = [Ticket(f"note-{n}", *row) for n, row in enumerate(rows[:notes])]
    return Split("model-written expense notes", stream, [Labelled(*row) for row in rows[notes:]])
