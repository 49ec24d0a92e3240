package tracking

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/prompt"
)

func TestPrompts(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		needs, text, prompt, answer string
		certain                     bool
	}{
		{"bash", `read -p 'Name: ' x`, "Name: ", "me\n", true},
		{"bash", `read -e -p 'Name: ' x`, "Name: ", "me\n", false},
		{"bash", `bash -c 'read -s -p Password: x </dev/tty'`, "Password:", "secret\n", true},
		{"cat", "cat", "", "\x04", true},
		{"less", "seq 1000 | less", "29\n", "q", true},
		{"vim", "vim -u NONE -i NONE notes", "notes", ":q\n", false},
		{"python3", "python3 -q", ">>> ", "\x04", false},
	} {
		t.Run(test.text, func(t *testing.T) {
			t.Parallel()
			testenv.Need(t, test.needs)
			p := newRig(t, "bash").launch()
			id := p.submit(test.text)
			got := p.prompted(id)
			// A program may wait for the terminal's answer to a query before it draws.
			for range 3 {
				if !strings.Contains(got.output, test.prompt) && !test.certain {
					got = p.prompted(id)
				}
			}
			if !strings.Contains(got.output, test.prompt) || test.certain && !got.Certain {
				p.fail(got, "certainly at "+test.prompt)
			}
			_, err := p.srv.Submit(p.ctx, p.info(), Request{Text: "echo typed"})
			if _, busy := errors.AsType[*BusyError](err); !busy {
				t.Errorf("a command was not refused: %v\n%s", err, p.evidence())
			}
			p.send(test.answer)
			if got := p.wait(id); got.code() != 0 {
				p.fail(got, "code 0")
			}
			p.usable()
		})
	}
}

func TestShellsOwnRead(t *testing.T) {
	eachOrigin(t, allShells, func(_ *testing.T, p *term) {
		id := p.submit(p.pick(`printf 'Cost in $ '; read x`, `read -P 'Cost in $ ' x`))
		if got := p.prompted(id); !strings.Contains(got.output, "Cost in $") || got.noted("shell") {
			p.fail(got, "its prompt")
		}
		p.send("5\n")
		if got := p.wait(id); got.code() != 0 {
			p.fail(got, "code 0")
		}
		p.expect("echo $x", 0, "5\n")
	})
}

func TestEachPromptEndsOneWait(t *testing.T) {
	t.Parallel()
	p := newRig(t, "bash").launch()
	id := p.submit("read -sp one: x; read -s x")
	const pause = 400 * time.Millisecond
	for range 2 {
		p.prompted(id)
		began := time.Now()
		got := p.result(p.srv.Wait(p.ctx, id, WaitOptions{Timeout: pause, UntilInput: true}))
		if time.Since(began) < pause || got.Status.Final() {
			p.fail(got, "a wait that lasts")
		}
		p.send("\n")
	}
	p.check(p.wait(id), 0, "one:")
}

func TestWorkIsNotAPrompt(t *testing.T) {
	t.Parallel()
	for _, text := range []string{
		"printf 'Continue? '; sleep 100", "printf 'Working: '; while :; do sleep 0.05; done", "sleep 100 | cat",
		`python3 -c 'import socket; print("Port:", end="", flush=True); socket.create_server(("127.0.0.1", 0)).accept()'`,
	} {
		t.Run(text, func(t *testing.T) {
			t.Parallel()
			p := newRig(t, "bash").launch()
			id := p.start("echo started; " + text)
			if got := p.result(p.srv.Wait(p.ctx, id, WaitOptions{Timeout: time.Second, UntilInput: true})); got.Status != Running {
				p.fail(got, "running")
			}
		})
	}
}

func TestPromptsWithoutProcfs(t *testing.T) {
	eachShell(t, allShells, func(_ *testing.T, r *rig) {
		r.cfg.ProcDir = ""
		for _, p := range []*term{r.launch(), r.foreign()} {
			id := p.submit(`sh -c 'printf "Password: "; read x'`)
			if got := p.prompted(id); got.Certain || got.output != "Password: " {
				p.fail(got, "a guess")
			}
			p.send("x\n")
			p.check(p.wait(id), 0, "Password: x\n")
			id = p.start(gated)
			if got := p.result(p.srv.Wait(p.ctx, id, WaitOptions{Timeout: 2 * prompt.QuietUnknown, UntilInput: true})); got.Status != Running {
				p.fail(got, "running")
			}
			r.open()
			p.wait(id)
		}
	})
}

func (p *term) sight(pattern string, timeout time.Duration) ExpectResult {
	p.t.Helper()
	seen, err := p.srv.Expect(p.ctx, p.info(), Expectation{Pattern: regexp.MustCompile(pattern), Timeout: timeout})
	must(p.t, err)
	return seen
}

