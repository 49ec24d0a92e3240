package tracking

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
	"github.com/tmux-mcp/tmux-mcp/spawn"
)

// eachOrigin runs test on a pane that we started and on one that we did not.
func eachOrigin(t *testing.T, shells []string, test func(t *testing.T, p *term)) {
	t.Parallel()
	t.Run("launched", func(t *testing.T) { eachShell(t, shells, func(t *testing.T, r *rig) { test(t, r.launch()) }) })
	t.Run("foreign", func(t *testing.T) { eachShell(t, shells, func(t *testing.T, r *rig) { test(t, r.foreign()) }) })
}

func TestCommandsThatEndTheShell(t *testing.T) {
	eachOrigin(t, allShells, func(t *testing.T, p *term) {
		p.write("sub/file", "")
		sub := filepath.Join(p.home, "sub")
		ends := func(text string, code int, output string) {
			t.Helper()
			if got := p.expect(text, code, output); !got.noted("ended the shell") || got.Cwd != sub {
				p.fail(got, "a note, and the directory "+sub)
			}
			p.expect("pwd", 0, sub+"\n")
		}
		ends("cd sub; echo bye; exit 3", 3, "bye\n")
		ends("exit 0", 0, "")
		ends("echo exit\nexit 4", 4, "exit\n")
		if p.shell != "fish" {
			ends("set -eu; echo a; false; echo b", 1, "a\n")
			ends("set -e\necho 'clean exit'\nfalse\necho b", 1, "clean exit\n")
			ends("set -e; echo exit; false", 1, "exit\n")
			ends("set -e\necho exit\nfalse", 1, "exit\n")
			ends("set -e\necho exit\nexit 2", 2, "exit\n")
			p.expect("set -eu", 0, "")
			p.expect("false && true; echo alive", 0, "alive\n")
			ends("sh -c 'exit 6'", 6, "")
		}
	})
}

func TestExec(t *testing.T) {
	eachShell(t, allShells, func(_ *testing.T, r *rig) {
		p := r.launch()
		p.expect("exec sh -c 'echo last; exit 9'", 9, "last\n")
		p.usable()
		for _, next := range []string{r.shellPath(r.shell), "bash"} {
			// A greeting may follow.
			got := p.run("echo before; exec " + next)
			if got.code() != 0 || !strings.HasPrefix(got.output, "before\n") || strings.Contains(got.output, "__tm") || !got.noted("replaced") {
				p.fail(got, "code 0 and a note")
			}
			p.expect("false", 1, "")
		}
		p.expect("exit 3", 3, "")
		p.usable()
	})
}

func TestShellKilledByItsCommand(t *testing.T) {
	eachShell(t, allShells, func(_ *testing.T, r *rig) {
		p := r.launch()
		if got := p.run(r.pick("kill -9 $$", "kill -9 $fish_pid")); got.code() != 137 || strings.Contains(got.output, "launch") {
			p.fail(got, "code 137")
		}
		p.usable()
	})
}

func TestPersonsExitClosesThePane(t *testing.T) {
	eachOrigin(t, allShells, func(t *testing.T, p *term) {
		p.launch() // keeps the server up
		p.usable()
		other := p.launch()
		other.usable()
		for p, keys := range map[*term]string{p: "exit\n", other: "\x04"} {
			p.awaitEditor()
			p.send(keys)
			testenv.Eventually(t, "the pane to close", func() bool {
				return !strings.Contains(p.tmux("list-panes", "-aF", "#{pane_id} "), p.id.String()+" ")
			})
		}
	})
}

func TestChangesToTheShell(t *testing.T) {
	bourne := []string{"PS1='new> '", "PS1=", "unset PS1", "PS2=", "IFS=:", "set -u", "set -C", "set -a", "set -f", "umask 777", "trap '' EXIT", "alias printf=false"}
	changes := map[string][]string{
		"bash": append([]string{
			"PROMPT_COMMAND='echo noise'", "unset PROMPT_COMMAND", "PROMPT_COMMAND=(true 'echo noise')", "PS0=noise",
			`PROMPT_COMMAND="true; $PROMPT_COMMAND"`, ". ./prompt", "set -o vi", "set -o posix", "set +o history", "shopt -u promptvars",
			"trap 'true' DEBUG", "shopt -s extglob nullglob failglob", "set +o emacs",
		}, bourne...),
		"zsh": append([]string{
			"precmd() { echo noise }", "precmd_functions=()", "preexec_functions=()", ". ./prompt", "bindkey -v", "RPROMPT=noise",
			"setopt ksh_arrays sh_word_split", "setopt correct_all", "unsetopt prompt_sp", "emulate sh", "setopt warn_create_global", "bindkey -d", "unsetopt zle",
		}, bourne...),
		"fish": {
			"function fish_prompt; echo noise; end", "function noisy --on-event fish_postexec; echo noise; end", "fish_vi_key_bindings",
			"function fish_right_prompt; false; end", "function printf; false; end",
		},
		"ash":  append([]string{"set -o vi"}, bourne...),
		"dash": bourne,
	}
	eachShell(t, allShells, func(t *testing.T, r *rig) {
		r.write("prompt", "unset PROMPT_COMMAND precmd_functions; PS1='sourced$ '")
		for _, change := range changes[r.shell] {
			t.Run(change, func(t *testing.T) {
				p := r.launch().in(t)
				p.expect(change, 0, "")
				p.expect("sh -c 'echo out; exit 3'", 3, "out\n")
				p.expect("echo a\necho b", 0, "a\nb\n")
			})
		}
	})
}

