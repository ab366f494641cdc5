from datetime import UTC

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trimtab.ledger.pagination import CursorError, from_cursor, to_cursor
from trimtab.promoter.tables import proposals

ORDER = proposals.c.created_at, proposals.c.id


@given(st.datetimes(timezones=st.just(UTC)), st.text())
def test_a_cursor_gives_back_its_position(at, id_):
    assert from_cursor(to_cursor([at, id_]), ORDER) == (at, id_)


@given(st.text() | st.lists(st.integers() | st.text(), max_size=3).map(to_cursor))
def test_any_other_text_is_refused_as_a_cursor(text):
    with pytest.raises(CursorError):
        from_cursor(text, ORDER)
