package rs_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

// firstTask creates session workspace, and returns its pane and that pane's directory.
func (a agent) firstTask() (pane, dir string) {
	a.t.Helper()
	pane = a.newSession("workspace")
	return pane, a.run(pane, "pwd")
}

func TestQuickStartWithNoServerRunning(t *testing.T) {
	t.Parallel()
	env := e2e.NewEnv(t)
	a := start(t, env, e2e.Name("tmux-mcp-rs"))
	a.Fails("list-sessions", nil, "Error listing sessions: tmux error: ")
	a.says("find-session", args{"name": "workspace"}, "Session not found: workspace")
	id, dir := a.firstTask()
	e2e.Equal(t, "pwd", dir, env.Workspace)
	e2e.Equal(t, "what a bare tmux finds", a.run(id, "TMUX= "+testenv.Need(t, "tmux")+" list-sessions -F '#S'"), "workspace")
}

// These are the workflow patterns that tmux-mcp-rs documents.
func TestWorkflows(t *testing.T) {
	t.Parallel()
	for name, workflow := range map[string]func(r *rig){
		"ID-first targeting": func(r *rig) {
			twin := get[window](r.agent, "create-window", args{"sessionId": "$0", "name": "same"})
			r.call("rename-window", args{"windowId": "@0", "name": "same"})
			r.call("rename-window", args{"windowId": twin.ID, "name": "logs"})
			e2e.Equal(r.t, "the windows", r.windows("$0"), []window{{"@0", "same", false, "$0"}, {twin.ID, "logs", true, "$0"}})
			e2e.Equal(r.t, "its pane", r.panes(twin.ID)[0].ID, "%1")
		},
		"task-per-session layout": func(r *rig) {
			task := get[session](r.agent, "create-session", args{"name": "task"})
			tests := get[window](r.agent, "create-window", args{"sessionId": task.ID, "name": "tests"})
			unit := r.panes(tests.ID)[0].ID
			lint := r.split(unit)
			r.call("rename-pane", args{"paneId": unit, "title": "unit"})
			r.call("rename-pane", args{"paneId": lint, "title": "lint"})
			e2e.Equal(r.t, "the panes", r.panes(tests.ID), []pane{{unit, tests.ID, false, "unit"}, {lint, tests.ID, true, "lint"}})
			e2e.Equal(r.t, "the session", r.sessions()[1], session{task.ID, "task", false, 2})
		},
		"stateful shell context": func(r *rig) {
			r.enter("%0", "cd .. && export STAGE=two")
			r.enter("%0", `echo "$STAGE in $PWD."`)
			r.shows("%0", "two in "+r.env.Dir+".")
			e2e.Equal(r.t, "a tracked command's view", r.run("%0", "echo $STAGE"), "two")
		},
		"continuous output pane": func(r *rig) {
			r.env.Write("app.log", "first\n")
			r.enter("%0", "tail -f app.log")
			r.shows("%0", "first")
			r.run(r.split("%0"), "echo second >>app.log")
			r.shows("%0", "\nsecond")
		},
		"interactive prompt automation": func(r *rig) {
			r.enter("%0", `read -p "Your na""me? " name; echo "Hello, $name"`)
			r.shows("%0", "Your name?")
			r.enter("%0", "Ada")
			r.shows("%0", "Hello, Ada")
		},
		"interactive interrupts": func(r *rig) {
			for tool, code := range map[string]int{"send-cancel": 130, "send-eof": 0} {
				id := r.newSession(tool)
				r.enter(id, `sh -c 'echo "rea""ding"; exec cat'`)
				r.shows(id, "reading")
				r.call(tool, args{"paneId": id})
				testenv.Eventually(r.t, "cat to end", func() bool { return r.tmux.Run("display-message", "-p", "-t", id, "#{pane_current_command}") == "bash" })
				r.enter(id, `echo "status $?"`)
				r.shows(id, fmt.Sprint("status ", code))
			}
		},
		"synchronized panes broadcast": func(r *rig) {
			other := r.split("%0")
			r.run(other, "true")
			r.call("set-synchronize-panes", args{"windowId": "@0", "enabled": true})
			r.enter("%0", `echo "I am $TMUX_PANE"`)
			r.shows("%0", "I am %0")
			r.shows(other, "I am "+other)
		},
		"buffer handoff and search": func(r *rig) {
			r.run("%0", "seq 1000 | "+testenv.Need(r.t, "tmux")+" load-buffer -b numbers -")
			e2e.Contains(r.t, r.call("list-buffers", nil).Text, `"name":"numbers","size":3893`)
			hit := get[searchResult](r.agent, "search-buffer", args{"query": "500", "mode": "literal"}).Matches[0]
			anchor := args{"buffer": hit.Buffer, "offsetBytes": hit.OffsetBytes, "matchLen": hit.MatchLen}
			e2e.Equal(r.t, "its neighbours", get[searchResult](r.agent, "subsearch-buffer", args{"anchor": anchor, "contextBytes": 4, "query": `\d+`, "mode": "regex"}).TotalMatches, 3)
			r.says("show-buffer", args{"offsetBytes": hit.OffsetBytes, "maxBytes": 7}, "500\n501")
			r.call("save-buffer", args{"name": "numbers", "path": "numbers"})
			r.call("delete-buffer", args{"name": "numbers"})
			e2e.Equal(r.t, "the file", r.env.Read(filepath.Join(r.env.Dir, "tmux-mcp-buffers/numbers")), numbers(1, 1000)+"\n")
			e2e.Equal(r.t, "the buffers", r.call("list-buffers", nil).Text, `{"buffers":[]}`)
		},
		"pane rearrangements": func(r *rig) {
			worker := r.split(r.split("%0"))
			gate, open := r.gate()
			cmd := r.execute(worker, gate+"; echo unmoved")
			r.call("select-layout", args{"windowId": "@0", "layout": "tiled"})
			r.call("swap-pane", args{"sourcePaneId": worker, "targetPaneId": "%0"})
			r.has(worker, "#{pane_index}", "0")
			e2e.Equal(r.t, "its own window", r.panes(get[window](r.agent, "break-pane", args{"paneId": worker}).ID)[0].ID, worker)
			r.call("join-pane", args{"sourcePaneId": worker, "targetPaneId": "%1"})
			e2e.Equal(r.t, "the panes", len(r.panes("@0")), 3)
			open()
			e2e.Equal(r.t, "the command's output", r.await(cmd.CommandID).Output, "unmoved")
		},
		"metadata and zoom": func(r *rig) {
			r.split("%0")
			r.call("rename-session", args{"sessionId": "$0", "name": "review"})
			r.call("rename-window", args{"windowId": "@0", "name": "diff"})
			r.call("rename-pane", args{"paneId": "%0", "title": "top"})
			r.call("resize-pane", args{"paneId": "%0", "height": 7})
			e2e.Contains(r.t, r.Resource("tmux://pane/%0/info"), `"title": "top"`, `"height": 7`)
			r.call("zoom-pane", args{"paneId": "%0"})
			e2e.Contains(r.t, r.Resource("tmux://window/@0/info"), `"name": "diff"`, `"zoomed": true`, `"active_pane_id": "%0"`)
			e2e.Contains(r.t, r.Resource("tmux://session/$0/tree"), `"name": "review"`)
		},
		"audit-ready context bundle": func(r *rig) {
			const command = "echo check$((6*7)); false"
			s := r.await(r.execute("%0", command).CommandID)
			e2e.Equal(r.t, "the record", []any{s.Command, s.PaneID, s.Output, s.ExitCode}, []any{command, "%0", "check42", new(1)})
			r.shows("%0", "check42")
			e2e.Contains(r.t, r.env.Run("log").Stdout, s.CommandID, command)
		},
		"agent orchestration": func(r *rig) {
			asker := r.panes(get[window](r.agent, "create-window", args{"sessionId": "main", "name": "agents"}).ID)[0].ID
			waiter := r.split(asker)
			asked := r.execute(asker, `read -p "ta""sk? " task; echo "$task" >draft; mv draft task`)
			waited := r.execute(waiter, "until cat task 2>/dev/null; do sleep 0.02; done")
			r.shows(asker, "task?")
			r.enter(asker, "ship it")
			e2e.Equal(r.t, "the outcome", []string{r.await(asked.CommandID).Status, r.await(waited.CommandID).Output}, []string{"completed", "ship it"})
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			workflow(newRig(t))
		})
	}
}
