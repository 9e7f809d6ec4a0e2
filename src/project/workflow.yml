name: Infrastructure
on:
  pull_request:
    types: [opened, synchronize, reopened, edited]
  merge_group:
  push:
    branches: [main]
  issue_comment:
    types: [created]
permissions: {}

jobs:
  preview:
    # Of all edits, only a new base needs a new preview.
    if: >-
      github.event_name == 'merge_group' ||
      (github.event_name == 'pull_request' && (github.event.action != 'edited' || github.event.changes.base))
    runs-on: ubuntu-latest
    permissions:
      contents: read
      deployments: read
      pull-requests: write
    concurrency:
      group: sluiceway-preview-${{ github.ref }}
      cancel-in-progress: true
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      # Log in to your cloud here, with read-only credentials.
      - uses: sluiceway/action@v1
        with:
          fingerprint-key: ${{ secrets.SLUICEWAY_FINGERPRINT_KEY }}

  deploy:
    if: github.event_name == 'push' || contains(github.event.comment.body, '/sluiceway')
    runs-on: ubuntu-latest
    permissions:
      actions: read
      contents: read
      deployments: write
      pull-requests: write
    concurrency:
      group: sluiceway-deploy
      queue: max
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      # Log in to your cloud here, with write credentials that only this branch can get.
      - uses: sluiceway/action@v1
        id: sluiceway
        with:
          fingerprint-key: ${{ secrets.SLUICEWAY_FINGERPRINT_KEY }}
      # If the backend refused a state, this keeps its encrypted copy for `/sluiceway restore`.
      - uses: actions/upload-artifact@v6
        if: cancelled() || steps.sluiceway.outputs.unsaved-state
        with:
          name: sluiceway-unsaved-${{ github.run_attempt }}
          path: .sluiceway/unsaved/
          include-hidden-files: true
          if-no-files-found: ignore
