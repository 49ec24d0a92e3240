// Package libtmux_test drives the libtmux-mcp dialect through the built binary.
package libtmux_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

const (
	program     = "libtmux-mcp"
	destructive = "LIBTMUX_SAFETY=destructive"
)

type args = e2e.Args

// A record is a result as JSON has it, so that a changed key or type shows.
type record map[string]any

func (r record) text(key string) string { return fmt.Sprint(r[key]) }

func (r record) list(key string) (list []record) {
	for _, item := range r[key].([]any) {
		list = append(list, item.(map[string]any))
	}
	return list
}

func column(records []record, key string) string {
	var values []string
	for _, r := range records {
		values = append(values, r.text(key))
	}
	return strings.Join(values, " ")
}

// An agent is a client of the dialect.
type agent struct {
	*e2e.Server
	t *testing.T
}

func start(t *testing.T, env *e2e.Env, vars ...string) agent {
	t.Helper()
	return agent{Server: env.Start(e2e.Name(program), e2e.Vars(vars...)), t: t}
}

// A rig is an agent with every tool, on the user's own tmux: session main ($0), window @0, pane %0.
type rig struct {
	agent
	env  *e2e.Env
	tmux *e2e.Tmux
}

func newRig(t *testing.T, vars ...string) *rig {
	t.Helper()
	env := e2e.NewEnv(t)
	env.Write(filepath.Join(env.Home, ".bash_profile"), "PS1='$ ' PATH='"+os.Getenv("PATH")+"'\n")
	tmux := env.StartTmux("default")
	return &rig{start(t, env, append([]string{destructive}, vars...)...), env, tmux}
}

// get makes a call whose result is a record, sent as text too.
func (a agent) get(tool string, in args) record {
	a.t.Helper()
	result := a.OK(tool, in)
	e2e.Equal(a.t, tool+" as text", parse[any](a.t, result.Text), result.StructuredContent)
	return result.StructuredContent.(map[string]any)
}

// wrapped makes a call whose result is a list or a text.
func (a agent) wrapped(tool string, in args) (text string, structured record) {
	a.t.Helper()
	result := a.OK(tool, in)
	e2e.Equal[any](a.t, tool+"'s _meta", result.Meta["fastmcp"], map[string]any{"wrap_result": true})
	return result.Text, result.StructuredContent.(map[string]any)
}

func (a agent) list(tool string, in args) []record {
	a.t.Helper()
	text, structured := a.wrapped(tool, in)
	list := structured.list("result")
	if list == nil {
		e2e.Equal(a.t, "the text of an empty list", text, "")
	} else {
		e2e.Equal(a.t, tool+" as text", parse[[]record](a.t, text), list)
	}
	return list
}

func (a agent) text(tool string, in args) string {
	a.t.Helper()
	text, structured := a.wrapped(tool, in)
	e2e.Equal(a.t, tool+"'s structured content", structured, record{"result": text})
	return text
}

func (a agent) says(tool string, in args, want string) {
	a.t.Helper()
	e2e.Equal(a.t, tool, a.text(tool, in), want)
}

// gives makes a call whose record must have these values, and returns it.
func (a agent) gives(tool string, in args, want record) record {
	a.t.Helper()
	got := a.get(tool, in)
	holds(a.t, fmt.Sprintf("%s %.200s", tool, fmt.Sprint(in)), got, want)
	return got
}

func holds(t *testing.T, what string, got, want record) {
	t.Helper()
	for key, value := range want {
		actual, present := got[key]
		if !present || encode(actual) != encode(value) {
			t.Errorf("%s: %s = %.300s, want %.300s", what, key, encode(actual), encode(value))
		}
	}
}

// exactly is gives for a record that may have no other keys but these, which vary.
func (a agent) exactly(tool string, in args, want record, varying ...string) record {
	a.t.Helper()
	got := a.gives(tool, in, want)
	for _, key := range varying {
		if got[key] == nil {
			a.t.Errorf("%s has no %s", tool, key)
		}
	}
	e2e.Equal(a.t, fmt.Sprintf("the number of keys in %.600v", got), len(got), len(want)+len(varying))
	return got
}

