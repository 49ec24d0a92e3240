package py_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

func TestWithNoServer(t *testing.T) {
	t.Parallel()
	a := start(t, newEnv(t), "-L", "fresh")
	for tool, want := range map[string]string{
		"list_sessions": "[]", "list_windows": "[]", "list_panes": "[]", "list_clients": "[]", "list_commands": "[]", "get_session": "{}", "get_pane_info": "{}",
	} {
		a.says(tool, nil, want)
	}
	e2e.Equal(t, "the server", get[server](a, "server_info", nil), server{Version: "unknown", Socket: "-L fresh", Prefix: "unknown"})
	a.hard("create_window", nil, "tmux server is not running on socket -L fresh")
	a.soft("run_command", args{"command": "true"}, "tmux server is not running")
	e2e.Equal(t, "the first session", get[session](a, "create_session", nil).Name, "0")
	e2e.Equal(t, "a command in it", a.run("", "echo here"), "here")
}

func TestEmptyArgumentsAreSoftErrors(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for message, tools := range map[string]string{
		"new_name cannot be empty": "rename_session rename_window", "session_name cannot be empty": "switch_client",
		"message text required": "display_message", "command cannot be empty": "run_command",
		"target session ID or name required": "kill_session", "target window ID required": "kill_window",
		"target pane ID required": "kill_pane", "target window required": "select_window",
		"command_id required": "get_command_result wait_command cancel_command",
	} {
		for tool := range strings.FieldsSeq(tools) {
			r.says(tool, args{"unknown": 1}, `{"error": "`+message+`"}`)
		}
	}
	r.has("%0", "#S", "main")
	e2e.Equal(t, "an unknown tool", r.Fails("run", nil), "Unknown tool: run")
}

func TestTargetsMayLeaveOutTheSession(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.tmux.Run("split-window", "-d", "-t", "%0")
	r.tmux.Run("new-window", "-d", "-t", "main:5", "-n", "editor")
	for target, want := range map[string]string{"1": "%1", ".1": "%1", "0.1": "%1", ":0.1": "%1", "5": "%2", ":5": "%2", "editor": "%2", "edit": "", "mai": ""} {
		e2e.Equal(t, "pane "+target, get[pane](r.agent, "get_pane_info", args{"target": target}).ID, want)
	}
	r.call("select_window", args{"target": "5"})
	r.has("main:", "#W", "editor")
	r.hard("kill_session", args{"target": "editor"}, "tmux command failed")
}

func TestCommandsThatTheOriginalCannotTrack(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for text, want := range map[string]string{
		"echo a # comment": "a", "echo b;": "b", "for i in 1 2\ndo echo $i\ndone": "1\n2", `echo "a!b"`: "a!b", "(echo c & wait)": "c",
	} {
		e2e.Equal(t, text, r.run("%0", text), want)
	}
	r.run("%0", "true &")
}

func TestLongOutput(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for _, lines := range []int{60_000, 100_050} {
		cmd := get[command](r.agent, "run_command", args{"command": fmt.Sprint("seq ", lines)})
		got := strings.Split(cmd.Output, "\n")
		kept := min(lines, 100_000)
		e2e.Equal(t, "the output", fmt.Sprintln(cmd.Truncated, len(got), got[0], got[len(got)-1]), fmt.Sprintln(kept < lines, kept, lines-kept+1, lines))
	}
}

func TestEachShellType(t *testing.T) {
	t.Parallel()
	for _, shell := range []string{"bash", "zsh", "fish"} {
		t.Run(shell, func(t *testing.T) {
			t.Parallel()
			env := newEnv(t, "SHELL="+testenv.Need(t, shell))
			env.Write(filepath.Join(env.Home, ".zshrc"), "")
			env.StartTmux("default")
			cmd := get[command](start(t, env, "--shell-type", shell), "run_command", args{"command": "echo out; sh -c 'exit 4'"})
			e2e.Equal(t, "the result", fmt.Sprint(cmd.Output, cmd.ExitCode), "out4")
		})
	}
}

