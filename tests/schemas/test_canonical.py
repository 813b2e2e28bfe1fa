import json
import struct

import pytest
import rfc8785
from hypothesis import example, given
from hypothesis import strategies as st

from holdgate.schemas.actions import Key, Resource
from holdgate.schemas.canonical import canonical, digest_of


def test_the_canonical_form_matches_the_rfc_8785_vectors(shared_data):
    inputs = sorted((shared_data / "jcs" / "input").iterdir())
    assert len(inputs) == 6
    for path in inputs:
        expected = (shared_data / "jcs" / "output" / path.name).read_bytes()
        assert canonical(json.loads(path.read_bytes())) == expected, path.name


def test_numbers_are_written_as_ecmascript_writes_them(shared_data):
    lines = (shared_data / "jcs" / "es6-numbers-1000.txt").read_text().split()
    assert len(lines) == 1000
    for bits, expected in (line.split(",") for line in lines):
        (number,) = struct.unpack(">d", bytes.fromhex(bits.zfill(16)))
        assert canonical(number).decode() == expected


CALL = {
    "key": Key(tenant="acme", principal="alice", id="1"),
    "tool": "email.send",
    "arguments": {"to": ["a@acme.example"]},
    "resources": [Resource(source="document", id="pricing", version="1")],
}


@pytest.mark.parametrize(
    "change",
    [
        {"key": Key(tenant="other", principal="alice", id="1")},
        {"key": Key(tenant="acme", principal="bob", id="1")},
        {"tool": "email.draft"},
        {"arguments": {"to": ["a@acme.example"], "bcc": []}},
        {"resources": [Resource(source="document", id="pricing", version="2")]},
    ],
)
def test_the_digest_binds_every_part_of_the_call(change):
    assert digest_of(**CALL | change) != digest_of(**CALL)


JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**53) + 1, 2**53 - 1) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=10,
)


@given(JSON)
@example({"a": "".join(map(chr, range(0x100))) + "\u2028\U0001f600", "B": [], "": {}, "\x7f": 0})
def test_the_quick_path_writes_the_same_bytes(value):
    assert canonical(value) == rfc8785.dumps(value)