// refuses makes a call that must fail with this class of error, and returns its _meta.
func (a agent) refuses(tool string, in args, class, start string, parts ...string) record {
	a.t.Helper()
	result := a.Try(tool, in)
	if !result.IsError || result.StructuredContent != nil || result.Meta["error_type"] != class || !strings.HasPrefix(result.Text, start) {
		a.t.Errorf("%s %.200s = %.300q, %v; want a %s that starts with %q", tool, fmt.Sprint(in), result.Text, result.Meta, class, start)
	}
	e2e.Contains(a.t, result.Text, parts...)
	return record(result.Meta)
}

// run returns the output of a command that must succeed.
func (a agent) run(pane, command string) string {
	a.t.Helper()
	got := a.gives("run_command", args{"pane_id": pane, "command": command}, record{"exit_status": 0})
	return strings.Join(parse[[]string](a.t, encode(got["output"])), "\n")
}

// shows waits until a pane's screen has the text.
func (a agent) shows(pane, text string) {
	a.t.Helper()
	e2e.Shows(a.t, pane, text, func() string { return a.text("capture_pane", args{"pane_id": pane}) })
}

// during makes a call, and does something while it waits: after begun has returned,
// and a progress notification has shown the program to have gone on since.
func (a agent) during(tool string, in args, begun, meanwhile func()) e2e.Result {
	a.t.Helper()
	params := &mcp.CallToolParams{Name: tool, Arguments: in}
	params.SetProgressToken("wait")
	done := make(chan e2e.Result, 1)
	go func() {
		result, err := a.Do(e2e.Context(a.t), params)
		if err != nil {
			a.t.Error(err)
		}
		done <- result
	}()
	begun()
	before := len(a.Seen().Progress)
	testenv.Eventually(a.t, "progress", func() bool { return len(a.Seen().Progress) > before || len(done) > 0 })
	meanwhile()
	return <-done
}

// whileWatched is during for wait_for_text, which begins by having the pane piped.
func (r *rig) whileWatched(pane string, in args, meanwhile func()) e2e.Result {
	r.t.Helper()
	in["pane_id"], in["timeout"] = pane, 30
	return r.during("wait_for_text", in, func() { r.tmux.Await(pane, "#{pane_pipe}", "1") }, meanwhile)
}

func encode(value any) string {
	text, _ := json.Marshal(value) // the tests' values all encode
	return string(text)
}

func parse[T any](t *testing.T, text string) (value T) {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber() // as the client does
	if err := decoder.Decode(&value); err != nil {
		t.Fatalf("%v in %.300q", err, text)
	}
	return value
}

func (r *rig) format(target, format string) string {
	r.t.Helper()
	return r.tmux.Run("display-message", "-p", "-t", target, format)
}

// has checks what tmux itself says of a target.
func (r *rig) has(target, format, want string) {
	r.t.Helper()
	e2e.Equal(r.t, format+" of "+target, r.format(target, format), want)
}

// newPane runs a script in a window of its own, and waits for it to print "ready".
func (r *rig) newPane(script string) string {
	r.t.Helper()
	pane := r.tmux.Run("new-window", "-d", "-P", "-F", "#{pane_id}", script)
	r.shows(pane, "ready")
	return pane
}

// printer starts a pane that prints what it is given, past this program, until an empty text ends it.
// Its terminal adds no carriage returns, and so passes on each line in one piece.
func (r *rig) printer() (pane string, emit func(printf string)) {
	r.t.Helper()
	pane = r.newPane(`stty -echo -opost; printf 'ready\r\n'; while read -r line && [ "$line" ]; do printf "$line"; done`)
	return pane, func(printf string) {
		r.tmux.Run("send-keys", "-t", pane, "-l", strings.ReplaceAll(printf, `\n`, `\r\n`)+"\r")
	}
}

// recorder starts a pane that asks for bracketed paste and keeps its raw input.
// received waits for that input to have grown by the text.
func (r *rig) recorder() (pane string, received func(text string)) {
	r.t.Helper()
	file := filepath.Join(r.env.Workspace, "input")
	pane = r.newPane(`stty raw -echo; printf '\033[?2004hready'; exec cat >` + file)
	return pane, e2e.Grows(r.t, file)
}
