name: Set up
description: Makes a runner the bare machine that the scripts in .ci expect
runs:
  using: composite
  steps:
    - uses: actions/setup-go@v6
      with:
        go-version-file: go.mod
    - uses: actions/setup-node@v6
      with:
        node-version: 22
    - uses: mamba-org/setup-micromamba@v2
      with:
        init-shell: none
    - name: Allow the sandbox's namespaces, and make room for Debian's Docker
      shell: bash
      run: |
        sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
        sudo apt-get purge -qq -y containerd.io docker-ce docker-ce-cli
        sudo git config --system safe.directory '*'
