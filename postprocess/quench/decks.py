"""A deck as a dictionary: reading one, changing its keys, and writing it as TOML."""

import os
import tomllib
from collections.abc import Iterator, Mapping
from numbers import Complex, Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from quench.errors import QuenchError, UnknownNameError, reading

Deck = dict[str, Any]
DeckSource = str | os.PathLike[str] | Mapping[str, Any]
ARRAY_TYPES = (np.ndarray, xr.DataArray, pd.DataFrame, pd.Series, pd.Index)


def make_deck(source: DeckSource, changes: Mapping[str, Any] | None = None) -> Deck:
    """A copy of the deck with the changes made. Its paths are absolute, and its arrays remain."""
    if isinstance(source, Mapping):
        deck, folder = _plain(source, ""), Path()
    else:
        path = Path(source)
        with reading(path):
            deck, folder = tomllib.loads(path.read_text(encoding="utf-8-sig")), path.parent
    for key, value in (changes or {}).items():
        _change(deck, key, _plain(value, key))
    for table in [deck, *parameter_tables(deck)]:
        for name in ["initial"] if table is deck else list(table):
            if isinstance(table.get(name), Path):
                table[name] = {"file": table[name]}
            if isinstance(entry := table.get(name), dict) and isinstance(entry.get("file"), str):
                entry["file"] = (folder / entry["file"]).absolute()
    return dict(deck)


def parameter_tables(deck: Deck) -> Iterator[dict[str, Any]]:
    """Yields [parameters] and each stage's `set`. What is malformed is left to the program."""
    stages = deck["stage"] if isinstance(deck.get("stage"), list) else []
    changes = (stage.get("set") for stage in stages if isinstance(stage, dict))
    return (table for table in (deck.get("parameters"), *changes) if isinstance(table, dict))


def _plain(value: Any, key: str) -> Any:
    """A copy made of TOML's types, arrays and absolute paths. A table's None is left out."""
    if isinstance(value, Mapping):
        if odd := [name for name in value if not isinstance(name, str)]:
            raise QuenchError(f"{key or 'the deck'}: the key {odd[0]!r} is not a string")
        given = ((name, item) for name, item in value.items() if item is not None)
        return {str(name): _plain(item, f"{key}.{name}".lstrip(".")) for name, item in given}
    if isinstance(value, list | tuple | range):
        if any(item is None for item in value):
            raise QuenchError(f"{key}: a list cannot hold None")
        return [_plain(item, key) for item in value]
    if isinstance(value, ARRAY_TYPES):
        return value if value.ndim else _plain(np.asarray(value).item(), key)
    if isinstance(value, os.PathLike):
        return Path(value).absolute()
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, str):
        return str(value)
    if isinstance(value, Real):
        return int(value) if isinstance(value, Integral) else float(value)
    if isinstance(value, Complex):
        return f"({complex(value).real!r} + {complex(value).imag!r}*i)"
    if value is None:
        return None
    raise QuenchError(f"{key}: a deck cannot hold a value of the type {type(value).__name__}")


def _change(deck: Deck, key: str, value: Any) -> None:
    """Sets one key, by the rules of the program's --set. None removes the key."""
    parts = str(key).split(".")
    if not all(parts):
        raise QuenchError(f"set {key!r}: expected a key such as gpe.g")
    if parts == ["parameters"]:
        raise QuenchError("set parameters one at a time, as parameters.NAME")
    if parts[0] == "parameters":
        declared = deck["parameters"] if isinstance(deck.get("parameters"), dict) else {}
        if parts[1] not in declared:
            raise UnknownNameError("parameter", parts[1], declared)
    parent: Any = deck
    for part in parts[:-1]:
        if isinstance(parent, list):
            parent = parent[_position(parent, part, key)]
        elif value is None:
            parent = parent.get(part, {})
        else:
            parent = parent.setdefault(part, {})
        if not isinstance(parent, dict | list):
            raise QuenchError(f"set {key}: {part!r} is a single value, with nothing inside it")
    place: Any = _position(parent, parts[-1], key) if isinstance(parent, list) else parts[-1]
    if value is not None:
        parent[place] = value
    elif isinstance(parent, list) or place in parent:
        del parent[place]


def _position(items: list[Any], part: str, key: str) -> int:
    if not (part.isdecimal() and 1 <= int(part) <= len(items)):
        raise QuenchError(f"set {key}: expected a number from 1 to {len(items)}, not {part!r}")
    return int(part) - 1


def write_deck(path: Path, deck: Deck) -> None:
    """Writes TOML. Tables within a section are inline, which keeps the order of its keys."""
    top: list[str] = []
    sections: list[str] = []
    for name, value in deck.items():
        tables = value if isinstance(value, list) else [value]
        if not (name.isascii() and name.isalpha() and tables and _are_tables(tables)):
            top.append(_pair(name, value))
            continue
        for table in tables:
            sections += ["", f"[[{name}]]" if tables is value else f"[{name}]"]
            sections += [_pair(*item) for item in table.items()]
    try:
        path.write_bytes(("\n".join(top + sections).lstrip() + "\n").encode())
    except UnicodeEncodeError as error:
        text = error.object[error.start : error.end]
        raise QuenchError(f"a deck is UTF-8, and cannot hold {text!r}") from error


def _are_tables(values: list[Any]) -> bool:
    return all(isinstance(value, dict) for value in values)


def _pair(key: str, value: Any) -> str:
    return _toml(key, "").removesuffix('""') + _inline(value, key)


def _inline(value: Any, key: str) -> str:
    if isinstance(value, ARRAY_TYPES):
        value = _plain(np.asarray(value).tolist(), key)
    if isinstance(value, dict):
        return "{ " + ", ".join(_pair(*item) for item in value.items()) + " }"
    if isinstance(value, list):
        return "[" + ", ".join(_inline(item, key) for item in value) + "]"
    return _toml("v", str(value) if isinstance(value, Path) else value).removeprefix("v = ")


def _toml(key: str, scalar: Any) -> str:
    import tomli_w  # here, so that reading a run does not need it

    return tomli_w.dumps({key: scalar}).removesuffix("\n")
