"""Explains the pipelines that tests build."""

from pathlib import Path

import halogen_build as hl
from halogen_build.cli.generators import choose_generator, run_generator
from halogen_build.frontend.programs import Interface
from halogen_build.toolchain.explanation import explain_program

GALLERY = Path(__file__).resolve().parents[2] / "generators"
AVX2, AVX512, CUDA = "x86-64-linux-avx2", "x86-64-linux-avx512_skylake", "x86-64-linux-cuda"

x, y, c, xo, yo, xi, yi = hl.vars("x y c xo yo xi yi")


def image(type=None, dimensions=2, name="image"):
    return hl.ImageParam(type or hl.Float(32), dimensions, name)


def program_of(output, size=None, target=AVX2):
    if size:
        output.set_estimates([(0, extent) for extent in size])
    interface = Interface([output.function], [])
    return interface.program("subject", interface.inputs, hl.Target(target))


def explained(output, size=None, target=AVX2):
    return explain_program(program_of(output, size, target), hl.Target(target))


def from_gallery(name, target=AVX2, **params):
    name, generator = choose_generator(str(GALLERY / f"{name}.py"), None)
    ((program, target, _),) = run_generator(generator, target, params, name)
    return program, target


def named(report, name):
    (func,) = (each for each in report.funcs if each.name == name)
    return func


def changes(report, name):
    return {each.mechanism: each.text for each in named(report, name).changes}


def warnings(report):
    return {(each.kind, report.funcs[each.func].name): each for each in report.warnings}


def blur():
    source, rows, output = image(), hl.Func("rows"), hl.Func("output")
    rows[x, y] = source[x, y] + source[x + 1, y] + source[x + 2, y]
    output[x, y] = rows[x, y] + rows[x, y + 1] + rows[x, y + 2]
    return rows, output
