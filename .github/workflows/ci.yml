name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-latest
    # The corpus comes from Debian's own mirror.
    container: rust:1.95-bookworm
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - run: git config --global --add safe.directory '*'
      - run: apt-get update && apt-get install --yes python3-venv && rustup component add clippy rustfmt
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
      - run: .ci/run

  windows:
    runs-on: windows-latest
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - uses: mamba-org/setup-micromamba@v2
      - name: Build with MSVC
        run: |
          rustup toolchain install 1.95 --profile minimal --component clippy
          rustup override set 1.95
          python -m venv .venv
          source .venv/Scripts/activate
          python -m pip install filelock maturin msgpack pytest
          cargo clippy --features python --locked -- --deny warnings
          maturin build --locked --out build/windows/dist
          python -m pip install build/windows/dist/*.whl
      # The stand-in DLLs are compiled by the runner's MinGW.
      - name: Install wheels and test them
        run: |
          micromamba create --yes --channel conda-forge --prefix "$GITHUB_WORKSPACE/build/windows/python" \
            python=3.13 pip libsqlite bzip2 zstd vc14_runtime
          .venv/Scripts/python -m pytest -m wine tests/test_windows_{runtime,devel}.py
