import pytest

from holdgate.connectors.fact_files import FactFiles
from holdgate.schemas.gate import Source


@pytest.fixture
def files(tmp_path):
    def make(name, text, **source):
        (tmp_path / name).write_text(text)
        return FactFiles("s", Source(file=name, **source), tmp_path / name)

    return make


def test_an_id_with_leading_zeros_is_not_its_number(files):
    facts = files("f.yaml", "007:\n")
    assert [facts.get("t", id).status for id in ("007", "7")] == ["found", "missing"]


@pytest.mark.parametrize("name", ["f.yaml", "f.json"])
def test_amounts_and_versions_are_read_exactly(files, name):
    text = '{"a": {"limit": 900000000000000.0001, "v": 1.10}}'
    fact = files(name, text, attributes={"limit": "decimal"}, version="v").get("t", "a")
    assert (fact.attributes, fact.version) == ({"limit": "900000000000000.0001"}, "1.10")


@pytest.mark.parametrize("record", ["false", "0", "''", "[]"])
def test_a_record_that_says_no_is_not_on_record(files, record):
    assert files("f.yaml", f"payee: {record}").get("t", "payee").status == "unavailable"


@pytest.mark.parametrize("written", ["Is_Blocked", "is-blocked", "isBlocked", "'is_blocked '"])
def test_an_optional_attribute_spelt_another_way_is_not_taken_as_absent(files, written):
    fact = files("f.yaml", f"a:\n  {written}: true", attributes={"is_blocked": "boolean?"})
    assert "write `is_blocked`" in fact.get("t", "a").detail


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("f.yaml", ""),
        ("f.yaml", "a: {}\na: {}"),
        ("f.yaml", "a: {secret: hunter,2}"),
        ("f.yaml", "b:\n  name: x\nblocked: true"),
        ("f.yaml", "b:\n\u00a0\u00a0tags:"),
        ("f.csv", "id,name\na,b"),
        ("f.json", '{"a": {}, "a": {}}'),
        ("f.json", '{"a": {"n": NaN}}'),
        ("f.json", '{"a": {"n": 1' + "0" * 30 + "}}"),
        ("f.json", '[{"id": "a"}]'),
    ],
)
def test_an_unreadable_file_is_unavailable_never_missing_and_is_not_quoted(files, name, text):
    fact = files(name, text).get("t", "b")
    assert fact.status == "unavailable"
    assert fact.detail.startswith(f"{name} cannot be read at line")
    assert "hunter" not in fact.detail


def test_an_edit_counts_from_the_next_lookup(files, tmp_path):
    facts = files("f.yaml", "a: {on: true}", attributes={"on": "boolean"})
    before = facts.get("t", "a")
    (tmp_path / "f.yaml").write_text("a: {on: false}")
    assert facts.get("t", "a").attributes == {"on": False}
    assert facts.get("t", "a").version != before.version
    (tmp_path / "f.yaml").unlink()
    assert facts.get("t", "a").status == "unavailable"


def test_a_tenant_reads_only_its_own_file(tmp_path):
    for folder in (tmp_path, tmp_path / "of" / "acme"):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "f.yaml").write_text("a:")
    facts = FactFiles("s", Source(file="x"), tmp_path / "of" / "{tenant}" / "f.yaml")
    found = [t for t in ("acme", "other", "..", "x/../acme") if facts.get(t, "a").status == "found"]
    assert found == ["acme"]
