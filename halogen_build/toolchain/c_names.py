"""Which names a library's function and files can have, so that C and C++ programs can use them."""

from __future__ import annotations

import os
import re

from halogen_build.analysis.calls import reachable_functions
from halogen_build.pipeline.linkage import is_spelt_as_c
from halogen_build.pipeline.program import Program
from halogen_build.support.errors import HalideError, Location, user_location
from halogen_build.support.target import Target, TargetFeature
from halogen_build.toolchain.installed import installed_path

_KEYWORDS = """
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t
    char32_t class co_await co_return co_yield compl concept const const_cast consteval constexpr
    constinit continue decltype default delete do double dynamic_cast else enum explicit export
    extern false float for friend goto if inline int long main mutable namespace new noexcept not
    not_eq nullptr operator or or_eq private protected public register reinterpret_cast requires
    restrict return short signed sizeof static static_assert static_cast struct switch template this
    thread_local throw true try typedef typeid typename typeof typeof_unqual union unsigned using
    virtual void volatile wchar_t while xor xor_eq
"""
# Of the compiler, or of the standard headers that ours include.
_MACROS = "NULL EOF BUFSIZ assert errno offsetof alloca stdin stdout stderr linux unix i386"
_KEPT_FOR_COMPILERS = r"_[A-Z]|__+[A-Za-z]|(U?INT\w+|SIZE|PTRDIFF)_(MIN|MAX|C)$"

# A function with one of these names would take the place of the system's in the whole program.
# They are those that the runtime calls, and those of C and POSIX that a pipeline might be given.
_SYSTEM_FUNCTIONS = """
    abort abs access alarm atexit atof atoi atol basename bcmp bcopy bsearch bzero calloc clock
    clock_gettime close div dlerror dlopen dlsym dup exit fclose fflush ffs fopen fork fprintf fread
    free fwrite getauxval getenv index kill labs link madvise malloc memchr memcmp memcpy memmove
    memset mmap munmap nanosleep nice open pause pipe poll printf puts qsort raise rand random read
    realloc remove rename rewind rindex sched_getaffinity sched_yield select signal sleep snprintf
    sprintf srand stat strcat strchr strcmp strcpy strlen strncmp strrchr strstr strtol swab sync
    system time tolower toupper truncate wait write
"""
_MATH_FUNCTIONS = """
    acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp2 expm1 fabs
    fdim floor fma fmax fmin fmod frexp hypot ldexp lgamma log log10 log1p log2 logb lrint lround
    modf nan nearbyint pow remainder rint round scalbn sin sincos sinh sqrt tan tanh tgamma trunc
"""
_GLOBAL_TYPES = r"(u?int\w+|s?size|ptrdiff|max_align)_t$"
_NAMESPACES = ("std", "Halide", "HalideFunctionInfo")

# Those that the standard library includes by itself, and that a folder in -I would hide.
_SYSTEM_HEADERS = """
    alloca assert ctype endian errno features float limits locale math pthread sched stdarg stdbool
    stddef stdint stdio stdlib string strings time unistd wchar
"""


def require_c_name(name: str, target: Target, where: Location | None = None) -> None:
    # With C++ linkage it may overload a function of the system's.
    is_mangled = target.has_feature(TargetFeature.CPlusPlusMangling)
    if fault := _fault(name, is_mangled):
        reason, hint = fault
        message = f'"{name}" cannot be the name of a C function: {reason}.'
        raise HalideError(message, where or user_location(), hint)


def _fault(name: str, is_mangled: bool) -> tuple[str, str] | None:
    if not is_spelt_as_c(name):
        return "C cannot spell it", "Use letters, digits and _, with :: after a namespace."
    parts = name.split("::")
    for part in parts:
        if part in _KEYWORDS.split():
            return f"{part} is reserved in C or C++", _another(part)
        if part in _MACROS.split() or ("_" in part and re.match(_KEPT_FOR_COMPILERS, part)):
            return f"{part} belongs to the compiler or its headers", _another(part)
        if part.lower().startswith(("halide", "halogen")) and _is_ours(part, len(parts) > 1):
            return f"{part} belongs to the runtime", _another(part)
    first, has_namespace = parts[0], len(parts) > 1
    is_type = first == "FILE" or (first.endswith("_t") and re.match(_GLOBAL_TYPES, first))
    if is_type or (first in _NAMESPACES and not has_namespace):
        return f"{first} is a type or a namespace already", _another(first)
    if _is_system_function(first) and (has_namespace or not is_mangled):
        hint = f"{_another(first)} Inside a namespace, as in filters::{first}, it is free."
        return f"the C library has a function named {first}", hint
    return None


def _another(word: str) -> str:
    return f"Choose another name, such as my_{word.strip('_').lower()}."


def _is_system_function(word: str) -> bool:
    math = _MATH_FUNCTIONS.split()
    is_math = word in math or (word[-1] in "fl" and word[:-1] in math)
    return is_math or word in _SYSTEM_FUNCTIONS.split() or word.startswith("pthread_")


def _is_ours(word: str, has_namespace: bool) -> bool:
    """The prefix alone does not say: halide_blur is a usual name for a pipeline."""
    if "_" not in word or (has_namespace and word.islower() and word.startswith("halide_")):
        return False
    for folder, _, names in os.walk(installed_path("_runtime")):
        for name in names:
            if name.endswith((".h", ".symbols")):
                with open(os.path.join(folder, name), encoding="utf-8") as file:
                    text = file.read()
                if word in text and re.search(rf"\b{word}\b(?!\.h)", text):
                    return True
    return False


def require_no_call_of_itself(program: Program) -> None:
    own = [program.name + ending for ending in ("", "_argv", "_metadata")]
    for function in reachable_functions(program.outputs):
        if function.extern and function.extern.symbol in own:
            raise HalideError(
                f"The library {program.name} would call itself to compute {function.name}.",
                function.extern.location,
                "Give it and the extern function different names.",
            )


def require_own_file_name(library: str, where: Location | None) -> None:
    """For a library whose folder holds our headers too, and is meant for the include path."""
    ours = ("halideruntime", "halidebuffer", "halideruntimecuda", "halogen_runtime")
    if library.lower() in (*ours, *_SYSTEM_HEADERS.split()):
        owner = "the runtime's" if library.lower() in ours else "the system's"
        raise HalideError(
            f"A library cannot be named {library}, because its files would hide {owner}.",
            where,
            f"{_another(library)} In halogen.toml, the key `name` sets it.",
        )
