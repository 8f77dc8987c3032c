"""llvmlite's lock around every call. Taking it at a fork keeps LLVM whole in the child.

Never fork while holding it: another thread that is forking may hold a lock that a fork needs.
"""

import os

from llvmlite import binding

llvm_lock = binding.ffi.lib._lock


def _release() -> None:
    llvm_lock.__exit__(None, None, None)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=llvm_lock.__enter__, after_in_parent=_release, after_in_child=_release
    )
