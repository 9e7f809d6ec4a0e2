name: Sluiceway on the runner
description: Sluiceway without a container, using the runner's own tools and logins.

inputs:
  github-token:
    description: The token for comments, deployments and the drift issue.
    default: ${{ github.token }}
  teams-token:
    description: A token that can read the teams in approvers and breakGlass. By default, github-token.
  mode:
    description: One of auto, preview, deploy, check, drift, report, resume and triage. With auto, the event decides.
    default: auto
  path:
    description: Where the repository is checked out, relative to the workspace. By default, the workspace itself.
  deploy-branch:
    description: The branch whose merges deploy. By default, the repository's default branch.
  stacks:
    description: Globs over the ids of the stacks that this step handles, one a line. Needs a scope.
  scope:
    description: A name that gives this step its own comment and its own ledger of deploys. If the config has scopes, one of those.
  fingerprint-key:
    description: A long random secret. With it, the value fingerprint covers sensitive values too. It also encrypts the copy of a state that the backend refused.
  concurrency:
    description: How many stacks run at once. By default the number of cores, from 2 to 8, as memory allows.
  preview-timeout:
    description: Minutes that a preview may take. A deploy has no limit.
    default: "10"
  lock-timeout:
    description: Minutes that a deploy waits for the state lock.
    default: "5"
  dry-run:
    description: Decide which stacks would deploy, and deploy none.
    default: "false"
  stack:
    description: On workflow_dispatch, the id of a stack to deploy.
  hash:
    description: On workflow_dispatch, the hash that the stack must have.
  shard:
    description: This matrix job's share of a preview or a drift check, such as 2/8.
  shard-results:
    description: In report mode, a glob over the result files of the shards.
  tools:
    description: More programs or exact versions, such as terraform@1.14.9 aws-cli.
  pulumi-install:
    description: Install a Pulumi project's dependencies first.
    default: "true"
  plugin-cache:
    description: A directory in the workspace in which inits share their providers, or false.
  result-file:
    description: The path of the result file, absolute or relative to the workspace.
    default: .sluiceway/result.json

outputs:
  result-file:
    description: The path of the result file.
    value: ${{ steps.sluiceway.outputs.result-file }}
  comment-url:
    description: The URL of the comment or the issue that was written.
    value: ${{ steps.sluiceway.outputs.comment-url }}
  has-changes:
    description: Whether a stack has changes. Empty if an error leaves that unknown.
    value: ${{ steps.sluiceway.outputs.has-changes }}
  has-destroys:
    description: Whether a stack has a replace or a delete. Empty if an error leaves that unknown.
    value: ${{ steps.sluiceway.outputs.has-destroys }}
  has-work:
    description: With mode triage, whether the deploy job has anything to do.
    value: ${{ steps.sluiceway.outputs.has-work }}
  needs-attention:
    description: Whether a person should look at this run.
    value: ${{ steps.sluiceway.outputs.needs-attention }}
  message:
    description: A few plain lines for a chat, with links and no values. Empty if the run has nothing to tell.
    value: ${{ steps.sluiceway.outputs.message }}
  shards:
    description: With mode check on a pull request, a JSON list of shards, enough for the stacks that it affects.
    value: ${{ steps.sluiceway.outputs.shards }}
  stack-outputs:
    description: A JSON object from stack id to the outputs that the config lists.
    value: ${{ steps.sluiceway.outputs.stack-outputs }}
  stacks:
    description: A JSON object from stack id to state.
    value: ${{ steps.sluiceway.outputs.stacks }}
  unsaved-state:
    description: The folder with encrypted copies of states that the backend refused, to upload as an artifact. Empty if there are none.
    value: ${{ steps.sluiceway.outputs.unsaved-state }}

runs:
  using: composite
  steps:
    - id: sluiceway
      shell: bash
      run: exec bash "$GITHUB_ACTION_PATH/start"
      env:
        INPUT_GITHUB-TOKEN: ${{ inputs.github-token }}
        INPUT_TEAMS-TOKEN: ${{ inputs.teams-token }}
        INPUT_MODE: ${{ inputs.mode }}
        INPUT_PATH: ${{ inputs.path }}
        INPUT_DEPLOY-BRANCH: ${{ inputs.deploy-branch }}
        INPUT_STACKS: ${{ inputs.stacks }}
        INPUT_SCOPE: ${{ inputs.scope }}
        INPUT_FINGERPRINT-KEY: ${{ inputs.fingerprint-key }}
        INPUT_CONCURRENCY: ${{ inputs.concurrency }}
        INPUT_PREVIEW-TIMEOUT: ${{ inputs.preview-timeout }}
        INPUT_LOCK-TIMEOUT: ${{ inputs.lock-timeout }}
        INPUT_DRY-RUN: ${{ inputs.dry-run }}
        INPUT_STACK: ${{ inputs.stack }}
        INPUT_HASH: ${{ inputs.hash }}
        INPUT_SHARD: ${{ inputs.shard }}
        INPUT_SHARD-RESULTS: ${{ inputs.shard-results }}
        INPUT_TOOLS: ${{ inputs.tools }}
        INPUT_PULUMI-INSTALL: ${{ inputs.pulumi-install }}
        INPUT_PLUGIN-CACHE: ${{ inputs.plugin-cache }}
        INPUT_RESULT-FILE: ${{ inputs.result-file }}
