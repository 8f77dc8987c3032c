import pytest

from halogen_build.toolchain import jit


@pytest.fixture
def loads(monkeypatch):
    """The names of the programs that the JIT compiles or reads from the cache."""
    names, load = [], jit._Linker.load

    def recording(self, program, target):
        names.append(program.name)
        return load(self, program, target)

    monkeypatch.setattr(jit._Linker, "load", recording)
    return names
