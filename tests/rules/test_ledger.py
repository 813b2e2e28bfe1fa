from holdgate.rules import ledger as ledger_module
from holdgate.rules.enforce import Row
from holdgate.rules.ledger import Head, Ledger


def write(ledger, writes, at_ms=0):
    for page in ledger.paginate(writes, Head(at_ms=at_ms)):
        ledger.fold(page, offset=page.number)


def test_a_timer_fires_once_and_only_at_its_latest_time():
    ledger = Ledger()
    write(ledger, {"moved": Row("", None, 10), "deleted": Row("", None, 10)})
    write(ledger, {"moved": Row("", None, 20), "deleted": None})
    assert [ledger.take_due(now_ms) for now_ms in (15, 20, 25)] == [None, "moved", None]


def test_a_log_of_many_small_pages_is_cut_though_none_is_old(monkeypatch):
    monkeypatch.setattr(ledger_module, "_MAX_PAGES", 7)
    ledger = Ledger()
    for number in range(1, 11):
        write(ledger, {f"row {number}": Row("", 10**9)}, at_ms=number)
    still_live, oldest_page = ledger.sweep(10, older_than_ms=10**6)
    assert (list(still_live), oldest_page) == (["row 1", "row 2"], 3)
