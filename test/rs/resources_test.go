package rs_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

// An offerer is a dialect that has the resources.
type offerer struct {
	dialect string
	// capture and list are the tools that guard a pane's text and the list of panes.
	capture, list string
	// begin starts a command in pane %0, and returns its id.
	begin func(a agent, command string) string
}

var offerers = []offerer{
	{"tmux-mcp-rs", "capture-pane", "list-panes", func(a agent, command string) string { return a.execute("%0", command).CommandID }},
	{"native", "read", "list", func(a agent, command string) string {
		var started struct {
			ID string `json:"command_id"`
		}
		if err := a.call("run", args{"target": "%0", "command": command, "timeout": 0}).Decode(&started); err != nil {
			a.t.Fatal(err)
		}
		return started.ID
	}},
}

// inBothDialects gives check a rig, which speaks tmux-mcp-rs, and a way to start the dialect under test beside it.
func inBothDialects(t *testing.T, check func(r *rig, o offerer, connect func(...e2e.Option) agent)) {
	for _, o := range offerers {
		t.Run(o.dialect, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			check(r, o, func(options ...e2e.Option) agent {
				return start(t, r.env, append(options, e2e.Flags("--dialect", o.dialect, "--sandbox", "off", "--socket", r.tmux.Socket))...)
			})
		})
	}
}

func (a agent) listed() (uris []string) {
	a.t.Helper()
	list, err := a.Session.ListResources(e2e.Context(a.t), nil)
	if err != nil {
		a.t.Fatal(err)
	}
	for _, resource := range list.Resources {
		uris = append(uris, strings.TrimPrefix(resource.URI, "tmux://"))
	}
	return uris
}

func (a agent) templates() (uris []string) {
	a.t.Helper()
	list, err := a.Session.ListResourceTemplates(e2e.Context(a.t), nil)
	if err != nil {
		a.t.Fatal(err)
	}
	for _, template := range list.ResourceTemplates {
		uris = append(uris, template.URITemplate+" "+template.MIMEType)
	}
	return uris
}

func (a agent) cannotRead(uri, reason string) {
	a.t.Helper()
	if _, err := a.Session.ReadResource(e2e.Context(a.t), &mcp.ReadResourceParams{URI: uri}); !strings.Contains(fmt.Sprint(err), reason) {
		a.t.Errorf("reading %s: %v; want %q", uri, err, reason)
	}
}

func (a agent) subscribe(uri string) error {
	return a.Session.Subscribe(e2e.Context(a.t), &mcp.SubscribeParams{URI: uri})
}

func (a agent) updates(uri string) int {
	return len(slices.DeleteFunc(a.Seen().Updated, func(other string) bool { return other != uri }))
}

// follow subscribes, and returns a function that waits for the nth update and reads the result.
func (a agent) follow(id string) func(n int) snapshot {
	a.t.Helper()
	uri := "tmux://command/" + id + "/result"
	if err := a.subscribe(uri); err != nil {
		a.t.Fatal(err)
	}
	return func(n int) snapshot {
		a.t.Helper()
		testenv.Eventually(a.t, fmt.Sprint("update ", n), func() bool { return a.updates(uri) >= n })
		return parse[snapshot](a.t, a.Resource(uri))
	}
}

// finalUpdate reads a result as a subscriber does: after each update, until it has ended.
func finalUpdate(update func(n int) snapshot) snapshot {
	if first := update(1); first.Status != "running" {
		return first
	}
	return update(2)
}

