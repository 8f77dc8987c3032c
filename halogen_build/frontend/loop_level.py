"""Places in a loop nest."""

from __future__ import annotations

from typing import TYPE_CHECKING

from halogen_build.frontend.changes import note_change
from halogen_build.frontend.directive_arguments import LoopVar, function_of, loop_name
from halogen_build.frontend.python_errors import WrongTypeError
from halogen_build.pipeline.schedule import Level

if TYPE_CHECKING:
    from halogen_build.frontend.func import Func


class LoopLevel:
    """A loop of a Func. LoopLevel() is a place to be decided later, with set."""

    def __init__(
        self, func: Func | None = None, var: LoopVar | None = None, stage_index: int = -1
    ) -> None:
        if func is None and var is None:
            self.level = Level(is_set=False)
        else:
            stage = None if stage_index < 0 else stage_index
            self.level = Level(function_of(func, "LoopLevel"), loop_name(var, "LoopLevel"), stage)

    @staticmethod
    def inlined() -> LoopLevel:
        return LoopLevel._at(Level())

    @staticmethod
    def root() -> LoopLevel:
        return LoopLevel._at(Level(is_root=True))

    @staticmethod
    def _at(level: Level) -> LoopLevel:
        place = LoopLevel()
        place.level = level
        return place

    def set(self, other: LoopLevel) -> None:
        """Moves this level, and with it every Func that has been placed here."""
        vars(self.level).update(vars(level_of(other, "LoopLevel.set")))
        note_change()

    def stage_index(self) -> int:
        """0 for the pure definition, and -1 for the last stage that has the loop."""
        return -1 if self.level.stage is None else self.level.stage

    def __repr__(self) -> str:
        level = self.level
        if level.function is not None:
            return f"<halide.LoopLevel {level.function.name}.{level.loop}>"
        place = "root" if level.is_root else "inlined" if level.is_set else "undefined"
        return f"<halide.LoopLevel {place}>"


def level_of(place: object, directive: str) -> Level:
    if not isinstance(place, LoopLevel):
        raise WrongTypeError(
            f"{directive}: expected a LoopLevel, or a Func and one of its loops, but got {place!r}."
        )
    return place.level
