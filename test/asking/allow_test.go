package asking_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
)

func TestAConnectionIsAllowedAndTakenBack(t *testing.T) {
	eachSetup(t, 1, func(t *testing.T, w *world, _ string) {
		entry, connect := database(t)
		_, other := database(t)
		w.start().works("kept=yes")
		id := w.stopped(connect)
		e2e.Equal(t, "the repeat's request", w.stopped(connect), id)

		// With nobody to ask, even a long timeout ends at once.
		waiting := w.ask(e2e.Args{"request_id": id, "reason": "it has\n\x1b[2Jthe fixtures", "timeout": 3600}, "waiting")
		e2e.Contains(t, waiting.notes(), "nobody to ask", "allow "+id)
		e2e.Equal(t, "the entry's request", w.ask(e2e.Args{"network": " " + strings.ToUpper(entry)}, "waiting").RequestID, id)
		w.ask(e2e.Args{"request_id": id, "reason": "it has\n\x1b[2Jthe fixtures"}, "waiting")
		e2e.Contains(t, w.person("requests"), id, entry, `it has \x1b[2Jthe fixtures`)
		e2e.Contains(t, w.agent.OK("list", e2e.Args{"kind": "requests"}).JSON(), id, entry, "waiting")

		person := w.Command(e2e.Flags("allow", id))
		person.Dir = "/"
		go w.RunCommand(person)
		w.ask(e2e.Args{"request_id": id, "timeout": 120}, "allowed")
		e2e.Equal(t, "the shell's variable", w.works(connect+" && echo $kept"), "yes")
		w.stopped(other)

		w.person("deny", entry)
		w.stopped(connect)
		e2e.Contains(t, w.ask(e2e.Args{"request_id": id}, "denied").notes(), "allow "+id)
		log := w.person("log", "--json")
		e2e.Contains(t, log, `"ALLOW"`, `"DENY"`, id, entry)
	})
}

func TestOnlyAlwaysOutlastsAStop(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	always, connectAlways := database(t)
	once, connectOnce := database(t)
	w.personFails("--always", "allow", once)
	w.person("allow", "--always", always)
	w.start().works(connectAlways)
	w.person("allow", once)
	w.person("restart")
	w.works(connectOnce)
	w.person("stop")
	w.works(connectAlways)
	w.stopped(connectOnce)
	e2e.Contains(t, w.person("requests"), always+" (always)")

	elsewhere := &world{Env: w.Env, t: t}
	elsewhere.start(e2e.Vars("TMUX_MCP_WORKSPACE=" + w.directory("other"))).stopped(connectAlways)

	w.person("deny", always)
	w.person("stop")
	w.stopped(connectAlways)
}

func TestAnAllowedFileIsThatOneFile(t *testing.T) {
	eachSetup(t, 1, func(t *testing.T, w *world, _ string) {
		w.outside("git init -q; git init -q nested")
		const hook = `printf '#!/bin/sh\n%s\n' >%s/hooks/pre-commit`
		write := func(text, gitDir string) string { return fmt.Sprintf(hook, text, gitDir) }
		w.start().person("allow", w.stopped(write("first", ".git")))
		w.works(write("first", ".git") + "; sleep 1.1; " + write("second", ".git") + "; chmod +x .git/hooks/pre-commit")
		e2e.Contains(t, w.Read(".git/hooks/pre-commit"), "second")
		w.stopped("echo x >.git/hooks/pre-push")
		w.stopped(write("first", "nested/.git"))
		e2e.Equal(t, "a link's request", w.fails("rm .git/hooks/pre-commit; ln -s x .git/hooks/pre-commit").Blocked[0].RequestID, "")
		w.personFails("one at a time", "allow", filepath.Join(w.Workspace, ".git/hooks"))

		// What it wrote in between has not become the user's own version.
		w.works(write("second", ".git"))
		w.person("deny", filepath.Join(w.Workspace, ".git/hooks/pre-commit"))
		w.stopped(write("first", ".git"))
		e2e.Contains(t, w.Read(".git/hooks/pre-commit"), "second")

		id := w.stopped("git config core.pager cat")
		e2e.Contains(t, w.person("requests"), id, "| +    pager = cat")
		w.person("allow", filepath.Join(w.Workspace, ".git/config"))
		w.ask(e2e.Args{"request_id": id}, "allowed")
		w.works("git config core.pager cat")
		w.stopped("git -C nested config core.pager cat")
	})
}

