"""Builds the plan: decides which Funcs have storage, imports their stages and orders them."""

from __future__ import annotations

from halogen_build.algebra.intervals import Interval
from halogen_build.analysis.calls import CallGraph, branches_of
from halogen_build.ir.ops import Op
from halogen_build.ir.statements import LoopStyle
from halogen_build.ir.types import I32
from halogen_build.ir.walk import postorder
from halogen_build.lower.arguments import Arguments
from halogen_build.lower.context import Context
from halogen_build.lower.fixed_reads import FixedReads
from halogen_build.lower.footprints import find_footprints
from halogen_build.lower.growth import require_bounded_growth, too_many_stages
from halogen_build.lower.idle_directives import warn_of_inlined, warn_of_output
from halogen_build.lower.importer import Importer
from halogen_build.lower.joined import order_joined_funcs
from halogen_build.lower.plan import Func, Place, Reduction, Stage, Write
from halogen_build.lower.undefined import remove_undef
from halogen_build.pipeline.function import Definition, Function
from halogen_build.pipeline.parameter import Parameter
from halogen_build.pipeline.program import Program
from halogen_build.pipeline.schedule import Placement, StageSchedule
from halogen_build.support.errors import HalideError
from halogen_build.support.limits import STAGES


class Plan:
    def __init__(self, context: Context, program: Program) -> None:
        self.context = context
        self.program = program
        self.arguments = Arguments(context, program)
        self.fixed_reads = FixedReads(context, self.arguments, program.user_context)
        self.calls = CallGraph(program.outputs)
        # For terms that depend only on parameters. Its effects run on entry.
        self.invariants = Importer(
            context, self.arguments, self.fixed_reads, self.calls, lambda _: None
        )
        self.arguments.apply_constraints(self.invariants.index)
        self._require_elements_of_conditions()
        self._stage_count = 0
        self.funcs: list[Func] = []  # Producers first.
        self.shared: dict[Function, Func] = {}  # All but the private ones.
        for function in self.calls.order:
            _check_wrappers(function, self.calls)
            if function in program.outputs or function.extern or _place_is_given(function):
                self.shared[function] = self._import_func(function)
            else:
                _check_inlined(function)
        self.outputs = [self.shared[function] for function in program.outputs]
        for func in self.outputs:
            warn_of_output(func.function)
            func.buffers = [self.arguments.buffers[each] for each in func.function.output_buffers]
        for func in self.shared.values():
            _place(func)
        self.funcs = order_joined_funcs(self.funcs)
        require_bounded_growth(self)

    def _require_elements_of_conditions(self) -> None:
        """Stages then see the same values as the conditions do, and so simplify under them."""
        conditions = [
            specialization.condition
            for function in self.calls.order
            for definition in function.definitions
            for branch in branches_of(definition.schedule)
            for specialization in branch.specializations
        ]
        for term in postorder(conditions):
            if term.op is Op.READ:
                self.invariants.value(term)

    def _import_func(self, function: Function) -> Func:
        self._stage_count += len(function.definitions)
        if self._stage_count > STAGES:
            raise too_many_stages(function)
        func = Func(function.name, function.types, function)
        func.group = [func]
        for definition in function.definitions:
            func.stages.append(self._import_stage(func, definition))
        for argument in function.extern.arguments if function.extern else ():
            if isinstance(argument, Function):
                func.extern_arguments.append(self._extern_input(function, argument))
            elif isinstance(argument, Parameter):
                func.extern_arguments.append(self.arguments.buffer(argument))
            else:
                func.extern_arguments.append(self.invariants.value(argument))
        self.funcs.append(func)
        return func

    def _extern_input(self, extern: Function, argument: Function) -> Func:
        argument = self.calls.resolve(extern, argument)
        if argument not in self.shared:
            raise HalideError(
                f"{argument.name} is inlined, but the extern Func {extern.name} needs it "
                "in memory.",
                argument.location,
                f"Call {argument.name}.compute_root(), or compute_at.",
            )
        self.shared[argument].is_seen_by_extern = True
        return self.shared[argument]

    def _import_stage(self, func: Func, definition: Definition) -> Stage:
        graph, invariant = self.context.graph, self.invariants.index
        site = definition.assignments[0].site
        # rfactor may leave a Var at a second position too.
        args = func.function.args
        pure = {d: args[d] for d, t in enumerate(site) if t.op is Op.VAR and t.payload == args[d]}
        reductions = [
            Reduction(each.name, invariant(each.min), graph.max(invariant(each.extent), 0))
            for each in definition.variables
        ]
        names = [*pure.values(), *(each.name for each in reductions)]
        variables = {name: graph.symbol(graph.new_symbol(name)) for name in names}
        schedule, location = definition.schedule, definition.location
        stage = Stage(
            func, len(func.stages), schedule, location, variables, pure, reductions, graph.true
        )
        self._import_values(stage, definition)
        has_undef = remove_undef(graph, stage)
        find_footprints(self.context, stage)
        if len(func.function.definitions) == 1 and not has_undef:
            self._bound_values(stage)
        return stage

    def _import_values(self, stage: Stage, definition: Definition) -> None:
        graph, func = self.context.graph, stage.func
        private = {func.function: func}

        def storage_for(function: Function) -> Func | None:
            if function not in private and function not in self.shared and _has_loops(function):
                private[function] = self._import_func(function)
                private[function].is_private = True
                stage.private_funcs.append(private[function])
            return private.get(function) or self.shared.get(function)

        is_on_gpu = self._is_on_gpu(func.function, stage.schedule)
        importer = Importer(
            self.context, self.arguments, self.fixed_reads, self.calls, storage_for, is_on_gpu
        )
        variables = {name: graph.cast(I32, symbol) for name, symbol in stage.variables.items()}
        stage.predicate = graph.all(
            importer.values(definition.predicates, variables, func.function)
        )
        for site, values in definition.assignments:
            nodes = importer.values([*site, *values], variables, func.function)
            coordinates = tuple(map(self.context.coordinates.index_of, nodes[: len(site)]))
            stage.writes += [Write(coordinates, *each) for each in enumerate(nodes[len(site) :])]
        stage.effects = importer.effects()
        if record := self.context.record:
            record.inlined[stage] = importer.inlined()

    def _is_on_gpu(self, function: Function, schedule: StageSchedule) -> bool:
        """Whether a stage's floats may be fused whatever the CPU has. It decides nothing else."""
        if not self.context.target.has_gpu_feature():
            return False
        around = [function]
        for each in around:
            owner = each.schedule.compute and each.schedule.compute.level.function
            callers = [f for f, callees in self.calls.callees.items() if each in callees]
            is_inlined = each not in self.program.outputs and not _place_is_given(each)
            around += [f for f in (callers if is_inlined else [owner]) if f and f not in around]
        schedules = [schedule, *(d.schedule for each in around[1:] for d in each.definitions)]
        return any(loop.style.is_on_gpu for each in schedules for loop in each.loops)

    def _bound_values(self, stage: Stage) -> None:
        """Records what is known of a pure Func's values, for those who use them as subscripts."""
        anywhere = self.context.intervals(
            dict.fromkeys(stage.variables.values(), Interval(None, None))
        )
        for _, index, value in stage.writes:
            if value.type.is_integer:
                stage.func.ranges[index] = value.low, value.high
            stage.func.intervals[index] = anywhere.of(value)


