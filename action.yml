name: rowcall
description: Checks a dbt pull request against real data, and shows the failing rows in a comment.
branding:
  icon: database
  color: green

inputs:
  command:
    description: "`check`, `test`, `freshness`, `report`, `doctor` or `clean`."
    default: check
  project-dir:
    description: The folder that holds `dbt_project.yml`.
  profiles-dir:
    description: The folder that holds `profiles.yml`.
  target:
    description: The profile's target to connect to.
  production-target:
    description: The target whose relations stand in for unchanged parents.
  production-schema:
    description: The schema that production's target has, where no profile names it.
  database:
    description: A `postgres://` URL to use in place of the target, or `embedded`.
  engine:
    description: "`auto`, `native` or `dbt`."
  dbt:
    description: The command that starts dbt, where the engine is dbt.
  base:
    description: A branch or commit to compare with, in place of the event's base.
  deployed:
    description: The branch, tag or commit that production runs, if that is older than the base.
  full-refresh:
    description: The nodes that the deploy will rebuild with `--full-refresh`, or `true` for all.
  all:
    description: Check the whole project, whatever changed.
    default: "false"
  freshness:
    description: With `test`, check the freshness of sources too.
    default: "false"
  previous:
    description: "The `results.json` of the run before: a path, `off`, or `auto` to carry it between scheduled and manual runs."
    default: auto
  select:
    description: Take only these nodes, in dbt's syntax.
  exclude:
    description: Leave out these nodes.
  vars:
    description: Project variables, as a YAML map.
  empty:
    description: Read no rows, as under dbt's `--empty`.
    default: "false"
  sample:
    description: Read only this window of each input with an `event_time`, such as `3 days`.
  event-time-start:
    description: Build microbatch models from this time on, in UTC.
  event-time-end:
    description: Build microbatch models until this time, in UTC.
  max-time:
    description: Stop after this long, such as `20m`, and list what was not checked.
  fail-on:
    description: "What fails the step: a list of `any`, `new`, `warn` and `breaking`."
  diff:
    description: Show some of the rows that differ from the base's.
    default: "false"
  no-totals:
    description: Compare only the changed models' data with the base's, and none downstream.
    default: "false"
  samples:
    description: How many failing rows to show for each test.
  show-values:
    description: Show values even on a public repository.
    default: "false"
  comment:
    description: "`always`, `on-failure` or `off`."
    default: always
  comment-key:
    description: Keeps this step's comment apart from others on the same project.
  template:
    description: A Handlebars template for the summary and the comment.
  out:
    description: The folder for the three reports.
  path:
    description: For `report`, the saved `results.json` or dbt's `target` folder.
  args:
    description: Further arguments, separated by spaces or lines.
  github-token:
    description: The token that posts the comment.
    default: ${{ github.token }}
  webhook-url:
    description: Where to post when the run fails or, given a previous run, when something changes.
  binary:
    description: A rowcall binary on the runner, to use in place of a download.
  releases-url:
    description: A mirror of the releases, which holds `<tag>/<file>`.

outputs:
  verdict:
    description: "`pass`, `warn`, `fail`, or `error` if rowcall could not do its job."
    value: ${{ steps.run.outputs.verdict }}
  passed:
    description: How many tests passed.
    value: ${{ steps.run.outputs.passed }}
  warned:
    description: How many tests warned.
    value: ${{ steps.run.outputs.warned }}
  failed:
    description: How many tests failed.
    value: ${{ steps.run.outputs.failed }}
  errors:
    description: How many models and tests could not be built or run.
    value: ${{ steps.run.outputs.errors }}
  skipped:
    description: How many models and tests were skipped.
    value: ${{ steps.run.outputs.skipped }}
  new:
    description: How many failures and warnings are new or worse.
    value: ${{ steps.run.outputs.new }}
  existing:
    description: How many failures and warnings the base has too.
    value: ${{ steps.run.outputs.existing }}
  junit:
    description: The path of `junit.xml`.
    value: ${{ steps.run.outputs.junit }}
  summary:
    description: The path of `summary.md`.
    value: ${{ steps.run.outputs.summary }}
  results:
    description: The path of `results.json`.
    value: ${{ steps.run.outputs.results }}

