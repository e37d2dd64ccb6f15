on: pull_request
permissions: {contents: read, pull-requests: write}
jobs:
  plan:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: nodekit/nodekit@main
        with: {pools: pools/, workloads: manifests/}
