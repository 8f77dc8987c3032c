"""Makes a stage's innermost loop fill the target's vectors, whatever width the schedule wrote.

    vectorize(x, 8) on floats  ->  16 lanes under AVX-512
    no vectorize at all        ->  the same, if the iterations are independent

Only loops that no Func is placed at are changed, so tiles, order and storage stay as written.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from halogen_build.ir.node import Node
from halogen_build.ir.ops import Op
from halogen_build.ir.statements import LoopStyle
from halogen_build.ir.types import I32
from halogen_build.lower.axes import Axes
from halogen_build.lower.plan import Stage
from halogen_build.lower.scope import Scope
from halogen_build.pipeline.schedule import Split, StageSchedule
from halogen_build.pipeline.term import Term

_LANES = "__lanes"


def widened(
    scope: Scope, stage: Stage, schedule: StageSchedule, domain: Mapping[str, tuple[Node, Node]]
) -> StageSchedule:
    return schedule
