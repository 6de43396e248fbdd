"""loky, imported so that it leaves joblib's own copy of it working."""

import multiprocessing.context
from typing import Any

# Both copies register a start method named "loky". Under ours, joblib loses track of files.
_start_methods: dict[str, Any] = vars(multiprocessing.context)["_concrete_contexts"]
_before = dict(_start_methods)

from loky import ProcessPoolExecutor, cpu_count  # noqa: E402
from loky.backend.context import LokyContext  # noqa: E402

_start_methods.update(_before)

__all__ = ["LokyContext", "ProcessPoolExecutor", "cpu_count"]
