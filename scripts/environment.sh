# Sourced by the other scripts. Sets $root and defines install_halogen.

root=$(CDPATH= cd -- "$(dirname -- "$0")/.." && pwd)

# Makes .venv if it is missing, activates it, and installs this checkout with the given extras.
install_halogen() {
    if [ ! -x "$root/.venv/bin/pip" ]; then
        "${PYTHON:-python3}" -m venv "$root/.venv"
    fi
    PATH=$root/.venv/bin:$PATH
    echo "Installing Halogen in $root/.venv"
    (cd "$root" && python -m pip install --quiet --disable-pip-version-check --editable ".${1:-}")
}
