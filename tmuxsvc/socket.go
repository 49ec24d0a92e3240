package tmuxsvc

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// SocketDir is where this machine's tmux keeps the sockets that have names.
func SocketDir() string {
	return filepath.Join(cmp.Or(os.Getenv("TMUX_TMPDIR"), "/tmp"), fmt.Sprintf("tmux-%d", os.Getuid()))
}

// SocketPath is the path that a [Config.Socket] stands for on this machine.
func SocketPath(socket string) string {
	if strings.Contains(socket, "/") {
		return socket
	}
	around, _ := Surrounding()
	if socket == "" && around != "" {
		return around
	}
	return filepath.Join(SocketDir(), cmp.Or(socket, "default"))
}

// Surrounding returns the socket and the pane of the tmux that this process
// runs in. Either may be unknown.
func Surrounding() (socket string, pane PaneID) {
	socket, _, _ = strings.Cut(os.Getenv("TMUX"), ",")
	pane, _ = ParsePaneID(os.Getenv("TMUX_PANE"))
	return socket, pane
}
