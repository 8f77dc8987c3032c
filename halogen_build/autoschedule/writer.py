"""What the templates for every kind of machine share: the Funcs' variables, tiles and layouts."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from halogen_build.autoschedule.blocks import host_loop
from halogen_build.autoschedule.choices import Choices
from halogen_build.autoschedule.grouping import Group
from halogen_build.autoschedule.indices import length
from halogen_build.autoschedule.machine import MOST_CHANNELS, Machine
from halogen_build.autoschedule.nodes import Node, Origin, Stage
from halogen_build.autoschedule.script import Script, Text
from halogen_build.pipeline.parameter import Parameter

_USUAL_UNROLLING = 8


class Writer:
    def __init__(self, script: Script, machine: Machine, choices: Choices) -> None:
        self.script, self.machine, self.choices = script, machine, choices
        self._variables: dict[Node, Text] = {}
        self._roots: set[Node] = set()

    def write(self, group: Group) -> None:
        raise NotImplementedError

    def func(self, node: Node) -> Text:
        if node not in self._variables:
            script, function = self.script, node.function
            if node.origin is Origin.OWN:
                variable = script.func(function)
            elif node.caller:
                variable = script.stand_in(
                    node.name, function, "clone_in", script.func(node.caller)
                )
            else:
                variable = script.stand_in(node.name, function, "in_")
            self._variables[node] = variable
        return self._variables[node]

    def receiver(self, stage: Stage) -> str:
        func = self.func(stage.node)
        return f"{func}.update({stage.index - 1})" if stage.index else func

    def call(self, stage: Stage, directive: str, *arguments: object) -> None:
        self.script.call(self.receiver(stage), directive, *arguments)

    def place(self, func: str, directive: str, stage: Stage, loop: str) -> None:
        owner = self.func(stage.node)
        if len(stage.node.stages) == 1:
            self.script.call(func, directive, owner, loop)
        else:
            level = self.script.expression("hl.LoopLevel", owner, loop, stage.index)
            self.script.call(func, directive, level)

    def begin_root(self, node: Node, comment: str) -> None:
        if node not in self._roots:
            self._roots.add(node)
            self.script.paragraph(comment)
            if not node.is_output:
                self.script.call(self.func(node), "compute_root")
                self.lay_out(node)

    def lay_out(self, node: Node) -> None:
        args = node.function.args
        if node.innermost:
            others = args[: node.innermost]
            self.script.call(self.func(node), "reorder_storage", args[node.innermost], *others)

    def split(self, stage: Stage, loop: str, suffix: str, factor: int) -> str:
        """Returns the inner loop. The outer one keeps the name."""
        inner = self.script.part(loop, suffix)
        self.call(stage, "split", loop, loop, inner, factor)
        return inner

    def cut_tiles(self, group: Group) -> list[str]:
        """Returns the loops over tiles, innermost first. Those in a tile keep their names."""
        stage, loops = group.stage, []
        for loop, size in group.tiling.sizes(stage).items():
            if loop in stage.planes:
                loops.append(loop)
            else:
                loops.append(self.script.part(loop, "o"))
                self.call(stage, "split", loop, loops[-1], loop, size)
        return loops

    def fuse(self, stage: Stage, loops: Sequence[str], name: str) -> str:
        fused = loops[0]
        for number, outer in enumerate(loops[1:], 2):
            inner, fused = (
                fused,
                self.script.loop(name if number == len(loops) else f"{name}{number}"),
            )
            self.call(stage, "fuse", inner, outer, fused)
        return fused

    def reorder(self, stage: Stage, loops: Sequence[str], current: Sequence[str] = ()) -> None:
        if len(loops) > 1 and list(loops) != list(current):
            self.call(stage, "reorder", *loops)

    def unroll_channels(self, stage: Stage) -> None:
        for loop in stage.channels:
            self.call(stage, "unroll", loop, stage.extent(loop))

    def pick(
        self, stage: Stage, topic: str, usual: int, options: Iterable[int], importance: float = 1
    ) -> int:
        weight = stage.points * stage.cycles * importance
        return self.choices.pick(stage.name, topic, usual, options, weight)

    def unroll_steps(self, stage: Stage, receiver: str) -> None:
        """For a reduction with no vectors, where the loop itself is much of the work."""
        loop = stage.ordered[0]
        sizes = [size for size in (1, 2, 4, 8, 16) if size <= stage.extent(loop)]
        usual = max(size for size in sizes if size <= _USUAL_UNROLLING)
        if (size := self.pick(stage, "steps unrolled", usual, sizes)) > 1:
            self.script.call(receiver, "unroll", loop, size)

    def guest_extents(self, guest: Node) -> dict[str, int]:
        """How much of each of its dimensions one block of its host reads."""
        host = guest.host
        assert host and host.block
        sizes = {loop: host.extent(loop) for loop in host.channels}
        sizes |= {host.block.across: host.block.width, host.block.down or "": host.block.height}
        return {name: sizes.get(host_loop(guest, name) or "", 1) for name in guest.function.args}

    def specialize(self, group: Group, receiver: str) -> None:
        """Gives the usual layouts and numbers of channels their own copy of the stage's loops."""
        known = list(self._channel_counts(group))
        loose = self._loose_buffers(group)
        dense = [f"{buffer}.dim(0).stride() == 1" for buffer in loose]
        branches = [known + dense]
        if any(loose.values()):
            branches.append(known + [c for item in loose.items() for c in _interleaved(*item)])
        for conditions in filter(None, branches):
            self.script.line(f"{receiver}.specialize(")
            for position, condition in enumerate(conditions):
                self.script.line(f"    {'& ' * bool(position)}({condition})")
            self.script.line(")")

    def _channel_counts(self, group: Group) -> Iterator[str]:
        stage, node = group.stage, group.stage.node
        for d, name in enumerate(node.function.args if node.is_output else ()):
            if name in stage.channels and not stage.body.is_fixed[name]:
                dim = f"{self.func(node)}.output_buffers()[0].dim({d})"
                yield f"{dim}.min() == {int(node.box[d][0])}"
                yield f"{dim}.extent() == {length(node.box[d])}"

    def _loose_buffers(self, group: Group) -> dict[str, int]:
        """Those that take any layout, each with its channels if it could be interleaved."""
        node, found = group.stage.node, {}
        if not group.stage.vector_loop:
            return {}
        for number, buffer in enumerate(node.function.output_buffers if node.is_output else ()):
            if _is_loose(buffer):
                channels = length(node.box[2]) if len(node.box) == 3 else 0
                found[f"{self.func(node)}.output_buffers()[{number}]"] = channels
        for stage in (group.stage, *(each for member in group.members for each in member.stages)):
            for access in stage.accesses.values():
                if isinstance(access.source, Parameter) and _is_loose(access.source):
                    name, planes = self.script.image(access.source.name), access.coordinates[2:]
                    channels = int(planes[0].most) + 1 if len(planes) == 1 else 0
                    found[name] = max(found.get(name, 0), channels)
        return {name: count * (1 < count <= MOST_CHANNELS) for name, count in found.items()}


def _is_loose(buffer: Parameter) -> bool:
    return bool(buffer.dims) and all(dim.stride is None for dim in buffer.dims or ())


def _interleaved(buffer: str, channels: int) -> list[str]:
    if not channels:
        return [f"{buffer}.dim(0).stride() == 1"]
    return [f"{buffer}.dim(0).stride() == {channels}", f"{buffer}.dim(2).stride() == 1"]


def describe(group: Group) -> str:
    stage = group.stage
    sizes = [size for loop, size in group.tiling.sizes(stage).items() if loop not in stage.planes]
    inside = f", with {len(group.members)} more inside" if group.members else ""
    if len(stage.node.stages) > 1 or not sizes:
        return stage.node.name
    shape = f"tiles of {sizes[0]}x{sizes[1]}" if len(sizes) > 1 else f"strips of {sizes[0]}"
    return f"{stage.node.name}, in {shape}{inside}"
