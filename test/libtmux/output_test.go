package libtmux_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

type lines = []string

func run(t *testing.T, r *rig) {
	r.exactly("run_command", args{"command": "cd /; export GONE=1; seq 100; exit 3", "max_lines": 2, "timeout": 999}, record{
		"pane_id": "%0", "exit_status": 3, "timed_out": false, "output": lines{"99", "100"},
		"output_truncated": true, "output_truncated_lines": 98, "effective_timeout": 30,
	}, "elapsed_seconds")
	e2e.Equal(t, "the parent shell", r.run("%0", "echo $PWD$GONE # comment"), r.env.Workspace)
	e2e.Equal(t, "lines that scrolled off", strings.Count(r.run("%0", "seq 3000"), "\n"), 2999)
	r.gives("run_command", args{"command": "true"}, record{"output": lines{}, "output_truncated": false})
	r.gives("run_command", args{"command": "echo"}, record{"output": lines{""}})
	r.gives("run_command", args{"command": "seq 2", "max_lines": 0}, record{"output": lines{}, "output_truncated_lines": 2})
	r.refuses("run_command", args{"command": " "}, expected, "command must not be empty")
	r.refuses("run_command", args{"command": "true", "timeout": 0}, expected, "timeout must be positive")

	r.gives("run_command", args{"command": "until [ -e open ]; do sleep 0.02; done; echo fin''ished", "timeout": 0.1},
		record{"timed_out": true, "exit_status": nil, "effective_timeout": 0.1})
	r.env.Write("open", "")
	r.shows("%0", "finished")

	reader := r.newPane("echo ready; exec cat")
	r.tmux.Await(reader, "#{pane_current_command}", "cat")
	r.refuses("run_command", args{"pane_id": reader, "command": "true"}, expected, "", "cat", "send_keys")
}

func TestRunInZshAndFish(t *testing.T) {
	t.Parallel()
	for _, shell := range []string{"zsh", "fish"} {
		t.Run(shell, func(t *testing.T) {
			t.Parallel()
			env := e2e.NewEnv(t, "SHELL="+testenv.Need(t, shell))
			env.Write(filepath.Join(env.Home, ".zshrc"), "")
			env.StartTmux("default")
			a := start(t, env)
			a.gives("run_command", args{"command": `cd /; echo "it's"; exit 4`}, record{"exit_status": 4, "output": lines{"it's"}})
			e2e.Equal(t, "the directory", a.run("%0", "pwd"), env.Workspace)
		})
	}
}

func capture(t *testing.T, r *rig) {
	id := r.newPane("seq 600; printf ready; exec cat")
	e2e.Equal(t, "the screen's lines", strings.Count(r.text("capture_pane", args{"pane_id": id}), "\n"), 39)
	r.says("capture_pane", args{"pane_id": id, "start": -1, "end": 0}, "561\n562")
	r.says("capture_pane", args{"pane_id": id, "max_lines": 2}, "[... truncated 38 lines ...]\n600\nready")
	e2e.Contains(t, r.text("capture_pane", args{"pane_id": id, "start": -9999}), "[... truncated 101 lines ...]\n102\n")
	e2e.Equal(t, "the start of everything", r.text("capture_pane", args{"pane_id": id, "start": -9999, "max_lines": nil})[:4], "1\n2\n")

	r.exactly("snapshot_pane", args{"pane_id": id, "max_lines": 2}, record{
		"pane_id": id, "content": "600\nready", "content_truncated": true, "content_truncated_lines": 38, "cursor_x": 5, "cursor_y": 39,
		"pane_width": 120, "pane_height": 40, "pane_left": 0, "pane_top": 0, "pane_right": 119, "pane_bottom": 39,
		"pane_at_left": true, "pane_at_right": true, "pane_at_top": true, "pane_at_bottom": true, "pane_pid": r.format(id, "#{pane_pid}"),
		"pane_dead": false, "alternate_on": false, "pane_in_mode": false, "pane_mode": nil, "scroll_position": nil, "history_size": 561,
		"pane_current_path": r.env.Workspace, "is_caller": nil,
	}, "pane_tty", "title", "pane_current_command")
}

