package architecture_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
)

// A misspelt build tag would take a file's tests out of CI without a word.
func TestEveryTestFileRunsInCI(t *testing.T) {
	e2e.Binary(t) // so that a cached result does not outlive a change of the sources
	root := e2e.ModuleRoot(t)
	output := func(program string, args ...string) string {
		cmd := exec.CommandContext(t.Context(), program, args...)
		cmd.Dir, cmd.Env = root, append(cmd.Environ(), "GOOS=linux", "CGO_ENABLED=1")
		out, err := cmd.Output()
		if err != nil {
			t.Fatal(err)
		}
		return string(out)
	}
	const testFiles = `{{range .TestGoFiles}}{{$.Dir}}/{{.}}|{{end}}{{range .XTestGoFiles}}{{$.Dir}}/{{.}}|{{end}}`
	compiled := output("go", "list", "-f", testFiles, "./...") + output("go", "list", "-tags=full", "-f", testFiles, "./...")
	for file := range strings.Lines(output("find", root+"/", "-name", "node_modules", "-prune", "-o", "-name", "*_test.go", "-print")) {
		file = strings.TrimSpace(file)
		if !strings.Contains(compiled, file+"|") {
			t.Errorf("neither .ci/run nor .ci/full compiles %s", file)
		}
	}
}

func TestTheSlowTestsExist(t *testing.T) {
	root := e2e.ModuleRoot(t)
	list, err := os.ReadFile(filepath.Join(root, ".ci", "slow-tests.txt"))
	if err != nil {
		t.Fatal(err)
	}
	grep := exec.CommandContext(t.Context(), "grep", "-rh", "--include=*_test.go", "--exclude-dir=node_modules", "^func Test", root)
	declared, err := grep.Output()
	if err != nil {
		t.Fatal(err)
	}
	for name := range strings.FieldsSeq(string(list)) {
		if !strings.Contains(string(declared), "func "+name+"(") {
			t.Errorf("there is no test %s", name)
		}
	}
}
