package libtmux_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

// historyEnv has a shell that writes each command to disk at once, and honours a leading space.
func historyEnv(t *testing.T, shell string) *e2e.Env {
	t.Helper()
	env := e2e.NewEnv(t, "SHELL="+testenv.Need(t, shell))
	for _, name := range []string{".bashrc", ".bash_profile"} {
		env.Write(filepath.Join(env.Home, name), "HISTCONTROL=ignorespace PROMPT_COMMAND='history -a'\n")
	}
	env.Write(filepath.Join(env.Home, ".zshrc"), "HISTFILE=${HISTFILE-~/.zsh_history} HISTSIZE=99 SAVEHIST=99; setopt hist_ignore_space inc_append_history\n")
	return env
}

// history returns all that any shell has written to a history file.
func history(env *e2e.Env) (all string) {
	_ = filepath.WalkDir(env.Home, func(path string, _ fs.DirEntry, _ error) error {
		if strings.HasSuffix(path, "_history") {
			text, _ := os.ReadFile(path) // fish replaces its file now and then
			all += string(text)
		}
		return nil
	})
	return all
}

func TestWhatReachesTheHistoryFile(t *testing.T) {
	t.Parallel()
	for _, shell := range []string{"bash", "zsh", "fish"} {
		t.Run(shell, func(t *testing.T) {
			t.Parallel()
			env := historyEnv(t, shell)
			env.StartTmux("default")
			a, remembering := start(t, env), start(t, env, "LIBTMUX_SUPPRESS_HISTORY=0")
			private := a.get("create_window", args{"suppress_persistent_history": true}).text("active_pane_id")
			a.OK("run_command", args{"pane_id": private, "command": "echo hidden-private", "suppress_history": false})
			a.run(private, "true")

			for _, pane := range []string{"%0", a.get("create_window", nil).text("active_pane_id")} { // the person's, and one of ours
				id := pane[1:]
				a.run(pane, "echo hidden-default")
				remembering.OK("run_command", args{"pane_id": pane, "command": "echo hidden-asked", "suppress_history": true})
				remembering.run(pane, "echo kept-default"+id)
				a.OK("run_command", args{"pane_id": pane, "command": "echo kept-asked" + id, "suppress_history": false})
				a.OK("send_keys", args{"pane_id": pane, "keys": "echo hidden-keys", "suppress_history": true})
				a.shows(pane, "\nhidden-keys")
				a.OK("send_keys", args{"pane_id": pane, "keys": "echo kept-keys" + id})
				testenv.Eventually(t, "the last command in the history", func() bool { return strings.Contains(history(env), "kept-keys"+id) })
				e2e.Contains(t, history(env), "kept-default"+id, "kept-asked"+id)
			}
			if all := history(env); strings.Contains(all, "hidden") || strings.Contains(all, "__tm") {
				t.Errorf("the history holds:\n%s", all)
			}
		})
	}
}

func TestTheDefaultIsPublished(t *testing.T) {
	t.Parallel()
	for value, want := range map[string]bool{"0": false, "1": true} {
		listing := e2e.NewEnv(t).Spawn(e2e.Name(program), e2e.Vars("LIBTMUX_SUPPRESS_HISTORY="+value)).Lines()
		listing.Initialize()
		defaults := record{}
		for _, tool := range parse[record](t, string(listing.Request("tools/list", args{}).Result)).list("tools") {
			for name, schema := range tool["inputSchema"].(map[string]any)["properties"].(map[string]any) {
				if strings.HasPrefix(name, "suppress_") {
					defaults[tool.text("name")] = schema.(map[string]any)["default"]
				}
			}
		}
		e2e.Equal(t, "the defaults", defaults, record{
			"run_command": want, "send_keys": false, "create_session": false, "create_window": false, "split_window": false, "respawn_pane": false,
		})
	}
}

func TestSeveralLinesNeedSuppressionOff(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for _, command := range []string{"touch ran\ntrue", "touch ran\r"} {
		r.refuses("run_command", args{"command": command}, expected, "", "single line")
	}
	r.gives("run_command", args{"command": "cat <<EOF\na\nEOF\necho b", "suppress_history": false}, record{"output": lines{"a", "b"}})
	e2e.Absent(t, filepath.Join(r.env.Workspace, "ran"))
}

func TestTheScopeOfPersistentSuppression(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	const controls = `env | grep -E '^(HISTFILE|HISTCONTROL|fish_)' | LC_ALL=C sort | xargs`
	const all = "HISTCONTROL=ignorespace HISTFILE= fish_history= fish_private_mode=1"
	private := func(in args) args {
		in["suppress_persistent_history"] = true
		return in
	}
	e2e.Equal(t, "a new session's pane", r.run(r.get("create_session", private(args{"session_name": "quiet"})).text("active_pane_id"), controls), all)
	e2e.Equal(t, "its later pane", r.run(r.get("create_window", args{"session_name": "quiet"}).text("active_pane_id"), controls), all)

	e2e.Equal(t, "a window", r.run(r.get("create_window", private(args{"session_name": "main"})).text("active_pane_id"), controls), all)
	e2e.Equal(t, "a split", r.run(r.get("split_window", private(args{"pane_id": "%0"})).text("pane_id"), controls), all)
	e2e.Equal(t, "a respawned pane", r.run(r.get("respawn_pane", private(args{"pane_id": "%0"})).text("pane_id"), controls), all)
	e2e.Equal(t, "a later pane of their session", r.run(r.get("split_window", args{"pane_id": "%0"}).text("pane_id"), controls), "")

	for given, merged := range map[string]string{"erasedups::x": "erasedups:x:ignorespace", "ignoreboth": "ignoreboth"} {
		pane := r.get("create_window", private(args{"environment": args{"HISTCONTROL": given, "HISTFILE": "", "fish_private_mode": "1"}})).text("active_pane_id")
		e2e.Equal(t, "HISTCONTROL", r.run(pane, "echo $HISTCONTROL"), merged)
	}
	panes := r.tmux.Run("list-panes", "-a", "-F", "#{pane_pid}")
	for tool, name := range map[string]string{"create_session": "HISTFILE", "create_window": "fish_history", "split_window": "fish_private_mode"} {
		in := private(args{"environment": args{name: "private-value"}})
		r.refuses(tool, in, expected, "environment variable "+name+" conflicts with")
		e2e.Equal(t, "the value is in the message", strings.Contains(r.Fails(tool, in), "private-value"), false)
	}
	r.refuses("create_session", args{"environment": args{"A": 1}}, expected, "environment keys and values must be strings")
	e2e.Equal(t, "the panes", r.tmux.Run("list-panes", "-a", "-F", "#{pane_pid}"), panes)
}