func since(t *testing.T, r *rig) {
	r.tmux.Run("set-option", "-g", "history-limit", "200")
	id, emit := r.printer()
	cursor := r.exactly("capture_since", args{"pane_id": id}, record{
		"pane_id": id, "lines": lines{"ready"}, "lines_missed": false, "truncated": false, "truncated_lines": 0, "truncated_bytes": 0,
	}, "cursor", "elapsed_seconds").text("cursor")
	e2e.Contains(t, cursor, "capture-since-v1:")
	first := cursor
	next := func(in args, want record) {
		t.Helper()
		in["cursor"] = cursor
		cursor = r.gives("capture_since", in, want).text("cursor")
	}
	// count prints numbered rows, and returns them once they show.
	count := func(prefix string, n int) (rows lines) {
		for i := range n {
			rows = append(rows, fmt.Sprint(prefix, i))
		}
		emit(strings.Join(rows, `\n`) + `\n`)
		r.shows(id, rows[n-1])
		return rows
	}
	next(args{}, record{"pane_id": id, "lines": lines{}})
	emit(`a\nhalf`)
	r.shows(id, "half")
	next(args{}, record{"lines": lines{"a", "half"}})
	next(args{}, record{"lines": lines{}})
	emit(`\rwhole\n`)
	r.shows(id, "whole")
	next(args{}, record{"lines": lines{"whole"}})
	next(args{}, record{"lines": lines{}})
	start(t, r.env).gives("capture_since", args{"cursor": first}, record{"lines": lines{"a", "whole"}}) // another process

	next(args{}, record{"lines": count("b", 100), "lines_missed": false})
	count("c", 100)
	next(args{"max_lines": 3, "max_bytes": 7}, record{"lines": lines{"c98", "c99"}, "truncated": true, "truncated_lines": 98, "truncated_bytes": 382})
	next(args{}, record{"lines": count("d", 150), "lines_missed": false}) // history is trimmed, but not past the cursor
	count("e", 400)
	next(args{"max_lines": 1}, record{"lines": lines{"e399"}, "lines_missed": true})
	r.gives("capture_since", args{"cursor": first}, record{"lines_missed": true})
	r.OK("clear_pane", args{"pane_id": id})
	next(args{}, record{"lines": count("f", 1), "lines_missed": true})

	r.refuses("capture_since", args{"cursor": "capture-since-v1:e30"}, expected, "invalid capture_since cursor:")
	r.refuses("capture_since", args{"cursor": cursor, "pane_id": "%0"}, expected, "cursor pane "+id)
	r.refuses("capture_since", args{"max_lines": 0}, expected, "max_lines must be positive")
	r.tmux.Run("respawn-pane", "-k", "-t", id)
	r.refuses("capture_since", args{"cursor": cursor}, expected, "", "respawned")
}

func search(t *testing.T, r *rig) {
	wrapped := strings.Repeat("x", 117) + "Error[0]"
	first := r.newPane("echo old error; seq 50; echo error 1; echo error 2; echo ready; cat")
	second := r.newPane("echo '" + wrapped + "'; echo ready; cat")
	r.tmux.Run("new-session", "-d", "-s", "a-first", "echo error 3; cat")
	r.shows("%3", "error 3")
	found := func(in args, want record) []record {
		t.Helper()
		return r.gives("search_panes", in, want).list("matches")
	}
	all := r.exactly("search_panes", args{"pattern": "error"},
		record{"truncated": false, "truncated_panes": lines{}, "total_panes_matched": 3, "offset": 0, "limit": 500}, "matches").list("matches")
	e2e.Equal(t, "the panes", column(all, "pane_id"), first+" "+second+" %3")
	holds(t, "a match", all[0], record{"matched_lines": lines{"error 1", "error 2"}, "window_id": "@1", "session_name": "main", "pane_at_top": true})
	e2e.Equal(t, "a match's keys", len(all[0]), 18)
	holds(t, "a match across a wrap", found(args{"pattern": "xError[0]", "match_case": true}, nil)[0], record{"matched_lines": lines{wrapped}})
	e2e.Equal(t, "in one session", column(found(args{"pattern": `r \d$`, "regex": true, "session_name": "main"}, nil), "pane_id"), first)
	e2e.Equal(t, "in history", column(found(args{"pattern": "error", "session_id": "$0", "content_start": -99, "content_end": -1}, nil), "matched_lines"), "[old error]")
	e2e.Equal(t, "a page", column(found(args{"pattern": "error", "offset": 1, "limit": 1}, record{"truncated": true, "truncated_panes": lines{"%3"}}), "pane_id"), second)
	last := found(args{"pattern": "error", "max_matched_lines_per_pane": 1, "limit": nil}, record{"truncated": true, "limit": nil})
	holds(t, "the last lines", last[0], record{"matched_lines": lines{"error 2"}})
	r.refuses("search_panes", args{"pattern": "(", "regex": true}, expected, "Invalid regex pattern:")
}

