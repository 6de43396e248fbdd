"""Parameters as people type them, on the command line or in a file.

A parameter's default says what kind of value is meant, so text is never mistaken for a number, a
date or a truth value.
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import yaml

from fineness_lab.engine.files import MAX_NESTING, read_bytes
from fineness_lab.errors import InputError
from fineness_lab.experiments.notebook.template import Template
from fineness_lab.opened import note_read

MAX_VALUES = 100_000
# In the built-in templates these name files and columns, though their defaults do not show it.
_NAMES = dict.fromkeys(
    ("data", "panel", "target", "group", "time", "name", "positive", "weight"), ""
)
_NAMES |= dict.fromkeys(("incumbent", "candidate", "ledger"), "")
_NAMES_AND_LISTS: dict[str, Any] = _NAMES | {
    name: [""] for name in ("drop", "categorical", "vouch", "models")
}
_NULLS = ("null", "None", "~")
_TRUTHS = {"true": True, "false": False}
_SWITCHES = _TRUTHS | {"yes": True, "no": False, "on": True, "off": False, "1": True, "0": False}
_NUMBER = re.compile(r"[-+]?((\d+(_\d{3})*\.?\d*|\.\d+)([eE][-+]?\d+)?|\.?inf)", re.ASCII)


def typed_parameters(
    template: Template, pairs: Sequence[Sequence[str]], file: str | Path | None = None
) -> dict[str, Any]:
    """The values in a YAML or JSON file, overridden by `-p NAME TEXT` pairs."""
    examples = template.defaults | (_NAMES_AND_LISTS if template.built_in else {})
    values = {}
    for name, node in _file_entries(Path(file).expanduser()) if file else ():
        template.require_parameter(name)
        values[name] = _Reader(name).value(node, examples[name])
    given: dict[str, Any] = {}
    for name, text in pairs:
        template.require_parameter(name)
        value = _Reader(name).argument(text, examples[name])
        if name in given:
            if not (isinstance(value, list | tuple) and type(value) is type(given[name])):
                raise InputError(f"The parameter {name!r} is given twice, and takes one value.")
            value = given[name] + value
        given[name] = value
    return values | given


def typed_grid(template: Template, pairs: Sequence[Sequence[str]]) -> dict[str, list[Any]]:
    """The values of each `--grid NAME V1,V2`. A comma inside brackets or quotes parts nothing."""
    examples = template.defaults | (_NAMES_AND_LISTS if template.built_in else {})
    grid: dict[str, list[Any]] = {}
    for name, text in pairs:
        template.require_parameter(name)
        example, words, depth = examples[name], [""], 0
        # Brackets around all the values of a number or a text only say that it is a list.
        if isinstance(example, str | int | float):
            text = re.sub(r"^\[([^][]*)\]$", r"\1", text.strip())
        for piece in re.findall(r'"[^"]*"|.', text, re.DOTALL):
            depth += (piece in ("[", "{")) - (piece in ("]", "}"))
            if piece == "," and not depth:
                words.append("")
            else:
                words[-1] += piece
        if depth or not all(map(str.strip, words)):
            raise InputError(f"--grid {name} takes values with commas between; got {text!r}.")
        for word in map(str.strip, words):
            quoted = isinstance(example, str | None) and re.fullmatch(r'"([^"]*)"', word)
            value = quoted[1] if quoted else _Reader(name).argument(word, example)
            grid.setdefault(name, []).append(value)
    return grid


class _Reader:
    """Reads one parameter, guided by an example of it."""

    def __init__(self, name: str) -> None:
        self.name, self.count = name, 0

    def argument(self, text: str, example: Any) -> Any:
        if isinstance(example, str):
            return text
        bare = text.strip()
        ends = ("[]", "{}", '""') if type(example) in (int, float) else ("[]", "{}")
        if bare[:1] + bare[-1:] in ends or (isinstance(example, dict) and ":" in bare):
            return self.value(_composed(text, f"The parameter {self.name!r}"), example)
        return self.plain(text, example)

    def value(self, node: Any, example: Any, depth: int = 0) -> Any:
        self.count += 1
        if depth > MAX_NESTING or self.count > MAX_VALUES:
            raise InputError(
                f"The parameter {self.name!r} is past the limit of {MAX_NESTING} levels or "
                f"{MAX_VALUES:,} values."
            )
        if node.tag.rpartition(":")[2] not in ("str", "seq", "map"):
            raise InputError(f"The parameter {self.name!r} has the tag {node.tag}; leave it out.")
        if isinstance(node, yaml.SequenceNode):
            items = [self.value(item, _element(example), depth + 1) for item in node.value]
            return tuple(items) if isinstance(example, tuple) else items
        if isinstance(node, yaml.MappingNode):
            known = example if isinstance(example, dict) else {}
            found = {}
            for key_node, item in node.value:
                key = self.value(key_node, None, depth + 1)
                if not isinstance(key_node, yaml.ScalarNode) or key in found:
                    raise InputError(
                        f"The parameter {self.name!r} has a bad or repeated key {key}."
                    )
                found[key] = self.value(item, known.get(key), depth + 1)
            return found
        if node.style:  # quoted
            # JSON spells a rare character as two escapes, which YAML leaves apart.
            text = node.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
            return type(example)([text]) if isinstance(example, list | tuple) else text
        return None if node.value in ("", "null", "~") else self.plain(node.value, example)

    def plain(self, text: str, example: Any) -> Any:
        if isinstance(example, str):
            return text
        if isinstance(example, list | tuple):
            parts = filter(None, map(str.strip, text.split(",")))
            return type(example)(self.plain(part, _element(example)) for part in parts)
        word = text.strip()
        if word in _NULLS:
            return None
        if isinstance(example, bool):
            if word.lower() not in _SWITCHES:
                raise InputError(f"The parameter {self.name!r} is true or false; got {text!r}.")
            return _SWITCHES[word.lower()]
        is_code = not isinstance(example, int | float) and re.match(r"0\d", word)
        if is_code or not _NUMBER.fullmatch(word):
            if isinstance(example, int | float) and word.lower() not in _TRUTHS:
                raise InputError(
                    f"The parameter {self.name!r} takes a number, such as 0.7 or 1e6; "
                    f"got {text!r}. If text is meant, put it in double quotes: '\"{word}\"'."
                )
            return _TRUTHS.get(word.lower(), text)
        if re.fullmatch(r"[-+]?[\d_]+", word) and not isinstance(example, float):
            return int(word)
        number = float(word.replace(".inf", "inf"))
        whole = isinstance(example, int) and number.is_integer() and "e" in word.lower()
        return int(number) if whole else number


def _element(example: Any) -> Any:
    alike = isinstance(example, list | tuple) and len(set(map(type, example))) == 1
    return example[0] if alike else None


def _composed(text: str | bytes, what: str) -> Any:
    try:
        return yaml.compose(text, yaml.BaseLoader)
    except yaml.YAMLError as error:
        cause = " ".join(str(getattr(error, "problem", None) or error).split())
        mark = getattr(error, "problem_mark", None)
        place = f" at line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        raise InputError(f"{what} is not YAML or JSON: {cause}{place}.") from None
    except RecursionError:
        raise InputError(f"{what} is nested deeper than {MAX_NESTING} levels.") from None


def _file_entries(path: Path) -> Iterator[tuple[str, Any]]:
    data = read_bytes(path)
    note_read(path)
    # JSON is YAML, except that it may be indented with tabs.
    node = _composed(data.replace(b"\t", b" ") if path.suffix == ".json" else data, str(path))
    if node is not None and not isinstance(node, yaml.MappingNode):
        raise InputError(f"{path} must hold names with their values, such as `target: y`.")
    seen = set()
    for key, value in node.value if node else ():
        if (name := str(key.value)) in seen:
            raise InputError(f"{path} gives the parameter {name!r} twice.")
        seen.add(name)
        yield name, value
