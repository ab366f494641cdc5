from hypothesis import given
from hypothesis import strategies as st

from trimtab.content.alignment import matches
from trimtab.kinds.diff import diff

sequences = st.lists(st.integers(0, 3) | st.integers(0, 150), max_size=40).map(
    lambda items: [str(item + n) for n in (0, 0, 40, 90) for item in items]
)


@given(sequences, sequences)
def test_matches_are_equal_stretches_in_order_and_end_at_the_end(old, new):
    *found, last = matches(old, new)
    at_old = at_new = 0
    for i, j, size in found:
        assert min(i - at_old, j - at_new, size - 1) >= 0
        assert old[i : i + size] == new[j : j + size]
        at_old, at_new = i + size, j + size
    assert last == (len(old), len(new), 0)


@given(sequences)
def test_a_sequence_matches_itself_whole(items):
    assert matches([*items, "end"], [*items, "end"])[0] == (0, 0, len(items) + 1)


def test_a_long_texts_diff_holds_only_the_lines_that_changed():
    old = [line for n in range(3000) for line in (f"rule {n}", "")]
    new = ["rule 2999", *old[:100], "added", *old[101:-2], ""]

    changed = [
        (d.change, d.text) for d in diff("\n".join(old), "\n".join(new)) if d.change != "same"
    ]

    assert changed == [
        ("added", "rule 2999"),
        ("removed", "rule 50"),
        ("added", "added"),
        ("removed", "rule 2999"),
    ]
