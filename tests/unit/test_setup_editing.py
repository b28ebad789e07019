import json

import pyjson5
from hypothesis import given
from hypothesis import strategies as st

from bot.setup.editing import with_value
from bot.setup.plan import FRESH

KEYS = st.sampled_from(["a", "b", "a/b", "//", '"}', "é"])
PLAIN = st.none() | st.integers(-9, 9) | st.text("{}[],:/*\\\"' a", max_size=5)
VALUES = st.recursive(PLAIN, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner), max_leaves=8)


def placed(data, path, value):
    data = data if isinstance(data, dict) else {}
    return data | {path[0]: placed(data.get(path[0]), path[1:], value)} if path else value


@given(st.dictionaries(KEYS, VALUES), st.lists(KEYS, min_size=1, max_size=3), VALUES, st.sampled_from([None, 2]))
def test_only_the_named_value_changes(data, path, value, indent):
    text = f"/* {{ a: */ {json.dumps(data, indent=indent)} // }}"
    edited = with_value(text, path, value)
    assert pyjson5.decode(edited) == placed(data, path, value)
    assert edited.startswith("/* { a: */")


def test_comments_stay_in_a_fresh_file_and_in_one_that_has_nothing_else():
    edited = with_value(FRESH, ("agents", "defaults", "model"), "a/b")
    assert edited.replace('\n      model: "a/b",', "") == FRESH
    assert pyjson5.decode(with_value("// later", ("a", "b"), 1)) == {"a": {"b": 1}}
