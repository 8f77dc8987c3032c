"""Generators with a mistake in each. A comment marks the line that is responsible."""

import halogen_build as hl

x, y, xi, yi = hl.vars("x y xi yi")


class Filter(hl.Generator):
    image = hl.Input(hl.Int(32), 2)
    output = hl.Output(hl.Int(32), 2)


class Histogram(hl.Generator):
    image = hl.Input(hl.UInt(8), 1)
    output = hl.Output(hl.Int(32), 1)

    def generate(self):
        self.r = hl.RDom([(self.image.dim(0).min(), self.image.dim(0).extent())], "r")
        self.output[x] = 0
        self.output[hl.i32(self.image[self.r.x] / 64)] += 1
        self.output.bound(x, 0, 4).vectorize(x)


class RoundsUp(Filter, name="rounds_up"):
    def generate(self):
        self.output[x, y] = self.image[x, y] + 1
        self.output.parallel(y, 4)
        self.output.vectorize(x, 8, hl.TailStrategy.RoundUp)  # rounds_up


class Bounded(Filter, name="bounded"):
    def generate(self):
        twice = hl.Func()
        twice[x, y] = hl.BoundaryConditions.repeat_edge(self.image)[x, y] * 2
        self.output[x, y] = twice[x, y] + twice[x + 1, y]
        twice.compute_root()
        twice.bound(x, -20, 120)  # bounded


class ReadsMore(Filter, name="reads_more"):
    def generate(self):
        twice = hl.Func()
        twice[x, y] = self.image[x, y] * 2
        self.output[x, y] = twice[x, y] + 1
        twice.compute_root()
        twice.align_bounds(x, 4)  # reads_more


class RareBranch(hl.Generator, name="rare_branch"):
    image = hl.Input(hl.UInt(8), 3)
    shift = hl.Input(hl.UInt(8), estimate=1)
    output = hl.Output(hl.UInt(8), 3)

    def generate(self):
        c = hl.Var("c")
        self.output[x, y, c] = self.image[x, y, c] >> self.shift
        self.image.dim(0).set_stride(hl.Expr())
        branch = self.output.specialize((self.image.dim(0).stride() == 3) & (self.shift == 5))
        branch.split(y, y, yi, 2, hl.TailStrategy.ShiftInwards)  # rare_branch


class RacingSum(hl.Generator, name="racing_sum"):
    image = hl.Input(hl.Float(32), 2)
    total = hl.Output(hl.Float(32), 0)

    def generate(self):
        r = hl.RDom([(self.image.dim(d).min(), self.image.dim(d).extent()) for d in (0, 1)])
        self.total[()] += self.image[r.x, r.y]
        self.total.update().allow_race_conditions().parallel(r.y)  # racing_sum


class RacingThreads(Histogram, name="racing_threads"):
    def schedule(self):
        self.output.update().allow_race_conditions()  # racing_threads
        self.output.update().parallel(self.r.x, 20)


class OutOfOrder(Histogram, name="out_of_order"):
    def generate(self):
        r = hl.RDom([(self.image.dim(0).min(), self.image.dim(0).extent())], "r")
        self.output[x] = 0
        self.output[x] = self.output[x] / 2 + hl.i32(self.image[r.x])
        self.output.update().atomic(override_associativity_test=True)  # out_of_order
        self.output.update().parallel(r.x)


class FalsePromise(Filter, name="false_promise"):
    def generate(self):
        across = self.image.dim(0)
        right = hl.unsafe_promise_clamped(x + 1, across.min(), across.max())  # false_promise
        self.output[x, y] = self.image[right, y]


class Unstable(hl.Generator, name="unstable"):
    """A reciprocal puts 41 / 41 just below 1."""

    value = hl.Input(hl.Float(32), estimate=41.0)
    output = hl.Output(hl.Int(32), 1)

    def generate(self):
        self.output[x] = hl.i32(self.value / 41) * 30
