package policy

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/syntax"
	"pgregory.net/rapid"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

func filtering(mode FilterMode, patterns ...string) *Policy {
	filter := CommandFilter{Mode: mode}
	for _, pattern := range patterns {
		filter.Patterns = append(filter.Patterns, regexp.MustCompile(pattern))
	}
	return with(Rules{Commands: filter})
}

var denylistCases = map[string][]string{
	"": {
		"", `echo "a && touch f"`, "echo 'touch f' # touch f", "ls 2>&1 | wc -l &", "bash script.sh", "bash", "bash --version",
		"cat <<'E'\n$(touch f)\nE", "command -v touch", "sudo echo touch f", "timeout 5 echo touch f", "[ -f x ] && ls",
		"eval 'echo hi'", "A=1 make\r\nmake test\r\n", "find . -name '*.go' -exec grep -l x {} +", "ls | xargs -n1 echo",
		"source venv/bin/activate", "set -euo pipefail", "export PATH=$PATH:/x", "echo ${a[$(date +%s)]}", "touchy f",
		"env | grep x", "trap - INT", "ssh -p 22 host ls", "env A=$B make", "ls | xargs -I{} cp {} /x",
		"ls | xargs -I {} cp {} /x", "env A='a b' make", "sudo -u bob ls -l *.go",
	},
	"is in the denylist": {
		"touch f", "true && touch f", "true; touch f", "true | touch f", "true\ntouch f", "true & touch f",
		"if true; then touch f; fi", "for x in 1; do touch f; done", "f() { touch f; }", "! touch f", "time touch f",
		"echo $(touch f)", "echo \"`touch f`\"", "cat <(touch f)", "echo ${x:-$(touch f)}", "cat <<E\n$(touch f)\nE", "x=$(touch f)",
		"A=1 touch f", ">g touch f", `"touch" f`, `t\ouch f`, "to''uch f", "tou\\\nch f", "touch\tf", "/usr/bin/touch f", "=touch f",
		"eval 'touch f'", "eval touch f", "trap 'touch f' EXIT", "env -i A=1 touch f", "env -u X touch f", "command touch f",
		"sudo -u bob nice -n 5 touch f", "timeout -s KILL 5 touch f", "timeout -v 5 touch f", "echo f | xargs touch", "exec touch f",
		`find . -exec touch {} \;`, "su bob -c 'touch f'", "watch 'true; touch f'", "ssh host touch f", "true; and touch f",
		"tmux new-window 'touch f'", "flock l -c 'touch f'", "busybox touch f", "env a=1 'b c=2' touch f", "tmux new 'x=1;touch f'",
		"ls | xargs -I {} touch {}", "watch 'x=1 touch f'",
	},
	"rejects shell -c wrappers": {"sh -c 'ls'", "/bin/bash -lc ls", "env zsh -o x -c ls", "command dash -e -c ls", "fish --command=ls"},
	"rejects ANSI-C":            {`$'\x74ouch' f`, `echo $'a'`},
	"command filter rejects": {
		"$x f", "$(echo touch) f", "/bin/tou?h f", "{touch,f}", `eval "$x"`, "echo touch f | sh", "sh <<E\nls\nE", "bash <(ls)",
		"ls | (sh)", "ls | bash -s x", "ls | bash /dev/stdin", "source <(ls)", "ls | xargs env", "ls | sudo -s", "env -S 'ls -l'",
		"alias ls=touch", "hash -p /bin/touch ls", "PROMPT_COMMAND='touch f'", "export 'PS1=x'", "env BASH_ENV=x ls", "read PS1",
		"echo ${x@P}", "x='a[$(touch f)]'", "ls *(e:'touch f':)", "echo (touch f)", `echo "abc`, "true\rtouch f", "a\x15touch f",
		"echo \\\r\ntouch f", "printf -vPS1 x", "ls | xargs -I% env % f",
	},
}

