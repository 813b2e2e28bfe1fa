from holdgate.rules.audit import MAX_FINDINGS, Row, verify_chain
from holdgate.schemas.decisions import Checkpoint


def row(sequence, **fields):
    previous = f"h{sequence - 1}" if sequence > 1 else ""
    return Row(sequence, f"p/{sequence}", f"h{sequence}", previous)._replace(**fields)


def verify(rows, *, signed, stored_through):
    checkpoint = Checkpoint(iss="actions", partition=0, sequence=signed, hash=f"h{signed}", at_ms=1)
    return verify_chain(0, rows, [checkpoint], stored_through=stored_through, since_ms=0)


def test_a_gap_in_an_insert_that_is_under_way_is_no_finding():
    report = verify([row(1), row(2), row(4)], signed=2, stored_through=2)
    assert (report.findings, report.verified, report.unsigned) == ([], 2, 1)


def test_a_row_slipped_into_the_chain_is_found():
    for extra in (row(1, hash="other"), row(0)):
        rows = sorted([row(1), extra, row(2)])
        assert "no place of its own" in verify(rows, signed=2, stored_through=2).findings[0].problem


def test_findings_are_bounded():
    rows = map(row, range(2, 1001, 2))
    assert len(verify(rows, signed=1000, stored_through=1000).findings) == MAX_FINDINGS
