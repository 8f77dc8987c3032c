"""Every operation on values, with its exact meaning. No operation has undefined results."""

from enum import IntEnum, auto

# Lowering puts this before the name of a MATH operation that is under strict_float.
STRICT_MATH = "strict_"
# The INSTRUCTION that gives the same bits as a vector with another number of lanes.
BITCAST = "bitcast"
# The INSTRUCTION that gives its operand, and that LLVM does not see through.
FENCE = "arithmetic.fence"


class Op(IntEnum):
    """Unless a comment says otherwise, the operands and the result share one type."""

    CONST = auto()  # Payload: an int (0 or 1 for a bool) or a float, exact in the type.
    STRING = auto()  # Payload: the text. Its type is handle.
    UNDEF = auto()  # Storing a value that depends on this stores nothing.

    # Integer to integer keeps the low bits, into bool too. Float to integer truncates and
    # saturates, and NaN gives 0. Anything to float rounds once, to nearest even.
    CAST = auto()
    REINTERPRET = auto()  # The same bits, as another type of the same width.

    ADD = auto()  # Integers wrap.
    SUB = auto()
    MUL = auto()
    DIV = auto()  # Integers: Euclidean, and 0 for a divisor of 0.
    MOD = auto()  # Integers: Euclidean, and 0 for a divisor of 0. Floats: a - b * floor(a / b).
    DIV_TO_ZERO = auto()  # Integers only: as in C, but 0 for a divisor of 0, and it wraps.
    MOD_TO_ZERO = auto()
    MIN = auto()  # a if a < b else b, so a NaN on either side gives b.
    MAX = auto()  # a if a > b else b.
    ABS = auto()  # Of a float, or of a signed integer as the unsigned type of its width.
    ABSD = auto()  # Integers only: the distance between two, as the unsigned type of their width.
    SATURATING_ADD = auto()
    SATURATING_SUB = auto()

    EQ = auto()  # Comparisons give a bool. With a NaN, only NE holds.
    NE = auto()
    LT = auto()
    LE = auto()
    SELECT = auto()  # (bool, value if true, value if false). Both values may be evaluated.

    AND = auto()  # Bitwise, and so logical on bools.
    OR = auto()
    XOR = auto()
    NOT = auto()
    SHL = auto()  # The count is read as unsigned. From the type's width up, all bits shift out.
    SHR = auto()  # Signed values keep their sign.
    POPCOUNT = auto()
    LEADING_ZEROS = auto()  # Of 0, the width.
    TRAILING_ZEROS = auto()

    SQRT = auto()
    FLOOR = auto()
    CEIL = auto()
    ROUND = auto()  # Ties go to even.
    TRUNC = auto()
    MATH = auto()  # Payload: the name of a float function, such as "exp", "atan2" or "fast_log".

    LIKELY = auto()  # Its operand, marked as the common case of a select, min or max.
    PROMISE_CLAMPED = auto()  # (value, low, high): the value, which the user says is in range.

    # Only in what users write (pipeline.term.Term).
    VAR = auto()  # Payload: the Var's name.
    RVAR = auto()  # Payload: a ReductionVariable.
    PARAM = auto()  # Payload: a scalar Parameter.
    SHAPE = auto()  # Payload: (buffer Parameter, "min" or "extent" or "stride", dimension).
    CALL = auto()  # Payload: (Function, tuple index). Operands: int32 coordinates.
    READ = auto()  # Payload: a buffer Parameter. Operands: int32 coordinates.
    STRICT = auto()  # Its operand, computed with no fused multiply-add and no reciprocal.
    REQUIRE = auto()  # (bool, value, message parts...): the value, or the pipeline fails.
    PRINT = auto()  # As REQUIRE, but it prints the parts if the bool holds, and never fails.
    MEMOIZE_TAG = auto()  # (value, keys...): the value, cached by the keys instead of its inputs.
    TARGET = auto()  # Payload: a TargetQuery.

    # Only until a definition is made, which expands them.
    RANDOM = auto()  # Payload: the number of the call. Operand: an optional seed.
    BUNDLE = auto()  # gather and scatter: one operand for each assignment of an update.

    # Only in lowered code (ir.node.Node).
    SYMBOL = auto()  # Payload: a Symbol.
    SUM = auto()  # Of type index. Payload: (a coefficient for each operand, a constant).
    WITHIN = auto()  # Its operand. Payload: a range that it is in, though its own parts may wrap.
    FMA = auto()  # a * b + c, rounded once.
    ACCESS = auto()  # Payload: (Source, tuple index). Operands: coordinates. Becomes a LOAD.
    # In a vectorized loop: (value, its vector of the last iteration). Payload: how many lanes ago.
    DELAY = auto()
    PLACE = auto()  # Where its operand, an ACCESS, would read. Becomes an ADDRESS.
    LOAD = auto()  # Payload: a Storage. Operands: (offset, optional mask). Lanes are adjacent.
    STRIDED = auto()  # As LOAD, with the payload (Storage, the distance between lanes).
    # With several lanes for each offset, it reads that many adjacent elements at each.
    GATHER = auto()  # Payload: a Storage. Operands: (offset, offset of each lane, optional mask).
    ADDRESS = auto()  # Payload: a Storage. Operand: an offset. Its type is handle.
    FIELD = auto()  # Payload: a number of bytes. What memory holds that far past a handle.
    WORDS = auto()  # For a Call: the address of a copy of its operands, each widened to 64 bits.
    BROADCAST = auto()  # A scalar in every lane.
    LANES = auto()  # Payload: the constant in each lane.
    FIRST_LANES = auto()  # A mask: true in the lanes below its operand, an index.
    # Payload: for each lane, its position among the lanes of all the operands, or None for any.
    SHUFFLE = auto()
    PERMUTE = auto()  # (positions, vectors...): a shuffle whose positions are known at run time.
    # Payload: the Op that combines the operand's lanes into a scalar. A sum of integers may give a
    # vector instead, whose lanes add up to the same.
    REDUCE = auto()
    INSTRUCTION = auto()  # Payload: the name of one of LLVM's pure intrinsics, or see above.


COMPARISONS = frozenset((Op.EQ, Op.NE, Op.LT, Op.LE))

# The operations that are printed between their operands.
INFIX = {
    Op.ADD: "+",
    Op.SUB: "-",
    Op.MUL: "*",
    Op.DIV: "/",
    Op.MOD: "%",
    Op.EQ: "==",
    Op.NE: "!=",
    Op.LT: "<",
    Op.LE: "<=",
    Op.AND: "&",
    Op.OR: "|",
    Op.XOR: "^",
    Op.SHL: "<<",
    Op.SHR: ">>",
}
