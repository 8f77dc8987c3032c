"""Decides, consumers first, which Funcs are inlined, which are stored and which stay in registers.

By a Func's turn, every stage that reads it is known, with all that is inlined into that stage.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from halogen_build.autoschedule import indices, stages
from halogen_build.autoschedule.bodies import Access, Body, Region, distinct, innermost_in_memory
from halogen_build.autoschedule.choices import Choices
from halogen_build.autoschedule.existing import is_bounded, is_observed
from halogen_build.autoschedule.indices import Index, length
from halogen_build.autoschedule.machine import MOST_CHANNELS, Machine
from halogen_build.autoschedule.nodes import Node, Origin, Stage
from halogen_build.autoschedule.stages import load_cycles, stride_of, times_for_each_point
from halogen_build.pipeline.function import Function
from halogen_build.pipeline.parameter import Parameter

# Lowering turns a reduction of so few constant steps into one expression.
_MOST_UNROLLED_STEPS = 64
_FEWEST_STEPS_FOR_A_PANEL = 16
# A longer stage takes LLVM too long, whatever it would save.
_MOST_READS = 160
_MOST_WORK = 4000
_LEAST_SIDE_TO_TURN = 16

Uses = dict[Stage, list[Access]]


class Inliner:
    def __init__(
        self,
        regions: Mapping[Function, Region],
        names: Mapping[Function, str],
        outputs: Sequence[Function],
        machine: Machine,
        choices: Choices,
    ) -> None:
        """`names` has producers first."""
        self._regions, self._names, self._outputs = regions, names, outputs
        self._machine, self._choices = machine, choices
        self._readers: dict[object, dict[Stage, None]] = {}
        self._callers: dict[object, list[Access]] = {}
        self._seen_by_externs: list[object] = []
        for function, region in regions.items():
            self._seen_by_externs += function.extern.arguments if function.extern else ()
            for access in (each for body in region.bodies for each in body.accesses):
                self._callers.setdefault(access.source, []).append(access)
        # The work of each Func with that of the producers that only it reads, at one point.
        self._deep_work: dict[object, float] = {}
        for function in names:
            first = regions[function].bodies[:1]
            sole = [
                a.source for b in first for a in b.accesses if len(self._callers[a.source]) == 1
            ]
            self._deep_work[function] = sum(body.work for body in first) + sum(
                self._deep_work.get(each, 0) for each in sole
            )
        self._nodes: list[Node] = []

    def nodes(self) -> list[Node]:
        """Consumers first."""
        for function in reversed(list(self._names)):
            self._place(function)
        for node in self._nodes:
            for stage in node.stages:
                stage.cycles = stages.point_cycles(stage, self._machine)
        return self._nodes

    def _uses(self, function: Function) -> Uses:
        readers = self._readers.get(function, ())
        found = {s: [a for a in s.accesses.values() if a.source is function] for s in readers}
        return {stage: accesses for stage, accesses in found.items() if accesses}

    def _place(self, function: Function) -> None:
        region, uses = self._regions[function], self._uses(function)
        is_output = function in self._outputs
        is_kept = is_observed(function) or is_bounded(function) or function.extern
        if is_output or is_kept or function in self._seen_by_externs:
            self._store(function, uses).must_be_root = True
        elif not region.can_be_stored:
            self._inline(function, uses)
        elif len(region.bodies) == 1:
            self._place_pure(function, uses)
        elif all(body.is_pointwise for body in region.bodies):
            self._place_reduction(function, uses)
        else:
            if self._is_turned(function, uses) and (host := self._host(function, uses)):
                self._wrap(function, uses, self._natural(function)).host = host
            self._store(function, self._uses(function))

    def _place_pure(self, function: Function, uses: Uses) -> None:
        if self._is_turned(function, uses):
            if not self._host(function, uses):
                self._wrap(function, uses, self._wanted(function, uses))
            uses = self._uses(function)
            self._store(function, uses).host = next(iter(uses))
        elif self._is_worth_packing(function, uses):
            self._wrap(function, uses, self._natural(function)).is_optional = True
            self._inline(function, self._uses(function))
        elif self._is_worth_storing(function, uses):
            self._store(function, uses)
        else:
            for stage, accesses in uses.items() if len(uses) > 1 else ():
                if self._may_clone(function, accesses) and self._is_worth_storing(
                    function, {stage: accesses}, f" for {stage.node.name}"
                ):
                    self._store(function, {stage: accesses}, accesses[0].caller)
            self._inline(function, self._uses(function))

    def _place_reduction(self, function: Function, uses: Uses) -> None:
        region, name = self._regions[function], self._names[function]
        steps = sum(body.steps for body in region.bodies)
        trial = self._new_node(function, self._natural(function))
        if (
            any(each.summed_along or each.strips for each in trial.stages)
            or not trial.stages[0].across
        ):
            self._store(function, uses)
            return
        weight = steps * region.volume
        if self._has_producer_for_each_step(function) and self._choices.decide(
            name, "takes its steps outermost", True, weight
        ):
            self._store(function, uses).stages[-1].has_steps_outside = True
            return
        is_fixed = all(
            body.is_fixed[v.name] for body in region.bodies for v in body.definition.variables
        )
        is_product = steps >= _FEWEST_STEPS_FOR_A_PANEL and stages.has_panel(trial.stages[-1])
        is_short = is_fixed and steps <= _MOST_UNROLLED_STEPS and not is_product
        turned = self._dimension_without_gathers(function)
        if turned is not None and not self._choices.decide(name, "is turned", True, weight):
            turned = None
        is_turned = turned is not None or self._is_turned(function, uses)
        is_inlined = is_short and not is_turned
        if is_inlined:
            is_inlined = self._choices.decide(name, "is inlined", True, weight)
        if not (self._is_read_once(function, uses) if is_inlined else self._host(function, uses)):
            self._wrap(function, uses, self._wanted(function, uses))
            uses = self._uses(function)
        if is_inlined:
            self._inline(function, uses)
        else:
            self._store(function, uses, innermost=turned).host = next(iter(uses))

    # ---- What a Func's readers do with it

    def _natural(self, function: Function) -> int:
        if function in self._outputs:
            return innermost_in_memory(function.output_buffers[0])
        box = self._regions[function].box
        return next((d for d, span in enumerate(box) if length(span) > MOST_CHANNELS), 0)

    def _wanted(self, function: Function, uses: Uses) -> int:
        """The dimension that all of its readers' vectors run along, or else its own choice."""
        natural, box = self._natural(function), self._regions[function].box
        found = set()
        for stage, accesses in uses.items():
            for access in accesses:
                loop, coordinates = stage.vector_loop, access.coordinates
                moving = [d for d, index in enumerate(coordinates) if index.follows(loop)]
                is_step = len(moving) == 1 and coordinates[moving[0]].steps_with(loop)
                found.add(moving[0] if is_step else natural)
        wanted = found.pop() if len(found) == 1 else natural
        is_large = box and min(length(box[wanted]), length(box[natural])) >= _LEAST_SIDE_TO_TURN
        return wanted if is_large else natural

    def _is_turned(self, function: Function, uses: Uses) -> bool:
        if self._wanted(function, uses) == self._natural(function):
            return False
        # A Func that reads its own source the other way round undoes the turn.
        body = self._regions[function].bodies[0]
        along = function.args[self._wanted(function, uses)]
        return not any(stride_of(each, along) == 1 for each in body.accesses)

    def _is_read_once(self, function: Function, uses: Uses) -> bool:
        reads = sum(s.points * times_for_each_point(a, s) for s, some in uses.items() for a in some)
        return reads <= 1.05 * self._regions[function].volume

    def _host(self, function: Function, uses: Uses) -> Stage | None:
        """The one stage that reads it, if a block of that stage reads just a block of it."""
        stage = next(iter(uses))
        is_simple = len(stage.node.stages) == 1 and not stage.node.host and stage.is_vector
        if len(uses) > 1 or not is_simple or not self._is_read_once(function, uses):
            return None
        access, *others = uses[stage]
        moving = [index for index in access.coordinates if not index.is_uniform]
        loops = [name for index in moving for name in index.variables if index.steps_with(name)]
        is_one_to_one = len(set(loops)) == len(moving) == sum(len(i.variables) for i in moving)
        # Lowering must be able to see that the block has a constant size, so no clamp is allowed.
        is_exact = all(index.low == index.high and not index.tag for index in moving) and all(
            index.low == index.high for index in access.coordinates
        )
        return (
            stage if is_one_to_one and is_exact and stage.across in loops and not others else None
        )

    def _is_worth_storing(self, function: Function, uses: Uses, purpose: str = "") -> bool:
        region, machine = self._regions[function], self._machine
        body, work = region.bodies[0], self._deep_work[function]
        inlined = stored = 0.0
        is_too_long = False
        for stage, accesses in uses.items():
            inner = distinct(new for each in accesses for new in _through(function, body, each)[0])
            new = [each for each in inner if each.key not in stage.accesses]
            times = sum(times_for_each_point(each, stage) for each in accesses)
            cycles = stages.arithmetic_cycles(work * times, stage, machine)
            inlined += stage.points * (cycles + sum(load_cycles(e, stage, machine) for e in new))
            stored += stage.points * sum(load_cycles(each, stage, machine) for each in accesses)
            is_too_long |= len(stage.accesses) + len(new) - len(accesses) > _MOST_READS and len(
                new
            ) > len(accesses)
            is_too_long |= bool(work) and stage.work + work * len(accesses) > _MOST_WORK
        trial = self._new_node(function, self._natural(function))
        alone = trial.stages[0]
        alone.work = work
        # Where readers keep in step it will share their tiles, and lowering may still fuse it.
        is_near = len(uses) == 1 or all(
            index.is_uniform or (len(index.slopes) == 1 and abs(index.slopes[0][1]) == 1)
            for accesses in uses.values()
            for each in accesses
            for index in each.coordinates
        )
        trip = machine.traffic(0 if is_near else trial.bytes) * (4 if machine.is_gpu else 1)
        stored += region.volume * (stages.point_cycles(alone, machine) + trip * trial.element_bytes)
        if is_too_long or self._turns_for_a_scan(function, uses):
            return True
        is_close = stored < 4 * inlined and inlined < 4 * stored
        if not is_close or (not work and self._is_read_once(function, uses)):
            return stored < inlined
        name = self._names[function] + purpose
        cheaper, dearer = sorted((stored, inlined))
        return self._choices.decide(name, "is stored", stored < inlined, cheaper**2 / dearer)

    def _turns_for_a_scan(self, function: Function, uses: Uses) -> bool:
        """Then a band of the first scan can be transposed while it is still in the cache."""
        body = self._regions[function].bodies[0]
        is_transposition = any(
            len(each.coordinates) > 1
            and each.coordinates[1].steps_with(function.args[0])
            and each.coordinates[0].steps_with(function.args[1])
            for each in body.accesses
            if len(function.args) > 1
        )
        return is_transposition and any(len(stage.node.stages) > 1 for stage in uses)

    def _is_worth_packing(self, function: Function, uses: Uses) -> bool:
        """An input that each row of a long reduction reads again, in pieces far apart."""
        body = self._regions[function].bodies[0]
        is_input = [type(each.source) for each in body.accesses] == [Parameter] and not body.work
        stage, accesses = next(iter(uses.items()))
        if self._machine.is_gpu or not is_input or len(uses) > 1 or len(accesses) > 1:
            return False
        is_reused = stage.extent(stage.down) >= 32 and not accesses[0].follows(stage.down)
        is_panel = stride_of(accesses[0], stage.across) == 1 and stage.extent(stage.across) > 256
        has_blocks = stage.node.host or stage.node.is_output
        if not (is_reused and is_panel and has_blocks and stage.body.steps >= 32):
            return False
        return any(map(accesses[0].follows, stage.ordered)) and self._choices.decide(
            self._names[function], "is packed", True, stage.points
        )

    def _may_clone(self, function: Function, accesses: list[Access]) -> bool:
        """The clone replaces it in one caller, so that caller must be a stage's own Func."""
        caller = accesses[0].caller
        is_stored = [n.function for n in self._nodes].count(caller) == 1 and any(
            node.function is caller and node.origin is Origin.OWN for node in self._nodes
        )
        is_plain = len(caller.definitions) == 1 and not any(
            each.caller.is_inline_reduction for each in self._callers[function]
        )
        body = self._regions[function].bodies[0]
        sources = [each.source for each in body.accesses if isinstance(each.source, Function)]
        has_no_loops = all(len(source.definitions) == 1 for source in sources)
        return is_stored and is_plain and has_no_loops and all(e.caller is caller for e in accesses)

    def _has_producer_for_each_step(self, function: Function) -> bool:
        """Such as a cost volume, which is better made one plane at a time than kept whole."""
        bodies = self._regions[function].bodies
        if len(bodies) != 2:
            return False
        for access in bodies[1].accesses:
            siblings = self._callers[access.source]
            is_private = all(each.caller is function for each in siblings)
            if is_private and isinstance(access.source, Function):
                dims = [index.variables for index in access.coordinates]
                is_planar = all(frozenset([loop]) in dims for loop in bodies[1].ranges)
                if is_planar and bodies[1].steps > 1 and self._is_stencil(access.source):
                    return True
        return False

    def _is_stencil(self, function: Function) -> bool:
        """Whether it, or what it alone reads, is read at several points."""
        while len(self._callers[function]) == 1 and len(self._regions[function].bodies) == 1:
            sources = [each.source for each in self._regions[function].bodies[0].accesses]
            deeper = [
                s for s in sources if isinstance(s, Function) and len(s.args) == len(function.args)
            ]
            if not deeper:
                return False
            function = deeper[0]
        return True

    def _dimension_without_gathers(self, function: Function) -> int | None:
        """For a reduction that would gather along its rows, but reads whole columns in step."""
        region, natural = self._regions[function], self._natural(function)
        reads = [each for body in region.bodies[1:] for each in body.accesses]
        if self._machine.is_gpu or region.bodies[-1].steps < 3:
            return None
        gathers = [each for each in reads if stride_of(each, function.args[natural]) is None]
        for d, name in enumerate(function.args):
            is_regular = all(
                sum(index.follows(name) for index in each.coordinates)
                == sum(index.steps_with(name) for index in each.coordinates)
                == (each in gathers)
                for each in reads
            )
            is_large = (
                min(length(region.box[d]), length(region.box[natural])) >= _LEAST_SIDE_TO_TURN
            )
            if gathers and d != natural and is_regular and is_large:
                return d
        return None

    # ---- Carrying out a decision

    def _new_node(self, function: Function, innermost: int) -> Node:
        region = self._regions[function]
        node = Node(function, self._names[function], region.box, innermost)
        node.is_output = function in self._outputs
        node.stages = [
            stages.new_stage(node, index, body, self._machine, self._choices)
            for index, body in enumerate(region.bodies)
        ]
        return node

    def _store(
        self,
        function: Function,
        uses: Uses,
        caller: Function | None = None,
        innermost: int | None = None,
    ) -> Node:
        node = self._new_node(function, self._natural(function) if innermost is None else innermost)
        if caller:
            node.origin, node.caller = Origin.CLONE, caller
            node.name += f" for {self._names[caller]}"
        return self._add(node, uses)

    def _wrap(self, function: Function, uses: Uses, innermost: int) -> Node:
        region = self._regions[function]
        node = Node(
            function, f"{self._names[function]} copy", region.box, innermost, Origin.WRAPPER
        )
        first = region.bodies[0]
        read, sizes = Access(function, first.site, function), {t.bytes for t in function.types}
        copy = Body(
            first.definition,
            first.ranges,
            first.site,
            [read],
            [],
            0,
            sizes,
            frozenset(),
            first.is_fixed,
        )
        node.stages = [stages.new_stage(node, 0, copy, self._machine, self._choices)]
        return self._add(node, uses)

    def _add(self, node: Node, uses: Uses) -> Node:
        for stage, accesses in uses.items():
            self._replace(stage, accesses, [each._replace(source=node) for each in accesses])
        node.readers = list(uses)
        for stage in node.stages:
            for access in stage.accesses.values():
                self._readers.setdefault(access.source, {})[stage] = None
        self._nodes.append(node)
        return node

    def _inline(self, function: Function, uses: Uses) -> None:
        for stage, accesses in uses.items():
            reads = []
            for body in self._regions[function].bodies:
                stage.sizes |= body.sizes
                for access in accesses:
                    inner, steps = _through(function, body, access)
                    stage.work += body.work * steps * times_for_each_point(access, stage)
                    reads += inner
            self._replace(stage, accesses, reads)

    def _replace(self, stage: Stage, old: list[Access], new: list[Access]) -> None:
        for access in old:
            del stage.accesses[access.key]
        for access in new:
            stage.accesses[access.key] = access
            self._readers.setdefault(access.source, {})[stage] = None


def _through(function: Function, body: Body, call: Access) -> tuple[list[Access], int]:
    """What a definition reads when it is computed for one call, and the steps that it takes."""
    values: dict[str, Index] = dict(zip(function.args, call.coordinates, strict=True))
    for variable in body.definition.variables:
        values[variable.name] = indices.between(*body.ranges[variable.name])
    steps = body.steps
    repeats = min(call.repeats * steps, math.ldexp(1, 60))
    reads = [
        each._replace(
            coordinates=tuple(indices.substitute(index, values) for index in each.coordinates),
            repeats=repeats,
        )
        for each in body.accesses
    ]
    return reads, steps
