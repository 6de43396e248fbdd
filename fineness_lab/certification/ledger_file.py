"""Read and write ledger files. They are users' files: no code runs, and every limit is stated."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml

from fineness_lab.certification.components import Component, LedgerError
from fineness_lab.engine.files import json_bytes, read_bytes, write_atomic
from fineness_lab.errors import suggestion

MAX_BYTES = 16 * 2**20
MAX_NESTING = 16
MAX_VALUES = 1_000_000

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_TAG = "tag:yaml.org,2002:"
_TOO_DEEP = f"It is nested deeper than the limit of {MAX_NESTING} levels."


def read_components(path: Path) -> list[Component]:
    from bs4 import UnicodeDammit

    if not path.is_file():
        raise LedgerError(f"There is no ledger file {str(path)!r}.")
    if path.stat().st_size > MAX_BYTES:
        raise LedgerError(f"{path} is larger than the limit of {MAX_BYTES >> 20} MB.")
    text = UnicodeDammit(read_bytes(path), user_encodings=["utf-8", "cp1252"]).unicode_markup or ""
    text = text.replace("\N{NO-BREAK SPACE}", " ")  # as pasted from a web page
    try:
        return _components(_from_json(text) if _is_json(path) else _from_yaml(text))
    except LedgerError as error:
        raise LedgerError(f"{path}: {error}") from None


def write_components(path: Path, components: Iterable[Component]) -> None:
    content = {"components": {component.name: component.to_entry() for component in components}}
    if _is_json(path):
        write_atomic(path, json_bytes(content))
    else:
        write_atomic(path, yaml.safe_dump(content, sort_keys=False, allow_unicode=True).encode())


def _is_json(path: Path) -> bool:
    return path.suffix.lower() == ".json"


def _components(content: Any) -> list[Component]:
    if not isinstance(content, dict):
        raise LedgerError("A ledger must begin with the key 'components'.")
    for key in content:
        if key != "components":
            raise LedgerError(f"Unknown key {key!r} at the top. {suggestion(key, ['components'])}")
    entries = content.get("components")
    if not isinstance(entries, dict) or not entries:
        raise LedgerError("'components' must map at least one name to its level and evidence.")
    return [Component.from_entry(name, entry) for name, entry in entries.items()]


def _from_json(text: str) -> Any:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found = {}
        for key, value in pairs:
            if key in found:
                raise LedgerError(f"The key {key!r} is repeated.")
            found[key] = value
        return found

    try:
        return json.loads(text, object_pairs_hook=without_repeats, parse_int=str, parse_float=str)
    except RecursionError:
        raise LedgerError(_TOO_DEEP) from None
    except json.JSONDecodeError as error:
        raise LedgerError(f"It is truncated or is not JSON: {error}.") from None


def _from_yaml(text: str) -> Any:
    try:
        _require_within_limits(yaml.parse(text, _Loader))
        node = yaml.compose(text, _Loader)
    except yaml.YAMLError as error:
        cause = " ".join(str(error).replace('in "<unicode string>",', "at").split())
        tabs = " YAML is indented with spaces, not tabs." if "\n\t" in text else ""
        raise LedgerError(f"It is truncated or is not YAML: {cause}.{tabs}") from None
    return node and _plain(node, 0)


def _require_within_limits(events: Iterable[Any]) -> None:
    """Count values as they would be with every alias expanded, before anything is built."""
    count = 0
    opened: list[tuple[str | None, int]] = []
    sizes: dict[str | None, int] = {}
    for event in events:
        if isinstance(event, yaml.AliasEvent):
            count += sizes.get(event.anchor, 1)
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, at_start = opened.pop()
            sizes[anchor] = count - at_start + 1
        else:
            count += 1
            if isinstance(event, yaml.CollectionStartEvent):
                opened.append((event.anchor, count))
                sizes[event.anchor] = MAX_VALUES  # An alias to an open anchor never ends.
        if len(opened) > MAX_NESTING:
            raise LedgerError(_TOO_DEEP)
        if count > MAX_VALUES:
            raise LedgerError(
                f"With aliases expanded it passes the limit of {MAX_VALUES:,} values."
            )


def _plain(node: Any, depth: int) -> Any:
    """Every scalar stays text, so that a name such as `no` or `1.10` is kept as typed."""
    if depth > MAX_NESTING:
        raise LedgerError(_TOO_DEEP)
    if not node.tag.startswith(_TAG) or "/" in node.tag:
        raise LedgerError(f"The tag {node.tag!r} on line {_line(node)} is not allowed.")
    if isinstance(node, yaml.ScalarNode):
        return None if node.tag == f"{_TAG}null" else node.value
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item, depth + 1) for item in node.value]
    own: dict[str, Any] = {}
    for key, value in node.value:
        if not isinstance(key, yaml.ScalarNode):
            raise LedgerError(f"The key on line {_line(key)} must be a name.")
        if key.value in own:
            raise LedgerError(f"The key {key.value!r} is repeated on line {_line(key)}.")
        own[key.value] = _plain(value, depth + 1)
    bases = own.pop("<<", [])
    for base in bases if isinstance(bases, list) else [bases]:
        if not isinstance(base, dict):
            raise LedgerError(f"'<<' after line {_line(node)} must merge a mapping.")
        own = base | own
    return own


def _line(node: Any) -> int:
    return node.start_mark.line + 1
