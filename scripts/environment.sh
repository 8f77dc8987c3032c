# Sourced by the other scripts. Sets $root, and defines install_halogen and run_tests.

root=$(CDPATH= cd -- "$(dirname -- "$0")/.." && pwd)

# Makes .venv if it is missing, activates it, and installs this checkout with the given extras.
install_halogen() {
    if [ ! -x "$root/.venv/bin/pip" ]; then
        "${PYTHON:-python3}" -m venv "$root/.venv"
    fi
    PATH=$root/.venv/bin:$PATH
    echo "Installing Halogen in $root/.venv"
    (
        cd "$root"
        pip="python -m pip install --quiet --disable-pip-version-check"
        # The build requirements stay in .venv, so that Zig is not unpacked for every install.
        $pip $(sed -n '/^requires = /{s/.*\[//; s/[]",]//g; p;}' pyproject.toml)
        $pip --no-build-isolation --editable ".${1:-}"
        # pip does this for any other kind of install, and Python may be told not to.
        python -m compileall -q halogen_build
    )
}

run_tests() {
    (cd "$root" && python -m pytest -n auto --maxprocesses 8 --dist worksteal "$@")
}
