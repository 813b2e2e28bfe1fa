"""Turns what a system of record returned into a typed, versioned fact."""

from decimal import Decimal, InvalidOperation
from typing import Any

from holdgate.schemas.canonical import fingerprint
from holdgate.schemas.evidence import Fact
from holdgate.schemas.gate import Source

_CEDAR_DECIMAL_LIMIT = Decimal("922337203685477.5807")
_CEDAR_DECIMAL_STEP = Decimal("0.0001")


def exact_decimal(value: Any) -> str:
    """As Cedar writes a decimal. Raises ValueError rather than round."""
    try:
        number = Decimal(str(value))
        if abs(number) <= _CEDAR_DECIMAL_LIMIT and number == number.quantize(_CEDAR_DECIMAL_STEP):
            return f"{number:.4f}"
    except InvalidOperation:
        pass
    raise ValueError("must be a number below 9e14 with at most four decimal places")


def fact_from(name: str, source: Source, id: str, record: Any) -> Fact:
    """A record that breaks its declaration is no evidence, so it counts as unavailable."""
    if record is None:
        return Fact(source=name, id=id, status="missing")
    try:
        if not isinstance(record, dict):
            raise ValueError("the record is not an object")
        attributes = _attributes(source, record)
        version = _version(source, record, attributes)
    except ValueError as error:
        return unavailable(name, id, str(error))
    return Fact(source=name, id=id, status="found", version=version, attributes=attributes)


def unavailable(name: str, id: str, cause: str) -> Fact:
    return Fact(source=name, id=id, status="unavailable", detail=cause)


def _attributes(source: Source, record: dict[str, Any]) -> dict[str, Any]:
    attributes = {}
    for name, declared in source.attributes.items():
        value = record.get(name)
        if value is None and declared.endswith("?"):
            continue
        try:
            attributes[name] = _typed(value, declared.rstrip("?"))
        except ValueError:
            raise ValueError(f"the record's {name} is missing or not of type {declared}") from None
    return attributes


def _typed(value: Any, declared: str) -> Any:
    match declared, value:
        case ("string", str()) | ("boolean", bool()):
            return value
        case "integer", int() if not isinstance(value, bool) and abs(value) < 2**63:
            return value
        case "decimal", _:
            return exact_decimal(value)
        case "strings", list() | tuple() | set() if all(isinstance(item, str) for item in value):
            return sorted(value)
    raise ValueError(declared)


def _version(source: Source, record: dict[str, Any], attributes: dict[str, Any]) -> str:
    if source.version is None:
        return fingerprint(attributes)
    if isinstance(source.version, tuple):
        return fingerprint([attributes.get(name, record.get(name)) for name in source.version])
    if (version := record.get(source.version)) in (None, ""):
        raise ValueError(f"the record has no {source.version}")
    return str(version)
