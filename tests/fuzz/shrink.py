"""Makes a failing case smaller, for as long as it fails in the same way."""

import ast
import re
from dataclasses import replace

from tests.fuzz.isolation import Runner

_MOST_TRIALS = 400


def shrink(case, outcome):
    """The smallest case found, and its outcome."""
    with Runner() as runner:
        return _shrink(runner, case, outcome)


def _shrink(runner, case, outcome):
    tried, before = {case.script()}, None
    while before is not case:
        before = case
        for simplify in (
            _unoptimized,
            _fewer_runs,
            _fewer_directives,
            _fewer_definitions,
            _simpler_values,
            _smaller_sizes,
        ):
            position = 0
            while position < len(candidates := list(simplify(case))) and len(tried) < _MOST_TRIALS:
                candidate = _without_unused(candidates[position])
                if (script := candidate.script()) not in tried:
                    tried.add(script)
                    result = runner.run(candidate, seconds=10)
                    if result[:2] == outcome[:2]:
                        case, outcome = candidate, result
                        continue
                position += 1
    return case, outcome


def _mentions(line, name):
    return re.search(rf"\b{name}\b", line)


def _without_unused(case):
    """Drops the Funcs and RDoms that nothing reads any more."""
    lines = case.algorithm
    for line in reversed(case.algorithm):
        name = re.match(r"\w+", line)[0]
        others = [each for each in lines if re.match(r"\w+", each)[0] != name]
        if name not in (*case.outputs, *case.images) and not any(
            _mentions(o, name) for o in others
        ):
            schedule = [each for each in case.schedule if not _mentions(each, name)]
            lines, case = others, replace(case, algorithm=others, schedule=schedule)
    return case


def _unoptimized(case):
    yield replace(case, is_optimized=False)


def _fewer_runs(case):
    if len(case.runs) > 1:
        yield from (replace(case, runs=[run]) for run in reversed(case.runs))


def _fewer_directives(case):
    owners = dict.fromkeys(re.match(r"\w+", line)[0] for line in case.schedule if "=" not in line)
    for owner in reversed(owners):
        yield replace(case, schedule=[s for s in case.schedule if not s.startswith(f"{owner}.")])
    for at, line in reversed(list(enumerate(case.schedule))):
        yield replace(case, schedule=case.schedule[:at] + case.schedule[at + 1 :])
        if "TailStrategy" in line:
            plain = re.sub(r", hl\.TailStrategy\.\w+", "", line)
            yield replace(case, schedule=[*case.schedule[:at], plain, *case.schedule[at + 1 :]])


def _fewer_definitions(case):
    for at in range(len(case.outputs) * (len(case.outputs) > 1)):
        runs = [run._replace(outputs=run.outputs[at : at + 1]) for run in case.runs]
        yield replace(case, outputs=case.outputs[at : at + 1], runs=runs)
    for name in re.findall(r"(\w+) = hl\.Func", "\n".join(case.algorithm)):
        if len(case.outputs) == 1 and name != case.outputs[0]:
            placed = rf"{name}\.(compute_|store_|hoist_|fold_|async_)"
            schedule = [line for line in case.schedule if not re.match(placed, line)]
            yield replace(case, outputs=[name], schedule=schedule)
    for at, line in enumerate(case.algorithm):
        name = re.match(r"\w+", line)[0]
        is_update = line.startswith(f"{name}[") and not case.algorithm[at - 1].startswith(
            f"{name} ="
        )
        if is_update or line.startswith(f"{name}."):
            yield replace(case, algorithm=case.algorithm[:at] + case.algorithm[at + 1 :])


def _simpler_values(case):
    """Replaces an operation by one of its operands."""
    for at, line in enumerate(case.algorithm):
        if not re.match(r"\w+\[", line):
            continue
        for node in ast.walk(ast.parse(line).body[0].value):
            operands = []
            if isinstance(node, ast.BinOp):
                operands = [node.left, node.right]
            elif isinstance(node, ast.Call):
                operands = getattr(node.args[-1], "elts", node.args) if node.args else []
            for operand in operands:
                if isinstance(operand, ast.Constant | ast.Compare | ast.UnaryOp):
                    continue
                text = line[operand.col_offset : operand.end_col_offset]
                text = f"({text})" if isinstance(operand, ast.BinOp) else text
                simpler = line[: node.col_offset] + text + line[node.end_col_offset :]
                lines = [
                    *case.algorithm[:at],
                    ast.unparse(ast.parse(simpler)),
                    *case.algorithm[at + 1 :],
                ]
                yield replace(case, algorithm=lines)


def _smaller_sizes(case):
    run = case.runs[0]
    for which, region in enumerate(run.outputs):
        for dimension, (low, extent) in enumerate(region):
            for smaller in ((0, extent), (low, min(extent, 1)), (low, (extent + 1) // 2)):
                outputs = [list(each) for each in run.outputs]
                outputs[which][dimension] = smaller
                yield replace(case, runs=[run._replace(outputs=outputs)])
