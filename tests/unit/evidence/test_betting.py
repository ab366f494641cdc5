import math

from hypothesis import given, settings
from hypothesis import strategies as st

from trimtab.evidence._betting import _STAKES, ArmBet, Wealth
from trimtab.evidence.sequential import ARMS

quick = settings(derandomize=True, deadline=None)
outcomes = st.floats(0, 1)


@quick
@given(st.lists(st.floats(-1, 1), max_size=60), st.sampled_from([1, -1]))
def test_the_power_sums_never_overstate_the_wealth(payoffs, direction):
    wealth = Wealth()
    for payoff in payoffs:
        wealth.add(payoff)
    exact = sum(
        part * math.prod(1 + stake * direction * payoff for payoff in payoffs)
        for stake, part in _STAKES
    )
    assert wealth.log_e(direction) <= math.log(exact) + 1e-9


@quick
@given(st.floats(0.01, 0.99), outcomes, outcomes, st.sampled_from([1, -1]))
def test_a_bet_is_fair_whatever_the_share_and_the_forecast(share, forecast, outcome, direction):
    expected = 0.0
    for arm, chance in (("candidate", share), ("control", 1 - share)):
        bet = ArmBet(forecast=forecast)
        bet.bet(arm, share, outcome)
        expected += chance * math.exp(bet.log_e(direction))
    assert expected <= 1 + 1e-12


@quick
@given(st.sampled_from(ARMS), st.floats(0.01, 0.99), outcomes, outcomes, st.floats(-50, 50))
def test_no_bet_can_lose_more_than_its_stake(arm, share, forecast, outcome, allowance):
    bet = ArmBet(forecast=forecast)
    bet.bet(arm, share, outcome, allowance)
    assert abs(bet.first) <= 1 + 1e-12
