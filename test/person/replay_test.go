package person_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

type event struct {
	at         float64
	kind, text string
}

type recording struct {
	path   string
	events []event
}

func casts(dir string) []string {
	paths, _ := filepath.Glob(filepath.Join(dir, "*.cast")) // the pattern is good
	return paths
}

func onlyCast(t *testing.T, dir string) recording {
	t.Helper()
	paths := casts(dir)
	if len(paths) != 1 {
		t.Fatalf("recordings: %q", paths)
	}
	return readCast(t, paths[0])
}

// readCast fails the test unless the file is asciicast v2 to its last byte.
func readCast(t *testing.T, path string) recording {
	t.Helper()
	data, err := os.ReadFile(path)
	first, rest, _ := bytes.Cut(data, []byte("\n"))
	var header struct{ Version, Width, Height int }
	if err != nil || json.Unmarshal(first, &header) != nil || header.Version != 2 || header.Width*header.Height == 0 {
		t.Fatalf("%s starts with %q: %v", path, first, err)
	}
	r := recording{path: path}
	var e event
	for line := range bytes.Lines(rest) {
		before := e.at
		if err := json.Unmarshal(line, &[]any{&e.at, &e.kind, &e.text}); err != nil || e.at < before || !slices.Contains([]string{"o", "m", "r"}, e.kind) {
			t.Fatalf("%s: after %f comes %q: %v", path, before, line, err)
		}
		r.events = append(r.events, e)
	}
	return r
}

func (r recording) texts(kind string) (texts []string) {
	for _, e := range r.events {
		if e.kind == kind {
			texts = append(texts, e.text)
		}
	}
	return texts
}

func (r recording) printed() string { return strings.Join(r.texts("o"), "") }

// play plays the recording with asciinema, in a terminal.
func (r recording) play(t *testing.T) *terminal {
	t.Helper()
	cmd := exec.Command(testenv.Need(t, "asciinema"), "play", "--speed", "1000", r.path)
	cmd.Env = e2e.NewEnv(t).Vars
	term := openTerminal(t, 200, 50, cmd)
	term.sees("ended with 0.")
	return term
}

func awaitRecorded(t *testing.T, dir, text string) {
	t.Helper()
	testenv.Eventually(t, text+" in a recording", func() bool {
		return slices.ContainsFunc(casts(dir), func(path string) bool {
			data, _ := os.ReadFile(path) // the next try will do
			return bytes.Contains(data, []byte(text))
		})
	})
}

func TestReplaying(t *testing.T) {
	everywhere(t, true, func(t *testing.T, p *place) {
		commands := []string{"echo one-$((6*7))", `printf 'caf\303'; sleep 0.3; printf '\251\033]52;c;Y2FuYXJ5\a\n'`, "false"}
		for _, command := range commands {
			p.run(command)
		}
		term := p.attach(100, 30)
		term.press("echo theirs-$((6*7))\r")
		term.sees("theirs-42")
		p.run("echo last-$((6*7))")
		term.detach()
		p.Stop()

		r := onlyCast(t, p.casts)
		e2e.Equal(t, "markers", fmt.Sprintf("%q", r.texts("m")), fmt.Sprintf("%q", append(commands, "echo last-$((6*7))")))
		lacks(t, "the recording", r.printed(), "\x1b]7770", "\x1b]52")
		at := func(label string) float64 {
			return r.events[slices.IndexFunc(r.events, func(e event) bool { return e.kind == "m" && e.text == label })].at
		}
		if at("false") <= at(commands[0]) {
			t.Errorf("time stands still: %v", r.events)
		}
		r.play(t).sees("echo one-$((6*7))\none-42\n", "\ncafé\n", "theirs-42", "last-42")
	})
}

func TestEachPaneHasARecording(t *testing.T) {
	t.Parallel()
	p := native(t, true)
	p.run("true")
	p.OK("create", e2e.Args{"kind": "pane", "command": "echo split-$((6*7)); exec cat"})
	awaitRecorded(t, p.casts, "split-42")
	size := strings.Fields(p.run("stty size"))
	p.env.RunCommand(p.env.Command(e2e.Vars("TMUX_MCP_RECORD="+p.casts), e2e.Flags("exec", "--", "sh", "-c", "echo exec-$((6*7))")))
	awaitRecorded(t, p.casts, "exec-42")
	p.Stop()

	paths := casts(p.casts)
	first := slices.IndexFunc(paths, func(path string) bool { return strings.HasSuffix(path, "-workspace-0.cast") })
	if len(paths) != 3 || first < 0 {
		t.Fatalf("recordings: %q", paths)
	}
	e2e.Equal(t, "resizes", strings.Join(readCast(t, paths[first]).texts("r"), " "), size[1]+"x"+size[0])
}

func TestNothingIsLostOrRepeatedAcrossCrashes(t *testing.T) {
	t.Parallel()
	p := native(t, true)
	start := func() *e2e.Server { return p.env.Start(e2e.Vars("TMUX_MCP_RECORD=" + p.casts)) }
	const rounds, lines = 4, 20000
	for round := range rounds {
		from := round * lines
		printing := p.call("run", e2e.Args{"target": "workspace", "command": fmt.Sprintf("seq -f 'n%%.0f.' %d %d", from+1, from+lines), "timeout": 0})
		var second *e2e.Server
		if round%2 == 1 {
			second = start()
			second.OK("read", e2e.Args{"target": "workspace"})
		}
		awaitRecorded(t, p.casts, fmt.Sprintf("n%d.", from+100))
		p.Kill()
		if second == nil {
			if r := onlyCast(t, p.casts); round == 0 {
				r.play(t)
			}
			second = start()
		}
		p.Server = second
		p.finish(printing)
	}
	p.Stop()

	r := onlyCast(t, p.casts)
	numbers := regexp.MustCompile(`n(\d+)\.\r`).FindAllStringSubmatch(r.printed(), -1)
	for i, match := range numbers {
		if match[1] != strconv.Itoa(i+1) {
			t.Fatalf("line %d of the recording is %s", i+1, match[0])
		}
	}
	if len(numbers) != rounds*lines || len(r.texts("m")) != rounds {
		t.Errorf("%d lines, and markers %q", len(numbers), r.texts("m"))
	}
}

func TestRunawayPaneKeepsTheEndsOfItsRecording(t *testing.T) {
	t.Parallel()
	dir := testenv.ShortDir(t)
	s := e2e.NewEnv(t, "TMUX_MCP_RECORD="+dir, "TMUX_MCP_MAX_RECORDINGS=1MB").Start()
	for _, command := range []string{"echo first-$((6*7))", "yes | head -c 600000", "echo last-$((6*7))"} {
		s.OK("run", e2e.Args{"command": command})
	}
	s.Stop()
	parts := casts(dir)
	if len(parts) != 3 {
		t.Fatalf("recordings: %q", parts)
	}
	e2e.Contains(t, readCast(t, parts[0]).printed(), "first-42")
	e2e.Contains(t, readCast(t, parts[1]).printed()+readCast(t, parts[2]).printed(), "last-42", "tmux-mcp dropped")
	e2e.Contains(t, s.Stderr(), "TMUX_MCP_MAX_RECORDINGS")
}