func TestDenylist(t *testing.T) {
	p := filtering(Denylist, "^touch ")
	for want, commands := range denylistCases {
		for _, command := range commands {
			expect(t, command, p.CheckCommand(command), want)
		}
	}
}

func TestAllowlist(t *testing.T) {
	p := filtering(Allowlist, `^git\b`, "^echo ", "^date$", `^CI=1 make$`, "^sudo systemctl ", "^sh ")
	for command, want := range map[string]string{
		"git status && git log 2>&1":        "",
		"echo $(date)":                      "",
		"if git diff; then echo a; fi":      "",
		"CI=1 make":                         "",
		"sudo systemctl status x":           "",
		"git status; rm x":                  "command 'rm x' is not in the allowlist",
		"echo $(rm x)":                      "command 'rm x' is not",
		"git=1 rm x":                        "allowlist",
		"A=1 git status":                    "allowlist",
		"/tmp/git status":                   "allowlist",
		"export A=1":                        "allowlist",
		"{ git log; } > f":                  "allowlist",
		"":                                  "command '' is not in the allowlist",
		"sh -c 'rm x'":                      "-c wrappers",
		"rm " + strings.Repeat("é", 10_000): "é...' is not",
	} {
		expect(t, command, p.CheckCommand(command), want)
	}
}

func TestHugeTextIsRefused(t *testing.T) {
	p := filtering(Denylist, "^touch ")
	for _, unit := range []string{"( ", "$(", "a|", "eval ", "sudo ", "${a:-"} {
		expect(t, unit, p.CheckCommand(strings.Repeat(unit, 20_000)+"a"), "rejects")
	}
	expect(t, "long", p.CheckCommand(strings.Repeat("a", maxText+1)), "1 MB")
	expect(t, "many statements", p.CheckCommand(strings.Repeat("echo a\n", 20_000)), "")
}

func TestBuffers(t *testing.T) {
	p := filtering(Denylist, "^touch ")
	expect(t, "prose", p.CheckBuffer("it's prose"), "")
	expect(t, "command", p.CheckBuffer("a\ntouch f"), "denylist")
}

func TestTyping(t *testing.T) {
	enter := Key("Enter")
	type calls = [][]Stroke
	for name, c := range map[string]struct {
		calls calls
		want  string // of the last call; the others pass
	}{
		"allowed":            {calls{{Text("echo 'a!b"), Text("'")}, {enter}, {enter}}, ""},
		"before Enter":       {calls{{Text("touch f")}}, "denylist"},
		"across calls":       {calls{{Text("tou")}, {Text("ch f\r")}}, "denylist"},
		"as keys":            {calls{{Text("touc"), Key("h"), Key("space"), Key("f"), Key("C-m")}}, "denylist"},
		"backspace":          {calls{{Text("toux")}, {Key("BSpace")}, {Text("ch f"), enter}}, "denylist"},
		"erased line":        {calls{{Text("echo \x15touch f\n")}}, "denylist"},
		"after a pager":      {calls{{Text("q")}, {Text("touch f\n")}}, "denylist"},
		"before C-c":         {calls{{Text("touch f\n\x03")}}, "denylist"},
		"completion":         {calls{{Text("tou\tf\n")}}, "send C-c"},
		"history":            {calls{{Key("Up")}, {enter}}, "send C-c"},
		"history expansion":  {calls{{Text("!tou\n")}}, "history"},
		"C-c mends the line": {calls{{Key("Up")}, {Key("C-c")}, {Text("ls\n")}}, ""},
		"unknown key":        {calls{{Key("C-o")}}, "cannot follow"},
		"key by number":      {calls{{Key("0x74")}}, "cannot follow"},
		"continued line":     {calls{{Text("tou\\\n")}}, "later call"},
		"open quote":         {calls{{Text("echo \"\n")}}, "cannot parse"},
		"zsh comment":        {calls{{Text("echo # ; touch f\n")}}, "comment"},
		"pasted heredoc":     {calls{{Paste("cat <<E\n\ttouch f\nE\n")}, {enter}}, ""},
		"back into a paste":  {calls{{Paste("tou\n")}, {Key("BSpace")}, {Text("ch f")}}, "send C-c"},
		"end of paste":       {calls{{Paste("a\x1b[201~")}}, "control"},
	} {
		p := filtering(Denylist, "^touch ")
		var line Line
		for i, strokes := range c.calls {
			next, err := p.Type(line, strokes...)
			if i < len(c.calls)-1 {
				expect(t, name, err, "")
			} else {
				expect(t, name, err, c.want)
			}
			if err != nil && next != line {
				t.Errorf("%s: a refusal changed the line", name)
			}
			line = next
		}
	}
	p := filtering(Denylist, "^touch ")
	expect(t, "run after typing", p.CheckRun(must(p.Type(Line{}, Text("tou")))), "C-c")
	if got := InputGroup(Key("a"), Key("0x41"), Text("x")); got != Interactive {
		t.Errorf("characters are in %v", got)
	}
	if got := InputGroup(Key("C-c"), enter); got != SpecialKeys {
		t.Errorf("special keys are in %v", got)
	}
}

