import pytest
from prometheus_client import REGISTRY

from trimtab.service import metrics
from trimtab.service.metric_refresh import MetricRefresh


async def test_a_replica_that_cannot_read_withdraws_its_metrics_and_says_so():
    answers = [{metrics.EPOCH: {("shop", "system"): 4}}, OSError(), {metrics.EPOCH: {}}]

    async def read():
        if isinstance(answer := answers.pop(0), Exception):
            raise answer
        return answer

    async def take():
        await refresh.take()
        return (
            REGISTRY.get_sample_value("trimtab_epoch", {"agent": "shop", "strategy": "system"}),
            REGISTRY.get_sample_value("trimtab_survey_up", {"survey": "test"}),
        )

    refresh = MetricRefresh("test", read)
    assert [await take() for _ in range(3)] == [(4, 1), (None, 0), (None, 1)]


@pytest.mark.parametrize(("series", "periods"), [(0, 1), (500, 1), (1500, 3), (100_000, 6)])
async def test_many_series_are_refreshed_less_often_up_to_a_limit(series, periods):
    answers = [{metrics.EPOCH: {(str(n), "system"): 1 for n in range(series)}}, {}]

    async def read():
        return answers.pop(0)

    refresh = MetricRefresh("test", read)
    await refresh.take()
    many = refresh.periods()
    await refresh.take()

    assert (many, refresh.periods()) == (periods, 1)
