# shellcheck shell=sh disable=SC2034 # the scripts that source this use them
# What the tests need beside Go and Node.js, as PROGRAM or PROGRAM:PACKAGE.
DEBIAN_TOOLS="tmux git curl zsh fish dash busybox:busybox-static less vim htop python3 ps:procps
	ssh:openssh-client sshd:openssh-server dockerd:docker.io ip:iproute2 iptables asciinema make tcc gh pip3:python3-pip
	git-lfs gpg:gnupg rg:ripgrep jq"
CONDA_TOOLS="docker-compose starship"

# Last on PATH, so that conda's copies of common programs hide nothing.
TOOLS_DIR=/opt/tmux-mcp-tools
export PATH="$PATH:/usr/sbin:$TOOLS_DIR/bin"