runs:
  using: composite
  steps:
    - id: install
      name: Install rowcall
      shell: bash
      run: exec bash "$GITHUB_ACTION_PATH/action/install"
      env:
        ACTION_REPOSITORY: ${{ github.action_repository }}
        ACTION_REF: ${{ github.action_ref }}
        ROWCALL_INPUT_BINARY: ${{ inputs.binary }}
        ROWCALL_INPUT_RELEASES_URL: ${{ inputs.releases-url }}

    # Restored and saved in steps of their own, since actions/cache saves nothing from a job that fails.
    - id: cache
      name: Restore a build from source
      if: steps.install.outputs.build-key
      uses: actions/cache/restore@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
      with:
        key: ${{ steps.install.outputs.build-key }}
        path: ${{ steps.install.outputs.binary }}

    - name: Build rowcall from source
      if: steps.install.outputs.build-key && steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: exec bash "$GITHUB_ACTION_PATH/action/build"
      env:
        ROWCALL_BINARY: ${{ steps.install.outputs.binary }}

    - name: Save the build
      if: steps.install.outputs.build-key && steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
      with:
        key: ${{ steps.install.outputs.build-key }}
        path: ${{ steps.install.outputs.binary }}

    - id: previous
      name: Find the previous run
      shell: bash
      run: exec bash "$GITHUB_ACTION_PATH/action/previous"
      env:
        ROWCALL_PREVIOUS: ${{ inputs.previous }}
        ROWCALL_MATRIX: ${{ toJSON(matrix) }}
        ROWCALL_COMMAND: ${{ inputs.command }}
        ROWCALL_BASE: ${{ inputs.base }}
        ROWCALL_PROJECT_DIR: ${{ inputs.project-dir }}
        ROWCALL_PROFILES_DIR: ${{ inputs.profiles-dir }}
        ROWCALL_TARGET: ${{ inputs.target }}
        ROWCALL_SELECT: ${{ inputs.select }}
        ROWCALL_EXCLUDE: ${{ inputs.exclude }}
        ROWCALL_VARS: ${{ inputs.vars }}
        ROWCALL_ARGS: ${{ inputs.args }}
        ROWCALL_COMMENT_KEY: ${{ inputs.comment-key }}

    # A cache entry cannot be replaced, so each run saves its own and restores the newest.
    - name: Restore the previous results
      if: steps.previous.outputs.key
      uses: actions/cache/restore@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
      with:
        key: ${{ steps.previous.outputs.key }}${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: ${{ steps.previous.outputs.key }}
        path: ${{ steps.previous.outputs.file }}

    # The runner signals only the step's first process, so each link execs the next.
    - id: run
      name: Run rowcall
      shell: bash
      run: exec bash "$GITHUB_ACTION_PATH/action/run"
      env:
        GITHUB_TOKEN: ${{ inputs.github-token }}
        ROWCALL_BINARY: ${{ steps.install.outputs.binary }}
        ROWCALL_INPUT_COMMAND: ${{ inputs.command }}
        ROWCALL_INPUT_PROJECT_DIR: ${{ inputs.project-dir }}
        ROWCALL_INPUT_PROFILES_DIR: ${{ inputs.profiles-dir }}
        ROWCALL_INPUT_TARGET: ${{ inputs.target }}
        ROWCALL_INPUT_PRODUCTION_TARGET: ${{ inputs.production-target }}
        ROWCALL_INPUT_PRODUCTION_SCHEMA: ${{ inputs.production-schema }}
        ROWCALL_INPUT_DATABASE: ${{ inputs.database }}
        ROWCALL_INPUT_ENGINE: ${{ inputs.engine }}
        ROWCALL_INPUT_DBT: ${{ inputs.dbt }}
        ROWCALL_INPUT_BASE: ${{ inputs.base }}
        ROWCALL_INPUT_DEPLOYED: ${{ inputs.deployed }}
        ROWCALL_INPUT_FULL_REFRESH: ${{ inputs.full-refresh }}
        ROWCALL_INPUT_ALL: ${{ inputs.all }}
        ROWCALL_INPUT_FRESHNESS: ${{ inputs.freshness }}
        ROWCALL_INPUT_PREVIOUS: ${{ steps.previous.outputs.file }}
        ROWCALL_INPUT_SELECT: ${{ inputs.select }}
        ROWCALL_INPUT_EXCLUDE: ${{ inputs.exclude }}
        ROWCALL_INPUT_VARS: ${{ inputs.vars }}
        ROWCALL_INPUT_EMPTY: ${{ inputs.empty }}
        ROWCALL_INPUT_SAMPLE: ${{ inputs.sample }}
        ROWCALL_INPUT_EVENT_TIME_START: ${{ inputs.event-time-start }}
        ROWCALL_INPUT_EVENT_TIME_END: ${{ inputs.event-time-end }}
        ROWCALL_INPUT_MAX_TIME: ${{ inputs.max-time }}
        ROWCALL_INPUT_FAIL_ON: ${{ inputs.fail-on }}
        ROWCALL_INPUT_DIFF: ${{ inputs.diff }}
        ROWCALL_INPUT_NO_TOTALS: ${{ inputs.no-totals }}
        ROWCALL_INPUT_SAMPLES: ${{ inputs.samples }}
        ROWCALL_INPUT_SHOW_VALUES: ${{ inputs.show-values }}
        ROWCALL_INPUT_COMMENT: ${{ inputs.comment }}
        ROWCALL_INPUT_COMMENT_KEY: ${{ inputs.comment-key }}
        ROWCALL_INPUT_TEMPLATE: ${{ inputs.template }}
        ROWCALL_INPUT_OUT: ${{ inputs.out }}
        ROWCALL_INPUT_PATH: ${{ inputs.path }}
        ROWCALL_INPUT_ARGS: ${{ inputs.args }}
        ROWCALL_INPUT_WEBHOOK_URL: ${{ inputs.webhook-url }}

    - id: keep
      name: Keep these results
      if: ${{ !cancelled() && steps.previous.outputs.key && steps.run.outputs.results }}
      shell: bash
      run: cp -- "$RESULTS" "$KEPT"
      env:
        RESULTS: ${{ steps.run.outputs.results }}
        KEPT: ${{ steps.previous.outputs.file }}

    - name: Save them for the next run
      if: ${{ !cancelled() && steps.keep.outcome == 'success' }}
      uses: actions/cache/save@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
      with:
        key: ${{ steps.previous.outputs.key }}${{ github.run_id }}-${{ github.run_attempt }}
        path: ${{ steps.previous.outputs.file }}