// nest draws shell text that runs command.
func nest(t *rapid.T, command string) string {
	wrapper := rapid.SampledFrom([]string{"", "A=1 ", "env ", "sudo -u x ", "command ", "nice -n 1 ", "timeout 1 "})
	command = wrapper.Draw(t, "wrapper") + command
	frames := rapid.SampledFrom([]string{
		"true && %s", "%s | cat", "( %s )", "{ %s; }", "echo \"$( %s )\"", "if %s; then :; fi", "cat <( %s )", "case a in a) %s;; esac",
	})
	for _, frame := range rapid.SliceOfN(frames, 0, 4).Draw(t, "frames") {
		command = fmt.Sprintf(frame, command)
	}
	return command
}

func TestOnlyCommandsAreDenied(t *testing.T) {
	p := filtering(Denylist, "^touch ")
	testenv.Property(t, func(t *rapid.T) {
		var name strings.Builder
		for _, letter := range "touch" {
			fmt.Fprintf(&name, rapid.SampledFrom([]string{"%c", `\%c`, "'%c'", `"%c"`}).Draw(t, "quoting"), letter)
		}
		denied := nest(t, name.String()+" f")
		if err := p.CheckCommand(denied); err == nil || !strings.Contains(err.Error(), "denylist") {
			t.Fatalf("%s: %v", denied, err)
		}
		quoted := nest(t, "echo "+must(syntax.Quote(denied, syntax.LangPOSIX)))
		if err := p.CheckCommand(quoted); err != nil {
			t.Fatalf("%s: %v", quoted, err)
		}
	})
}

func TestSplittingTextNeverHidesIt(t *testing.T) {
	p := filtering(Denylist, "^touch ")
	testenv.Property(t, func(t *rapid.T) {
		var line Line
		for left := nest(t, "touch f") + "\n"; left != ""; {
			n := rapid.IntRange(1, len(left)).Draw(t, "bytes")
			var err error
			if line, err = p.Type(line, Text(left[:n])); err != nil {
				return
			}
			left = left[n:]
		}
		t.Fatal("every piece passed")
	})
}

func FuzzCommandFilter(f *testing.F) {
	for _, command := range denylistCases["is in the denylist"] {
		f.Add(command)
	}
	p := filtering(Denylist, "^touch ")
	f.Fuzz(func(t *testing.T, text string) {
		_, typeErr := p.Type(Line{}, Text(text), Key("Enter"))
		for _, err := range []error{p.CheckCommand(text), p.CheckBuffer(text), typeErr} {
			if _, ok := errors.AsType[*Denial](err); err != nil && !ok {
				t.Fatalf("%v is not a Denial", err)
			}
		}
		if p.CheckCommand("touch f\n"+text) == nil {
			t.Fatal("later text hid a denied command")
		}
	})
}
