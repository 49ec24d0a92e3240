package rs_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

var uuidV4 = regexp.MustCompile(`^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$`)

func commands(r *rig) {
	const command = "echo; echo hello; echo"
	accepted := get[snapshot](r.agent, "execute-command", args{"paneId": "%0", "command": command, "waitMs": 30000})
	id, uri := accepted.CommandID, "tmux://command/"+accepted.CommandID+"/result"
	if !uuidV4.MatchString(id) || !strings.HasPrefix(accepted.Message, "Command accepted") {
		r.t.Errorf("accepted = %+v", accepted)
	}
	e2e.Equal(r.t, "accepted", accepted, snapshot{CommandID: id, ResourceURI: uri, Status: "completed", Message: accepted.Message})
	result := get[snapshot](r.agent, "get-command-result", args{"commandId": id})
	e2e.Equal(r.t, "the result", result, snapshot{
		CommandID: id, ResourceURI: uri, Status: "completed", ExitCode: new(0), Command: command, PaneID: "%0",
		Socket: r.tmux.Socket, Output: "hello", ElapsedMS: result.ElapsedMS, SchemaVersion: 1,
	})
	e2e.Equal(r.t, "the resource", parse[snapshot](r.t, r.Resource(uri)), result)

	failing := get[snapshot](r.agent, "execute-command", args{"paneId": "%0", "command": "echo no >&2; (exit 3)", "waitMs": 30000})
	e2e.Equal(r.t, "the status", failing.Status, "failed")
	failed := r.await(failing.CommandID)
	e2e.Equal(r.t, "the failure", []any{failed.Status, failed.ExitCode, failed.Output}, []any{"failed", new(3), "no"})
	e2e.Equal(r.t, "an unknown id", r.Fails("get-command-result", args{"commandId": "nope"}), "Command not found: nope")
	r.Fails("execute-command", args{"paneId": "%99", "command": "true"}, "Error executing command: tmux error: ")
}

func TestCommandsQueueInAPane(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	gate, open := r.gate()
	first := r.execute("%0", "echo early; "+gate+"; export N=1")
	testenv.Eventually(t, "partial output", func() bool {
		now := get[snapshot](r.agent, "get-command-result", args{"commandId": first.CommandID})
		return now.Status == "running" && now.Output == "early" && !now.WaitTimedOut
	})
	second := r.execute("%0", "echo $N")
	e2e.Equal(t, "the second's status", second.Status, "queued")
	queued := r.call("get-command-result", args{"commandId": second.CommandID, "waitMs": 20})
	e2e.Contains(t, queued.Text, `"status":"queued"`, `"waitTimedOut":true`, `"outputTruncated":true`)
	e2e.Equal(t, "a queued command has output", strings.Contains(queued.Text, `"output"`), false)
	open()
	e2e.Equal(t, "the second's output", r.await(second.CommandID).Output, "1")

	// A shell draws its prompt a moment after its command's end, and only then is it free.
	testenv.Eventually(t, "a free shell to take a command at once", func() bool {
		cmd := r.execute("%0", "true")
		r.await(cmd.CommandID)
		return cmd.Status == "running"
	})
}

func TestCommandsQueueBehindOneThatAsks(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.execute("%0", `read -p "na""me? " name`)
	r.shows("%0", "name?")
	greeting := r.execute("%0", "echo hello $name")
	r.enter("%0", "Ada")
	e2e.Equal(t, "the queued command", []string{greeting.Status, r.await(greeting.CommandID).Output}, []string{"queued", "hello Ada"})
}

