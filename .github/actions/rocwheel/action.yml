name: rocwheel
description: Runs one rocwheel command, with its findings as annotations and in the job summary

inputs:
  command:
    description: families, build, check, diff, promote or index
    required: true
  paths:
    description: The command's paths or globs, one on each line
    required: true
  version:
    description: "--version"
  family:
    description: "--family: a comma list"
  release-families:
    description: "--release-families: a comma list"
  out:
    description: "--out"
  base-url:
    description: "--base-url"
  files:
    description: "--files"
  cache:
    description: "--cache"
  layout:
    description: "--layout"
  search-path:
    description: "--search-path: one folder on each line"
  runtime:
    description: "--runtime: one wheel on each line"
  allow:
    description: "--allow: one waiver on each line"
  selector-wheel:
    description: "true for build --selector-wheel"
    default: "false"
  only:
    description: "--only: a comma list of libraries"
  compress-kernels:
    description: "true for --compress-kernels"
    default: "false"
  simulate:
    description: "true for check --simulate, which runs the wheels' code"
    default: "false"
  install:
    description: >-
      Where rocwheel comes from if it is not on PATH: the path or URL of its wheel or source, or a
      folder of its wheels. By default, the wheels in this action's folder, else the source of the
      rocwheel repository that the action is in

outputs:
  families:
    description: For `families`, a JSON list for a matrix
    value: ${{ steps.run.outputs.families }}

runs:
  using: composite
  steps:
    - id: run
      shell: bash
      # A copy of the script may have lost its executable bit.
      run: bash "$GITHUB_ACTION_PATH/run"
      # Inputs reach the shell as variables, never as script text.
      env:
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_PATHS: ${{ inputs.paths }}
        INPUT_VERSION: ${{ inputs.version }}
        INPUT_FAMILY: ${{ inputs.family }}
        INPUT_RELEASE_FAMILIES: ${{ inputs.release-families }}
        INPUT_OUT: ${{ inputs.out }}
        INPUT_BASE_URL: ${{ inputs.base-url }}
        INPUT_FILES: ${{ inputs.files }}
        INPUT_CACHE: ${{ inputs.cache }}
        INPUT_LAYOUT: ${{ inputs.layout }}
        INPUT_SEARCH_PATH: ${{ inputs.search-path }}
        INPUT_RUNTIME: ${{ inputs.runtime }}
        INPUT_ALLOW: ${{ inputs.allow }}
        INPUT_SELECTOR_WHEEL: ${{ inputs.selector-wheel }}
        INPUT_ONLY: ${{ inputs.only }}
        INPUT_COMPRESS_KERNELS: ${{ inputs.compress-kernels }}
        INPUT_SIMULATE: ${{ inputs.simulate }}
        INPUT_INSTALL: ${{ inputs.install }}