func TestHalfALineAtThePrompt(t *testing.T) {
	eachOrigin(t, allShells, func(_ *testing.T, p *term) {
		for _, left := range []string{"touch made", "touch made 'x\x02\x02", "touch made 'open\n"} {
			p.usable()
			p.awaitEditor()
			p.answer(left)
		}
		p.usable()
		p.expect("find . -name 'made*'", 0, "")
	})
}

func TestNothingPrintedPassesForACompletion(t *testing.T) {
	eachShell(t, allShells, func(_ *testing.T, r *rig) {
		p := r.launch()
		p.expect("true", 0, "")
		spool := p.spoolDir() + "/0"
		for _, text := range []string{
			"cp " + spool + " copy; cat copy copy", "env", "set", r.pick(`echo "$PS1" "$PS0"`, "functions __tm_prompt"),
			r.pick("set -x", "set fish_trace 1"), "cat copy",
		} {
			if got := p.run(text + "; sh -c 'echo really; exit 42'"); got.code() != 42 || !strings.Contains(got.output, "really\n") {
				p.fail(got, "code 42")
			}
		}
		if got := p.run("echo traced"); strings.Contains(got.output, "__tm") {
			p.fail(got, "none of our words")
		}
	})
}

func TestSlowRCFile(t *testing.T) {
	eachShell(t, allShells, func(_ *testing.T, r *rig) {
		r.rc("echo loading; sleep 1; alias greet='echo hello'")
		for _, p := range []*term{r.launch(), r.foreign()} {
			p.expect("greet >>once; cat once; rm once", 0, "hello\n")
			p.expect("test -e once", 1, "")
		}
	})
}

func TestViMode(t *testing.T) {
	eachShell(t, []string{"bash", "zsh", "fish", "ash"}, func(_ *testing.T, r *rig) {
		r.rc(r.pick("set -o vi; PS1='# '", "fish_vi_key_bindings; function fish_prompt; printf '# '; end"))
		for _, p := range []*term{r.launch(), r.foreign()} {
			p.awaitScreen("#")
			p.awaitReader()
			for range 2 {
				p.send("half\x1b")
				p.usable()
				p.awaitEditor()
			}
		}
	})
}

func TestStarship(t *testing.T) {
	testenv.Need(t, "starship")
	eachShell(t, keyedShells, func(_ *testing.T, r *rig) {
		load := r.pick(`eval "$(starship init `+r.shell+`)"`, "starship init fish | source")
		later := r.launch()
		later.expect(load, 0, "")
		r.rc(load)
		for _, p := range []*term{later, r.launch(), r.foreign()} {
			p.expect("false", 1, "")
			p.expect("printf abc", 0, "abc")
			p.awaitScreen("❯")
		}
	})
}

func TestNestedShells(t *testing.T) {
	eachShell(t, allShells, func(_ *testing.T, r *rig) {
		p := r.launch()
		p.expect(r.pick("where=outer", "set where outer"), 0, "")
		for _, inner := range allShells {
			outer := p.submit(r.shellPath(inner))
			p.prompted(outer)
			if got := p.expect(`echo "in$where"; false`, 1, "in\n"); got.Behind != "" {
				p.fail(got, "no command ahead of it")
			}
			p.expect("exit 4", 4, "")
			if got := p.wait(outer); got.code() != 4 {
				p.fail(got, "code 4")
			}
			p.expect("echo $where", 0, "outer\n")
		}
	})
}

func TestShellStartedByAPerson(t *testing.T) {
	eachShell(t, allShells, func(_ *testing.T, r *rig) {
		p := r.launch()
		p.expect(r.pick("where=outer", "set where outer"), 0, "")
		p.answer("bash\n")
		p.expect(`echo "in$where"`, 0, "in\n")
		p.answer("exit\n")
		p.expect("echo $where", 0, "outer\n")
	})
}

