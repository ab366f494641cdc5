from hypothesis import given
from hypothesis import strategies as st

from trimtab.service.consumer import shares


@given(st.lists(st.integers(1, 9), max_size=8), st.integers(1, 12))
def test_each_partition_goes_whole_and_in_order_into_one_share(counts, size):
    batches = {p: [(p, offset) for offset in range(count)] for p, count in enumerate(counts)}
    found = list(shares(batches, size))
    assert [r for share in found for r in share] == [r for each in batches.values() for r in each]
    assert sum(len({p for p, _ in share}) for share in found) == len(batches)
    assert all(len(share) >= size for share in found[:-1])
