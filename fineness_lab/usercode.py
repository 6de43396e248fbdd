"""Tell the user's own modules from the standard library, installed packages and the lab."""

import os
import sys
import sysconfig
from pathlib import Path
from types import ModuleType

_LIBRARY_ROOTS = (sysconfig.get_path("stdlib"), str(Path(__file__).parent) + os.sep)


def is_user_file(path: str) -> bool:
    installed = "site-packages" in path or "dist-packages" in path
    return not (installed or path.startswith(_LIBRARY_ROOTS) or path.startswith("<frozen"))


def user_file(module: ModuleType | None) -> Path | None:
    """The module's source file, if the user can be expected to edit it."""
    # Read the namespace itself: attribute access would wake lazy modules.
    path = getattr(module, "__dict__", {}).get("__file__")
    return Path(path) if isinstance(path, str) and is_user_file(path) else None


def loaded_user_files() -> list[Path]:
    return [path for module in list(sys.modules.values()) if (path := user_file(module))]
