package tracking

import (
	"context"
	"strconv"

	"github.com/tmux-mcp/tmux-mcp/spawn"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// paneSignal is a signal for the foreground process group of a pane's terminal,
// unless that is the pane's own process or spared. Process also gets it too, unless that is 0.
type paneSignal struct {
	name                  string
	panePID, also, spared int
}

// signalScript sends a paneSignal when its standard input closes with no line. It runs where the
// pane does, so that a sandbox cannot aim it at anything outside.
const signalScript = `
! read -r _ || exit 0
group=$(sed 's/.*) //' "/proc/$2/stat" 2>/dev/null | cut -d' ' -f6)
[ -n "$group" ] || group=$(ps -o tpgid= -p "$2")
group=$((${group:-0}))
[ "$3" -eq 0 ] || kill -s "$1" "$3"
[ "$group" -le 1 ] || [ "$group" -eq "$2" ] || [ "$group" -eq "$4" ] || kill -s "$1" -- "-$group" || kill -s "$1" "-$group"
exit 0`

func (s paneSignal) argv() []string {
	return []string{"/bin/sh", "-c", signalScript, "sh", s.name, strconv.Itoa(s.panePID), strconv.Itoa(s.also), strconv.Itoa(s.spared)}
}

func (s paneSignal) send(ctx context.Context, starter spawn.Starter) error {
	return spawn.Run(ctx, starter, s.argv(), nil, nil)
}

// KillOnExit has a pane and its foreground killed if this process ends, even by
// SIGKILL, before it calls disarm. Call that before the pane closes, or at once after.
func (s *Server) KillOnExit(ctx context.Context, info tmuxsvc.Pane) (disarm func(), err error) {
	dir, err := s.spoolDir(ctx)
	if err != nil || !dir.Reachable() { // its process ids would name other processes here
		return func() {}, err
	}
	argv := paneSignal{name: "KILL", panePID: info.PID, also: info.PID}.argv()
	watchdog, err := spawn.Open(ctx, s.cfg.Starter, spawn.Command{Argv: argv})
	if err != nil {
		return nil, err
	}
	return func() {
		_, _ = watchdog.Stdin.WriteString("\n")
		_ = watchdog.Wait()
	}, nil
}