func TestPatternIgnoresTheEcho(t *testing.T) {
	eachShell(t, allShells, func(t *testing.T, r *rig) {
		p := r.launch()
		p.usable()
		const text = "sh -c 'echo>up; until [ -e gate ]; do sleep .02; done; rm gate up'; echo READY"
		for _, give := range []func(){
			func() { p.send(text + "\n") }, func() { p.send(text + "\n") }, func() { p.submit(text) },
		} {
			p.awaitEditor()
			give()
			p.await("the command to start", func() bool { return r.read("up") != "" })
			if seen := p.sight("READY", 100*time.Millisecond); seen.Matched {
				t.Fatalf("matched %q\n%s", seen.Text, p.evidence())
			}
			r.open()
			if seen := p.sight("READY", testenv.Patience); seen.Match != "READY" {
				t.Fatalf("got %+v\n%s", seen, p.evidence())
			}
			p.usable()
		}
	})
}

// Suggestions and prompt frameworks draw an entered line in ways that do not look like its echo.
func TestPatternIgnoresTheLineEditor(t *testing.T) {
	t.Parallel()
	r := newRig(t, "fish")
	r.rc("function redraw --on-event fish_preexec; test -e hold; and echo [$argv]; while test -e hold; sleep 0.02; end; end")
	p := r.launch()
	p.usable()
	p.awaitEditor()
	r.write("hold", "")
	const text = "echo READY | tr A-Z a-z\n"
	must(t, p.srv.Input(p.ctx, p.info(), Typing{Text: text}, func() error { return p.srv.Tmux().Deliver(p.ctx, p.id, text) }))
	p.awaitScreen("a-z]")
	if seen := p.sight("READY", 100*time.Millisecond); seen.Matched {
		t.Fatalf("matched %q\n%s", seen.Text, p.evidence())
	}
	must(t, os.Remove(filepath.Join(r.home, "hold")))
	if seen := p.sight("(?i)ready", testenv.Patience); seen.Match != "ready" {
		t.Fatalf("got %+v\n%s", seen, p.evidence())
	}
}

func TestPatternAfterALineThatStartsNothing(t *testing.T) {
	t.Parallel()
	p := newRig(t, "fish").launch()
	p.usable()
	p.awaitEditor()
	p.send("echo )\n")
	if seen := p.sight("Unexpected", testenv.Patience); !seen.Matched {
		t.Fatalf("got %+v\n%s", seen, p.evidence())
	}
}

func TestPatternBesideAJobThatKeepsPrinting(t *testing.T) {
	eachShell(t, keyedShells, func(t *testing.T, r *rig) {
		p := r.launch()
		p.run(`sh -c 'until [ -e ~/gate ]; do sleep 0.02; done; while [ -e ~/gate ]; do echo tick; sleep 0.01; done' &`)
		p.awaitEditor()
		p.send("\n")
		r.open()
		if seen := p.sight("tick", 10*time.Second); !seen.Matched {
			t.Errorf("got %+v\n%s", seen, p.evidence())
		}
	})
}

func TestPatternIgnoresAnUnfinishedEntry(t *testing.T) {
	eachShell(t, keyedShells, func(t *testing.T, r *rig) {
		p := r.launch()
		p.usable()
		p.awaitEditor()
		for _, line := range []string{"true &&\n", "echo READY &&\n", "make_it READY &&\n"} {
			p.send(line)
		}
		p.awaitScreen("make_it READY")
		if seen := p.sight("make_it", 300*time.Millisecond); seen.Matched {
			t.Errorf("matched %q\n%s", seen.Text, p.evidence())
		}
	})
}

func TestPatternInAProgram(t *testing.T) {
	t.Parallel()
	p := newRig(t, "bash").launch()
	p.prompted(p.submit("while read x; do case $x in *!) echo $x;; esac; done"))
	p.send("quiet\n")
	if seen := p.sight("quiet", 50*time.Millisecond); seen.Matched {
		t.Errorf("matched the echo in %q", seen.Text)
	}
	p.send("loud!\n")
	if seen := p.sight("loud!", testenv.Patience); !seen.Matched {
		t.Errorf("got %+v", seen)
	}
	if seen, err := p.srv.Expect(p.ctx, p.info(), Expectation{Idle: 30 * time.Millisecond, Timeout: testenv.Patience}); !seen.Matched {
		t.Errorf("never idle: %v", err)
	}
	info := p.info()
	p.tmux("kill-server")
	if _, err := p.srv.Expect(p.ctx, info, Expectation{Pattern: regexp.MustCompile("never"), Timeout: testenv.Patience}); err == nil {
		t.Error("a wait on a closed pane gave no error")
	}
}
