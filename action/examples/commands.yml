# Runs /hintsmith commands. Replace OWNER with the owner of the hintsmith repository.
name: hintsmith commands

on:
  issue_comment: # zizmor: ignore[dangerous-triggers] No step runs the pull request's code.
    types: [created]

permissions: {}

jobs:
  run-command:
    if: github.event.issue.pull_request && startsWith(github.event.comment.body, '/hintsmith')
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      # For /hintsmith commit and follow-ups.
      contents: write
      pull-requests: write
    # On the job, so that other comments do not cancel a pending command.
    # Commits are safe in parallel, and each has its own group.
    concurrency: hintsmith-commands-${{ startsWith(github.event.comment.body, '/hintsmith commit') && github.event.comment.id || github.event.issue.number }}
    steps:
      # This token can write, also for a fork: check out only the default branch, never the pull request.
      # For types from your dependencies, install them here first.
      - uses: OWNER/hintsmith@v0.2.0 # zizmor: ignore[unpinned-uses] The release's commit works too.