func TestAFullScreenProgram(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.env.Write("notes", "a needle\n")
	r.call("send_keys", args{"keys": testenv.Need(t, "less") + " notes", "enter": true})
	r.shows("%0", "a needle")
	e2e.Equal(t, "alternate_on", get[pane](r.agent, "get_pane_info", nil).Alternate, true)
	read := get[screen](r.agent, "read_pane", nil)
	e2e.Equal(t, "the read", fmt.Sprint(read.Alternate, read.Scrollback, read.Truncated, read.Warning != ""), "true false true true")
	e2e.Equal(t, "truncated, with no history asked for", get[screen](r.agent, "read_pane", args{"lines": 0}).Truncated, false)
	found := get[search](r.agent, "search_pane", args{"pattern": "needle"})
	e2e.Equal(t, "the search", fmt.Sprint(found.Total, found.Searched, found.Scrollback, found.Warning != ""), "1 40 false true")

	busy := r.soft("run_command", args{"command": "touch typed"}, "busy", "send_keys")
	e2e.Equal(t, "what is busy", busy.Pane+busy.Command, "%0less")
	r.call("send_special_key", args{"key": "q"})
	testenv.Eventually(t, "the shell", func() bool { return get[pane](r.agent, "get_pane_info", nil).Command == "bash" })
	e2e.Equal(t, "the files", r.run("", "ls"), "notes")
}

func TestDeadAndMissingPanes(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.tmux.Run("set-option", "-g", "remain-on-exit", "on")
	r.tmux.Run("split-window", "true")
	testenv.Eventually(t, "the pane to die", func() bool { return get[pane](r.agent, "get_pane_info", args{"target": "%1"}).Dead })
	e2e.Equal(t, "its command", r.soft("run_command", args{"target": "%1", "command": "true"}, "busy").Command, "dead pane")
	r.soft("run_command", args{"target": "%9", "command": "true"}, "can't find pane: %9")

	r.tmux.Run("split-window")
	cmd := get[command](r.agent, "run_command", args{"target": "%2", "command": "tmux kill-pane -t %2; sleep 600"})
	e2e.Equal(t, "a command whose pane was killed", fmt.Sprint(cmd.Status, cmd.ExitCode), "failed-1")
	e2e.Contains(t, cmd.Warning, "unknown")
}

func TestAPaneInCopyMode(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	const refusal = "Pane '%0' is in copy-mode"
	r.run("%0", "true")
	r.tmux.Run("copy-mode")
	r.hard("send_keys", args{"keys": "echo MARKER", "enter": true}, refusal, "exit_copy_mode=true")
	r.hard("send_special_key", args{"key": "q"}, refusal)
	got := r.soft("run_command", args{"command": "echo MARKER"}, refusal)
	e2e.Equal(t, "the mode", got.Pane+got.Mode, "%0copy-mode")
	e2e.Equal(t, "in_mode", get[pane](r.agent, "get_pane_info", nil).InMode, true)

	e2e.Equal(t, "the output", get[command](r.agent, "run_command", args{"command": "echo MARKER", "exit_copy_mode": true}).Output, "MARKER")
	r.tmux.Run("copy-mode")
	r.call("send_keys", args{"keys": "echo $((6*7))", "exit_copy_mode": true})
	r.tmux.Run("copy-mode")
	r.call("send_special_key", args{"exit_copy_mode": true})
	r.shows("%0", "\n42")
}

func TestAPersonsPipeIsLeftOpen(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	log := r.env.Write("agent.log", "")
	r.tmux.Run("pipe-pane", "-t", "%0", "-o", "cat >> "+log)
	for _, n := range []string{"41", "42"} {
		e2e.Equal(t, "the output", r.run("%0", "echo $(("+n+"0/10))x"), n+"x")
		testenv.Eventually(t, "the person's copy", func() bool { return strings.Contains(r.env.Read(log), n+"x") })
	}
}