func TestResources(t *testing.T) {
	t.Parallel()
	inBothDialects(t, func(r *rig, o offerer, connect func(...e2e.Option) agent) {
		t, a := r.t, connect()
		isReport := func(template string) bool {
			return o.dialect == "native" && strings.HasPrefix(template, "tmux://report ")
		}
		e2e.Equal(t, "the templates", slices.DeleteFunc(a.templates(), isReport), []string{
			"tmux://server/info application/json", "tmux://pane/{paneId} text/plain", "tmux://pane/{paneId}/info application/json",
			"tmux://pane/{paneId}/tail/{lines} text/plain", "tmux://pane/{paneId}/tail/{lines}/ansi text/plain",
			"tmux://window/{windowId}/info application/json", "tmux://session/{sessionId}/tree application/json",
			"tmux://clients application/json", "tmux://command/{commandId}/result application/json",
		})
		id := o.begin(a, "true")
		e2e.Equal(t, "the list", a.listed(), []string{
			"server/info", "pane/%0", "pane/%0/info", "window/@0/info", "session/$0/tree", "clients", "command/" + id + "/result",
		})
		e2e.Equal(t, "the server", a.Resource("tmux://server/info"), fmt.Sprintf("{\n  \"default_socket\": %q,\n  \"ssh\": null\n}", r.tmux.Socket))
		e2e.Equal(t, "the clients", a.Resource("tmux://clients"), "[]")

		for range 11 { // %12 must not be taken for an escape
			r.tmux.Run("kill-pane", "-t", r.tmux.Run("new-window", "-P", "-F", "#{pane_id}", "cat"))
		}
		r.printed(`read _; printf '\033[31m'; seq 300`)
		r.enter("%12", "")
		r.shows("%12", "300")
		e2e.Equal(t, "the pane", a.Resource("tmux://pane/%12"), numbers(101, 300))
		e2e.Equal(t, "a short tail", a.Resource("tmux://pane/%12/tail/3"), numbers(298, 300))
		e2e.Equal(t, "a long tail", a.Resource("tmux://pane/%12/tail/9999"), "\n"+numbers(1, 300))
		e2e.Equal(t, "no tail", a.Resource("tmux://pane/%12/tail/0"), "")
		coloured := a.Resource("tmux://pane/%12/tail/20/ansi")
		if !strings.HasPrefix(coloured, "\x1b[31m281") || strings.Count(coloured, "\n") != 19 {
			t.Errorf("the coloured tail = %q", coloured)
		}

		r.tmux.Run("select-pane", "-t", "%12", "-T", "<count>", ";", "rename-window", "-t", "%12", "w", ";", "rename-session", "-t", "%12", "s")
		r.tmux.Await("%12", "#{pane_current_command}", "cat")
		for uri, format := range map[string]string{
			"pane/%12/info": `{"id":"%%12","window_id":"@12","active":true,"title":"<count>","session_id":"$1","current_path":"#{pane_current_path}",` +
				`"current_command":"cat","width":40,"height":10,"pid":#{pane_pid},"in_mode":false}`,
			"window/@12/info": `{"id":"@12","name":"w","active":true,"session_id":"$1","layout":"#{window_layout}","panes":1,"width":40,"height":10,` +
				`"zoomed":false,"active_pane_id":"%%12"}`,
			"session/s/tree": `{"session":{"id":"$1","name":"s","attached":false,"windows":1},"windows":[{"window":` +
				`{"id":"@12","name":"w","active":true,"session_id":"$1"},"panes":[{"id":"%%12","window_id":"@12","active":true,"title":"<count>"}]}]}`,
		} {
			e2e.Equal(t, uri, parse[any](t, a.Resource("tmux://"+uri)), parse[any](t, r.tmux.Run("display-message", "-p", "-t", "%12", format)))
		}
		for _, uri := range []string{"pane/%99", "pane/%0/tail/x", "window/@99/info", "session/none/tree", "command/none/result", "nothing"} {
			a.cannotRead("tmux://"+uri, "resource not found")
		}

		r.tmux.Run("kill-server")
		testenv.Eventually(t, "the server to end", func() bool { return strings.Contains(r.tmux.Try("list-sessions").Stderr, "no server running") })
		e2e.Equal(t, "the list without a server", a.listed(), []string{"server/info", "clients", "command/" + id + "/result"})
	})
}

func TestResourcesFollowThePolicy(t *testing.T) {
	t.Parallel()
	inBothDialects(t, func(r *rig, o offerer, connect func(...e2e.Option) agent) {
		t := r.t
		result := "tmux://command/" + o.begin(connect(), "true") + "/result"
		r.tmux.Run("split-window", "-t", "%0", ";", "new-session", "-d", "-s", "open")

		for _, tools := range []string{"deny:" + o.capture, "deny:@capture"} {
			blind := connect(e2e.Vars("TMUX_MCP_TOOLS=" + tools))
			e2e.Equal(t, "panes are offered under "+tools, strings.Contains(fmt.Sprint(blind.listed(), blind.templates()), "pane/"), false)
			for _, uri := range []string{"pane/%0", "pane/%0/info", "pane/%0/tail/1", "pane/%0/tail/1/ansi"} {
				blind.cannotRead("tmux://"+uri, "policy denied")
			}
		}
		unlisted := connect(e2e.Vars("TMUX_MCP_TOOLS=deny:" + o.list))
		e2e.Equal(t, "panes are listed", strings.Contains(fmt.Sprint(unlisted.listed()), "pane/"), false)
		unlisted.cannotRead("tmux://session/main/tree", "policy denied")

		scoped := connect(e2e.Vars("TMUX_MCP_ALLOWED_SESSIONS=open"), e2e.Protocol(e2e.Legacy))
		e2e.Equal(t, "one session", scoped.listed(), []string{"server/info", "pane/%2", "pane/%2/info", "window/@1/info", "session/$1/tree", "clients"})
		for _, uri := range []string{"tmux://pane/%0", "tmux://pane/%0/info", "tmux://window/@0/info", "tmux://session/$0/tree", result} {
			scoped.cannotRead(uri, "session 'main' is not in allowed sessions list")
		}
		e2e.Contains(t, fmt.Sprint(scoped.subscribe(result)), "policy denied")

		narrow := connect(e2e.Vars("TMUX_MCP_ALLOWED_PANES=%1"))
		e2e.Equal(t, "one pane", narrow.listed(), []string{"server/info", "pane/%1", "pane/%1/info", "session/$0/tree", "session/$1/tree", "clients"})
		narrow.cannotRead("tmux://window/@0/info", "pane '%0' is not in allowed panes list")
		e2e.Contains(t, narrow.Resource("tmux://session/main/tree"), `"windows": []`)
	})
}