// waitsFor checks a wait during which a pane prints something.
func waitsFor(r *rig, in args, printf string, want record) {
	r.t.Helper()
	id, emit := r.printer()
	result := r.whileWatched(id, in, func() { emit(printf) })
	if result.IsError {
		r.t.Fatal(result.Text)
	}
	holds(r.t, "a wait for "+printf, result.StructuredContent.(map[string]any), want)
}

func wait(_ *testing.T, r *rig) {
	id := r.newPane("echo ready; cat")
	r.exactly("wait_for_text", args{"pane_id": id, "patterns": lines{"READY"}, "timeout": 0.1}, record{
		"found": false, "outcome": "timeout", "matched_index": nil, "matched_lines": lines{}, "tail": lines{}, "saw_new_output": false,
		"matched_at_entry": true, "alternate_screen": false, "pane_id": id, "effective_timeout": 0.1,
	}, "elapsed_seconds")
	for _, in := range []args{{"patterns": lines{}}, {"patterns": lines{""}}, {"stop": lines{"("}, "regex": true}, {"timeout": -1}} {
		r.refuses("wait_for_text", in, expected, "")
	}
	r.refuses("wait_for_text", args{"interval": 0.001}, expected, "interval must be at least 0.01")
	waitsFor(r, args{"patterns": lines{"never", "Ready [", "ready"}}, `one\nready [now]\n`, record{
		"found": true, "outcome": "matched", "matched_index": 1, "matched_lines": lines{"ready [now]"}, "tail": lines{"one", "ready [now]"},
		"saw_new_output": true, "matched_at_entry": false,
	})
}

func TestHowAWaitEnds(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		in     args
		printf string
		want   record
	}{
		"a stop pattern": {args{"patterns": lines{"done"}, "stop": lines{"panic", "fail"}}, `done: FAILED\n`, record{"found": false, "outcome": "stopped", "matched_index": 1}},
		"any output":     {args{}, `new\n`, record{"found": true, "outcome": "any_output", "matched_index": nil, "matched_lines": lines{"new"}}},
		"line by line": {
			args{"patterns": lines{`a\sb`, `a[^x]b`, `^B\d$`}, "regex": true, "match_case": true},
			`a\nb\nb1\nxB2\nB3\n`,
			record{"matched_index": 2, "matched_lines": lines{"B3"}},
		},
		"a line that scrolls off": {args{"patterns": lines{"needle"}}, `needle\n` + strings.Repeat(`.\n`, 300), record{"matched_lines": lines{"needle"}}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			waitsFor(newRig(t), c.in, c.printf, c.want)
		})
	}
}

func TestAWaitOnAFullScreenProgramOrAPaneThatEnds(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	drawing := r.newPane(`printf '\033[?1049h'; while :; do printf '\033[Hready'; sleep 0.05; done`)
	r.gives("wait_for_text", args{"pane_id": drawing, "patterns": lines{"ready"}, "timeout": 0.5},
		record{"found": false, "outcome": "alternate_screen", "alternate_screen": true})
	id, emit := r.printer()
	e2e.Equal(t, "the wait fails", r.whileWatched(id, args{"patterns": lines{"x"}}, func() { emit("") }).IsError, true)
}

// The wait is sent at once, so it may well begin before the terminal has echoed the keys.
func TestAWaitNeverMatchesTheEchoOfKeys(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for _, pane := range []string{"%0", r.get("split_window", nil).text("pane_id")} {
		r.shows(pane, "$")
		for i := range 4 {
			word := fmt.Sprint("word", i)
			r.OK("send_keys", args{"pane_id": pane, "keys": "read -rs line; echo " + word})
			r.gives("wait_for_text", args{"pane_id": pane, "patterns": lines{word}, "timeout": 0.1}, record{"found": false})
			r.tmux.Run("send-keys", "-t", pane, "C-j") // unlike Enter, it ends a line even if the line editor still has the terminal
			r.shows(pane, "\n"+word+"\n")
		}
	}
}

func TestAWaitFailsWhenItsPaneIsResetUnderIt(t *testing.T) {
	t.Parallel()
	for command, want := range map[string]string{"clear-history": "history shrank below entry baseline", "respawn-pane -k": "was respawned"} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			id := r.newPane("seq 100; echo ready; exec cat")
			got := r.whileWatched(id, args{"patterns": lines{"never"}}, func() { r.tmux.Run(append(strings.Fields(command), "-t", id)...) })
			e2e.Equal(t, "a failure", got.IsError, true)
			e2e.Contains(t, got.Text, want)
		})
	}
}
