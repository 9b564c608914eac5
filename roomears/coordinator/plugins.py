"""Loading the user's own code, and checking its form before any work is done."""

import hashlib
import inspect
import os
import sys
from collections.abc import Callable
from copy import copy
from importlib import import_module, invalidate_caches
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any

from roomears.common.errors import InputError, explain

Plugin = Callable[..., Any]


def imported(place: str) -> object:
    """From FILE.py:NAME or MODULE:NAME. The file's folder, or the current one, is searched last for imports."""
    home, _, name = place.rpartition(":")
    try:
        module = _from_file(Path(home).expanduser().resolve()) if home.endswith(".py") else _by_name(home)
    except (OSError, ImportError, SyntaxError) as error:
        raise InputError(f"{place}: cannot be loaded: {error}.") from error
    except SystemExit as error:
        raise InputError(
            f'{place}: cannot be loaded, since it exits. Put its script under `if __name__ == "__main__":`.'
        ) from error
    except Exception as error:
        raise InputError(f"{place}: cannot be loaded: {explain(error)}") from error
    try:
        return attrgetter(name)(module)
    except AttributeError:
        raise InputError(f"{home} defines no {name!r}.") from None


def check_call(code: Plugin, kind: str, *arguments: str) -> None:
    try:
        inspect.signature(code).bind(*arguments)
    except ValueError:  # compiled code may not tell its signature
        pass
    except TypeError as error:
        raise InputError(f"{name_of(code)}: a {kind} is called with ({', '.join(arguments)}): {error}.") from None


def check_model(model: type) -> None:
    check_call(model, "node model", "spectra", "sources")
    for name, arguments in {"turn": ("self", "weights"), "mixing": ("self",)}.items():
        found = inspect.getattr_static(model, name, None)
        if not callable(getattr(model, name, None)):
            raise InputError(f"{name_of(model)}: a node model needs the method {name}({', '.join(arguments)}).")
        if inspect.isfunction(found):
            check_call(found, f"node model's {name}", *arguments)


def call_on_copies(code: Plugin, *arguments: object) -> Any:
    """The user's code may work in place, and we go on using the arrays."""
    return code(*map(copy, arguments))


def name_of(code: Plugin) -> str:
    """Marked, so that it never passes for one of ours. A result keeps it, so it has no path."""
    return f"own:{getattr(code, '__name__', type(code).__name__)}"


def _by_name(name: str) -> ModuleType:
    if not all(part.isidentifier() for part in name.split(".")):
        raise ImportError(f"{name!r} is neither a .py file nor the name of a module")
    _search_in(Path.cwd())
    return import_module(name)


def _from_file(path: Path) -> ModuleType:
    """It runs afresh, as a real module: dataclasses, pickle and numba's cache all look it up by its name."""
    code = compile(path.read_bytes(), path, "exec", dont_inherit=True)
    _search_in(path.parent)
    name = path.stem if _is_found_by_its_stem(path) else f"own_{hashlib.sha256(os.fsencode(path)).hexdigest()[:16]}"
    if name not in sys.modules and (spec := spec_from_file_location(name, path)):
        sys.modules[name] = module_from_spec(spec)
    exec(code, vars(sys.modules[name]))
    return sys.modules[name]


def _is_found_by_its_stem(path: Path) -> bool:
    """Not if another module has that name, as with signal.py."""
    spec = find_spec(path.stem) if path.stem.isidentifier() and path.stem != "__main__" else None
    return bool(spec and spec.origin and Path(spec.origin).resolve() == path)


def _search_in(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    invalidate_caches()
