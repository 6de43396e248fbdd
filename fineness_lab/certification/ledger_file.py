"""Read and write ledger files. They are users' files: no code runs, and every limit is stated."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, ClassVar

import yaml

from fineness_lab.certification.components import LedgerError
from fineness_lab.engine.files import json_bytes, read_bytes, write_atomic
from fineness_lab.errors import suggestion

MAX_BYTES = 16 * 2**20
MAX_NESTING = 16
MAX_VALUES = 1_000_000

_SafeLoader: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_TAGS = {None, *(f"tag:yaml.org,2002:{kind}" for kind in ("str", "seq", "map", "null", "merge"))}


class _Loader(_SafeLoader):
    """Every scalar stays text, so that a name such as `no` or `1.10` is kept as typed."""

    yaml_constructors: ClassVar = {
        t: c for t, c in _SafeLoader.yaml_constructors.items() if t in _TAGS
    }
    yaml_implicit_resolvers: ClassVar = {
        first: [resolver for resolver in resolvers if resolver[0] in _TAGS]
        for first, resolvers in _SafeLoader.yaml_implicit_resolvers.items()
    }


def read_entries(path: Path) -> dict[str, Any]:
    """Each component's name, with its keys."""
    from bs4 import UnicodeDammit

    if path.stat().st_size > MAX_BYTES:
        raise LedgerError(f"It is larger than the limit of {MAX_BYTES >> 20} MB.")
    text = UnicodeDammit(read_bytes(path), user_encodings=["utf-8", "cp1252"]).unicode_markup or ""
    text = text.replace("\N{NO-BREAK SPACE}", " ")  # as pasted from a web page
    try:
        if _is_json(path):
            content = json.loads(text, object_pairs_hook=_unique, parse_int=str, parse_float=str)
        else:
            _require_safe(yaml.parse(text, _Loader))
            content = yaml.load(text, _Loader)
    except RecursionError:
        raise LedgerError(f"It is nested deeper than the limit of {MAX_NESTING} levels.") from None
    except (json.JSONDecodeError, yaml.YAMLError) as error:
        cause = " ".join(str(error).replace('in "<unicode string>",', "at").split())
        form = "JSON" if _is_json(path) else "YAML"
        tabs = " YAML is indented with spaces, not tabs." * (form == "YAML" and "\n\t" in text)
        raise LedgerError(f"It is truncated or is not {form}: {cause}.{tabs}") from None
    if not isinstance(content, dict):
        raise LedgerError("A ledger must begin with the key 'components'.")
    for key in content:
        if key != "components":
            raise LedgerError(f"Unknown key {key!r} at the top. {suggestion(key, ['components'])}")
    if not (isinstance(entries := content.get("components"), dict) and entries):
        raise LedgerError("'components' must map at least one name to its level and evidence.")
    return entries


def write_entries(path: Path, entries: dict[str, Any]) -> None:
    content = {"components": entries}
    if _is_json(path):
        write_atomic(path, json_bytes(content))
    else:
        write_atomic(path, yaml.safe_dump(content, sort_keys=False, allow_unicode=True).encode())


def _is_json(path: Path) -> bool:
    return path.suffix.lower() == ".json"


def _unique(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Both parsers would let a repeated key replace the first in silence."""
    found = {}
    for key, value in pairs:
        if key in found:
            line = f" on line {value.line + 1}" if hasattr(value, "line") else ""
            raise LedgerError(f"The key {key!r} is repeated{line}.")
        found[key] = value
    return found


def _require_safe(events: Iterable[Any]) -> None:
    """Refuse repeated keys, and count values as if aliases were expanded, before any is built."""
    count = 0
    opened: list[tuple[Any, int, list[Any]]] = []
    sizes: dict[str | None, int] = {}
    for event in events:
        if isinstance(event, yaml.CollectionEndEvent):
            start, at_start, children = opened.pop()
            sizes[start.anchor] = count - at_start + 1
            if isinstance(start, yaml.MappingStartEvent):
                _unique((getattr(key, "value", key), key.start_mark) for key in children[::2])
            continue
        count += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if opened:
            opened[-1][2].append(event)
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event, count, []))
            sizes[event.anchor] = MAX_VALUES  # An alias to an open anchor never ends.
        if len(opened) > MAX_NESTING:
            raise RecursionError
        if count > MAX_VALUES:
            raise LedgerError(f"With aliases expanded it has over {MAX_VALUES:,} values.")
