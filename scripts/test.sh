#!/bin/sh
# Installs Halogen with its development tools and runs the tests. A test whose tool is missing,
# such as qemu or a cross compiler, is skipped; .ci/run installs them all.
# Usage: scripts/test.sh [PYTEST ARGUMENTS]
set -eu
. "$(dirname -- "$0")/environment.sh"
install_halogen '[dev]'
run_tests "$@"
