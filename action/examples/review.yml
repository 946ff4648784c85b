# Reviews each push. Replace OWNER with the owner of the hintsmith repository.
name: hintsmith

on:
  pull_request:
    paths: ["**.py"]

permissions:
  contents: read
  pull-requests: write

# Two runs at once could each post the same suggestion.
concurrency:
  group: hintsmith-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  suggest:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      # For types from your dependencies, install them here first.
      - uses: OWNER/hintsmith@v0.2.0 # zizmor: ignore[unpinned-uses] The release's commit works too.
