package inside

import (
	"io"
	"net"
	"os"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

func TestChangesOutsideArriveAndTheAgentsOwnLast(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		w := newWorld(t, s, `project repo`, "repo")
		const show = `git config alias.theirs || echo none; git config alias.own; git config pull.rebase
			grep -h -e ^fund -e ^audit ~/.npmrc | sort; go env GOFLAGS GONOSUMDB; git check-ignore x.log || true`
		w.prints(`git config --global alias.own status; git config --global pull.rebase false; echo fund=false >>~/.npmrc; go env -w GONOSUMDB=own`, "")

		w.must(`git config --global alias.theirs log; echo audit=false >>~/.npmrc; go env -w GOFLAGS=-tags=new; echo '*.log' >>~/dotfiles/ignore`)
		const both = "log\nstatus\nfalse\naudit=false\nfund=false\n-tags=new\nown\nx.log"
		w.nextServer()
		w.prints(show, both)
		w.nextSandbox()
		w.prints(show, both)

		w.must(`git config --global --unset alias.theirs`)
		w.nextServer()
		w.prints(show, "none"+both[len("log"):])
		e2e.Equal(t, "the person's own setting", w.must(`git config pull.rebase`), "true")
	})
}

func TestNpmInstallsIntoTheHome(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		w := newWorld(t, s, `mkdir -p work/greet; cd work/greet
			echo '{"name":"greet","version":"1.0.0","bin":"cli.js","scripts":{"postinstall":"touch ~/script-ran"}}' >package.json
			printf '#!/usr/bin/env node\nconsole.log("hello")\n' >cli.js; tar czf ../greet.tgz -C .. greet`, "work")
		w.prints(`npm install --global --offline --no-audit ./greet.tgz >/dev/null; greet; test ! -e ~/script-ran`, "hello")
		e2e.Absent(t, w.Home+"/.npm-global/bin/greet")
	})
}

func TestWorktreesShareCaches(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		w := newWorld(t, s, `project repo; git -C repo worktree add -q ../side; project other`, "repo")
		const caches = `for dir in $(go env GOCACHE GOMODCACHE) ~/.npm; do `
		w.prints(caches+`mkdir -p $dir; echo cached >$dir/entry; done`, "")
		for workspace, want := range map[string]string{"side": "cached\ncached\ncached", "other": ""} {
			w.nextServer()
			w.Workspace = w.Home + "/src/" + workspace
			w.prints(caches+`cat $dir/entry 2>/dev/null || true; done`, want)
		}
	})
}

// serve answers each connection to a unix socket with a greeting.
func serve(t *testing.T, path string) {
	t.Helper()
	listener, err := net.Listen("unix", path)
	if err == nil {
		err = os.Chmod(path, 0o777)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _ = io.WriteString(conn, "greeting")
			_ = conn.Close()
		}
	}()
}

const dial = `node -e 'require("net").connect(process.argv[1]).on("error", e => { console.log(e.message); process.exit(1) }).pipe(process.stdout)' `

func TestMountsOfDirectoriesFilesAndSockets(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		w := newWorld(t, s, `mkdir work; echo old >~/todo`, "work", "TMUX_MCP_MOUNTS=~/.aws:ro,~/.netrc:ro,~/todo,~/agent.sock")
		serve(t, w.Home+"/agent.sock")
		w.prints(`ls ~/.aws/ `+w.Home+`/.aws | grep -c credentials; wc -l <~/.netrc; echo new >>~/todo`, "2\n1")
		w.prints(dial+`~/agent.sock; `+dial+w.Home+`/agent.sock`, "greetinggreeting")
		e2e.Equal(t, "the writable file", w.Read(w.Home+"/todo"), "old\nnew\n")
		for _, write := range []string{`echo x >>~/.netrc`, `touch ~/.aws/new`} {
			w.explains(write, "cannot write")
		}
	})
}

func TestSSHReadsTheMachinesSettings(t *testing.T) {
	testenv.Need(t, "ssh")
	eachSetup(t, func(t *testing.T, s setup) {
		w := newWorld(t, s, `mkdir work`, "work")
		const settings = `ssh -T -G example.invalid | grep -e ^hostname -e ^hashknownhosts -e ^sendenv`
		w.prints(settings, w.must(settings))
	})
}
