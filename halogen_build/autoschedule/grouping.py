"""Groups the stored Funcs: one of each group is at the root, and the rest are inside its tiles.

A Func can join a group only if every path from it to an output passes through the group's root, so
groups are parts of the tree of such dominators. Going from the producers, the best way to compute
all that a Func dominates is found from those already known for the Funcs below it.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from halogen_build.autoschedule.choices import Choices, Key
from halogen_build.autoschedule.footprints import Footprints, Reaches
from halogen_build.autoschedule.machine import SHARED_BYTES, Machine
from halogen_build.autoschedule.nodes import Node, Stage
from halogen_build.autoschedule.tilings import Tiling, has_stored, tilings_of, tunable_values

_AT_ROOT = "is at the root"
_MOST_MEMBERS = 16
_GROUP_SIZES = (3, 4, 6, 8, 12, 16)
_MOST_RECOMPUTATION = 4
_MOST_REREADS = 8  # A gather may reach anywhere, but one tile does not read everything.
_CYCLES_FOR_A_ROW = 10
_CYCLES_FOR_A_BAND_ROW = 4
# Before the prefetcher has found a new stream.
_CYCLES_FOR_A_FAR_ROW = 120
_GPU_CYCLES_FOR_A_BLOCK = 40
_BLOCKS_TO_FILL_A_GPU = 400


class Level(Enum):
    TILE = auto()
    SLIDING = auto()  # Stored for a tile, and computed for each step down it.
    BLOCK = auto()  # In registers, in each block of its host.
    STEP = auto()  # For each step of a reduction.


class Member(NamedTuple):
    level: Level
    reduction: Stage | None = None  # Whose steps it is computed for.


@dataclass(eq=False)
class Group:
    """A stage that is computed at the root, with what is computed inside it."""

    stage: Stage
    tiling: Tiling
    footprints: Footprints
    members: dict[Node, Member] = field(default_factory=dict)  # Consumers first.
    is_parallel: bool = False
    time: float = 0  # With that of all the groups that it dominates.


def find_groups(nodes: Sequence[Node], machine: Machine, choices: Choices) -> list[Group]:
    """The nodes and the groups both have consumers first."""
    search = _Search(nodes, machine, choices)
    groups: list[Group] = []
    inside: dict[Node, Member] = {}
    for node in nodes:
        if node not in inside and not node.is_optional:
            groups += search.groups[node]
            for group in search.groups[node]:
                inside |= group.members
                search.offer_alternatives(group)
    return groups


class _Search:
    def __init__(self, nodes: Sequence[Node], machine: Machine, choices: Choices) -> None:
        self._machine, self._choices = machine, choices
        self._reaches = Reaches()
        # In a long chain, moving one Func at a time would take the tuner too long.
        sizes = [size for size in _GROUP_SIZES if size < len(nodes) / 2]
        weight = sum(node.cycles for node in nodes)
        self._forced_size = choices.pick("the pipeline", "group size", 0, sizes, weight)
        self._order = {node: position for position, node in enumerate(nodes)}
        self._parent: dict[Node, Node | None] = {}
        self._children: dict[Node, list[Node]] = {node: [] for node in nodes}
        for node in nodes:
            parent = self._parent[node] = self._dominator(node)
            if parent:
                self._children[parent].append(node)
        self.groups: dict[Node, list[Group]] = {}  # One for each stage, were it at the root.
        self._apart: dict[Node, float] = {}  # The least time for all that a node dominates.
        for node in reversed(nodes):
            below = sum(self._apart[child] for child in self._children[node])
            if node.host:
                self._apart[node] = math.inf
            elif node.is_optional:
                self._apart[node] = below + node.readers[0].points * node.readers[0].cycles
            elif not node.stages:
                self._apart[node], self.groups[node] = below, []
            else:
                self.groups[node] = [self._best_group(stage) for stage in node.stages]
                self._apart[node] = sum(group.time for group in self.groups[node])

    def _dominator(self, node: Node) -> Node | None:
        if node.must_be_root:
            return None
        found: Node | None = node.readers[0].node
        for reader in node.readers[1:]:
            other: Node | None = reader.node
            while found and other and found is not other:
                if self._order[found] > self._order[other]:
                    found = self._parent[found]
                else:
                    other = self._parent[other]
            found = found if other else None
        return found

    def _candidates(self, root: Stage) -> list[Node]:
        """The nearest of those that the stage dominates and that may be computed in its tiles."""
        if root is not root.node.main_stage or root.strips or not root.across:
            return []
        stages, found = {root}, list[Node]()
        most = self._forced_size - 1 if self._forced_size else _MOST_MEMBERS
        pending = list(self._children[root.node])
        while pending:
            node = min(pending, key=self._order.__getitem__)
            pending.remove(node)
            is_regrouped = any(
                each.strips or (each.summed_along and self._machine.is_gpu) for each in node.stages
            )
            is_refused = self._choices.asked(node.name, _AT_ROOT) == 1
            is_allowed = len(found) < most and not is_regrouped and not is_refused
            if stages.issuperset(node.readers) and (node.host or is_allowed):
                found.append(node)
                stages.update(node.stages)
                pending += self._children[node]
        return found

    def _best_group(self, root: Stage) -> Group:
        candidates = self._candidates(root)
        asked = {field: self._choices.asked(root.name, f"tile {field}") for field in Tiling._fields}
        known: dict[object, Footprints] = {}

        def footprints(tiling: Tiling) -> Footprints:
            sizes = tiling.sizes(root)
            key = tuple(sizes.items())
            if key not in known:
                known[key] = Footprints(root, sizes, candidates, self._reaches)
            return known[key]

        groups, levels = [], dict[object, dict[Node, Member]]()
        stages = root, *(stage for node in candidates for stage in node.stages)
        has_steps = any(stage.has_steps_outside for stage in stages)
        for tiling in tilings_of(root, self._machine, candidates, asked):
            window = footprints(tiling._replace(height=tiling.step)) if tiling.step else None
            group = Group(root, tiling, footprints(tiling))
            # Without such reductions, where a Func would go does not depend on the tile's size.
            key = tiling if has_steps else bool(tiling.step)
            if key not in levels:
                levels[key] = _levels(group, candidates)
            groups.append(self._fill(group, levels[key], window))
        return min(groups, key=lambda group: group.time)

    def _fill(self, group: Group, members: dict[Node, Member], window: Footprints | None) -> Group:
        """Takes in each candidate that costs less there, with what it dominates, than apart."""
        root, tiles = group.stage, math.prod(group.tiling.counts(group.stage).values())
        cycles, working_set = {}, 0
        for node, member in members.items():
            live = window if member.level is Level.SLIDING and window else group.footprints
            live = live.of_one_step if member.level is Level.STEP else live
            is_stored = member.level is not Level.BLOCK or self._is_shared_block(node)
            working_set += live.bytes(node) * is_stored
            cycles[node] = tiles * self._member_cycles(node, group, working_set * is_stored)
            is_wasteful = tiles * group.footprints.bytes(node) > _MOST_RECOMPUTATION * node.bytes
            is_too_large = self._machine.is_gpu and working_set > SHARED_BYTES
            if not node.host and (is_too_large or (is_wasteful and not node.is_optional)):
                cycles[node] = math.inf
        own = self._root_cycles(group, tiles)
        usual = own + sum(node.cycles for node in members)
        share = self._time(usual, root, tiles)[0] / usual if not self._machine.is_gpu else 1
        joined: dict[Node, float] = {}
        for node in reversed(members):
            below = (min(joined.get(c, math.inf), self._apart[c]) for c in self._children[node])
            joined[node] = share * cycles[node] + sum(below)
        stages = {root}
        for node, member in members.items():
            is_asked = self._choices.asked(node.name, _AT_ROOT) == 0 or self._forced_size
            is_wanted = joined[node] < self._apart[node] or (is_asked and joined[node] < math.inf)
            if stages.issuperset(node.readers) and (is_wanted or node.host):
                group.members[node] = member
                stages.update(node.stages)
                own += cycles[node]
        own += 0 if self._machine.is_gpu else self._rereading_cycles(group, tiles)
        group.time, group.is_parallel = self._time(own, root, tiles)
        owners = [root.node, *group.members] if root is root.node.main_stage else []
        left = (c for node in owners for c in self._children[node] if c not in group.members)
        group.time += sum(self._apart[node] for node in left)
        return group

    def _rereading_cycles(self, group: Group, tiles: int) -> float:
        """For what several tiles each fetch of the Funcs that are at the root."""
        boxes, cycles = group.footprints.boxes, 0.0
        readers = group.stage.node, *group.members
        for node in dict.fromkeys(each for reader in readers for each in reader.producers()):
            if node in boxes and node not in readers:
                again = min(tiles * group.footprints.bytes(node) / node.bytes, _MOST_REREADS) - 1
                cycles += max(again, 0) * node.bytes * self._machine.traffic(node.bytes) / 2
        return cycles

    def _is_shared_block(self, node: Node) -> bool:
        block = node.host and node.host.block
        return self._machine.is_gpu and bool(block and block.is_turned)

    def _time(self, cycles: float, root: Stage, tiles: int) -> tuple[float, bool]:
        if self._machine.is_gpu:
            cycles *= max(_BLOCKS_TO_FILL_A_GPU / (root.strips or tiles), 1)
            cycles += tiles * _GPU_CYCLES_FOR_A_BLOCK
        return self._machine.time(cycles, root.strips or tiles)

    def _root_cycles(self, group: Group, tiles: int) -> float:
        stage, node = group.stage, group.stage.node
        cycles = tiles * self._stage_cycles(stage, group, writes_far=True)
        # The last tiles are not full.
        fullness = stage.points / (tiles * math.prod(group.footprints.extents(stage).values()))
        return cycles * fullness + node.bytes * self._machine.traffic(node.bytes) + 1

    def _member_cycles(self, node: Node, group: Group, working_set: int) -> float:
        """For one tile."""
        cycles = sum(self._stage_cycles(stage, group, writes_far=False) for stage in node.stages)
        passes = len(node.stages) * bool(working_set)
        return cycles + passes * group.footprints.bytes(node) * self._machine.traffic(working_set)

    def _stage_cycles(self, stage: Stage, group: Group, writes_far: bool) -> float:
        extents = group.footprints.extents(stage)
        points = math.prod(extents.values())
        if not stage.across or not stage.is_vector or stage.node.host or self._machine.is_gpu:
            return points * stage.cycles
        if block := stage.block:
            sides = (block.across, block.width), (block.down, block.height)
            idle = (-extents[loop] % side / extents[loop] for loop, side in sides if loop)
            return points * stage.cycles * (1 + sum(idle))
        width, lanes = extents[stage.across], self._machine.lanes(stage.sizes)
        is_cut = width < stage.extent(stage.across)
        reads_input = any(not isinstance(each.source, Node) for each in stage.accesses.values())
        if is_cut and not all(each.body.is_pointwise for each in stage.node.stages):
            # A scan's band is a few whole vectors, and one stream with a long stride.
            return points * (stage.cycles + _CYCLES_FOR_A_BAND_ROW / width)
        is_far = is_cut and (writes_far or reads_input)
        row = _CYCLES_FOR_A_ROW + _CYCLES_FOR_A_FAR_ROW * is_far
        return points / width * ((width + lanes / 2) * stage.cycles + row)

    def offer_alternatives(self, group: Group) -> None:
        """Tells the tuner what else could be tried for a group that was chosen."""
        root, choices = group.stage, self._choices
        candidates = self._candidates(root)
        weight = root.points * root.cycles + sum(node.cycles for node in group.members)
        for name, value in group.tiling._asdict().items():
            if options := tunable_values(root, self._machine, has_stored(candidates), name):
                choices.note(root.name, f"tile {name}", value, options, weight)
        stages = {root, *(stage for node in group.members for stage in node.stages)}
        for node in candidates:
            if not node.host and not node.is_optional and stages.issuperset(node.readers):
                if node in group.members:
                    choices.kept[Key(node.name, _AT_ROOT)] = 0
                choices.note(
                    node.name, _AT_ROOT, node not in group.members, (0, 1), node.cycles / 2
                )


def _levels(group: Group, candidates: list[Node]) -> dict[Node, Member]:
    """Where in the tile each would be computed: as far in as all of its readers allow."""
    root, footprints = group.stage, group.footprints
    members: dict[Node, Member] = {}
    slides: dict[Stage, str | None] = {root: root.down if group.tiling.step else None}
    steps: dict[Stage, Stage | None] = {root: root if root.has_steps_outside else None}
    for node in candidates:
        reductions = {steps[reader] for reader in node.readers}
        reduction = reductions.pop() if len(reductions) == 1 else None
        if reduction and not node.host:
            each_step = footprints.of_one_step.bytes(node) * reduction.body.steps
            reduction = reduction if each_step <= 1.1 * footprints.bytes(node) else None
        loop = None if reduction else _sliding_loop(node, slides)
        level = Level.STEP if reduction else Level.SLIDING if loop else Level.TILE
        members[node] = Member(Level.BLOCK if node.host else level, reduction)
        for stage in node.stages:
            slides[stage] = loop
            steps[stage] = stage if stage.has_steps_outside else reduction
    return members


def _sliding_loop(node: Node, slides: dict[Stage, str | None]) -> str | None:
    """The one dimension that advances as all of its readers go down the tile, if there is one."""
    found = set()
    for reader in node.readers:
        down = slides[reader]
        for access in reader.accesses.values():
            if access.source is node:
                pairs = zip(node.function.args, access.coordinates, strict=True)
                moving = [(name, index) for name, index in pairs if index.follows(down)]
                if len(moving) != 1 or moving[0][1].jumps or moving[0][1].slope(down) <= 0:
                    return None
                found.add(moving[0][0])
    loop = found.pop() if len(found) == 1 else None
    is_whole = any(s.has_steps_outside or not s.body.is_pointwise for s in node.stages)
    return None if is_whole else loop
