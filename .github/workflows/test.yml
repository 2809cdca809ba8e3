name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: test-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 75
    # .ci/run is written for Debian 12 and root. Its tests make namespaces, mount FUSE and run strace.
    container:
      image: rust:1.95-bookworm
      options: --privileged --init
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Prepare the container
        run: |
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
          rustup component add clippy rustfmt
      - run: .ci/run

  # tests/cli is empty off Linux.
  portable:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-15, windows-2025]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: cargo clippy --locked --all-targets -- -D warnings
      - run: cargo test --locked --no-fail-fast

  # The action builds the binary at its first use.
  action:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, macos-15, windows-2025]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - name: Retry until the third attempt
        id: retry
        uses: ./
        with:
          name: retry
          run: test "$SMARTDELAY_ATTEMPT" = 3

      - name: Stop a script that hangs, and its child
        id: hang
        continue-on-error: true
        uses: ./
        with:
          name: hang
          timeout: 2s
          run: |
            sleep 600 &
            echo $! >child.pid
            wait

      - name: Start a server, wait for it and fetch a page
        uses: ./
        with:
          name: serve
          start: python -m http.server --bind 127.0.0.1 8765
          for: http://127.0.0.1:8765/
          run: curl --fail --silent --output /dev/null http://127.0.0.1:8765/

      - name: Leave a server running
        uses: ./
        with:
          start: python -m http.server --bind 127.0.0.1 8766
          for: http://127.0.0.1:8766/
      - run: curl --fail --silent --output /dev/null http://127.0.0.1:8766/
      - name: Stop it
        if: always()
        uses: ./
        with:
          stop: true

      - name: Check the outputs, and that nothing is left running
        env:
          RETRY: ${{ steps.retry.outputs.outcome }} ${{ steps.retry.outputs.attempts }}
          HANG: ${{ steps.hang.outputs.outcome }} ${{ steps.hang.outputs.exit-code }}
        run: |
          test "$RETRY" = "success 3"
          test "$HANG" = "timeout 124"
          test -s child.pid
          smartdelay --timeout 5s --invert --bash "kill -0 $(cat child.pid)"
          smartdelay --max-attempts 1 --invert --tcp 127.0.0.1:8765 --tcp 127.0.0.1:8766
