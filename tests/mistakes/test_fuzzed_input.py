"""Damaged targets, params and manifests give a result or a HalideError, and nothing else."""

import enum
import json
import random
from collections import Counter

import pytest

import halogen_build as hl
from halogen_build.cli.plan import Request, plan
from halogen_build.frontend.generator_file import build_program
from halogen_build.support.errors import InternalError
from halogen_build.support.target import PLATFORMS, parse_targets
from halogen_build.support.target_features import IMPLEMENTED_FEATURES
from halogen_build.toolchain.kinds import parse_kinds
from halogen_build.toolchain.outputs import require_one_interface
from tests.mistakes.test_commands import MANIFEST

ODD_TEXT = [
    *"-,=.:/\\\"'[]{}#% \t\n\0",
    *("", "::", "é", "²", "٣", "\ufeff", "\udc80", "0", "-1", "65", "1e999", "nan", "0x", "1_0"),
    *(
        "9" * 5000,
        "0x" + "f" * 5000,
        str(2**31),
        str(2**64),
        "[" * 1000,
        "true",
        "host",
        "none",
        "1979-05-27",
    ),
]


def damaged(text, rng):
    for _ in range(rng.randint(0, 2)):
        start = rng.randint(0, len(text))
        end = start + rng.choice([0, 0, 1, 3, 12])
        text = text[:start] + rng.choice([*ODD_TEXT, text[start:end] * 2]) + text[end:]
    return text


def tally(attempt, draw, count):
    """Both outcomes must be common, or the inputs reach too little."""
    rng, outcomes = random.Random(8), Counter()
    for _ in range(count):
        given = draw(rng)
        try:
            attempt(given)
            outcomes["accepted"] += 1
        except hl.HalideError as error:
            assert error.message and not isinstance(error, InternalError), ascii(given)[:500]
            outcomes["refused"] += 1
        except Exception as error:
            pytest.fail(f"{error!r:.300} from {given!a:.500}")
    assert min(outcomes["accepted"], outcomes["refused"]) > count / 20, outcomes


def test_targets():
    features = sorted(each.value for each in IMPLEMENTED_FEATURES)
    words = [*features, *(each.value for each in (*hl.TargetOS, *hl.TargetProcessorTune))]

    def draw(rng):
        platform = rng.choice(["host", *PLATFORMS])
        targets = (
            [platform, *rng.sample(words, rng.randint(0, 2))] for _ in range(rng.randint(1, 2))
        )
        return damaged(",".join(map("-".join, targets)), rng)

    def attempt(text):
        targets = parse_targets(text)
        require_one_interface(targets)
        assert [hl.Target(str(target)) for target in targets] == targets
        accepted.update(map(str, targets))

    accepted = set()
    tally(attempt, draw, 600)
    x = hl.Var("x")
    f = hl.lambda_func(x, hl.sqrt(x)).vectorize(x, 8)
    for text in sorted(accepted, key=lambda text: (-len(text), text))[:: len(accepted) // 15]:
        f.compile_to_static_library("f", [], "f", hl.Target(text))


def test_kinds():
    kinds = [kind.name for kind in hl.OutputFileType]
    tally(parse_kinds, lambda rng: damaged(",".join(rng.sample(kinds, 2)), rng), 300)


class Everything(hl.Generator):
    flag = hl.GeneratorParam(True)
    count = hl.GeneratorParam(1)
    sigma = hl.GeneratorParam(1.5)
    label = hl.GeneratorParam("a")
    kind = hl.GeneratorParam(hl.UInt(8))
    edge = hl.GeneratorParam(enum.Enum("Edge", "Clamp Mirror").Clamp)
    image = hl.Input(None, None)
    output = hl.Output(None, None)

    def generate(self):
        value = hl.f32(hl.cast(self.kind, self.image[hl._])) * self.sigma + self.count
        self.add_requirement(self.flag, self.label)
        self.output[hl._] = tuple(hl.cast(type, value) for type in self.output.types())
        for each in (self.image, self.output):
            each.set_estimates([(0, 8)] * each.dimensions())


def test_params():
    usual = {
        "flag": "off",
        "count": "0x10",
        "sigma": "1e-3",
        "label": "",
        "kind": "int16",
        "edge": "mirror",
        "image.type": "uint8",
        "image.dim": "1",
        "output.type": "int8,bool",
        "output.dim": "1",
        "autoscheduler": "Halogen",
        "autoscheduler.parallelism": "4",
    }
    keys = [*usual, "autoscheduler.schedule"]

    def draw(rng):
        key = rng.choice(keys)
        value = rng.choice([rng.choice(ODD_TEXT), damaged(usual.get(key, "blur.py"), rng)])
        return usual | {damaged(key, rng) if rng.random() < 0.1 else key: value}

    target = hl.Target("x86-64-linux")
    tally(lambda params: build_program(Everything, target, params, "f"), draw, 600)


def test_manifests(project):
    values = ["1", "true", "[]", "[[]]", "[1]", '[""]', "{}", "[{}]", "{ a = { b = [{}] } }", "inf"]

    def draw(rng):
        lines = MANIFEST.splitlines()
        at = rng.randrange(len(lines))
        key = lines[at].partition("=")[0]
        text = json.dumps(rng.choice(ODD_TEXT))
        value = rng.choice([*values, text, text, text, f"[{text}]", rng.choice(ODD_TEXT)])
        lines[at] = rng.choice([f"{key}= {value}", damaged(lines[at], rng), rng.choice(lines)])
        return "\n".join(lines)

    def attempt(text):
        (project / "halogen.toml").write_bytes(text.encode(errors="surrogateescape"))
        for cell in plan(Request(None, [], [], [], [], None)):
            assert cell.library.isidentifier() and "\0" not in cell.folder + cell.file

    tally(attempt, draw, 500)
