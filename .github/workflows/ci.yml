name: ci

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      # The runner's own conda supplies Verilator.
      - run: PATH="$PATH:$CONDA/condabin" .ci/run
