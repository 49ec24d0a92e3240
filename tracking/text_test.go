package tracking

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestPlainCommands(t *testing.T) {
	eachShell(t, allShells, func(t *testing.T, r *rig) {
		r.write("sub dir/file", "")
		p := r.launch()
		p.expect("echo hello", 0, "hello\n")
		p.expect("false", 1, "")
		p.expect(r.pick("echo $?", "echo $status"), 0, "1\n")
		p.expect("printf abc", 0, "abc")
		p.expect(r.pick("kept=yes", "set kept yes"), 0, "")
		if got := p.expect("cd 'sub dir'", 0, ""); got.StartCwd != r.home || got.Cwd != filepath.Join(r.home, "sub dir") {
			t.Errorf("went from %q to %q", got.StartCwd, got.Cwd)
		}
		p.expect("echo $kept *", 0, "yes file\n")
		for range 100 {
			p.expect("sh -c 'echo bad >&2; exit 1'", 1, "bad\n")
		}
	})
}

func TestAnyText(t *testing.T) {
	long := strings.Repeat("0123456789", 2000)
	tests := []struct {
		name, text string
		// fish is the text for fish, if that differs.
		fish, output string
	}{
		{name: "empty"},
		{name: "blank", text: " \n\t\n"},
		{name: "only a comment", text: "# note"},
		{name: "comment", text: "echo hi # it's a note", output: "hi\n"},
		{name: "semicolon", text: "echo hi;", output: "hi\n"},
		{name: "bang", text: `echo "a!b" !! !$`, fish: `echo "a!b" !! '!$'`, output: "a!b !! !$\n"},
		{name: "caret", text: "echo a\necho '^a^b'", output: "a\n^a^b\n"},
		{name: "tab", text: "printf '%s\\n' 'a\tb'", output: "a\tb\n"},
		{name: "unicode", text: "echo 'é 日本語 👩‍👩‍👧 \u202e \u0301'", output: "é 日本語 👩‍👩‍👧 \u202e \u0301\n"},
		{name: "control characters", text: "printf %s '\x01\x03\x04\x15\x1b\x7f' | od -An -tx1", output: " 01 03 04 15 1b 7f\n"},
		{name: "invalid UTF-8", text: "printf %s '\xff\xc3' | od -An -tx1", output: " ff c3\n"},
		{name: "lines", text: "echo a\n\necho b\n", output: "a\nb\n"},
		{name: "CRLF", text: "echo a\r\necho b\r\n", output: "a\nb\n"},
		{name: "continuation", text: "echo a \\\n b", output: "a b\n"},
		{name: "quotes", text: `printf '%s\n' "it's" '"' \\ '%s'`, output: "it's\n\"\n\\\n%s\n"},
		{name: "loop", text: "for i in 1 2\ndo echo $i\ndone", fish: "for i in 1 2\necho $i\nend", output: "1\n2\n"},
		{
			name: "heredoc", text: "cat >Makefile <<'END' && cat Makefile\nall:\n\techo $@ !x\nEND",
			fish: "echo 'all:\n\techo $@ !x' >Makefile; cat Makefile", output: "all:\n\techo $@ !x\n",
		},
		{name: "wider than the pane", text: "echo " + long[:450], output: long[:450] + "\n"},
		{name: "20 KB", text: "echo " + long, output: long + "\n"},
		{name: "1 MB", text: strings.Repeat("#"+long[:998]+"\n", 1040) + "echo end", output: "end\n"},
		{name: "NUL in output", text: `printf 'a\0b\n'`, output: "ab\n"},
		{name: "progress bar", text: `seq 1000 | tr '\n' '\r'; echo`, output: "1000\n"},
		{name: "colour", text: `printf '\033[31mred\033[0m\n'`, output: "red\n"},
		{name: "clear", text: "clear; echo after", output: "after\n"},
		{name: "the word exit", text: "echo exit", output: "exit\n"},
		{name: "an open sequence", text: `printf 'a\033]0;title'`, output: "a"},
	}
	eachShell(t, allShells, func(t *testing.T, r *rig) {
		p := r.launch()
		for _, test := range tests {
			t.Run(test.name, func(t *testing.T) {
				text := test.text
				if r.shell == "fish" && test.fish != "" {
					text = test.fish
				}
				p.in(t).expect(text, 0, test.output)
			})
		}
	})
}

func TestBackgroundJob(t *testing.T) {
	eachShell(t, allShells, func(_ *testing.T, r *rig) {
		p := r.launch()
		if got := p.run("sh -c 'until [ -e gate ]; do sleep 0.02; done; rm gate' &"); got.code() != 0 {
			p.fail(got, "code 0")
		}
		p.usable()
		r.open()
		// The shell's notice of the job's end is part of what a person would read.
		if got := p.run("wait"); got.code() != 0 {
			p.fail(got, "code 0")
		}
	})
}

func TestSyntaxErrors(t *testing.T) {
	eachShell(t, allShells, func(_ *testing.T, r *rig) {
		p := r.launch()
		for _, text := range []string{`echo "abc`, "echo 'abc", "echo )", "echo a |", "if true", "echo $(", "echo ${", "echo !(" + strings.Repeat("a", 200) + ")"} {
			got := p.run(text)
			if got.Status != Completed || got.code() <= 0 || got.output == "" && !got.noted("Syntax") || strings.Contains(got.output, "__tm") {
				p.fail(got, "a syntax error")
			}
			p.usable()
		}
	})
}

func TestRefusedText(t *testing.T) {
	t.Parallel()
	p := newRig(t, "bash").launch()
	for want, req := range map[string]Request{
		"the limit is 1048576": {Text: strings.Repeat("x", 1<<20+1)},
		"NUL":                  {Text: "echo \x00"},
		"cannot be":            {ID: "../x", Text: "true"},
	} {
		if _, err := p.srv.Submit(p.ctx, p.info(), req); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	p.usable()
}
