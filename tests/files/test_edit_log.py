import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from roomears.common.edits import MAX_NAME_LENGTH, Edits, Merge, Rename
from roomears.common.errors import InputError


@pytest.mark.parametrize("name", ["Zoë", "李 明", "क्\u200dषमा", "<b>$x$", "x" * MAX_NAME_LENGTH])
def test_a_name_may_be_in_any_script(name):
    edits = Edits().after(Rename(talker=1, name=f" {name} "))
    assert Edits.model_validate_json(edits.model_dump_json()).names == {1: name}
    assert edits.after(Rename(talker=1, name="")).names == {}


@pytest.mark.parametrize("name", ["a\nb", "a\x1b[2J", "a\u2028b", "a\u202eb", "\ud800", "x" * (MAX_NAME_LENGTH + 1)])
def test_a_name_is_one_short_line(name):
    with pytest.raises(ValidationError):
        Rename(talker=1, name=name)


def test_an_owner_keeps_its_name_or_takes_the_merged_one():
    named = Edits((Rename(talker=1, name="A"), Rename(talker=2, name="B")))
    assert named.after(Merge(talker=1, into=2)).names == {2: "B"}
    merged = named.after(Merge(talker=1, into=3))
    assert merged.names == {2: "B", 3: "A"}
    assert merged.after(Rename(talker=1, name="C")).names == {2: "B", 3: "C"}


def test_what_cannot_be_done_is_refused():
    with pytest.raises(InputError, match="no edit to undo"):
        Edits().undone()
    with pytest.raises(InputError, match="one talker already"):
        Edits().after(Merge(talker=1, into=2)).after(Merge(talker=2, into=1))


@given(st.lists(st.tuples(st.integers(1, 6), st.integers(1, 6))))
def test_chains_of_merges_end_at_one_owner(pairs):
    edits, owners = Edits(), {talker: talker for talker in range(1, 7)}
    for talker, into in pairs:
        if owners[talker] != owners[into]:
            before, edits = edits, edits.after(Merge(talker=talker, into=into))
            owners = {own: owners[into] if owner == owners[talker] else owner for own, owner in owners.items()}
            assert edits.undone() == before
    assert edits.owners == {talker: owner for talker, owner in owners.items() if talker != owner}
