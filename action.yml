name: nodekit plan
description: Say what a pull request does to Kubernetes worker pools and their workloads.
branding:
  icon: server
  color: blue
inputs:
  pools:
    description: Paths of the pools, one a line. Without any, nodekit.yaml is read.
    default: ""
  workloads:
    description: Paths of workloads, one a line.
    default: ""
  args:
    description: Further arguments of nodekit plan, one a line, such as --fail-on=replace.
    default: ""
  against:
    description: The ref to compare with. The default is the pull request's base, the commit before a push, or else the default branch.
    default: ""
  comment:
    description: Whether to keep a comment on the pull request.
    default: "true"
  name:
    description: What tells this step's comment from another's, in a matrix or a job with two plans.
    default: ""
  token:
    description: A token that may write to pull requests.
    default: ${{ github.token }}
runs:
  using: composite
  steps:
    - uses: actions/setup-go@v5
      with:
        go-version: stable
        cache: false
    - name: Build nodekit
      shell: bash
      run: go -C "$GITHUB_ACTION_PATH" build -buildvcs=false -tags kustomize_disable_go_plugin_support -o "$RUNNER_TEMP/nodekit" ./cmd/nodekit
      env:
        GOTOOLCHAIN: auto
        GOWORK: "off"
    - name: Plan
      shell: bash
      run: NODEKIT="$RUNNER_TEMP/nodekit" bash "$GITHUB_ACTION_PATH/packaging/action/plan.sh"
      env:
        INPUT_POOLS: ${{ inputs.pools }}
        INPUT_WORKLOADS: ${{ inputs.workloads }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_AGAINST: ${{ inputs.against }}
        INPUT_COMMENT: ${{ inputs.comment }}
        INPUT_NAME: ${{ inputs.name }}
        GH_TOKEN: ${{ inputs.token }}
        PULL_REQUEST: ${{ github.event.pull_request.number }}
        PULL_REQUEST_HEAD: ${{ github.event.pull_request.head.sha }}
        DEFAULT_BRANCH: ${{ github.event.repository.default_branch }}
        BASE_COMMIT: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha || github.event.before }}
