"""Brings a database up to this version's tables, and applies the retention setting.

Every statement of a migration can run twice, so neither a second worker nor a crash harms one.
"""

from importlib.resources import files
from string import Template

from clickhouse_connect.driver import Client
from clickhouse_connect.driver.binding import quote_identifier

from holdgate.schemas.errors import SetupError

_EXPIRING_TABLES = ("decision_log", "rejection_log", "observation_log")


def decision_columns(source: str, *, also: str = "") -> str:
    """A query for the columns in `source`'s records. `also` names a column to pass through."""
    query = Template((files(__package__) / "decision_columns.sql").read_text())
    return query.substitute(source=source, also=also and f", {also}")


def scripts() -> dict[int, str]:
    """The migrations, by version."""
    folder = files(__package__) / "migrations"
    return {int(file.name.partition("_")[0]): file.read_text() for file in folder.iterdir()}


def migrate(client: Client, database: str) -> None:
    """Leaves `client` in `database`."""
    # Asking first spares a user whose database was made for it the right to create one.
    if not client.command(f"EXISTS DATABASE {quote_identifier(database)}"):
        client.command(f"CREATE DATABASE IF NOT EXISTS {quote_identifier(database)}")
    client.database = database
    client.command(
        "CREATE TABLE IF NOT EXISTS migrations (version UInt32, applied_at DateTime DEFAULT now()) "
        "ENGINE = ReplacingMergeTree ORDER BY version"
    )
    applied = client.query("SELECT max(version) FROM migrations").result_rows[0][0]
    known = scripts()
    if applied > max(known):
        raise SetupError(
            f"the ClickHouse database {database} is at version {applied}, and this Holdgate "
            f"knows only {max(known)}: upgrade Holdgate"
        )
    for version in range(applied + 1, max(known) + 1):
        script = Template(known[version])
        statements = script.substitute(decision_columns=decision_columns("decision_intake"))
        for statement in filter(str.strip, statements.split(";\n")):
            client.command(statement)
        client.command(f"INSERT INTO migrations (version) VALUES ({version})")


def apply_retention(client: Client, days: int) -> None:
    """Changing it rewrites parts, so a table that already has it is left alone."""
    rule = f"toDateTime(time) + toIntervalDay({days})"
    tables = client.query(
        "SELECT name, engine_full FROM system.tables WHERE database = currentDatabase()"
    )
    engines = {row[0]: row[1] for row in tables.result_rows}
    for table in _EXPIRING_TABLES:
        if f"TTL {rule}" not in engines[table]:
            client.command(f"ALTER TABLE {table} MODIFY TTL {rule}")
