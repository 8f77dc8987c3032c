import pytest

from tests.language.running import compiled, evaluated


@pytest.fixture(params=[evaluated, compiled], ids=["evaluated", "compiled"])
def run(request):
    """Gives a Func's values: an array, or a list of them for a tuple."""

    def run(func, sizes, mins=None, target=None):
        arrays = request.param(func, sizes, mins, target)
        return arrays if len(arrays) > 1 else arrays[0]

    return run
