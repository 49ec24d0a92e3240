package tracking

import (
	"flag"
	"fmt"
	"math/rand"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

var (
	commandCount = flag.Int("commands", 80, "how many generated commands TestDifferential gives each shell")
	commandSeed  = flag.Int64("seed", 1, "the seed of the generated commands")
)

func seeded(seed int64) *rand.Rand { return rand.New(rand.NewSource(seed)) }

// generator makes commands whose result does not depend on a terminal.
type generator struct {
	*rand.Rand
	fish bool
}

// program names a program by its path, which needs no PATH.
func program(words string) string {
	name, rest, _ := strings.Cut(words, " ")
	path, _ := exec.LookPath(name)
	return path + " " + rest
}

func (g generator) oneOf(choices ...string) string { return choices[g.Intn(len(choices))] }

func (g generator) either(bourne, fish string) string {
	if g.fish {
		return fish
	}
	return bourne
}

// group keeps a definition with its use, which must not see an earlier command's.
func (g generator) group(list string) string { return g.either("{ "+list+"; }", "begin "+list+"; end") }

// text is made of what quoting, line editors and markers could trip over.
func (g generator) text() string {
	var text strings.Builder
	for range g.Intn(8) {
		text.WriteString(g.oneOf(
			"a", "word", " ", "  ", "\t", "\n", "'", `"`, `\`, `\n`, "!", "!!", "!$", "^", "#", "$", "$HOME", "`", ";", "&", "|", "<<", ">", "*", "~",
			"%s", "(", ")", "{", "}", "-n", "é", "日本", "😀", "e\u0301", "\u200d", "#{pane_id}", "%end 1 1 1", "]7770;", "^C", "$ ", "exit", "__tm",
			"PROMPT_COMMAND", "precmd", strings.Repeat("wide", 30), strings.Repeat("long ", g.Intn(2)*g.Intn(600)),
		))
	}
	return text.String()
}

func (g generator) word() string {
	if g.fish {
		return "'" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(g.text()) + "'"
	}
	return "'" + strings.ReplaceAll(g.text(), "'", `'"'"'`) + "'"
}

func (g generator) simple() string {
	switch g.Intn(12) {
	case 0:
		return g.oneOf("true", "false")
	case 1:
		return program(fmt.Sprintf("sh -c 'exit %d'", g.Intn(256)))
	case 2:
		return "printf %s " + g.word()
	case 3:
		return "printf '%s\\n' " + g.word() + " >&2"
	case 4:
		return program(fmt.Sprint("seq ", g.Intn(3)*g.Intn(400)))
	case 5:
		return "printf %s " + g.word() + " | " + program(g.oneOf("cat", "wc -c", "tr a-z A-Z", "od -An -tx1", "grep -c a"))
	case 6:
		return `echo "a!b" c!d ` + g.either(`$((6 * 7)) "$(echo sub)"`, `(math 6 x 7) "$(echo sub)"`)
	case 7:
		return g.group(g.either("v=", "set v ") + g.word() + `; printf '[%s]' "$v"`)
	case 8:
		return "printf '%s\\n' \\\n\t" + g.word()
	}
	return "printf '%s\\n' " + g.word()
}

func (g generator) compound(depth int) string {
	if depth == 0 {
		return g.simple()
	}
	a, b, sep := g.compound(depth-1), g.compound(depth-1), g.oneOf("; ", "\n")
	switch g.Intn(9) {
	case 0:
		return a + g.oneOf(" && ", " || ", " &&\n") + b
	case 1:
		return "if " + a + sep + g.either("then ", "") + b + sep + g.either("fi", "end")
	case 2:
		return "for i in 1 2" + sep + g.either("do ", "") + a + sep + g.either("done", "end")
	case 3:
		return g.group(g.either("f() { "+a+sep+"}", "function f"+sep+a+sep+"end") + sep + "f")
	case 4:
		return g.either("( "+a+sep+"exit 9 )", "begin "+a+sep+"end")
	case 5:
		return a + " # it's a \"note\n" + b
	case 6:
		return g.either("{ "+program("cat <<'END'\n")+g.text()+"\nEND\n}", a)
	}
	return a + sep + b
}

func (g generator) command() string {
	text := g.oneOf("", "", " ", "\n", "# note\n") + g.compound(g.Intn(3))
	switch g.Intn(40) {
	case 0:
		return fmt.Sprintf("%s; exit %d", text, g.Intn(256))
	case 1:
		return g.either("set -e; "+text+"; set +e", text)
	case 2:
		return g.either(text+"\n"+program("cat <<END\n\t$((1 + 1)) !x\nEND"), text)
	}
	return text + g.oneOf("", "", "", ";", " # note", "\n", " ")
}

// state returns a change to the shell that lasts for several commands, and what undoes it.
func (g generator) state() (change, undo string) {
	const changePath = "old_path=$PATH; export PATH=/opt/x"
	states := [][2]string{
		{"", ""},
		{g.either(changePath, "set old_path $PATH; set PATH /opt/x; true"), g.either("PATH=$old_path", "set PATH $old_path; true")},
	}
	if !g.fish {
		states = append(states, [][2]string{
			{"set -u", "set +u"},
			{"set -a", "set +a"},
			{"set -C", "set +C"},
			{"set -f", "set +f"},
			{"IFS=e", "unset IFS"},
			{"read() { false; }; test() { false; }", "unset -f read test"},
		}...)
	}
	state := states[g.Intn(len(states))]
	return state[0], state[1]
}

func TestDifferential(t *testing.T) {
	eachShell(t, allShells, func(t *testing.T, r *rig) {
		g := generator{seeded(*commandSeed), r.shell == "fish"}
		p, work := r.launch(), filepath.Join(r.home, "work")
		r.write("work/file", "")
		p.expect("cd work", 0, "")
		var change, undo string
		for n := range *commandCount {
			if n%5 == 0 {
				p.expect(undo, 0, "")
				change, undo = g.state()
				p.expect(change, 0, "")
			}
			text, run := g.command(), p.run
			switch n % 80 {
			case 30:
				run = p.runFromSuspendedProcess
			case 60:
				// The shell stays in its directory, which then has another name.
				must(t, os.Rename(work, work+".bak"))
				must(t, os.Mkdir(work, 0o700))
				work, text = work+".bak", program("ls")+"| "+program("cat")
			}
			direct := exec.Command(r.shellPath(r.shell), "-c", change+"\n"+text)
			direct.Dir, direct.Env = work, r.env
			output, err := direct.CombinedOutput()
			if direct.ProcessState == nil {
				t.Fatal(err)
			}
			got := run(text)
			if got.Cwd != work {
				t.Errorf("%q ran in %s, not %s", text, got.Cwd, work)
			}
			if got.noted("ended the shell") {
				p.expect(change, 0, "")
			}
			if code := direct.ProcessState.ExitCode(); got.Status != Completed || got.code() != code || got.output != string(output) {
				t.Errorf("after %q: %q\n got %s %d %q\nwant completed %d %q", change, text, got.Status, got.code(), got.output, code, output)
			}
		}
	})
}
