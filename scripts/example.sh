#!/bin/sh
# Installs Halogen, builds examples/cpp_app and runs it on a photograph.
# Usage: scripts/example.sh [PHOTOGRAPH]
set -eu
. "$(dirname -- "$0")/environment.sh"
install_halogen

app=$root/examples/cpp_app
build=$root/build/cpp_app
cmake -S "$app" -B "$build" -DCMAKE_BUILD_TYPE=Release -DHalogen_DIR="$(halogen cmake-dir)"
cmake --build "$build" --parallel "$(getconf _NPROCESSORS_ONLN)"
"$build/photo_filters" "${1:-$app/cat.ppm}" "$root/build/pictures"
