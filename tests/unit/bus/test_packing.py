import msgspec
from hypothesis import given
from hypothesis import strategies as st

from trimtab.bus.chunks import pack


@given(st.lists(st.text(max_size=20)), st.integers(1, 80), st.integers(1, 5))
def test_pieces_keep_every_item_in_order_within_their_limits(items, size, count):
    pieces = list(pack(items, size=size, count=count))
    assert [item for piece in pieces for item in piece] == items
    for piece in pieces:
        assert 1 <= len(piece) <= count
        assert len(piece) == 1 or len(msgspec.json.encode(piece)) <= size + len("[")


def test_pieces_are_filled():
    assert list(pack(range(5), size=100, count=2)) == [(0, 1), (2, 3), (4,)]
