"""Model-written episodes of a shop's support agent, and the skills mined from them."""

from msgspec.structs import replace

from trimtab.schemas.skills import Thresholds, Tool
from trimtab.skills.episodes import Call, Episode
from trimtab.skills.miner import mine

READS = {name: Tool(effect="read") for name in ("get_customer", "get_order", "track")}


def call(tool, result=None, *, heard="", failed=False, **arguments):
    return Call(tool=tool, arguments=arguments, result=result, heard=heard, failed=failed, turn=0)


def episode(number, *calls):
    """One call a turn."""
    return Episode(id=str(number), calls=tuple(replace(c, turn=i) for i, c in enumerate(calls)))


def orders(n):
    ids = [f"ORD-{n}{k}77" for k in range(2 + n % 3)]
    email = f"user{n}@example.com"
    customer = {"name": f"Person {n}", "phone": "+44 20 7946 0000", "orders": ids}
    return episode(
        n,
        call("get_customer", customer, email=email, heard=f"I am {email}"),
        *(call("get_order", {"total": 1200 + n}, order_id=order) for order in ids),
    )


def tracking(n):
    return episode(
        n,
        call("get_customer", {"last_order": f"O{n}"}, email=f"u{n}@example.com"),
        call("get_order", {"parcel": {"code": f"P{n}"}}, order_id=f"O{n}"),
        call("track", "in transit", code=f"P{n}"),
    )


def accepted(make, tools=READS, count=40):
    mined = mine(map(make, range(count)), tools, Thresholds())
    return [judgement for judgement in mined.skills if judgement.verdict == "accept"]


def skill_of(make, tools=READS):
    (judgement,) = accepted(make, tools)
    return judgement.skill
