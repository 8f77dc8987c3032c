# Builds every library of a halogen.toml for every target, each on a machine of its own.
# To use it in your project, change MANIFEST and HALOGEN.
name: Libraries

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

env:
  MANIFEST: generators/halogen.toml
  HALOGEN: "." # What pip builds Halogen from: a folder or a git URL.

jobs:
  plan:
    runs-on: ubuntu-latest
    outputs:
      cells: ${{ steps.matrix.outputs.cells }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip wheel --no-deps --wheel-dir dist "$HALOGEN" && pip install dist/*.whl
      - id: matrix
        run: |
          cells=$(halogen matrix "$MANIFEST")
          echo "cells=$cells" >> "$GITHUB_OUTPUT"
      - uses: actions/upload-artifact@v4
        with:
          name: compiler
          path: dist

  build:
    needs: plan
    name: ${{ matrix.library }} for ${{ matrix.target }}
    runs-on: ubuntu-latest # It builds for every platform, with no cross compiler.
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.cells) }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: actions/download-artifact@v4
        with:
          name: compiler
          path: dist
      - run: pip install dist/*.whl
      - run: halogen build "$MANIFEST" -g "$LIBRARY" -t "$TARGET" -o libraries
        env:
          LIBRARY: ${{ matrix.library }}
          TARGET: ${{ matrix.target }}
      - uses: actions/upload-artifact@v4
        with:
          name: cell-${{ strategy.job-index }}
          path: libraries

  collect:
    needs: build
    runs-on: ubuntu-latest
    steps:
      - uses: actions/upload-artifact/merge@v4
        with:
          name: libraries
          pattern: cell-*
          delete-merged: true
