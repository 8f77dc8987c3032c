"""Right generators, and faults in the compiler that make each of them wrong."""

import numpy as np

import halogen_build as hl
from halogen_build.algebra.rewrite import Rewriter
from halogen_build.check.libraries import NativeLibrary
from halogen_build.ir import statements
from halogen_build.ir.ops import Op
from halogen_build.lower import passes
from halogen_build.pipeline.schedule import LoopStyle

x, y, xi, yi = hl.vars("x y xi yi")


def faulty_pass(context, block):
    loops = [each for each in statements.walk(block) if isinstance(each, statements.For)]
    changes = {0.25: 1.25}
    if any(loop.style is LoopStyle.PARALLEL for loop in loops):
        changes[1234] = 1235
    if context.target.arch is hl.TargetArch.ARM:
        changes[4321] = 4322

    def change(node):
        is_chosen = node.op is Op.CONST and node.constant in changes
        return context.graph.const(node.type, changes[node.constant]) if is_chosen else node

    return Rewriter(context.graph, change).block(block)


def faulty_call(library, *arguments, call=NativeLibrary.__call__, **options):
    """After a pipeline of three dimensions, it writes just past the output's first row."""
    call(library, *arguments, **options)
    output = arguments[-1]
    if options and output.dimensions() == 3 and output.dim(1).stride() > output.width():
        np.lib.stride_tricks.as_strided(np.asarray(output)[0, 0], [output.width() + 1])[-1] = 0


passes.PASSES = (faulty_pass, *passes.PASSES)
NativeLibrary.__call__ = faulty_call


class InTasks(hl.Generator, name="in_tasks"):
    image = hl.Input(hl.Int(32), 2)
    output = hl.Output(hl.Int(32), 2)

    def generate(self):
        mixed = hl.Func()
        mixed[x, y] = self.image[x, y] ^ hl.select((x >= 40) & (y >= 2), 1234, 0)
        self.output[x, y] = mixed[x, y] + 1
        self.output.split(y, y, yi, 4)
        mixed.compute_at(self.output, yi)
        self.output.parallel(y)  # in_tasks


class OneLevel(hl.Generator, name="one_level"):
    """Its error is as small as float rounding could make it, but under strict_float it stays."""

    image = hl.Input(hl.UInt(8), 1)
    output = hl.Output(hl.UInt(8), 1)

    def generate(self):
        self.output[x] = hl.u8(hl.f32(self.image[x]) * 0.7 + hl.select(x == 3, 0.25, 0.5))


class Spills(hl.Generator, name="spills"):
    output = hl.Output(hl.Int(32), 3)

    def generate(self):
        self.output[x, y, hl.Var("c")] = x


class OnArm(hl.Generator, name="on_arm"):
    output = hl.Output(hl.Int(32), 1)

    def generate(self):
        self.output[x] = x ^ 4321
