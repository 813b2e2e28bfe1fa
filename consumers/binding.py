"""Between a Python function's parameters and a tool's JSON arguments."""

import inspect
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any, get_type_hints

import orjson
from pydantic import (
    BaseModel,
    PydanticUserError,
    Secret,
    SecretBytes,
    SecretStr,
    TypeAdapter,
    ValidationError,
)
from pydantic_core import to_jsonable_python

from holdgate.consumers.execution import Call, ToolFailedError
from holdgate.schemas.base import JsonObject
from holdgate.schemas.errors import RefusedError, SetupError
from holdgate.schemas.states import Reason


class Binding:
    def __init__(self, function: Callable[..., Any], unjudged: Collection[str] = ()) -> None:
        self._function = function
        layers = (function, inspect.unwrap(function))  # A plain decorator hides what it wraps.
        self.is_async = any(map(inspect.iscoroutinefunction, layers))
        self._whole = inspect.signature(function)
        parameters = self._whole.parameters
        is_lazy = any(
            inspect.isgeneratorfunction(f) or inspect.isasyncgenfunction(f) for f in layers
        )
        if is_lazy or any(p.kind in _UNNAMED for p in parameters.values()):
            raise SetupError(
                f"{function!r} cannot be a tool: it must take arguments by name and be no generator"
            )
        self._for_call = [n for n, p in parameters.items() if p.annotation in _CALL_ANNOTATIONS]
        self._unjudged = {*unjudged, *({"self", "cls"} & set(list(parameters)[:1]))}
        self.signature = self._whole.replace(
            parameters=[p for name, p in parameters.items() if name not in self._for_call]
        )
        """As callers and agent frameworks see it."""

    def split(
        self, args: tuple[Any, ...], kwargs: Mapping[str, Any]
    ) -> tuple[JsonObject, dict[str, Any]]:
        """The arguments to propose, and the objects that pass straight to the function."""
        bound = self.signature.bind(*args, **kwargs)
        bound.apply_defaults()  # Promise 3: a default runs too, so it is judged too.
        named: dict[str, Any] = {}
        for name, value in bound.arguments.items():
            parameter = self.signature.parameters[name]
            if parameter.kind is parameter.VAR_KEYWORD:
                named |= value
            elif value is not None or parameter.default is not None:
                named[name] = value
        passed = {name: named.pop(name) for name in self._unjudged & named.keys()}
        return as_json(named), passed

    def can_run_with(self, passed: Collection[str]) -> bool:
        """Whether `passed` has all that the application must supply."""
        parameters = self.signature.parameters
        needed = (self._unjudged & parameters.keys()) - set(passed)
        return all(parameters[name].default is not inspect.Parameter.empty for name in needed)

    def run(self, call: Call, *, passed: Mapping[str, Any] | None = None) -> Any:
        """Calls it with the granted arguments, as the types that the function declares."""
        takes_only_the_call = self._for_call and not self.signature.parameters
        arguments = {} if takes_only_the_call else call.arguments
        try:
            named = {name: self._typed(name, value) for name, value in arguments.items()}
            named |= {**(passed or {}), **dict.fromkeys(self._for_call, call)}
            self._whole.bind(**named)
        except TypeError as error:
            raise ToolFailedError(f"the function does not fit the arguments: {error}") from error
        return self._function(**named)

    def _typed(self, name: str, value: Any) -> Any:
        if adapter := self._adapters.get(name):
            # Strict, so that a value changes its type and never its meaning.
            with suppress(ValidationError):
                return adapter.validate_json(orjson.dumps(value), strict=True)
        return value

    @cached_property
    def _adapters(self) -> dict[str, TypeAdapter[Any]]:
        try:
            hints = get_type_hints(self._function)
        except (NameError, TypeError):
            hints = {n: p.annotation for n, p in self.signature.parameters.items()}
        adapters = {}
        for name, hint in hints.items():
            if hint not in (str, inspect.Parameter.empty) and not isinstance(hint, str):
                with suppress(PydanticUserError):
                    adapters[name] = TypeAdapter(hint)
        return adapters


_UNNAMED = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.POSITIONAL_ONLY)
_CALL_ANNOTATIONS = (Call, "Call", "holdgate.Call")


def as_json(arguments: Mapping[str, Any]) -> JsonObject:
    try:
        written: JsonObject = to_jsonable_python(_revealed(arguments))
    except ValueError as error:
        raise RefusedError(Reason.NOT_JSON, f"an argument is not JSON: {error}") from None
    return written


def _revealed(value: Any) -> Any:
    """pydantic writes a secret as asterisks, and the function would then be run with those."""
    match value:
        case SecretStr() | SecretBytes() | Secret():
            return _revealed(value.get_secret_value())
        case BaseModel():
            return _revealed(value.model_dump(by_alias=True))
        case Mapping():
            return {name: _revealed(item) for name, item in value.items()}
        case list() | tuple():
            return [_revealed(item) for item in value]
    return value
