"""What is wrong with a configuration, in words that name the key and the fix."""

import difflib
import re

import msgspec
from msgspec import inspect


class ConfigError(ValueError):
    """The configuration cannot be used. The message holds no secret."""


def explain(error: msgspec.ValidationError, root: type, where: str) -> str:
    """`error` came from converting the table at `where` to `root`."""
    message, _, path = str(error).partition(" - at `$")
    path = path.rstrip("`")
    expected = _type_at(inspect.type_info(root), re.findall(r"\[[^]]*\]|\w+", path))
    unknown = re.fullmatch(r"Object contains unknown field `(.*)`", message)
    missing = re.fullmatch(r"Object missing required field `(.*)`", message)
    if unknown and isinstance(expected, inspect.StructType):
        keys = [field.name for field in expected.fields]
        close = difflib.get_close_matches(unknown[1], keys, n=1)
        fix = f"did you mean `{close[0]}`?" if close else f"the keys are {', '.join(keys)}"
        message = f"unknown key `{unknown[1]}`; {fix}"
    elif missing:
        message = f"add the key `{missing[1]}`"
    elif isinstance(expected, inspect.LiteralType):
        message = f"must be one of {', '.join(map(str, expected.values))}"
    elif isinstance(expected, inspect.NamedTupleType):
        message = f"must be [{', '.join(field.name for field in expected.fields)}]"
    key = (where + path).lstrip(".")
    return f"{key}: {message}" if key else message


def _type_at(kind: inspect.Type, path: list[str]) -> inspect.Type:
    if isinstance(kind, inspect.UnionType):  # of a type and None
        kind = kind.types[0]
    if not path:
        return kind
    if isinstance(kind, inspect.StructType):
        kind = next(field.type for field in kind.fields if field.name == path[0])
    elif isinstance(kind, inspect.DictType):
        kind = kind.value_type
    elif isinstance(kind, inspect.CollectionType):
        kind = kind.item_type
    return _type_at(kind, path[1:])
