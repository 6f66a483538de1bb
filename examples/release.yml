# From TheRock artifacts to a pip index, with a job for each GPU family.
#
# 1. Copy this file to .github/workflows, and rocwheel's .github/actions/rocwheel to the same place
#    in your repository.
# 2. Put rocwheel's wheel in that action's folder, or give its URL as the `rocwheel` input.
# 3. Call this workflow from one that has uploaded an artifact named rocm-artifacts.
name: ROCm wheels

on:
  workflow_call:
    inputs:
      version:
        type: string
        required: true
      rocwheel:
        description: The path or URL of rocwheel's wheel
        type: string
        default: ""

permissions:
  contents: read

jobs:
  plan:
    runs-on: ubuntu-latest
    outputs:
      families: ${{ steps.list.outputs.families }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v5
        with:
          name: rocm-artifacts
          path: artifacts
      - id: list
        uses: ./.github/actions/rocwheel
        with:
          install: ${{ inputs.rocwheel }}
          command: families
          paths: artifacts

  build:
    needs: plan
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        family: ${{ fromJSON(needs.plan.outputs.families) }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v5
        with:
          name: rocm-artifacts
          path: artifacts
      - uses: actions/cache@v4
        with:
          path: cache
          key: rocwheel-${{ matrix.family }}-${{ github.run_id }}
          restore-keys: rocwheel-${{ matrix.family }}-
      - uses: ./.github/actions/rocwheel
        with:
          install: ${{ inputs.rocwheel }}
          command: build
          paths: artifacts
          version: ${{ inputs.version }}
          family: ${{ matrix.family }}
          release-families: ${{ join(fromJSON(needs.plan.outputs.families)) }}
          cache: cache
          out: dist
      - uses: ./.github/actions/rocwheel
        with:
          install: ${{ inputs.rocwheel }}
          command: check
          paths: dist
          simulate: true
          # The selector pins the other jobs' wheels too. `index` sees to it that they all came.
          allow: unsatisfied-pin:rocm-*
      - uses: actions/upload-artifact@v4
        with:
          name: wheels-${{ matrix.family }}
          path: dist
          compression-level: 0

  publish:
    needs: build
    runs-on: ubuntu-latest
    concurrency: rocm-index
    steps:
      - uses: actions/checkout@v5
      # Each job's wheels get a folder. `index` merges them, and refuses shared ones that differ.
      - uses: actions/download-artifact@v5
        with:
          pattern: wheels-*
          path: dist
      # Fetch the published index's pages into simple/ here, and upload it after the next step.
      - uses: ./.github/actions/rocwheel
        with:
          install: ${{ inputs.rocwheel }}
          command: index
          paths: dist/*
          out: simple
      - uses: actions/upload-artifact@v4
        with:
          name: index
          path: simple
          compression-level: 0
