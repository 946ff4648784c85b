# action.yml and action/action.yml are identical: the Marketplace lists only the first, and a
# composite action cannot call another by a relative path.
name: hintsmith
description: Suggests checked type annotations for the Python in a pull request
branding:
  icon: edit-3
  color: blue

inputs:
  token:
    description: A token that can read contents and write pull requests; commits and follow-ups need to write contents
    default: ${{ github.token }}
  python:
    description: The interpreter or environment that has the project's dependencies
  min-confidence:
    description: Offer only types with at least this confidence, from 0 to 1
  scope:
    description: Review new functions and changed signatures (new), or all that the change touches (changed)
  tests:
    description: Whether to annotate test files (auto, always or never); auto follows the project
  signatures:
    description: Suggest only complete signatures inline (complete), or partial ones too (any)
  exclude:
    description: Patterns, as in .gitignore and one on each line, of more files to skip
  trace:
    description: Files made by `hintsmith trace`, one on each line, whose run-time types are evidence
  checker:
    description: The checker that confirms the result (auto, none, mypy, pyright or pyrefly)
  trust-project:
    description: Let that checker run the project's plugins and interpreter; never for a comment or pull_request_target
    default: "false"
  llm-url:
    description: An OpenAI-compatible API, which is sent the code whose types are uncertain
  llm-model:
    description: The model to ask there
  llm-api-key:
    description: Its key, from a secret
  llm-tokens:
    description: The most tokens that one run may spend on it

outputs:
  annotations:
    description: The number of annotations that can be added
    value: ${{ steps.setup.outputs.has-work == 'false' && '0' || steps.review.outputs.annotations }}
  coverage:
    description: The percentage typed, of the changed files or on a schedule of the project
    value: ${{ steps.review.outputs.coverage }}
  coverage-after:
    description: That percentage with the annotations
    value: ${{ steps.review.outputs.coverage-after }}
  pull-request:
    description: The number of the scheduled or follow-up pull request
    value: ${{ steps.review.outputs.pull-request }}

runs:
  using: composite
  steps:
    - id: setup
      shell: bash
      env:
        COMMENT: >-
          ${{ github.event.action == 'created' && github.event.issue.pull_request
          && github.event.comment.user.type != 'Bot'
          && contains(github.event.comment.body, '/hintsmith') && github.event.comment.body || '' }}
      run: |
        cd "$GITHUB_ACTION_PATH"
        [ -f Cargo.toml ] || cd ..
        echo "root=$PWD" >>"$GITHUB_OUTPUT"
        bash action/check-event

    - id: release
      if: steps.setup.outputs.has-work == 'true'
      shell: bash
      env:
        ACTION_ROOT: ${{ steps.setup.outputs.root }}
        ACTION_REPOSITORY: ${{ github.action_repository }}
        ACTION_REF: ${{ github.action_ref }}
      run: bash "$ACTION_ROOT/action/download" "$RUNNER_TEMP/hintsmith"

    # hashFiles() sees only the workspace, and the action's source is outside it.
    - id: source
      if: steps.release.outputs.needs-build == 'true'
      shell: bash
      env:
        ACTION_ROOT: ${{ steps.setup.outputs.root }}
      run: |
        cd "$ACTION_ROOT"
        hash=$(find . -type f -not -path './.git/*' -not -path './target/*' -print0 |
          LC_ALL=C sort -z | xargs -0 openssl dgst -sha256 -r | openssl dgst -sha256 -r)
        echo "key=hintsmith-${ImageOS:-$RUNNER_OS}-$RUNNER_ARCH-${hash%% *}" >>"$GITHUB_OUTPUT"

    - id: cache
      if: steps.release.outputs.needs-build == 'true'
      uses: actions/cache@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
      with:
        path: ${{ runner.temp }}/hintsmith
        key: ${{ steps.source.outputs.key }}

    # Not in the workspace, where cargo would obey the pull request's .cargo/config.toml.
    - if: steps.release.outputs.needs-build == 'true' && steps.cache.outputs.cache-hit != 'true'
      shell: bash
      env:
        ACTION_ROOT: ${{ steps.setup.outputs.root }}
      run: |
        cd "$ACTION_ROOT"
        cargo build --release --locked --target-dir "$RUNNER_TEMP/hintsmith-build"
        name=hintsmith
        [ "$RUNNER_OS" != Windows ] || name=hintsmith.exe
        mkdir -p "$RUNNER_TEMP/hintsmith"
        cp "$RUNNER_TEMP/hintsmith-build/release/$name" "$RUNNER_TEMP/hintsmith/"

    # On other events, a pull request's cache would be saved for the default branch.
    - id: checker-cache
      if: github.event_name == 'pull_request'
      uses: actions/cache/restore@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
      with:
        path: ${{ runner.temp }}/hintsmith-checker-cache
        key: hintsmith-checker-${{ github.event.number }}-${{ github.job }}-${{ github.sha }}
        restore-keys: hintsmith-checker-${{ github.event.number }}-${{ github.job }}-

    - id: review
      if: steps.setup.outputs.has-work == 'true'
      shell: bash
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        PYTHON: ${{ inputs.python }}
        MIN_CONFIDENCE: ${{ inputs.min-confidence }}
        SCOPE: ${{ inputs.scope }}
        TESTS: ${{ inputs.tests }}
        SIGNATURES: ${{ inputs.signatures }}
        EXCLUDE: ${{ inputs.exclude }}
        TRACE: ${{ inputs.trace }}
        CHECKER: ${{ inputs.checker }}
        TRUST_PROJECT: ${{ inputs.trust-project == 'true' && 'yes' || '' }}
        HINTSMITH_LLM_URL: ${{ inputs.llm-url }}
        HINTSMITH_LLM_MODEL: ${{ inputs.llm-model }}
        HINTSMITH_LLM_API_KEY: ${{ inputs.llm-api-key }}
        LLM_TOKENS: ${{ inputs.llm-tokens }}
        # On Windows, bash would rewrite a pattern such as /docs as a path.
        MSYS2_ARG_CONV_EXCL: --exclude=
      run: |
        "$RUNNER_TEMP/hintsmith/hintsmith" action \
          ${PYTHON:+"--python=$PYTHON"} ${MIN_CONFIDENCE:+"--min-confidence=$MIN_CONFIDENCE"} \
          ${SCOPE:+"--scope=$SCOPE"} ${TESTS:+"--tests=$TESTS"} \
          ${SIGNATURES:+"--signatures=$SIGNATURES"} ${EXCLUDE:+"--exclude=$EXCLUDE"} \
          ${CHECKER:+"--checker=$CHECKER"} ${TRUST_PROJECT:+--trust-project} \
          ${LLM_TOKENS:+"--llm-tokens=$LLM_TOKENS"} ${TRACE:+"--trace=$TRACE"}
        if [ -d "$RUNNER_TEMP/hintsmith-checker-cache" ]; then
          echo "has-checker-cache=true" >>"$GITHUB_OUTPUT"
        fi

    - if: steps.review.outputs.has-checker-cache == 'true' && steps.checker-cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
      with:
        path: ${{ runner.temp }}/hintsmith-checker-cache
        key: ${{ steps.checker-cache.outputs.cache-primary-key }}