func TestTheCommandLog(t *testing.T) {
	t.Parallel()
	r := newRig(t, "--commands-history-file", "~/.tmux-mcp/commands.log")
	log := filepath.Join(r.env.Home, ".tmux-mcp/commands.log")
	r.run("main", "echo 'a\tb'")
	r.call("run_command", args{"command": "false"})
	slow := get[command](r.agent, "run_command", args{"command": "sh -c 'echo sleep\"\"ing; exec sleep 600'", "wait": false})
	r.shows("%0", "sleeping")
	e2e.Contains(t, r.env.Read(log), "RUN\t"+slow.ID)
	r.call("cancel_command", args{"command_id": slow.ID})
	r.call("run_command", args{"command": "true", "wait": false}) // its end is logged though nobody asks
	testenv.Eventually(t, "eight lines", func() bool { return strings.Count(r.env.Read(log), "\n") == 8 })

	line := func(event, end, command string) string {
		return `\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d[+-]\d{4}\t` + event + `\tcmd_[0-9a-f]{12}\t%0\t` + end + `\t` + r.env.Workspace + `\t` + command + `\n`
	}
	const started, took = `-\t-`, `\t\d+\.\d\ds`
	want := "^" + line("RUN", started, "echo 'a b'") + line("OK", "0"+took, "echo 'a b'") + line("RUN", started, "false") + line("FAIL", "1"+took, "false") +
		line("RUN", started, "sh.*") + line("CANCEL", "(130|-)"+took, "sh.*") + line("RUN", started, "true") + line("OK", "0"+took, "true") + "$"
	if got := r.env.Read(log); !regexp.MustCompile(want).MatchString(got) {
		t.Errorf("the log is\n%s", got)
	}
	if info, err := os.Stat(log); err != nil || info.Mode() != 0o600 {
		t.Errorf("the log's mode: %v, %v", info, err)
	}
}

func TestTheCommandLogCanBeOffAndFollowsNoLink(t *testing.T) {
	t.Parallel()
	r := newRig(t, "--no-save-commands-history", "--commands-history-file", "off.log")
	r.run("", "true")
	start(t, r.env, "--commands-history-file", "").run("", "true")
	e2e.Absent(t, filepath.Join(r.env.Workspace, "off.log"))
	e2e.Absent(t, filepath.Join(r.env.Dir, "commands.log"))

	link := filepath.Join(r.env.Dir, "link")
	if err := os.Symlink(r.env.Write("canary", ""), link); err != nil {
		t.Fatal(err)
	}
	a := start(t, r.env, "--commands-history-file", link)
	a.run("", "true")
	a.run("", "true")
	a.Stop()
	e2e.Equal(t, "the link's target", r.env.Read("canary"), "")
	e2e.Equal(t, "warnings", strings.Count(a.Stderr(), "cannot write the command log"), 1)
}

func TestDetailsThatFollowTheOriginal(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	e2e.Equal(t, "the new half of 40 rows", get[pane](r.agent, "split_pane", nil).Height, 19)
	r.call("swap_panes", args{"target": "%1", "to_pane": "%0"})
	r.has("main", "#{pane_id}", "%0")
	r.call("select_pane", args{"target": "+"})
	r.has("main", "#{pane_id}", "%1")
	e2e.Equal(t, "a new window's index", get[window](r.agent, "create_window", args{"target": "main:7"}).Index, 7)
	r.hard("resize_pane", args{"target": "%0", "direction": "up", "adjustment": 0}, "tmux command failed [1]:", "too small")

	r.tmux.Run("set-option", "-t", "main", "@quoted", `a "b" c`, ";", "set-option", "-t", "main", "@empty", "")
	options := get[map[string]string](r.agent, "show_options", args{"target": "main"})
	e2e.Equal(t, "quoted options", options["@quoted"]+options["@empty"], `a \"b\" c''`)

	id := get[command](r.agent, "run_command", args{"target": "%0", "command": "sh -c 'echo par''t; exec cat'", "wait": false}).ID
	r.shows("%0", "part")
	r.call("cancel_command", args{"command_id": id})
	got := get[command](r.agent, "wait_command", args{"command_id": id})
	e2e.Equal(t, "a cancelled command", []any{got.Status, got.ExitCode, got.Output}, []any{"cancelled", -1, "part"})
}