func TestCommandShowsAsTyped(t *testing.T) {
	eachShell(t, keyedShells, func(t *testing.T, r *rig) {
		r.rc(r.pick("PS1='$ '", "set fish_greeting; function fish_prompt; printf '$ '; end"))
		p := r.launch()
		p.expect(`echo "it's" | cat`, 0, "it's\n")
		p.expect("false", 1, "")
		p.awaitScreen("false")
		var rows []string
		testenv.Eventually(t, "the next prompt", func() bool {
			rows = strings.Split(p.tmux("capture-pane", "-pt", p.id.String()), "\n")
			return strings.Count(strings.Join(rows, ""), "$") >= 3
		})
		if got, want := strings.TrimSpace(strings.Join(rows, "\n")), "$  echo \"it's\" | cat\nit's\n$  false\n$"; got != want {
			t.Errorf("the screen is\n%s\nwant\n%s", got, want)
		}
	})
}

func TestCopyMode(t *testing.T) {
	t.Parallel()
	p := newRig(t, "bash").launch()
	p.usable()
	p.tmux("copy-mode", "-t", p.id.String())
	if p.usable(); p.modesStall() {
		return
	}
	first, second := p.start(gated), p.submit("echo next")
	p.open()
	p.check(p.wait(first), 7, "started\nended\n")
	p.check(p.wait(second), 0, "next\n")
	if !p.info().InMode {
		t.Error("the person was thrown out of copy-mode")
	}
}

func TestPersonsPipe(t *testing.T) {
	eachShell(t, []string{"bash", "dash"}, func(t *testing.T, r *rig) {
		p := r.launch()
		id := p.start(gated)
		p.tmux("pipe-pane", "-t", p.id.String(), "cat >"+filepath.Join(r.home, "theirs"))
		if got := p.wait(id); got.Status != Lost || !strings.Contains(got.Reason, "pipe-pane") || got.output != "started\n" {
			p.fail(got, "lost")
		}
		r.open()
		if got := p.expect("echo tapped", 0, "tapped\n"); !got.noted("restart") {
			p.fail(got, "a note")
		}
		testenv.Eventually(t, "their pipe to go on", func() bool { return strings.Contains(r.read("theirs"), "tapped\r\n") })
		p = p.restart()
		p.usable()
		p.tmux("pipe-pane", "-t", p.id.String())
		p = p.restart()
		if got := p.expect("echo ours", 0, "ours\n"); got.noted("restart") {
			p.fail(got, "no note")
		}
	})
}

func TestProgramInPlaceOfAShell(t *testing.T) {
	t.Parallel()
	r := newRig(t, "bash")
	for _, program := range [][]string{{"cat", "-"}, {"sleep", "100"}, {"sh", "-c", "read x"}} {
		info, err := r.newSession(program)
		must(t, err)
		p := &term{r, r.server(), info.ID}
		testenv.Eventually(t, fmt.Sprint(program, " to start"), func() bool { return p.info().Command == program[0] })
		if program[0] != "sleep" {
			p.awaitReader()
		}
		_, err = p.srv.Submit(r.ctx, p.info(), Request{Text: "echo typed"})
		if _, busy := errors.AsType[*BusyError](err); !busy || p.screen() != "" {
			t.Errorf("%q: got %v and the screen %q", program, err, p.screen())
		}
	}
}

func TestHistory(t *testing.T) {
	eachShell(t, keyedShells, func(t *testing.T, r *rig) {
		file := map[string]string{"bash": ".bash_history", "zsh": ".zsh_history", "fish": ".local/share/fish/fish_history"}[r.shell]
		if r.shell == "zsh" {
			r.rc("HISTFILE=~/.zsh_history HISTSIZE=100 SAVEHIST=100")
		}
		r.launch() // keeps the server up
		for i, p := range []*term{r.launch(), r.foreign()} {
			p.usable()
			kept := fmt.Sprint("echo kept", i)
			p.expect("echo hidden", 0, "hidden\n")
			p.expect("echo hidden\necho hidden", 0, "hidden\nhidden\n")
			cmd, err := p.srv.Submit(r.ctx, p.info(), Request{Text: kept})
			must(t, err)
			p.wait(cmd.ID)
			p.expect("echo hidden", 0, "hidden\n")
			p.send("exit\n")
			testenv.Eventually(t, "the history to be saved", func() bool { return strings.Contains(r.read(file), kept+"\n") })
			// zsh cannot forget the line that gave it hooks.
			if history := r.read(file); strings.Contains(history, "hidden") || strings.Contains(history, "__tm") && r.shell != "zsh" {
				t.Errorf("%s holds\n%s", file, history)
			}
		}
	})
}

