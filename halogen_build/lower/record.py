"""What one compilation decided, kept only when it is to be explained.

Passes note only what they have made anyway. A new value would change the order of later ones, and
so the code.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from halogen_build.ir.node import Node
    from halogen_build.ir.statements import Block
    from halogen_build.lower.layout import Layout
    from halogen_build.lower.plan import Func, Stage
    from halogen_build.lower.planning import Plan
    from halogen_build.lower.regions import Regions
    from halogen_build.lower.sliding import Slide
    from halogen_build.lower.stencil.sweep import Sweep
    from halogen_build.pipeline.function import Function

    Site = tuple[Node, ...]


@dataclass(eq=False, repr=False)
class Record:
    plan: Plan = field(init=False)
    regions: Regions = field(init=False)  # At the root.
    nest: Block = ()  # Before any pass, and before kernels are taken out of it.
    after: dict[object, Block] = field(default_factory=dict)  # The body, by the pass that left it.
    # Where one point of a stage evaluates the Funcs that are pasted into it.
    inlined: dict[Stage, list[tuple[Function, Site]]] = field(default_factory=dict)
    tried_to_fuse: dict[tuple[Func, Stage], list[Site]] = field(default_factory=dict)
    fused: dict[Func, Stage] = field(default_factory=dict)
    # A stage's values before and after, by the function that changed them.
    rewrites: dict[tuple[object, Stage], tuple[list[Node], list[Node]]] = field(
        default_factory=dict
    )
    sweeps: dict[Stage, Sweep] = field(default_factory=dict)
    overlapping: set[Stage] = field(default_factory=set)  # Their last vectors or blocks do.
    layouts: list[tuple[Func, Layout, list[Slide]]] = field(default_factory=list)
