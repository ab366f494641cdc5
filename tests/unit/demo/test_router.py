import csv
from collections import Counter
from importlib.resources import files
from statistics import fmean

import pytest

from trimtab.demo.router import Router
from trimtab.embeddings import Embedder
from trimtab.privacy.redaction import personal_data
from trimtab.schemas.routing import Example, Route, Routing


@pytest.fixture(scope="module")
def embedder():
    return Embedder()


@pytest.fixture(scope="module")
def tickets():
    with (files("trimtab.demo") / "tickets.csv").open(encoding="utf-8", newline="") as file:
        return [(row["text"], row["queue"]) for row in csv.DictReader(file)]


def router(embedder, **routes):
    return Router(Routing(routes=routes), embedder)


def route(*texts):
    return Route(examples=tuple(Example(text=text) for text in texts))


def test_names_alone_route_a_plain_ticket(embedder):
    named = router(embedder, lost_parcel=Route(), password_reset=Route())
    assert named.route("I forgot my password") == "password_reset"
    assert named.route("My package never came") == "lost_parcel"


@pytest.mark.parametrize("taught", [route("I was billed twice"), Route(description="Double bills")])
def test_an_example_or_a_description_explains_an_opaque_name(embedder, taught):
    ticket = "You billed me two times"
    assert router(embedder, sales=Route(), team_heron=Route()).route(ticket) == "sales"
    assert router(embedder, sales=Route(), team_heron=taught).route(ticket) == "team_heron"


def test_the_order_of_the_table_breaks_no_tie(embedder):
    one = router(embedder, Sales=Route(), sales=Route())
    other = router(embedder, sales=Route(), Sales=Route())
    assert one.route("a quote") == other.route("a quote")


def test_a_single_queue_takes_everything(embedder):
    assert router(embedder, inbox=Route()).route("") == "inbox"


def test_the_sample_tickets_are_distinct_balanced_and_hold_no_personal_data(tickets):
    assert len({text.casefold() for text, _ in tickets}) == len(tickets)
    assert list(Counter(queue for _, queue in tickets).values()) == [60] * 12
    assert [find for text, _ in tickets for find in personal_data(text)] == []


def test_examples_route_unseen_sample_tickets_far_better_than_names(embedder, tickets):
    def accuracy(seen):
        routes = {queue: route(*(t for t, q in seen if q == queue)) for _, queue in tickets}
        tested = router(embedder, **routes)
        return fmean(tested.route(text) == queue for text, queue in tickets[-100:])

    assert accuracy(tickets[:150]) > accuracy([]) + 0.25
