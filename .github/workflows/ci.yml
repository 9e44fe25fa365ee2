name: CI

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    name: Test on ${{ matrix.os }}
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: Swatinem/rust-cache@6323deb102c322ba6fcbdcafc7e3dddab59af2b6 # v2.9.2
      - run: .ci/run

  action:
    name: Run the Action on the demo project
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Make the demo a repository with a pull request
        run: |
          cp -R templates/demo/main "$RUNNER_TEMP/demo"
          cd "$RUNNER_TEMP/demo"
          git init --initial-branch main && git add --all
          git -c user.name=Demo -c user.email=demo@example.com commit --message "Open the shop"
          cp -R "$GITHUB_WORKSPACE/templates/demo/pull-request/." .
      - id: rowcall
        uses: ./ # zizmor: ignore[self-repository] since actionlint and act know only this form
        continue-on-error: true # The demo's pull request is meant to fail.
        with:
          project-dir: ${{ runner.temp }}/demo
          base: main
          show-values: true
          comment: "off"
      - name: Expect new failures
        run: test "$VERDICT" = fail && test "$NEW" -gt 0 && test -s "$JUNIT"
        env:
          VERDICT: ${{ steps.rowcall.outputs.verdict }}
          NEW: ${{ steps.rowcall.outputs.new }}
          JUNIT: ${{ steps.rowcall.outputs.junit }}

  image:
    name: Run the demo in the image
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - run: docker build --tag rowcall . && docker run --rm rowcall demo

  lint:
    name: Lint the scripts and workflows
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - run: shellcheck .ci/run action/* scripts/*
      - run: pipx run zizmor==1.34.0 --offline .
