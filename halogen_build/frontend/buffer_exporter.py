"""Exporter: a base class that makes __buffer__ work in every supported Python."""

from __future__ import annotations

import ctypes
import sys
from typing import TYPE_CHECKING, Any


def _define_exporter() -> type:
    """Before Python 3.12, only a type made through the C API can have the buffer protocol."""
    signature = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_void_p, ctypes.c_int)
    get_buffer = signature(("PyObject_GetBuffer", ctypes.pythonapi))

    def export(exporter: Any, view: int, flags: int) -> Any:
        try:
            return get_buffer(exporter.__buffer__(flags), view, flags)
        except Exception:
            return -1  # A ctypes callback cannot leave an exception set.

    class Spec(ctypes.Structure):
        _fields_ = (
            ("name", ctypes.c_char_p),
            ("sizes", ctypes.c_int * 2),
            ("flags", ctypes.c_uint),
            ("slots", ctypes.POINTER(ctypes.c_void_p)),
        )

    callback = signature(export)
    get_buffer_slot, base_type_flag = 1, 1 << 10
    slots = (ctypes.c_void_p * 4)(get_buffer_slot, ctypes.cast(callback, ctypes.c_void_p))
    spec = Spec(b"halogen_build.Exporter", flags=base_type_flag, slots=slots)
    from_spec = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.POINTER(Spec))
    exporter: type = from_spec(("PyType_FromSpec", ctypes.pythonapi))(spec)
    setattr(exporter, "_keep_alive", (spec, callback))  # noqa: B010
    return exporter


if TYPE_CHECKING or sys.version_info >= (3, 12):
    Exporter = object
else:
    Exporter = _define_exporter()
