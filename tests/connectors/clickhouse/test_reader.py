import socket
import traceback
from datetime import datetime, timedelta, timezone

import orjson
import pytest

from holdgate.connectors.clickhouse import QueryError, open_reader
from holdgate.connectors.clickhouse.engine import Query, database_of
from holdgate.connectors.clickhouse.writer import open_writer
from holdgate.schemas.errors import SetupError, UnreachableError
from holdgate.schemas.settings import Settings
from tests.support.chains import Chain, decision


def test_a_reader_changes_nothing(writer, reader, tmp_path):
    writer.add_decisions(Chain().add(decision(1)))
    file = tmp_path / "out.csv"
    for sql in (
        "TRUNCATE TABLE decision_log",
        "ALTER TABLE decision_log DELETE WHERE 1",
        "WITH 1 AS x INSERT INTO migrations (version) SELECT x",
        "SELECT 1; DROP TABLE decision_log",
        "SELECT 1 SETTINGS readonly = 0",
        f"SELECT 1 into/**/outfile '{file}'",
        f"SHOW TABLES INTO OUTFILE '{file}'",
        f"SELECT * FROM file('{file}', CSV, 'a String')",
    ):
        with pytest.raises(QueryError, match=r"only queries that read|READONLY|SYNTAX_ERROR"):
            reader.raw(sql, "CSV")
    assert not file.exists()
    assert len(reader.rows("SELECT ' INTO OUTFILE ' FROM decisions; -- fine")) == 1


def test_parameters_stay_text(reader):
    text = "'; DROP TABLE x --\n\t\\N {a:String} %s \u00e9"
    noon = datetime(2030, 1, 1, 12, tzinfo=timezone(timedelta(hours=2)))
    rows = reader.rows(
        "SELECT {a:String} AS a, {b:Array(String)} AS b, {c:DateTime64(3, 'UTC')} AS c",
        {"a": text, "b": [text], "c": noon},
    )
    assert rows == [{"a": text, "b": [text], "c": "2030-01-01 10:00:00.000"}]


def test_any_format_can_be_asked_for(reader):
    assert reader.raw("SELECT 1 AS a", "CSVWithNames") == b'"a"\n1\n'
    assert reader.raw("SELECT 1 AS a FORMAT JSONEachRow", "Pretty") == b'{"a":1}\n'
    assert reader.raw("SELECT 1 AS a", "Parquet").startswith(b"PAR1")
    assert b"actions\n" in reader.raw("SHOW TABLES", "TSV")
    with pytest.raises(QueryError, match="UNKNOWN_FORMAT"):
        reader.raw("SELECT 1", "Nonsense")


def test_a_stream_starts_before_the_result_ends_and_reports_a_late_error(reader):
    endless = reader.stream("SELECT number FROM system.numbers")
    assert next(endless) == {"number": 0}
    assert sum(row["n"] for row in reader.stream("SELECT 1 AS n FROM numbers(300000)")) == 300_000
    with pytest.raises((QueryError, UnreachableError)):
        reader.rows("SELECT throwIf(number = 299999) FROM numbers(300000)")


def test_a_reader_outlives_the_writer_and_never_keeps_it_out(tmp_path):
    settings = Settings(state=tmp_path / ("long-" * 40))
    with open_reader(settings) as reader:
        with pytest.raises(SetupError, match="no ClickHouse data"):
            reader.rows("SELECT 1")
        for number in (1, 2):
            with open_writer(settings) as writer:
                writer.add_decisions(Chain().add(decision(number)))
                assert len(reader.rows("SELECT id FROM actions")) == number
            within = [reader.rows("SELECT 1") for _ in reader.stream("SELECT id FROM actions")]
            assert len(within) == number


def test_a_mistake_in_a_query_is_no_outage_while_the_stack_is_down(tmp_path):
    settings = Settings(state=tmp_path)
    with open_writer(settings):
        pass
    with open_reader(settings) as reader, pytest.raises(QueryError, match="nosuch"):
        reader.rows("SELECT nosuch FROM actions")


def test_the_relay_answers_only_whoever_can_read_its_token(tmp_path):
    settings = Settings(state=tmp_path)
    query = Query(database=database_of(settings), sql="SELECT 42", format="CSV", parameters={})
    with open_writer(settings):
        file = tmp_path / "clickhouse" / "relay.json"
        assert file.stat().st_mode & 0o077 == 0
        address = orjson.loads(file.read_bytes())

        def ask(token):
            with socket.create_connection(("127.0.0.1", address["port"])) as link:
                link.sendall(f"{token}\n".encode() + query.to_bytes() + b"\n")
                return link.recv(100)

        assert b"42" in ask(address["token"])
        assert ask("0" * 64) == b""


def test_a_server_that_is_down_is_named_without_its_password(tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"https://user:hunter2@127.0.0.1:{unused.getsockname()[1]}/db"
        with (
            open_reader(Settings(state=tmp_path, clickhouse_url=url)) as reader,
            pytest.raises(UnreachableError, match=r"https://127\.0\.0\.1") as raised,
        ):
            reader.rows("SELECT 1")
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    "url", ["127.0.0.1:8123", "https://localhost:hunter2/x@127.0.0.1/db", "https://[::1/db"]
)
def test_a_malformed_url_is_explained_without_quoting_it(tmp_path, url):
    with (
        open_reader(Settings(state=tmp_path, clickhouse_url=url)) as reader,
        pytest.raises(SetupError, match="write HOLDGATE_CLICKHOUSE_URL as") as raised,
    ):
        reader.rows("SELECT 1")
    assert "hunter2" not in "".join(traceback.format_exception(raised.value))