func TestCommandsThatTmuxMcpRsRefusesOrLoses(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for _, id := range []string{"%0", r.newSession("ours")} {
		for command, want := range map[string]string{
			"echo a\necho b":                 "a\nb",
			"echo a # comment":               "a",
			"echo a 2>&1; echo b >&2":        "a\nb",
			"echo a;":                        "a",
			"(true &); echo a":               "a",
			"":                               "",
			"echo TMUX_MCP_DONE_x_1":         "TMUX_MCP_DONE_x_1",
			"seq 20000":                      numbers(1, 20000),
			"cat <<'END'\n$HOME!\nEND\ntrue": "$HOME!",
		} {
			e2e.Equal(t, command, r.run(id, command), want)
		}
		e2e.Equal(t, "a syntax error", r.await(r.execute(id, "echo )").CommandID).Status, "failed")

		sleeper := r.execute(id, "sh -c 'echo as''leep; exec sleep 600'")
		r.shows(id, "\nasleep")
		r.call("send-cancel", args{"paneId": id})
		interrupted := r.await(sleeper.CommandID)
		e2e.Equal(t, "after Ctrl-C", []any{interrupted.Status, interrupted.ExitCode}, []any{"failed", new(130)})
		e2e.Equal(t, "the next command", r.run(id, "echo next"), "next")
		e2e.Equal(t, "exit", r.await(r.execute(r.split(id), "exit 7").CommandID).ExitCode, new(7))
	}
	e2e.Equal(t, "the buffers that tracking leaves", r.tmux.Run("list-buffers"), "")
}

func TestKillingEndsCommandsAndKeepsResults(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for tool, argument := range map[string]string{"kill-pane": "paneId", "kill-window": "windowId", "kill-session": "sessionId"} {
		id := r.newSession("doomed")
		done := r.await(r.execute(id, "echo kept").CommandID)
		running, queued := r.execute(id, "sleep 600"), r.execute(id, "true")
		r.call(tool, args{argument: "doomed"})
		for _, cmd := range []snapshot{running, queued} {
			if s := r.await(cmd.CommandID); s.Status != "tracking_error" || s.Reason == "" {
				t.Errorf("after %s: %+v", tool, s)
			}
		}
		e2e.Equal(t, "the result after "+tool, r.await(done.CommandID), done)
	}
}

func TestUntrackedCommands(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	id, received := r.recorder()
	r.Fails("execute-command", args{"paneId": id, "command": "true"}, "rawMode")
	for _, step := range []struct {
		in   args
		want string
	}{
		{args{"command": "a # b &", "rawMode": true}, "a # b &\r"},
		{args{"command": "half", "noEnter": true}, "half"},
		{args{"command": "C-c", "noEnter": true}, "\x03"},
		{args{"command": "C-c", "rawMode": true, "noEnter": true, "delayMs": 1}, "C-c"},
	} {
		step.in["paneId"], step.in["waitMs"] = id, 600000
		cmd := get[snapshot](r.agent, "execute-command", step.in)
		received(step.want)
		s := get[snapshot](r.agent, "get-command-result", args{"commandId": cmd.CommandID})
		e2e.Equal(t, "the record", []any{s.Status, s.OutputTruncated, s.Output}, []any{"running", true, "Tracking disabled for raw_mode or no_enter commands"})
	}

	strict := r.configured("[security]\nallow_raw_mode = false\n")
	for _, in := range []args{{"command": "x", "rawMode": true}, {"command": "x\n", "noEnter": true}, {"command": "Enter", "noEnter": true}} {
		in["paneId"] = id
		e2e.Equal(t, "the refusal", strict.Fails("execute-command", in), "policy denied: raw mode is not allowed by security policy")
	}
	strict.call("execute-command", args{"paneId": id, "command": "text", "noEnter": true})
	received("text")
}

func TestResultsAreBoundToTheirSocket(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	other := r.on(r.env.StartTmux("other").Socket)
	here, there := r.execute("%0", "true"), other.await(other.execute("%0", `echo "${TMUX%%,*}"`).CommandID)
	e2e.Equal(t, "the socket and the output", []string{there.Socket, there.Output}, []string{other.socket, other.socket})
	e2e.Equal(t, "the resource", parse[snapshot](t, r.Resource(there.ResourceURI)), there)
	r.Fails("get-command-result", args{"commandId": there.CommandID}, "Socket does not match recorded socket for command "+there.CommandID)
	r.Fails("get-command-result", args{"commandId": here.CommandID, "socket": other.socket}, "Socket override does not match recorded socket")
	r.on(r.tmux.Socket).await(here.CommandID)
}

func TestResultsOutliveTheProgram(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	server := r.env.Start()
	gate, open := r.gate()
	first := agent{Client: server.Client, t: t}
	id := first.newSession("work")
	first.run(id, "true")
	cmd := first.execute(id, "echo go''ing; "+gate+"; echo late")
	first.shows(id, "going")
	server.Kill()
	open()
	e2e.Equal(t, "the output", r.await(cmd.CommandID).Output, "going\nlate")
}
