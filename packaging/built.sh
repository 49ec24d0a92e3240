# shellcheck shell=bash disable=SC2034 # the scripts that source this use them
# Where GoReleaser has put the binaries when it runs the scripts beside this one.
LINUX_AMD64=dist/linux_linux_amd64_v1/tmux-mcp
LINUX_ARM64=dist/linux_linux_arm64_v8.0/tmux-mcp
MACOS=dist/macos_darwin_all/tmux-mcp

NATIVE=$LINUX_AMD64
[[ $(uname -m) == x86_64 ]] || NATIVE=$LINUX_ARM64
