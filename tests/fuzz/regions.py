"""Plain interval arithmetic on the unscheduled pipeline: the most that any schedule may ask for.

A box is a list of (first, last) pairs, one for each dimension.
"""

import math
import operator

from halogen_build.analysis.calls import reachable_functions
from halogen_build.ir.ops import Op
from halogen_build.ir.walk import postorder

_AT_CORNERS = {
    Op.ADD: operator.add,
    Op.SUB: operator.sub,
    Op.MUL: operator.mul,
    Op.MIN: min,
    Op.MAX: max,
}


def box_of(region):
    """An empty range counts as its first coordinate."""
    return [(low, low + max(extent, 1) - 1) for low, extent in region]


def region_of(box):
    return [(first, last - first + 1) for first, last in box]


def union(box, other):
    return [(min(a[0], b[0]), max(a[1], b[1])) for a, b in zip(box, other, strict=True)]


def needed_boxes(outputs, regions, known):
    """The box of each Func and image. `known` has a number or a region for each input's name."""
    boxes = dict(zip(outputs, map(box_of, regions), strict=True))

    def include(source, box):
        boxes[source] = union(boxes.get(source, box), box)

    for function in reversed(reachable_functions(outputs)):
        # The first pass finds all that the updates touch, and the second reads over all of that.
        for definition in function.definitions[::-1] * 2:
            variables = dict(zip(function.args, boxes[function], strict=True))
            for variable in definition.variables:
                bounds = _intervals([variable.min, variable.extent], {}, known)
                (variables[variable],) = box_of(
                    [(bounds[variable.min][0], bounds[variable.extent][0])]
                )
            intervals = _intervals(definition.terms(), variables, known)
            for assignment in definition.assignments:
                include(function, [intervals[term] for term in assignment.site])
            for term in intervals:
                if term.op in (Op.CALL, Op.READ):
                    source = term.payload[0] if term.op is Op.CALL else term.payload
                    include(source, [intervals[arg] for arg in term.args])
    return boxes


def _intervals(terms, variables, known):
    intervals = {}
    for term in postorder(terms):
        operands = [intervals[arg] for arg in term.args]
        if not term.type.is_integer:
            intervals[term] = _float_interval(term, operands)
            continue
        whole = (term.type.min, term.type.max)
        found = _interval(term, operands, variables, known)
        intervals[term] = found if found and whole[0] <= found[0] <= found[1] <= whole[1] else whole
    return intervals


def _float_interval(term, operands):
    """Only for the operations of a resampled coordinate."""
    if term.op is Op.CONST:
        return term.payload, term.payload
    if None in operands or term.op not in (Op.CAST, Op.FLOOR, Op.ADD, Op.MUL):
        return None
    if term.op in _AT_CORNERS:
        return _at_corners(term.op, *operands)
    return tuple(map(math.floor if term.op is Op.FLOOR else float, operands[0]))


def _at_corners(op, a, b):
    corners = [_AT_CORNERS[op](first, second) for first in a for second in b]
    return min(corners), max(corners)


def _interval(term, operands, variables, known):
    if term.type.bits != 32 and term.op in (Op.CAST, Op.ADD, Op.SUB, Op.MUL):
        return None  # Only for 32 bits does a pipeline ask, as it runs, whether a value wraps.
    match term.op:
        case Op.CONST:
            return term.payload, term.payload
        case Op.VAR | Op.RVAR:
            return variables[term.payload]
        case Op.PARAM:
            return (known[term.payload.name],) * 2
        case Op.SHAPE:
            image, part, dimension = term.payload
            return (known[image.name][dimension][part == "extent"],) * 2
        case Op.LIKELY | Op.CAST if term.args[0].type.is_integer:
            return operands[0]
        case Op.CAST if operands[0]:
            return tuple(map(math.trunc, operands[0]))
        case Op.SELECT:
            return union(operands[1:2], operands[2:])[0]
        case Op.DIV if operands[1][0] == operands[1][1] > 0:
            return tuple(end // operands[1][0] for end in operands[0])
        case Op.MOD if operands[1][0] > 0:
            return 0, operands[1][1] - 1
        case Op.AND if operands[1][0] >= 0:
            return 0, operands[1][1]
        case op if op in _AT_CORNERS:
            return _at_corners(op, *operands)
    return None
