//go:build linux && full

package network_test

import (
	"bytes"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
	"github.com/tmux-mcp/tmux-mcp/sandbox"
	"github.com/tmux-mcp/tmux-mcp/spawn"
)

// The Go distribution's tests of package net that pass in a sandbox with no broker pass with one.
func TestGoNetTests(t *testing.T) {
	needWorld(t)
	goTool, dir := testenv.Need(t, "go"), tempDir(t)
	root, err := exec.Command(goTool, "env", "GOROOT").Output()
	must(t, err)
	if out, err := exec.Command(goTool, "test", "-c", "-o", dir+"/net.test", "net").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	source := filepath.Join(strings.TrimSpace(string(root)), "src")
	run := func(t *testing.T, spec sandbox.Spec) (passed []string, output string) {
		spec.Mounts = []sandbox.Mount{{Path: dir, ReadOnly: true}, {Path: filepath.Dir(source), ReadOnly: true}}
		var out bytes.Buffer
		// Not as the session leader, which the terminal of one test would hang up.
		argv := []string{"sh", "-c", `cd "$1/net" && "$0" -test.short -test.v -test.timeout 4m 2>&1; :`, dir + "/net.test", source}
		_ = spawn.Run(t.Context(), open(t, spec).starter, argv, nil, &out) // some fail with no broker too
		for _, match := range regexp.MustCompile(`--- PASS: (\S+)`).FindAllStringSubmatch(out.String(), -1) {
			passed = append(passed, match[1])
		}
		return passed, out.String()
	}
	for _, v := range variants {
		t.Run(v.name, func(t *testing.T) {
			baseline := v.spec(t, "open")
			baseline.Overrides.NoBroker = true
			want, output := run(t, baseline)
			if len(want) < 300 {
				t.Fatalf("only %d tests pass with no broker:\n%s", len(want), output)
			}
			for _, network := range []string{"open", "public"} {
				got, output := run(t, v.spec(t, network))
				missing := slices.DeleteFunc(slices.Clone(want), func(name string) bool { return slices.Contains(got, name) })
				t.Logf("with %s, %d of %d pass", network, len(want)-len(missing), len(want))
				for _, name := range missing {
					if name == "TestMultiPathTCP" && network != "open" {
						continue // it is skipped: a subflow could go to any address, so MPTCP is refused
					}
					_, log, _ := strings.Cut(output, "=== RUN   "+name+"\n")
					t.Errorf("with %s, %s does not pass:\n%.600s", network, name, log)
				}
			}
		})
	}
}
