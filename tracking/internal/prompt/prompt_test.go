package prompt

import (
	"strings"
	"testing"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/ttyprobe"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/shell"
)

func TestWaiting(t *testing.T) {
	for _, c := range []struct {
		input ttyprobe.Input
		line  string
		want  Waiting
	}{
		{ttyprobe.Busy, "Password:", NotWaiting},
		{ttyprobe.Reading, "", Reading},
		{ttyprobe.Polling, "your name", Asking},
		{ttyprobe.Polling, "", Listening},
		{ttyprobe.Unknown, "Go on? [y/N]", Asking},
		{ttyprobe.Unknown, "host1%", Asking},
		{ttyprobe.Unknown, "compiling", NotWaiting},
		{ttyprobe.Unknown, "fetching 42.5%", NotWaiting},
	} {
		e := Evidence{Foreground: ttyprobe.Foreground{Input: c.input}, Line: c.line}
		if got := e.Waiting(); got != c.want {
			t.Errorf("%v at %q: got %v, want %v", c.input, c.line, got, c.want)
		}
	}
}

func TestKind(t *testing.T) {
	const shellPID, other = 10, 11
	free := shell.Shell{Token: "t", Family: shell.Bash, PID: shellPID, Launched: true, Phase: shell.Ready}
	busy, outdated := free, free
	busy.Phase, busy.Command, outdated.Outdated = shell.Running, "c", true
	for name, c := range map[string]struct {
		argv, line string
		pid        int
		shell      shell.Shell
		change     func(*Evidence)
		want       Kind
	}{
		"our shell":                 {"bash -i -i", "$", shellPID, free, nil, Hooked},
		"another release's hooks":   {"bash -i -i", "$", shellPID, outdated, nil, Unhooked},
		"a person's shell":          {"zsh", "", other, shell.Shell{}, nil, Unhooked},
		"a nested shell":            {"zsh", "%", other, busy, nil, Unhooked},
		"a REPL":                    {"python3", "$", other, busy, nil, NoShell},
		"a script that reads":       {"bash install.sh", "$", other, busy, nil, NoShell},
		"the read builtin":          {"bash -i -i", "Name:", shellPID, busy, nil, NoShell},
		"a subshell's read":         {"bash -i -i", "$", other, busy, nil, NoShell},
		"exec of a shell":           {"zsh", "", shellPID, busy, nil, Replaced},
		"a shell behind ssh":        {"ssh host", "me@host:~$", other, busy, nil, Unhooked},
		"ssh's question":            {"ssh host", "Password:", other, busy, nil, NoShell},
		"psql behind ssh":           {"ssh host", "db=#", other, busy, nil, NoShell},
		"an editor behind ssh":      {"ssh host", "#", other, busy, func(e *Evidence) { e.AlternateScreen = true }, NoShell},
		"an rc file's question":     {"bash -i -i", "Update?", shellPID, shell.Shell{}, func(e *Evidence) { e.Starting = true }, NoShell},
		"a prompt with no hook run": {"bash -i -i", "", shellPID, busy, func(e *Evidence) { e.Span.Prompt = 1 }, HooksRemoved},
		"a person's read in dash": {"dash -i -i", "", shellPID, free, func(e *Evidence) {
			e.LineEntered, e.Foreground.Raw, e.Foreground.OneByte = true, false, true
		}, NoShell},
	} {
		argv := strings.Fields(c.argv)
		e := Evidence{
			Foreground: ttyprobe.Foreground{PID: c.pid, Argv: argv, Raw: true, Input: ttyprobe.Reading},
			Program:    argv[0], Line: c.line, Shell: c.shell,
		}
		if c.change != nil {
			c.change(&e)
		}
		if got := e.Kind(); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestStartupTimeout(t *testing.T) {
	const panePID, job = 10, 11
	for _, c := range []struct {
		argv   string
		leader int
		want   time.Duration
	}{
		{"tmux", panePID, forkTimeout},
		{"tmux", job, 0},
		{"sh -c bash", panePID, wrapperTimeout},
		{"bash", panePID, 0},
	} {
		fg := ttyprobe.Foreground{Leader: c.leader, Argv: strings.Fields(c.argv), Input: ttyprobe.Busy}
		if got := StartupTimeout(fg, panePID, ""); got != c.want {
			t.Errorf("%q in group %d: got %v, want %v", c.argv, c.leader, got, c.want)
		}
	}
}
