"""Compilation targets, spelt as Halide spells them: arch-bits-os[-tune][-feature...]."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any, Protocol

from halogen_build.support.errors import HalideError, user_error
from halogen_build.support.target_features import (
    CUDA_CAPABILITIES,
    CUDA_PLATFORMS,
    GPU_FEATURES,
    IMPLEMENTED_FEATURES,
    PROCESSOR_FEATURES,
    with_implied,
)
from halogen_build.support.target_features import PLATFORMS as PLATFORMS
from halogen_build.support.target_names import DeviceAPI as DeviceAPI
from halogen_build.support.target_names import TargetArch as TargetArch
from halogen_build.support.target_names import TargetFeature as TargetFeature
from halogen_build.support.target_names import TargetOS as TargetOS
from halogen_build.support.target_names import TargetProcessorTune as TargetProcessorTune
from halogen_build.support.target_text import parts_of


class UserType(Protocol):
    """What a Target asks of the front end's Type."""

    def bytes(self) -> int: ...

    def is_float(self) -> bool: ...


class Target:
    """A machine to compile for: Target("host"), Target("arm-64-linux") or Target(os, arch, bits).

    Any target of Halide's can be named and asked about. Compiling refuses the unsupported ones.
    """

    def __init__(self, *parts: Any) -> None:
        self.os = TargetOS.OSUnknown
        self.arch = TargetArch.ArchUnknown
        self.bits = 0
        self.processor_tune = TargetProcessorTune.TuneGeneric
        self._named: frozenset[TargetFeature] = frozenset()
        if len(parts) == 1 and isinstance(parts[0], str | Target):
            self._parse(str(parts[0]))
        else:
            for part in parts:
                self._take(part)

    def _take(self, part: object) -> None:
        if isinstance(part, TargetOS):
            self.os = part
        elif isinstance(part, TargetArch):
            self.arch = part
        elif isinstance(part, int):
            self.bits = part
        elif isinstance(part, TargetProcessorTune):
            self.processor_tune = part
        elif isinstance(part, TargetFeature):
            self.set_feature(part)
        elif isinstance(part, list | tuple):
            self.set_features(part)
        else:
            raise TypeError(f"A Target is made from a string or (os, arch, bits), not {part!r}.")

    def _parse(self, text: str) -> None:
        for part in parts_of(text):
            self._take(part)
        if stray := self._stray_feature():
            raise user_error(stray)

    def _stray_feature(self) -> str:
        """A sentence about a feature that belongs to another architecture, if there is one."""
        for arch, features in PROCESSOR_FEATURES.items():
            for feature in features:
                if arch is not self.arch and feature in self._named:
                    return f"{feature.value} is a feature of {arch.value}, not of {self.platform}."
        return ""

    @staticmethod
    def validate_target_string(name: str) -> bool:
        try:
            Target(name)
        except HalideError:
            return False
        return True

    def to_string(self) -> str:
        words = [self.platform]
        if self.processor_tune is not TargetProcessorTune.TuneGeneric:
            words.append(self.processor_tune.value)
        return "-".join(words + sorted(feature.value for feature in self._named))

    __str__ = to_string

    def __repr__(self) -> str:
        return f"<halogen_build.Target {self}>"

    def _identity(self) -> tuple[object, ...]:
        return self.platform, self.processor_tune, self.features

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Target) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    @property
    def platform(self) -> str:
        """arch-bits-os, such as "x86-64-linux"."""
        return f"{self.arch.value}-{self.bits}-{self.os.value}"

    @property
    def features(self) -> frozenset[TargetFeature]:
        """The features that were named and those that they imply."""
        return with_implied(self._named)

    @property
    def processor_features(self) -> list[TargetFeature]:
        """The features that the processor must have."""
        return [each for each in PROCESSOR_FEATURES.get(self.arch, ()) if each in self.features]

    def has_feature(self, feature: TargetFeature) -> bool:
        return _checked(feature) in self.features

    def features_any_of(self, features: Iterable[TargetFeature]) -> bool:
        return any(map(self.has_feature, features))

    def features_all_of(self, features: Iterable[TargetFeature]) -> bool:
        return all(map(self.has_feature, features))

    def set_feature(self, f: TargetFeature, value: bool = True) -> None:
        """Adds a feature, or removes it along with those that imply it."""
        _checked(f)
        if value:
            self._named |= {f}
            return
        lost = frozenset(each for each in self.features if f in with_implied(frozenset({each})))
        self._named = (self._named | with_implied(lost)) - lost

    def set_features(self, features: Iterable[TargetFeature], value: bool = True) -> None:
        for feature in features:
            self.set_feature(feature, value)

    def with_feature(self, feature: TargetFeature) -> Target:
        return Target(self.os, self.arch, self.bits, self.processor_tune, *self._named, feature)

    def without_feature(self, feature: TargetFeature) -> Target:
        target = Target(self)
        target.set_feature(feature, False)
        return target

    def has_gpu_feature(self) -> bool:
        return self.features_any_of(GPU_FEATURES)

    def has_large_buffers(self) -> bool:
        """Addresses are as wide as the machine's, whether or not large_buffers is named."""
        return self.bits == 64

    def maximum_buffer_size(self) -> int:
        return 2**63 - 1 if self.has_large_buffers() else 2**31 - 1

    @property
    def vector_bytes(self) -> int:
        """The width of the registers in which every element type has arithmetic."""
        if self.has_feature(TargetFeature.AVX512_Skylake):
            return 64
        return 32 if self.has_feature(TargetFeature.AVX2) else 16

    @property
    def has_fma(self) -> bool:
        if self.arch is TargetArch.ARM:
            return self.bits == 64
        return self.features_any_of((TargetFeature.FMA, TargetFeature.FMA4))

    @property
    def cuda_capability(self) -> int:
        """Of the oldest GPU that runs the code, such as 75 for 7.5."""
        named = [int(each.value[-2:]) for each in CUDA_CAPABILITIES if self.has_feature(each)]
        return min(named, default=75)

    def natural_vector_size(self, type: UserType) -> int:
        """How many elements of the type fill a vector register."""
        if not hasattr(type, "is_float"):
            raise user_error(f"natural_vector_size takes a type such as hl.UInt(8), not {type!r}.")
        return self._lanes(type.bytes(), type.is_float())

    def _lanes(self, element_bytes: int, is_float: bool) -> int:
        if self.arch is TargetArch.ArchUnknown:
            raise user_error(f"The target {self} names no processor, so it has no vector size.")
        if is_float and self.has_feature(TargetFeature.AVX):
            return (64 if self.has_feature(TargetFeature.AVX512) else 32) // element_bytes
        return self.vector_bytes // element_bytes

    def answer(self, question: str, subject: Any = None) -> int:
        """The value of a TargetQuery."""
        if question == "vector_size":
            return self._lanes(subject.bytes, subject.is_float)
        if question == "feature":
            return int(self.has_feature(subject))
        if question == "bits":
            return self.bits
        return int({"arch": self.arch, "os": self.os}[question] is subject)

    def supports_device_api(self, device: DeviceAPI) -> bool:
        if device is DeviceAPI.Default_GPU:
            return self.has_gpu_feature()
        feature = target_feature_for_device_api(device)
        return feature is None or self.has_feature(feature)

    def supports_type(self, type: UserType, device: DeviceAPI = DeviceAPI.Host) -> bool:
        """Every type works on each device that we compile for."""
        return self.supports_device_api(device)

    def supported(self) -> bool:
        return self._refusal() is None

    def require_supported(self) -> None:
        """Raises an error that names the part of this target that cannot be compiled for."""
        if refusal := self._refusal():
            raise user_error(*refusal)

    def _refusal(self) -> tuple[str, str] | None:
        see_list = "`halogen targets` lists the platforms and features."
        if self.platform not in PLATFORMS:
            platforms = ", ".join(PLATFORMS)
            return f"Halogen cannot compile for {self.platform}.", f"It compiles for {platforms}."
        if refused := sorted(each.value for each in self._named - IMPLEMENTED_FEATURES):
            return f"Halogen does not support the target feature {', '.join(refused)}.", see_list
        if stray := self._stray_feature():
            return stray, see_list
        if self.has_gpu_feature() and self.platform not in CUDA_PLATFORMS:
            platforms = " and ".join(CUDA_PLATFORMS)
            return f"Halogen does not support cuda on {self.platform}.", f"It does on {platforms}."
        if self.bits == 32 and self.processor_features:
            return f"{self.processor_features[-1].value} needs a 64-bit target.", see_list
        is_tuned = self.processor_tune is not TargetProcessorTune.TuneGeneric
        if is_tuned and self.arch is not TargetArch.X86:
            return f"{self.processor_tune.value} names an x86 processor.", see_list
        return None


def _checked(feature: TargetFeature) -> TargetFeature:
    if not isinstance(feature, TargetFeature):
        raise TypeError(f"Expected a TargetFeature, such as TargetFeature.AVX2, not {feature!r}.")
    return feature


def parse_targets(text: str) -> list[Target]:
    """The targets of a comma-separated list, each of which can be compiled for."""
    if not all(map(str.strip, text.split(","))):
        raise user_error(f'A target is missing from "{text}".', "This machine's is host.")
    targets = [Target(part) for part in text.split(",")]
    for target in targets:
        target.require_supported()
    return targets


def get_host_target() -> Target:
    return Target("host")


def get_target_from_environment() -> Target:
    return Target(os.environ.get("HL_TARGET", "host"))


def get_jit_target_from_environment() -> Target:
    target = Target(os.environ.get("HL_JIT_TARGET", "host"))
    host = get_host_target()
    if target.platform != host.platform:
        raise user_error(f"HL_JIT_TARGET is {target}, but this machine is {host.platform}.")
    return target.with_feature(TargetFeature.JIT)


def target_feature_for_device_api(device: DeviceAPI) -> TargetFeature | None:
    name = "HVX" if device is DeviceAPI.Hexagon else device.name
    return TargetFeature.__members__.get(name)
