"""OpenAPI schemas made from our own types, and a check of plain data against them that names the field."""

import difflib
from collections.abc import Iterable
from enum import Enum
from functools import cache
from typing import Annotated

import msgspec
from msgspec import inspect

from drover.errors import InvalidInput
from drover.objects.meta import Json

Path = tuple[str | int, ...]

MOST_INT32 = 2**31 - 1
Count = Annotated[int, msgspec.Meta(ge=0, le=MOST_INT32)]
Positive = Annotated[int, msgspec.Meta(ge=1, le=MOST_INT32)]
Port = Annotated[int, msgspec.Meta(ge=1, le=65535)]

_OPAQUE = "x-kubernetes-preserve-unknown-fields"
_INT_OR_STRING = "x-kubernetes-int-or-string"
_PYTHON_TYPES = {"string": str, "integer": int, "boolean": bool, "array": list, "object": dict}
_IN_WORDS = {str: "text", int: "a whole number", float: "a number", bool: "true or false", list: "a list"}


class InvalidField(InvalidInput):
    """A field breaks a rule. The path lets a reader of files find the line."""

    def __init__(self, path: Path, rule: str, hint: str = "") -> None:
        super().__init__(f"{dotted(path)} {rule}.", hint)
        self.path, self._rule = path, rule

    def below(self, outer: Path) -> "InvalidField":
        """The same, for an object that stands at `outer` in another."""
        return InvalidField((*outer, *self.path), self._rule, self.hint)


def dotted(path: Path) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step[:80]}" for step in path).removeprefix(".")


def suggestion(word: str, choices: Iterable[str], *, likeness: float = 0.6, prefix: str = "") -> str:
    """A `prefix` that all the names share is not compared, since it would make them all look alike."""
    by_case = {choice.removeprefix(prefix).lower(): choice for choice in choices}
    close = difflib.get_close_matches(word.removeprefix(prefix)[:253].lower(), by_case, n=1, cutoff=likeness)
    return f"Did you mean {by_case[close[0]]}?" if close else ""


def schema_of(form: type) -> Json:
    """A structural schema, as a CRD needs. `dict[str, Any]` is an object whose fields pass through untouched."""
    return _cached_schema(form)


def check(value: object, schema: Json, path: Path, *, strict: bool) -> None:
    """Raise InvalidField at the first departure from the schema. A null counts as absent, as in Kubernetes."""
    _check_type(value, schema, path)
    if "enum" in schema and value not in schema["enum"]:
        choices = ", ".join(choice or '""' for choice in schema["enum"])
        raise InvalidField(path, f"is {value!r}, but must be one of {choices}", suggestion(str(value), schema["enum"]))
    if isinstance(value, int) and not schema.get("minimum", value) <= value <= schema.get("maximum", value):
        raise InvalidField(path, f"is {value}, but must be from {schema['minimum']} to {schema['maximum']:,}")
    if isinstance(value, list):
        for index, item in enumerate(value):
            check(item, schema["items"], (*path, index), strict=strict)
    if isinstance(value, dict) and _OPAQUE not in schema:
        _check_fields(value, schema, path, strict=strict)


def without_nulls(value: object) -> object:
    if isinstance(value, dict):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [without_nulls(item) for item in value]
    return value


def _check_type(value: object, schema: Json, path: Path) -> None:
    allowed = (str, int) if _INT_OR_STRING in schema else (_PYTHON_TYPES[schema["type"]],)
    if type(value) in allowed:
        return
    wanted = " or ".join(_IN_WORDS.get(form, "a mapping") for form in allowed)
    found = "empty" if value is None else _IN_WORDS.get(type(value), "a mapping")
    hint = "Put it in quotes." if str in allowed and isinstance(value, int | float) else ""
    if int in allowed and isinstance(value, str) and value.isdecimal():
        hint = "Remove the quotes."
    raise InvalidField(path, f"must be {wanted}, but is {found}", hint)


def _check_fields(value: Json, schema: Json, path: Path, *, strict: bool) -> None:
    known = schema.get("properties", {})
    for name, item in value.items():
        inner = known.get(name, schema.get("additionalProperties"))
        if inner is None and strict:
            hint = suggestion(name, known) or f"The fields here are {', '.join(known)}."
            raise InvalidField((*path, name), "is not a known field", hint)
        if inner is not None and item is not None:
            check(item, inner, (*path, name), strict=strict)
    for name in schema.get("required", ()):
        if value.get(name) is None:
            raise InvalidField((*path, name), "is required")


@cache
def _cached_schema(form: type) -> Json:
    return _schema(inspect.type_info(form))


def _schema(form: inspect.Type) -> Json:
    match form:
        case inspect.Metadata():
            return {**_schema(form.type), **(form.extra_json_schema or {})}
        case inspect.UnionType():
            members = [member for member in form.types if not isinstance(member, inspect.NoneType)]
            return _schema(members[0]) if len(members) == 1 else {_INT_OR_STRING: True}
        case inspect.StructType():
            schema: Json = {"type": "object", "properties": {f.encode_name: _schema(f.type) for f in form.fields}}
            required = [field.encode_name for field in form.fields if field.required]
            return {**schema, "required": required} if required else schema
        case inspect.DictType(value_type=inspect.AnyType()):
            return {"type": "object", _OPAQUE: True}
        case inspect.DictType():
            return {"type": "object", "additionalProperties": _schema(form.value_type)}
        case inspect.ListType() | inspect.VarTupleType():
            return {"type": "array", "items": _schema(form.item_type)}
        case inspect.EnumType(cls=choices) if issubclass(choices, Enum):
            return {"type": "string", "enum": [choice.value for choice in choices]}
        case inspect.LiteralType():
            return {"type": "string", "enum": list(form.values)}
        case inspect.IntType():
            return {"type": "integer"} | ({} if form.ge is None else {"minimum": form.ge, "maximum": form.le})
        case inspect.StrType():
            return {"type": "string"}
        case inspect.BoolType():
            return {"type": "boolean"}
        case inspect.DateType():
            return {"type": "string", "format": "date"}
        case inspect.DateTimeType():
            return {"type": "string", "format": "date-time"}
    raise TypeError(f"no schema for {form}")
