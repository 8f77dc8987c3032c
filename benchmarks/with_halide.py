"""Run a Python program with Halide in Halogen's place: `python with_halide.py FILE.py ARGS...`."""

import runpy
import sys
import warnings

import halide

if __name__ == "__main__":
    warnings.filterwarnings("ignore", "The floating-point value", RuntimeWarning)
    sys.modules["halogen_build"] = halide
    del sys.argv[0]
    runpy.run_path(sys.argv[0], run_name="__main__")
