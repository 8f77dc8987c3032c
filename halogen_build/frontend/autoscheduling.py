"""Applies the autoscheduler's schedule, or one that was saved, by running it as Python."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, TypeVar

from halogen_build.analysis.calls import reachable_functions, used_parameters
from halogen_build.autoschedule.existing import has_estimates, is_bounded, is_observed, is_scheduled
from halogen_build.frontend.func import Func
from halogen_build.frontend.image_param import OutputImageParam
from halogen_build.pipeline.function import Function
from halogen_build.pipeline.program import UNSAVED_SCHEDULE
from halogen_build.support.errors import HalideError, Location, suggest_spelling, user_error
from halogen_build.support.target import Target, TargetFeature

Value = TypeVar("Value")

OURS = "Halogen"
USUAL_PARALLELISM = 8
_HALIDES = ("Adams2019", "Anderson2021", "Li2018", "Mullapudi2016")
_ENDING = ".schedule.py"
_OPTIONS = ("parallelism", "schedule")


@cache
def notice(text: str) -> None:
    """Each is shown once, however many targets a library has."""
    print(f"note: {text}", file=sys.stderr)


def has_only_estimates(outputs: Sequence[Function]) -> bool:
    """Whether to autoschedule a generator that has not asked for it."""
    checks = is_scheduled, is_bounded, is_observed
    if not has_estimates(outputs) or any(map(is_scheduled, outputs)):
        return False
    return not any(check(each) for each in reachable_functions(outputs) for check in checks)


def autoschedule(
    outputs: Sequence[Function], target: Target, name: str, options: Mapping[str, str]
) -> str:
    """Returns the source of the schedule, or nothing if the pipeline keeps its own."""
    check_request(name, options)
    parallelism = parallelism_of(options)
    if "schedule" in options:
        require_unscheduled(outputs, f"{options['schedule']} cannot be applied")
        path = saved_schedule(options["schedule"], target) or options["schedule"]
        source = _read(path)
        apply_schedule(outputs, source, os.path.abspath(path))
        return source
    if scheduled := _first_scheduled(outputs):
        notice(f"{scheduled.name} is scheduled by hand, so the autoscheduler changes nothing.")
        return ""

    from halogen_build.autoschedule.search import write_schedule

    source = write_schedule(outputs, target, parallelism)
    apply_schedule(outputs, source)
    return source


def _first_scheduled(outputs: Sequence[Function]) -> Function | None:
    return next(filter(is_scheduled, reachable_functions(outputs)), None)


def require_unscheduled(outputs: Sequence[Function], consequence: str) -> None:
    if scheduled := _first_scheduled(outputs):
        raise HalideError(
            f"{scheduled.name} is scheduled already, so {consequence}.",
            scheduled.location,
            "In a generator, leave the schedule out when self.using_autoscheduler() is true.",
        )


def check_request(name: str, options: Mapping[str, str]) -> None:
    unknown = [key for key in options if key not in _OPTIONS]
    if name in _HALIDES:
        dropped = f", without {', '.join(unknown)}" if unknown else ""
        notice(f"Halogen's autoscheduler stands in for {name}{dropped}.")
    elif name != OURS:
        spelling = suggest_spelling(name, [OURS, "none", *_HALIDES])
        raise user_error(f'There is no autoscheduler named "{name}".', spelling or f"Use {OURS}.")
    elif unknown:
        hint = suggest_spelling(unknown[0], _OPTIONS) or f"It has {' and '.join(_OPTIONS)}."
        raise user_error(f"The autoscheduler has no option named {unknown[0]}.", hint)


def parallelism_of(options: Mapping[str, str]) -> int:
    text = options.get("parallelism", str(USUAL_PARALLELISM))
    if not text.isdecimal() or len(text) > 9 or not int(text):
        raise user_error(f'autoscheduler.parallelism is a number of threads, not "{text}".')
    return int(text)


def saved_schedule(path: str, target: Target) -> str | None:
    """That file, or else the target's own: a build for several writes NAME-TARGET.schedule.py."""
    if os.path.exists(path) or not path.isprintable():
        return path
    import glob

    stem = path.removesuffix(_ENDING) + "-"
    for found in sorted(glob.glob(f"{glob.escape(stem)}*{_ENDING}")):
        label = found[len(stem) : -len(_ENDING)]
        if Target.validate_target_string(label) and _code_of(Target(label)) == _code_of(target):
            return found
    return None


def _code_of(target: Target) -> Target:
    return target.without_feature(TargetFeature.NoRuntime)


def _read(path: str) -> str:
    try:
        with open(path, encoding="utf-8-sig") as file:
            return file.read()
    except OSError as error:
        raise user_error(f"Cannot read the schedule {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise user_error(f"The schedule {path} is not UTF-8.") from None
    except ValueError:
        raise user_error(f"{path!r} cannot be the path of a schedule.") from None


class _Named(dict[str, Value]):
    def __missing__(self, name: str) -> Value:
        hint = suggest_spelling(name, self) or f"The names are {', '.join(self)}."
        raise user_error(f'The pipeline has nothing of that kind named "{name}".', hint)


def apply_schedule(outputs: Sequence[Function], source: str, path: str = UNSAVED_SCHEDULE) -> None:
    from halogen_build.autoschedule.identity import algorithm_digest, unique_names

    functions = reachable_functions(outputs)
    module: dict[str, Any] = {"__name__": "schedule", "__file__": path}
    exec(compile(source, path, "exec", dont_inherit=True), module)
    if "ALGORITHM" not in module or not callable(module.get("schedule")):
        raise HalideError(
            f"{path} is not a saved schedule, which defines ALGORITHM and schedule(funcs, images).",
            hint="Write one with -e schedule or halogen tune.",
        )
    if module["ALGORITHM"] != (digest := algorithm_digest(functions, outputs)):
        lines = enumerate(source.splitlines(), 1)
        line = next((number for number, text in lines if text.startswith("ALGORITHM")), 1)
        raise HalideError(
            "This schedule was written for other definitions than the pipeline has now.",
            Location(path, line),
            "Write it again with -e schedule or halogen tune. If you have checked that it still "
            f'suits them, set ALGORITHM = "{digest}".',
        )
    funcs = {name: Func.wrap(function) for function, name in unique_names(functions).items()}
    buffers = [each for each in used_parameters(outputs, []) if each.dims is not None]
    images = {each.name: OutputImageParam(each) for each in buffers if not each.is_output}
    module["schedule"](_Named(funcs), _Named(images))
