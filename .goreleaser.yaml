# goreleaser release --snapshot --clean builds everything into dist/.
# See packaging/README.md.
version: 2
project_name: tmux-mcp

builds:
  - &build
    id: linux
    main: ./cmd/tmux-mcp
    goos: [linux]
    goarch: [amd64, arm64]
    env:
      - CGO_ENABLED=1 # for the namespaces tier
      - CC={{ if eq .Arch "arm64" }}aarch64{{ else }}x86_64{{ end }}-linux-gnu-gcc
    flags: [-trimpath]
    tags: [netgo, osusergo] # a static glibc would load libraries for name look-ups
    ldflags:
      - &stamp -s -w -X {{ .ModulePath }}/internal/sys/version.release={{ .Version }}
      - -linkmode=external -extldflags=-static
    mod_timestamp: "{{ .CommitTimestamp }}"
  - <<: *build
    id: macos
    goos: [darwin]
    env: [CGO_ENABLED=0]
    tags: []
    ldflags: [*stamp]

universal_binaries:
  - id: macos
    replace: true
    mod_timestamp: "{{ .CommitTimestamp }}"
    hooks:
      # No other hook runs after every build and before the archives.
      post:
        - packaging/stage {{ .Version }}
        - cmd: packaging/image {{ .Version }} {{ .FullCommit }}
          env: ["SOURCE_DATE_EPOCH={{ .CommitTimestamp }}"]

archives:
  - name_template: "{{ .ProjectName }}_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    builds_info: &root {owner: root, group: root}
    files:
      - {src: LICENSE, info: *root}
      - {src: dist/stage/THIRD_PARTY_LICENSES, strip_parent: true, info: *root}
      - {src: dist/stage/links/*, strip_parent: true, info: *root}
      - {src: dist/stage/completions/*, dst: completions, strip_parent: true, info: *root}

nfpms:
  - ids: [linux]
    formats: [deb, apk]
    description: &description Real terminals for AI agents, in a sandbox that you can watch and take over
    homepage: &homepage https://github.com/tmux-mcp/tmux-mcp
    maintainer: The tmux-mcp authors
    license: MIT
    section: devel
    dependencies: [tmux]
    suggests: [git, openssh-client]
    mtime: "{{ .CommitDate }}"
    contents:
      - {src: tmux-mcp, dst: /usr/bin/tmux-mcp-rs, type: symlink}
      - {src: tmux-mcp, dst: /usr/bin/tmux-mcp-server, type: symlink}
      - {src: tmux-mcp, dst: /usr/bin/libtmux-mcp, type: symlink}
      - {src: dist/stage/completions/tmux-mcp.bash, dst: /usr/share/bash-completion/completions/tmux-mcp}
      - {src: dist/stage/completions/tmux-mcp.fish, dst: /usr/share/fish/vendor_completions.d/tmux-mcp.fish}
      - {src: dist/stage/completions/tmux-mcp.zsh, dst: /usr/share/zsh/vendor-completions/_tmux-mcp, packager: deb}
      - {src: dist/stage/completions/tmux-mcp.zsh, dst: /usr/share/zsh/site-functions/_tmux-mcp, packager: apk}
      - {src: LICENSE, dst: /usr/share/doc/tmux-mcp/copyright}
      - {src: dist/stage/THIRD_PARTY_LICENSES, dst: /usr/share/doc/tmux-mcp/THIRD_PARTY_LICENSES}

# GoReleaser deprecates formulas for casks. A formula needs no signed binary.
brews:
  - description: *description
    homepage: *homepage
    license: MIT
    directory: Formula
    repository: {owner: tmux-mcp, name: homebrew-tap}
    skip_upload: true
    url_template: https://github.com/tmux-mcp/tmux-mcp/releases/download/{{ .Tag }}/{{ .ArtifactName }}
    dependencies: [{name: tmux}]
    install: |
      bin.install "tmux-mcp", "tmux-mcp-rs", "tmux-mcp-server", "libtmux-mcp"
      bash_completion.install "completions/tmux-mcp.bash" => "tmux-mcp"
      zsh_completion.install "completions/tmux-mcp.zsh" => "_tmux-mcp"
      fish_completion.install "completions/tmux-mcp.fish"
      doc.install "THIRD_PARTY_LICENSES"
    caveats: |
      There is no sandbox on macOS. Run tmux-mcp in Docker, or set
      TMUX_MCP_SANDBOX=off to run commands unconfined.
    test: assert_match version.to_s, shell_output("#{bin}/tmux-mcp --version")

checksum:
  name_template: checksums.txt
  extra_files: &extras
    - glob: dist/*.tgz
    - glob: dist/*_image.tar
    - glob: dist/server.json

changelog:
  use: git

release:
  draft: true
  prerelease: auto
  github: {owner: tmux-mcp, name: tmux-mcp}
  extra_files: *extras