func TestADirectoryIsAddedLiveOrByARestart(t *testing.T) {
	eachSetup(t, 2, func(t *testing.T, w *world, tier string) {
		docs, library, closed := w.directory("docs"), w.directory("library"), w.directory("closed")
		w.outside("git init -q ~/library")
		w.start().works("kept=yes")
		w.fails("cat " + docs + "/hello")
		for _, path := range []string{docs + ":ro", library} {
			id := w.ask(e2e.Args{"path": path}, "waiting").RequestID
			told := w.person("allow", id) + w.ask(e2e.Args{"request_id": id}, "allowed").notes()
			e2e.Equal(t, "mentions of a restart in "+told, strings.Count(told, " restart ") >= 2, tier == "landlock")
		}
		if tier == "landlock" {
			w.person("restart")
			e2e.Contains(t, w.run("kept=yes").notes(), "restarted", "gone")
		}
		e2e.Equal(t, "the files", w.works("echo $(cat "+docs+"/hello ~/library/hello) $kept"), "hello hello yes")
		w.works("echo new >" + library + "/new")
		e2e.Equal(t, "the new file", w.Read(library+"/new"), "new\n")
		w.fails("touch " + docs + "/new")
		w.fails("cat " + closed + "/hello")
		w.stopped("echo x >" + library + "/.git/hooks/pre-commit")
		w.stopped("echo x >" + library + "/.mcp.json")
		e2e.Contains(t, w.agent.OK("show", nil).JSON(), docs, library)

		// A later server has the same settings, whatever has been allowed.
		e2e.Equal(t, "the next server's shell", w.start().works("echo $kept"), "yes")
		w.person("deny", docs)
		w.fails("cat " + docs + "/hello")
		w.works("cat " + library + "/hello")
		w.person("stop")
		w.fails("cat " + library + "/hello")
	})
}

func TestWhatCannotBeAskedFor(t *testing.T) {
	t.Parallel()
	entry, connect := database(t)
	w := newWorld(t).start()
	for words, args := range map[string]e2e.Args{
		"exactly one":      {"network": entry, "path": "/usr"},
		"no such request":  {"request_id": "req-aaaaaaaa"},
		"not a URL":        {"network": "https://example.invalid"},
		"not a list":       {"network": entry + ",public"},
		"absolute":         {"path": "docs"},
		"must exist":       {"path": w.Home + "/none"},
		"space or a mode":  {"path": w.Home + ":rw/."},
		"tmux-mcp's own":   {"path": w.State + "/sandboxes:ro"},
		"undo its confine": {"path": "/"},
		"reason is empty":  {"network": entry, "reason": " "},
	} {
		if args["reason"] == nil {
			args["reason"] = "why not"
		}
		w.agent.Fails("ask", args, words)
	}
	w.ask(e2e.Args{"path": "/usr:ro"}, "allowed")
	w.personFails("not a request's id", "allow", "docs/a b")

	offline := newWorld(t, "TMUX_MCP_NETWORK=none").start()
	offline.agent.Fails("ask", e2e.Args{"network": entry, "reason": "why not"}, "TMUX_MCP_NETWORK is none")
	offline.personFails("TMUX_MCP_NETWORK is none", "allow", entry)

	w.start(e2e.Vars("TMUX_MCP_TOOLS=deny:ask"))
	e2e.Equal(t, "ask is offered", strings.Contains(" "+strings.Join(w.agent.ToolNames(), " ")+" ", " ask "), false)
	w.person("allow", w.stopped(connect))
	w.works(connect)
}

func TestNothingInsideCanAnswer(t *testing.T) {
	eachSetup(t, 1, func(t *testing.T, w *world, _ string) {
		entry, connect := database(t)
		w.outside("cp " + w.Command().Path + " tmux-mcp")
		id := w.start().stopped(connect)
		e2e.Contains(t, w.fails("./tmux-mcp allow "+id).Output, "only the user")
		unmarked := "env -u SANDBOX_NAME -u TMUX ./tmux-mcp --state-dir " + w.State
		w.fails(unmarked + " allow " + id)
		w.run(unmarked + " allow --always " + entry)
		w.fails("cat " + w.State + "/sandboxes/*/run/requests.json")
		w.fails("for dir in " + w.State + "/sandboxes/* $HOME/..; do echo >$dir/run/answers.json && break; done")
		w.stopped(connect)
		w.ask(e2e.Args{"request_id": id}, "waiting")
	})
}