func TestSubshell(t *testing.T) {
	eachShell(t, allShells, func(t *testing.T, r *rig) {
		p := r.launch()
		for _, text := range []string{"cd /; pwd; exit 3", "cd / # it's a note\npwd; exit 3"} {
			cmd, err := p.srv.Submit(r.ctx, p.info(), Request{Text: text, Subshell: true})
			must(t, err)
			if got := p.check(p.wait(cmd.ID), 3, "/\n"); got.Cwd != r.home || got.Text != text || len(got.Notes) > 0 {
				p.fail(got, "an untouched shell")
			}
		}
	})
}

func TestOddDirectories(t *testing.T) {
	eachShell(t, allShells, func(_ *testing.T, r *rig) {
		p := r.launch()
		for i, name := range []string{"a;b", "é $(touch made) `touch made` %s %{", "a\tb", "a\nb\\n\n", "a\x1bb", "a\ab"} {
			r.write(fmt.Sprint(i, name, "/file"), "")
			got := p.run(fmt.Sprint("cd ~/", i, "*; false"))
			// The shell's own window title shows Escape and Bell as they are.
			strayOutput := got.output != "" && !strings.ContainsAny(name, "\x1b\a")
			if got.code() != 1 || got.Cwd != filepath.Join(r.home, fmt.Sprint(i, name)) || strayOutput {
				p.fail(got, "code 1 in "+name)
			}
		}
		p.run("cd")
		p.expect("find . -name made", 0, "")
	})
}

func TestChangesToTheTerminal(t *testing.T) {
	eachShell(t, allShells, func(t *testing.T, r *rig) {
		changes := []string{"stty -echo", "stty -opost", "tput smcup"}
		if r.shell != "dash" { // which leaves editing to the terminal
			changes = append(changes, "stty raw")
		}
		if r.shell != "fish" {
			changes = append(changes, "exec 2>errors", "trap 'echo bye' EXIT; set -e")
		}
		for _, change := range changes {
			t.Run(change, func(t *testing.T) {
				p := r.launch().in(t)
				p.expect(change, 0, "")
				if got := p.run("sh -c 'echo out; exit 3'"); got.code() != 3 || strings.TrimSuffix(got.output, "bye\n") != "out\n" {
					p.fail(got, "code 3 and out")
				}
				p.usable()
			})
		}
	})
}

func TestSuspendedCommand(t *testing.T) {
	eachShell(t, allShells, func(_ *testing.T, r *rig) {
		p := r.launch()
		id := p.start("sh -c 'echo started; exec cat'")
		p.prompted(id)
		p.send("\x1a")
		if got := p.wait(id); got.Status != Completed || got.code() <= 128 {
			p.fail(got, "stopped by a signal")
		}
		id = p.submit("fg")
		p.prompted(id)
		p.send("\x04")
		if got := p.wait(id); got.code() != 0 {
			p.fail(got, "code 0")
		}
	})
}

func TestRCFileThatStartsAnotherShell(t *testing.T) {
	t.Parallel()
	r := newRig(t, "bash")
	r.rc("exec " + r.shellPath("zsh"))
	p := r.launch()
	p.expect("echo ${ZSH_VERSION:+zsh}", 0, "zsh\n")
}

func TestRCFileThatAsks(t *testing.T) {
	eachShell(t, []string{"bash", "zsh"}, func(t *testing.T, r *rig) {
		r.rc("printf 'Update? [Y/n] '; read " + map[string]string{"bash": "-n1", "zsh": "-k1"}[r.shell] + " answer")
		p := r.launch()
		id := p.submit("echo $answer")
		testenv.Eventually(t, "a note on why it is queued", func() bool {
			return p.result(p.srv.Wait(r.ctx, id, WaitOptions{Timeout: firstSamplePause})).noted("waits for input")
		})
		must(t, p.srv.Tmux().Deliver(r.ctx, p.id, "n"))
		p.check(p.wait(id), 0, "n\n")
	})
}

func TestRedirectedShellIsNoted(t *testing.T) {
	eachShell(t, bourneLike, func(_ *testing.T, r *rig) {
		p := r.launch()
		if got := p.expect("exec >log; echo gone", 0, ""); !got.noted("redirected") {
			p.fail(got, "a note")
		}
		if got := p.expect("exec >/dev/tty 2>&1; head -n 1 log", 0, "gone\n"); len(got.Notes) > 0 {
			p.fail(got, "no note")
		}
	})
}

func TestInheritedPromptIsKept(t *testing.T) {
	t.Parallel()
	r := newRig(t, "dash")
	r.cfg.Starter = cleanStarter{append(r.env, "PS1=mine$ "), spawn.Local{}}
	p := r.launch()
	p.usable()
	p.awaitScreen("\nmine$")
}