func TestSubscriptions(t *testing.T) {
	t.Parallel()
	inBothDialects(t, func(r *rig, o offerer, connect func(...e2e.Option) agent) {
		t := r.t
		for _, version := range []string{e2e.Legacy, e2e.Newest} {
			a := connect(e2e.Protocol(version))
			a.listed()
			// In the newest protocol the client does not wait for a subscription to be in place.
			testenv.Eventually(t, "list_changed", func() bool {
				o.begin(a, "true")
				return a.Seen().ListChanged > 0
			})
			firstGate, openFirst := r.gate()
			secondGate, openSecond := r.gate()
			o.begin(a, firstGate)
			id := o.begin(a, secondGate+"; echo done")
			update := a.follow(id)
			openFirst()
			if version == e2e.Legacy {
				e2e.Equal(t, "the first update", update(1).Status, "running")
			}
			openSecond()
			last := finalUpdate(update)
			e2e.Equal(t, "the last update", []string{last.Status, last.Output}, []string{"completed", "done"})
			e2e.Equal(t, "a late subscriber's update", connect(e2e.Protocol(version)).follow(id)(1), last)

			for range 20 { // these end just before, during or just after the subscribing
				e2e.Equal(t, "a quick command", finalUpdate(a.follow(o.begin(a, "true"))).Status, "completed")
			}
		}
	})
}

func TestSubscribingToWhatNeverChanges(t *testing.T) {
	t.Parallel()
	r := newRig(t, e2e.Protocol(e2e.Legacy))
	e2e.Contains(t, fmt.Sprint(r.subscribe("tmux://pane/%0")), "unsupported resource URI for subscribe: tmux://pane/%0")
	e2e.Contains(t, fmt.Sprint(r.subscribe("tmux://command/x/result")), "unknown command resource: tmux://command/x/result")

	raw := get[snapshot](r.agent, "execute-command", args{"paneId": r.split("%0"), "command": "true", "rawMode": true})
	r.follow(raw.CommandID)
	gate, open := r.gate()
	left := r.execute("%0", gate)
	testenv.Eventually(t, "the command to leave the queue", func() bool { return parse[snapshot](t, r.Resource(left.ResourceURI)).Status == "running" })
	r.follow(left.CommandID)
	if err := r.Session.Unsubscribe(e2e.Context(t), &mcp.UnsubscribeParams{URI: left.ResourceURI}); err != nil {
		t.Fatal(err)
	}
	open()
	r.follow(r.await(r.execute("%0", "true").CommandID).CommandID)(1)
	e2e.Equal(t, "the updates", []int{r.updates(raw.ResourceURI), r.updates(left.ResourceURI)}, []int{0, 0})
}

func TestPruningChangesTheList(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	config := e2e.Flags("--config", r.config("[tracking]\ncompleted_max_entries = 1\n"))
	// A process skips a pruning while one is under way, so the first is left to another.
	earlier := r.env.Start(config)
	old := get[snapshot](agent{Client: earlier.Client, t: t}, "execute-command", args{"paneId": "%0", "command": "true", "waitMs": 30000})
	earlier.Stop()
	a := start(t, r.env, config, e2e.Protocol(e2e.Legacy))
	a.listed()
	gate, open := r.gate()
	a.execute("%0", gate)
	testenv.Eventually(t, "news of the command", func() bool { return a.Seen().ListChanged > 0 })
	open()
	testenv.Eventually(t, "news of the pruning", func() bool { return a.Seen().ListChanged > 1 })
	a.Fails("get-command-result", args{"commandId": old.CommandID}, "Command not found")
}

func TestNativeResourcesAreThoseOfTheSandbox(t *testing.T) {
	t.Parallel()
	a := start(t, e2e.NewEnv(t))
	a.OK("run", args{"command": "echo in''side"})
	e2e.Contains(t, fmt.Sprint(a.listed()), "pane/%0 ", "command/")
	e2e.Contains(t, a.Resource("tmux://pane/%0"), "inside")
	e2e.Contains(t, a.Resource("tmux://server/info"), `"sandbox": "`)
}
