"""Damages JSON in the ways that parsers forget to expect."""

from hypothesis import strategies as st

JUNK = st.sampled_from([None, True, -1, 1e99, 10**30, "", "\ud800", [], {}, [[]], [{}], {"": 0}])


def mutations(value):
    """The value, with any of its parts replaced by something of another type."""
    if isinstance(value, dict):
        same = st.fixed_dictionaries({key: mutations(item) for key, item in value.items()})
    elif isinstance(value, list):
        same = st.tuples(*map(mutations, value)).map(list)
    else:
        same = st.just(value)
    return st.integers(0, 7).flatmap(lambda roll: JUNK if roll == 7 else same)
