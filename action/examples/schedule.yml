# Raises coverage, a little each week. Replace OWNER with the owner of the hintsmith repository.
name: hintsmith schedule

on:
  schedule:
    - cron: "17 4 * * 1"
  workflow_dispatch:

permissions:
  contents: write
  pull-requests: write

concurrency: hintsmith-schedule

jobs:
  propose:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      # For types from your dependencies, install them here first.
      - uses: OWNER/hintsmith@v0.2.0 # zizmor: ignore[unpinned-uses] The release's commit works too.
