"""What the user calls things, so that an explorer's line of code runs where it was opened."""

import sys
from collections import deque
from collections.abc import Iterator, Mapping
from itertools import count, islice
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from fineness_lab.engine.lookup import out_of
from fineness_lab.engine.record import ReproducibilityRecord
from fineness_lab.engine.store import output_root

_MOST_ITEMS, _MOST_PLACES = 200, 20_000


class Names:
    """Expressions for `explore`'s arguments. Each is found anew, since a variable can be reused."""

    def __init__(
        self, shared: dict[str, Any], local: Mapping[str, Any], result: Any, other: Any
    ) -> None:
        self._shared, self._local = shared, {} if local is shared else dict(local)
        self._result, self._other, self._made = result, other, list[str]()
        self.lab = self._held(sys.modules["fineness_lab"]) or "__import__('fineness_lab')"

    @property
    def result(self) -> str:
        return self.of(self._result)

    @property
    def other(self) -> str:
        return self.of(self._other)

    def of(self, value: Any) -> str:
        """What nothing holds gets a variable. To compute it again could give another number."""
        if name := self._held(value):
            return name
        name = next(free for n in count(1) if (free := f"explored_{n}") not in self._shared)
        self._shared[name] = value
        self._made.append(name)
        return name

    def of_run(self, record: ReproducibilityRecord | None, loader: str) -> str:
        """The result's variable, or else the call that opens its stored run."""
        if self._held(self._result) or record is None or record.root is None:
            return self.result
        return f"{self.lab}.{loader}({record.run_id!r}{out_argument(record.root)})"

    def made_in(self, code: str) -> list[str]:
        return [name for name in self._made if name in code]

    def _held(self, value: Any) -> str | None:
        # IPython keeps past outputs under names such as `_3`, which the next run changes.
        variables = (self._shared | self._local).items()
        waiting = deque(item for item in variables if item[0][0] not in "_@." and item[0] != "Out")
        for _ in range(_MOST_PLACES):
            if not waiting:
                break
            name, held = waiting.popleft()
            if held is value:
                return name
            waiting += ((name + step, part) for step, part in islice(_parts(held), _MOST_ITEMS))
        return None


def _parts(held: object) -> Iterator[tuple[str, object]]:
    if type(held) is dict:
        yield from ((f"[{key!r}]", x) for key, x in held.items() if type(key) in (str, int))
    elif isinstance(held, list | tuple):
        yield from ((f"[{place}]", x) for place, x in enumerate(held))
    elif isinstance(held, SimpleNamespace):
        yield from ((f".{key}", x) for key, x in vars(held).items())


def out_argument(out: str | Path) -> str:
    shown = out_of(output_root(out))
    return f", out={shown!r}" if shown else ""


def keywords(arguments: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in arguments.items())
