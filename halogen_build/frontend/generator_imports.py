"""How a generator file finds the modules that it imports."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import CodeType, ModuleType

_active_folder: Folder | None = None


class Folder:
    """Lets generator files import their siblings. Two folders may each have a common.py, so the
    modules of only one folder are importable at a time."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._modules: dict[str, ModuleType] = {}
        self._earlier_modules: set[str] = set()

    def activate(self) -> None:
        global _active_folder
        if _FreshSourceFinder not in sys.meta_path:
            sys.meta_path.insert(sys.meta_path.index(PathFinder), _FreshSourceFinder)
        if _active_folder is not self:
            if _active_folder is not None:
                _active_folder._withdraw()
            _active_folder = self
            self._earlier_modules = set(sys.modules)
            sys.modules.update(self._modules)
            sys.path.insert(0, self.path)

    def _withdraw(self) -> None:
        if self.path in sys.path:
            sys.path.remove(self.path)
        new = [name for name in sys.modules if name not in self._earlier_modules]
        siblings = {name for name in new if self._holds(name, sys.modules[name])}
        self._modules = {n: sys.modules.pop(n) for n in new if n.partition(".")[0] in siblings}

    def _holds(self, name: str, module: ModuleType) -> bool:
        spec = getattr(module, "__spec__", None)
        places = [spec.origin, *(spec.submodule_search_locations or ())] if spec else []
        return any(os.path.join(self.path, name + ending) in places for ending in ("", ".py"))


class _FreshSourceLoader(SourceFileLoader):
    """Python trusts a .pyc after an edit that keeps the file's size and second. A build cannot."""

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


class _FreshSourceFinder:
    """Finds what Python would, and loads the user's own modules from their source."""

    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target)
        if spec and spec.origin and type(spec.loader) is SourceFileLoader:
            is_ours = name.partition(".")[0] in ("halogen_build", *sys.stdlib_module_names)
            is_installed = {"site-packages", "dist-packages"} & {*spec.origin.split(os.sep)}
            if not (is_ours or is_installed):
                spec.loader = _FreshSourceLoader(name, spec.origin)
        return spec
