package rs_test

import "github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"

func watch(r *rig) {
	type outcome struct {
		Pane     string `json:"paneId"`
		Changed  bool   `json:"changed"`
		TimedOut bool   `json:"timedOut"`
		WaitedMS int    `json:"waitedMs"`
		QuietMS  int    `json:"quietMs"`
	}
	id := r.tmux.Run("new-window", "-P", "-F", "#{pane_id}", "cat")
	a := r.configured("[watch]\npoll_interval_ms = 5\nstable_ms = 30\ntimeout_default_ms = 20\ntimeout_max_ms = 60000\n")
	quiet := func(when string) {
		r.t.Helper()
		got := get[outcome](a, "wait-for-pane-change", args{"paneId": id})
		e2e.Equal(r.t, "a timeout "+when, got.TimedOut && !got.Changed && got.WaitedMS >= 20, true)
	}
	quiet("at first")

	// The change comes before the wait begins.
	a.call("send-keys", args{"paneId": id, "keys": "a"})
	r.tmux.Await(id, "#{cursor_x}", "1")
	got := get[outcome](a, "wait-for-pane-change", args{"paneId": id, "timeoutMs": 60000})
	e2e.Equal(r.t, "a settled change", got.Pane == id && got.Changed && !got.TimedOut && got.QuietMS >= 30, true)
	quiet("once it was reported")

	r.tmux.Run("send-keys", "-t", id, "b")
	r.tmux.Await(id, "#{cursor_x}", "2")
	a.Resource("tmux://pane/" + id)
	got = get[outcome](a, "wait-for-pane-change", args{"paneId": id, "stableMs": 0})
	e2e.Equal(r.t, "a change that was read", got.Changed, false)

	a.Fails("wait-for-pane-change", args{"paneId": id, "timeoutMs": 60001}, "exceeds the configured maximum of 60000 ms")
	a.Fails("wait-for-pane-change", args{"paneId": "%99"}, "Error waiting for pane change: tmux error: can't find pane: %99")
	r.call("wait-for-pane-change", args{"paneId": id, "timeoutMs": 0})
}
