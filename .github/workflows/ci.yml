name: CI
on:
  pull_request:
  push:
    branches: [main]
  workflow_call:
permissions: {}

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
          # scripts/upgrade builds each release from its commit.
          fetch-depth: 0
      - uses: ./.github/actions/toolchain
      - run: ./scripts/lint
      - run: ./scripts/demo
      - run: ./scripts/test
      - run: ./scripts/upgrade
      - run: ./scripts/installs

  image:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/toolchain
      - run: sudo apt-get update && sudo apt-get install --yes openssh-server
      - run: sudo --preserve-env=HOME env "PATH=$PATH" ./scripts/image
