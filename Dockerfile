# The same layout as "tmux-mcp image" makes, on Alpine. See docs/deployment.md.
ARG GO_IMAGE=golang:1.26-alpine
ARG BASE_IMAGE=alpine:3.22

FROM ${GO_IMAGE} AS build
RUN apk add --no-cache gcc musl-dev linux-headers
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION
RUN scripts/build /tmux-mcp

FROM ${BASE_IMAGE} AS appliance
RUN apk add --no-cache tmux bash git git-lfs openssh-client ca-certificates \
	coreutils grep sed gawk findutils diffutils patch make curl jq ripgrep less nano procps-ng \
	tar gzip bzip2 xz zstd zip unzip
COPY --from=build /tmux-mcp /usr/local/bin/tmux-mcp

# The real tmux goes off PATH, since a client outside the sandbox is a way out.
# Which user will run is known only at the start, so any may write where it must.
RUN set -eu; \
	mkdir -p /usr/libexec/tmux-mcp/bin /workspace /var/lib/tmux-mcp /var/log/tmux-mcp /run/tmux-mcp /home/agent; \
	mv /usr/bin/tmux /usr/libexec/tmux-mcp/bin/tmux; \
	touch /usr/libexec/tmux-mcp/image; \
	for name in tmux tmux-mcp-rs tmux-mcp-server libtmux-mcp; do ln -s tmux-mcp "/usr/local/bin/$name"; done; \
	echo 'agent:x:1000:1000::/home/agent:/bin/sh' >>/etc/passwd; \
	echo 'agent:x:1000:' >>/etc/group; \
	chmod 666 /etc/passwd /etc/group; \
	chmod 777 /workspace; \
	chmod 1777 /var/lib/tmux-mcp /var/log/tmux-mcp /run/tmux-mcp /home/agent

ENV LANG=C.UTF-8
WORKDIR /workspace
VOLUME /var/lib/tmux-mcp
ENTRYPOINT ["/usr/local/bin/tmux-mcp"]

# With compilers and interpreters: --target toolchain.
FROM appliance AS toolchain
RUN apk add --no-cache build-base linux-headers pkgconf python3 python3-dev py3-pip nodejs npm go

# The example agent of compose.yaml: --target ci-agent.
FROM build AS build-ci-agent
RUN CGO_ENABLED=0 go build -o /ci-agent ./examples/ci-agent

FROM appliance AS ci-agent
COPY --from=build-ci-agent /ci-agent /usr/local/bin/ci-agent
ENTRYPOINT ["/usr/local/bin/ci-agent"]

FROM appliance
