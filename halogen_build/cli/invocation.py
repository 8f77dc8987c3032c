"""What halogen run and halogen bench share: a generator, and the NAME=VALUE words for its call."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from halogen_build.cli.generators import choose_generator, exit_as_failure
from halogen_build.cli.options import once_each, parse_assignments
from halogen_build.frontend.buffer_memory import Array, element_type_of
from halogen_build.frontend.generator_fields import Input, declared_fields
from halogen_build.frontend.generator_file import accepts_param, start_run
from halogen_build.frontend.naming import naming_scope
from halogen_build.pipeline.parameter import Parameter
from halogen_build.support.errors import HalideError, suggest_spelling
from halogen_build.support.target import Target
from halogen_build.trial.arguments import Arguments
from halogen_build.trial.files import fitted, read_file
from halogen_build.trial.pictures import Picture
from halogen_build.trial.subject import Subject


class Invocation:
    def __init__(self, file: str, name: str | None, words: Sequence[str]) -> None:
        pairs = parse_assignments(words, "image=photo.png")
        self._users_folder = os.getcwd()
        with self._running_users_code():
            self.name, self._generator = choose_generator(file, name)
        self.params = [pair for pair in pairs if accepts_param(self._generator, pair[0])]
        self.values = once_each([pair for pair in pairs if pair not in self.params])
        self._contents: dict[str, Array | Picture] = {}

    @contextmanager
    def _running_users_code(self) -> Iterator[None]:
        """A generator may change its working folder, but not that of the command line's paths."""
        folder = os.getcwd()
        os.chdir(self._users_folder)
        try:
            with exit_as_failure():
                yield
        finally:
            self._users_folder = os.getcwd()
            os.chdir(folder)

    def subject(self, target: Target, params: Mapping[str, str]) -> Subject:
        """Runs the generator, and checks that every name given is one of its own."""
        params = {**self._open_types(), **params}
        with self._running_users_code(), naming_scope():
            subject = Subject(start_run(self._generator, target, params))
        for name in self.values:
            self._parameter(subject, name, is_whole_tuple=False)
        return subject

    def _content(self, name: str) -> Array | Picture:
        if name not in self._contents:
            self._contents[name] = read_file(self.values[name])
        return self._contents[name]

    def _open_types(self) -> dict[str, str]:
        """An input that is declared with None takes the type and dimensions of its file."""
        params = {}
        for name, port in declared_fields(self._generator).items():
            if isinstance(port, Input) and not port.is_scalar and name in self.values:
                content = self._content(name)
                if isinstance(content, Picture):
                    pages, _, _, channels = content.pages.shape
                    dtype, rank = content.pages.dtype, 2 + (pages > 1) + (channels > 1)
                else:
                    dtype, rank = content.dtype, content.ndim
                if not port.types:
                    params[f"{name}.type"] = str(element_type_of(dtype.newbyteorder("=")))
                if port._dimensions is None:
                    params[f"{name}.dim"] = str(rank)
        return {key: value for key, value in params.items() if key not in self._generator._presets}

    def _parameter(self, subject: Subject, name: str, is_whole_tuple: bool) -> Parameter:
        known = {each.name: each for each in (*subject.inputs, *subject.results)}
        for output in subject.outputs:
            if name == output.name and name not in known:
                if is_whole_tuple:
                    return output.output_buffers[0]
                elements = ", ".join(each.name for each in output.output_buffers)
                raise HalideError(f"{name} is a tuple.", hint=f"Name its elements: {elements}.")
        if name not in known:
            params = [n for n, f in declared_fields(self._generator).items() if f.kind == "param"]
            names = [*known, *params]
            hint = f"{suggest_spelling(name, names)} The names are {', '.join(names)}.".strip()
            raise HalideError(f"{self.name} has nothing named {name}.", hint=hint)
        return known[name]

    def sizes(
        self, subject: Subject, sizes: Mapping[str, list[int]], unnamed: Sequence[Parameter]
    ) -> dict[Parameter, list[int]]:
        """A size with no name is for the first of `unnamed` that has room for it."""
        found = {}
        for name, extents in sizes.items():
            buffers = [self._parameter(subject, name, is_whole_tuple=True)] if name else unnamed
            buffer = next((each for each in buffers if len(each.dims or ()) >= len(extents)), None)
            if buffer is None:
                whose = f"{name} has" if name else f"every buffer of {self.name} has"
                raise HalideError(f"--size gives {len(extents)} extents, but {whose} fewer.")
            output = subject.output_of(buffer)
            if not output and buffer.name in self.values:
                raise HalideError(
                    f"{buffer.name} has the size of its file, so --size cannot apply."
                )
            found[output.output_buffers[0] if output else buffer] = extents
        return found

    def arguments(self, subject: Subject, channels: int | None = None) -> Arguments:
        """With the scalars, and the inputs that have files."""
        arguments = Arguments(subject)
        for each in subject.inputs:
            if each.dims is None:
                arguments.set_scalar(each, self.values.get(each.name))
        for image in subject.images:
            if (path := self.values.get(image.name)) is not None:
                notes: list[str] = []
                samples = fitted(
                    self._content(image.name), path, subject.form(image), channels, notes
                )
                arguments.set_samples(image, samples)
                arguments.notes += [f"{path}: {note}" for note in notes]
        return arguments
