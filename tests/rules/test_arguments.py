"""Arguments, with the shapes and selectors that they are read by."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from holdgate.rules import selectors
from holdgate.rules.arguments import Arguments
from holdgate.rules.shapes import shape_of
from holdgate.schemas.errors import RefusedError
from holdgate.schemas.gate import Tool

TEXT = {"type": "string"}
LINE = {"type": "object", "properties": {"to": TEXT, "count": {"type": "integer", "default": 1}}}
SCHEMA = {
    "type": "object",
    "properties": {
        "lines": {"type": "array", "items": LINE, "default": []},
        "amount": {"type": "string", "format": "decimal"},
        "pin": {"type": "string", "maxLength": 4},
    },
}
ARGUMENTS = Arguments(Tool(arguments=SCHEMA, normalize={"lines.to": "email"}))


def test_defaults_normalizers_and_whole_floats_give_one_form():
    written = {"lines": [{"to": " A@Acme.Example"}, {"count": 2.0}]}
    normal = ARGUMENTS.normalized(written)
    assert repr(normal) == repr({"lines": [{"to": "a@acme.example", "count": 1}, {"count": 2}]})
    assert ARGUMENTS.normalized(normal) == normal
    assert written["lines"][0] == {"to": " A@Acme.Example"}


def test_a_default_is_not_shared_between_calls():
    ARGUMENTS.normalized({})["lines"].append("x")
    assert ARGUMENTS.normalized({}) == {"lines": []}


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ({"approved": True}, "unknown argument approved"),
        ({"lines": [{"bcc": "secret"}]}, "unknown argument lines.bcc"),
        ({"lines": [{"to": "secret@a.example, b@b.example"}]}, "lines.to: must be exactly one"),
        ({"pin": "secret"}, "pin: the value is longer"),
        *(({"amount": a}, "amount: ") for a in ("1_0", "1e1", " 1", "٣", "NaN", "1.00001", "1\n")),
    ],
)
def test_a_refusal_names_the_argument_and_never_its_value(written, said):
    with pytest.raises(RefusedError, match=said) as refusal:
        ARGUMENTS.normalized(written)
    assert "secret" not in str(refusal.value)


def test_a_tool_that_lists_no_arguments_takes_none_unless_it_says_so():
    with pytest.raises(RefusedError):
        Arguments(Tool()).normalized({"a": 1})
    assert Arguments(Tool(arguments={"additionalProperties": True})).normalized({"a": 1})


@pytest.mark.parametrize(
    ("schema", "kind", "required"),
    [
        ({"anyOf": [TEXT, {"type": "null", "title": "None"}]}, "string", False),
        ({"type": ["integer", "null"]}, "integer", False),
        ({"enum": [1, 2.5]}, "decimal", True),
        ({"$ref": "#/$defs/a~1b%20c"}, "string", True),
        ({"allOf": [{"$ref": "#/$defs/a~1b%20c"}], "maxLength": 3}, "string", True),
        ({"$ref": "#/$defs/anything"}, "other", False),
        ({"$ref": "#/properties/x"}, "other", False),
        ({"anyOf": [TEXT, {"type": "integer"}]}, "other", False),
    ],
)
def test_schemas_as_generators_write_them_have_a_shape(schema, kind, required):
    root = {"properties": {"x": schema}, "required": ["x"]}
    shape = shape_of(root | {"$defs": {"a/b c": TEXT, "anything": True}}).properties["x"]
    assert (shape.kind, shape.required) == (kind, required)


@pytest.mark.parametrize("keyword", ["allOf", "anyOf", "oneOf"])
def test_arguments_that_are_split_over_branches_are_all_known(keyword):
    shape = shape_of({keyword: [{"properties": {"a": TEXT}}, {"properties": {"b": TEXT}}]})
    assert (list(shape.properties), shape.closed) == (["a", "b"], True)


def test_references_that_multiply_are_refused():
    def level(n):
        return {"type": "object", "properties": {c: {"$ref": f"#/$defs/{n}"} for c in "abcd"}}

    with pytest.raises(ValueError, match="unfold"):
        shape_of(level(0) | {"$defs": {str(n): level(n + 1) for n in range(14)}})


def test_selectors_enter_lists_and_pass_over_nulls():
    value = {"a": [[{"b": [1, None]}], {"b": "x"}, {"c": "y"}, 3]}
    assert selectors.select(value, "a.b") == [1, "x"]
    assert list(selectors.strings_in(value)) == [("a.b", "x"), ("a.c", "y")]


VALUES = st.recursive(
    st.none() | st.integers(),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=10,
)


@settings(max_examples=60, deadline=None, database=None)
@given(VALUES, st.sampled_from(["a", "a.b", "a.a.b"]))
def test_replace_changes_exactly_what_select_finds(value, selector):
    changed = []
    selectors.replace({"a": value}, selector, changed.append)
    assert changed == selectors.select({"a": value}, selector)