def _has_loops(function: Function) -> bool:
    """Whether a Func is more than an expression that can be pasted into its callers."""
    first, *updates = function.definitions
    return bool(updates or first.schedule.specializations)


def _place_is_given(function: Function) -> bool:
    compute = function.schedule.compute
    return compute is not None and not _checked(function, compute).level.is_inlined


def _checked(function: Function, placement: Placement) -> Placement:
    if not placement.level.is_set:
        raise HalideError(
            f"{function.name} is placed at a LoopLevel that was never set.",
            placement.location,
            "Call set() on the LoopLevel before compiling.",
        )
    return placement


def _place(func: Func) -> None:
    schedule = func.function.schedule
    places: list[Place | None] = []
    for placement in (schedule.compute, schedule.store, schedule.hoist):
        if placement is None or (level := _checked(func.function, placement).level).is_inlined:
            places.append(places[-1] if places else None)
            continue
        places.append(Place(level.function, level.loop, level.stage) if level.function else None)
        if func.buffers and not level.is_root:
            raise HalideError(
                f"{func.name} is an output, so it cannot be computed or stored at {places[-1]}.",
                placement.location,
                "An output is computed at the root, into the caller's buffer.",
            )
    func.compute, func.store, func.hoist = places


def _check_inlined(function: Function) -> None:
    """Refuses directives that can have no effect, because the Func has no storage or loops."""
    schedule, name = function.schedule, function.name
    hint = f"Call {name}.compute_root() or compute_at as well."
    for placement, directive in ((schedule.store, "store_at"), (schedule.hoist, "hoist_storage")):
        if placement and not placement.level.is_inlined:
            raise HalideError(
                f"{name} is inlined, so {directive} cannot apply.", placement.location, hint
            )
    if schedule.is_memoized:
        raise HalideError(
            f"{name} is inlined, so it cannot be memoized.", schedule.memoize_location, hint
        )
    if schedule.is_async or schedule.ring_buffer:
        raise HalideError(
            f"{name} is inlined, so it cannot run beside its consumers.",
            schedule.async_location,
            hint,
        )
    stage = function.definitions[0].schedule
    if stage.compute_with:
        raise HalideError(
            f"{name} is inlined, so compute_with cannot apply.", stage.compute_with.location, hint
        )
    if _has_loops(function):
        return
    for loop in stage.loops:
        if loop.style is not LoopStyle.SERIAL:
            variable = loop.name.removesuffix(".lanes").removesuffix(".copies")
            message = (
                f"{name} is inlined, so it has no loop over {variable} to make {loop.style.value}."
            )
            raise HalideError(message, loop.location, hint)
    warn_of_inlined(function)


def _check_wrappers(function: Function, calls: CallGraph) -> None:
    for consumer, wrapper in function.schedule.wrappers.items():
        if (
            consumer in calls.callees
            and wrapper not in calls.callees
            and not wrapper.schedule.wrappers
        ):
            raise HalideError(
                f"{consumer.name} does not call {function.name} directly, "
                f"so it cannot use {wrapper.name}.",
                wrapper.location,
                f"Give in_ or clone_in the Func whose definition reads {function.name}.",
            )
