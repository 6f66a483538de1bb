name: Scheduled

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  linux:
    strategy:
      fail-fast: false
      matrix:
        suite: [wide, slow, rust]
    runs-on: ubuntu-latest
    container:
      # The corpora come from Debian's own mirror.
      image: rust:1.95-bookworm
      # scripts/with-glibc makes a mount namespace.
      options: --privileged
      volumes:
        - /usr/local/lib/android:/unused/android
        - /usr/share/dotnet:/unused/dotnet
        - /usr/local/.ghcup:/unused/ghcup
    timeout-minutes: 240
    steps:
      - name: Make room for the corpora
        run: find /unused -mindepth 2 -delete
      - uses: actions/checkout@v5
      - run: git config --global --add safe.directory '*'
      - run: apt-get update && apt-get install --yes python3-venv
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
      - run: .ci/scheduled ${{ matrix.suite }}
      - if: failure() && matrix.suite == 'slow'
        uses: actions/upload-artifact@v4
        with:
          name: fuzz-artifacts
          path: fuzz/artifacts
          if-no-files-found: ignore
