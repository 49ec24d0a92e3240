# A shared service with an example CI agent beside it. See docs/deployment.md.
#
#   mkdir -p artifacts
#   RUN_AS=$(id -u):$(id -g) PROJECT=/path/to/project docker compose run --rm ci-agent 'make test'
#   docker compose down --volumes

x-locked-down: &locked-down
  # With no capabilities it cannot become the project's owner, so it starts as that.
  user: ${RUN_AS:-1000:1000}
  read_only: true
  cap_drop: [ALL]
  tmpfs: [/tmp]

x-appliance: &appliance
  <<: *locked-down
  image: ${IMAGE:-tmux-mcp:local}
  build: .
  pull_policy: never
  security_opt:
    - no-new-privileges:true
    # These three let it make namespaces.
    - seccomp=docker/seccomp.json
    - systempaths=unconfined
    - apparmor=unconfined
  mem_limit: ${MEMORY:-4g}
  cpus: ${CPUS:-2}
  pids_limit: 4096

x-settings: &settings
  TMUX_MCP_SANDBOX: namespaces
  # The root is read-only, so packages go into a copy of it. See docs/packages.md.
  TMUX_MCP_IMAGE: ${SANDBOX_ROOT:-self}
  TMUX_MCP_PACKAGES: ${PACKAGES:-}

x-project: &project
  type: bind
  source: ${PROJECT:-.}
  target: /workspace
  bind: {create_host_path: false}

services:
  # One client on stdio: docker compose run --rm -i tmux-mcp
  tmux-mcp:
    <<: *appliance
    profiles: [stdio]
    stdin_open: true
    environment:
      <<: *settings
    volumes:
      - *project

  # Many clients, through the socket in a volume.
  service:
    <<: *appliance
    command: [serve]
    environment:
      <<: *settings
      TMUX_MCP_LISTEN: unix:///run/tmux-mcp/mcp.sock
      TMUX_MCP_COMMAND_LOG: /var/log/tmux-mcp/commands.log
      TMUX_MCP_RECORD: /var/log/tmux-mcp/recordings
    healthcheck:
      test: [CMD, tmux-mcp, serve, --check]
      interval: 2s
      timeout: 5s
      start_period: 30s
    volumes:
      - *project
      - state:/var/lib/tmux-mcp
      - socket:/run/tmux-mcp
      - records:/var/log/tmux-mcp

  # It has the socket and no more: not the project, a network or Docker's socket.
  ci-agent:
    <<: *locked-down
    profiles: [ci]
    image: ${AGENT_IMAGE:-tmux-mcp-ci-agent:local}
    build: {context: ., target: ci-agent}
    pull_policy: never
    command: [make test]
    network_mode: none
    security_opt: [no-new-privileges:true]
    depends_on:
      service: {condition: service_healthy}
    volumes:
      - socket:/run/tmux-mcp:ro
      - records:/var/log/tmux-mcp:ro
      - type: bind
        source: ${ARTIFACTS:-./artifacts}
        target: /artifacts
        bind: {create_host_path: false}

volumes:
  state:
  socket:
  records:
