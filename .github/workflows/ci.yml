name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
      - run: sudo env "PATH=$PATH" .ci/run

  # The other tests pull no image, so only this one sees Alpine itself.
  alpine:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Build the images with the runner's Docker, and state their sizes
        run: |
          docker build --tag tmux-mcp:default .
          docker build --tag tmux-mcp:toolchain --target toolchain .
          docker images --format '- {{.Tag}}: {{.Size}}' tmux-mcp | tee -a "$GITHUB_STEP_SUMMARY"
          docker save --output "$RUNNER_TEMP/alpine.tar" tmux-mcp:toolchain
      - name: Run the tools, and install from Alpine's own repositories
        run: |
          docker run --rm tmux-mcp:default exec -- sh -ec '
            for tool in ls grep sed find make curl jq rg diff patch less nano ps tar xz git-lfs; do "$tool" --version; done
            git ls-remote https://github.com/git/git HEAD
            sudo apk add --no-cache file && file /bin/sh'
          docker run --rm tmux-mcp:toolchain exec -- sh -ec 'cc --version; python3 --version; node --version; go version'
      - uses: ./.github/actions/setup
      - run: sudo env "PATH=$PATH" .ci/install
      - name: Run the tests of installing on Alpine
        run: >-
          sudo env "PATH=$PATH:/opt/tmux-mcp-tools/bin" CI=true "TEST_ALPINE_IMAGE=$RUNNER_TEMP/alpine.tar"
          .ci/with-engine go test -tags full -timeout 20m ./test/docker -run TestInstall

  debian:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
      - run: sudo env "PATH=$PATH" .ci/install
      - run: sudo apt-get install -qq -y debian-archive-keyring
      - run: sudo env "PATH=$PATH" .ci/debian
