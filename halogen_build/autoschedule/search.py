"""The search, from an unscheduled pipeline to the text of its schedule. It runs no code."""

from __future__ import annotations

from collections.abc import Sequence

from halogen_build.analysis.calls import algorithm_terms, reachable_functions
from halogen_build.autoschedule.blocks import plan_blocks
from halogen_build.autoschedule.bodies import find_regions
from halogen_build.autoschedule.choices import Choices
from halogen_build.autoschedule.cpu import CpuWriter
from halogen_build.autoschedule.estimates import Estimates
from halogen_build.autoschedule.existing import is_observed
from halogen_build.autoschedule.gpu import GpuWriter
from halogen_build.autoschedule.grouping import find_groups
from halogen_build.autoschedule.identity import algorithm_digest, unique_names
from halogen_build.autoschedule.inlining import Inliner
from halogen_build.autoschedule.machine import Machine
from halogen_build.autoschedule.nodes import Origin
from halogen_build.autoschedule.script import Script
from halogen_build.ir.ops import Op
from halogen_build.ir.walk import postorder
from halogen_build.pipeline.function import Function
from halogen_build.support.target import Target


def write_schedule(
    outputs: Sequence[Function],
    target: Target,
    parallelism: int,
    choices: Choices | None = None,
    is_plain: bool = False,
) -> str:
    """A plain schedule only puts the stored Funcs at the root, as a check on the others."""
    choices = choices or Choices()
    functions = reachable_functions(outputs)
    names = unique_names(functions)
    is_gpu = target.has_gpu_feature() and not any(map(_needs_the_cpu, functions))
    machine = Machine.of(target, parallelism, is_gpu)
    regions = find_regions(functions, outputs, Estimates(target))
    nodes = Inliner(regions, names, outputs, machine, choices).nodes()
    script = Script(names)
    writer = (GpuWriter if is_gpu else CpuWriter)(script, machine, choices)
    if is_plain:
        for node in nodes:
            if node.origin is not Origin.CLONE and not node.host and not node.is_output:
                script.call(script.func(node.function), "compute_root")
    else:
        for node in nodes:
            if node.function.extern and not node.is_output:
                script.call(script.func(node.function), "compute_root")
        plan_blocks(nodes, machine, choices)
        for group in find_groups(nodes, machine, choices):
            writer.write(group)
    threads = "" if is_gpu else f", on {parallelism} thread{'s' * (parallelism > 1)}"
    return script.source(f"For {target}{threads}.", algorithm_digest(functions, outputs))


def _needs_the_cpu(function: Function) -> bool:
    terms = postorder(algorithm_terms(function))
    return is_observed(function) or any(term.op is Op.PRINT for term in terms)
