//go:build linux && full

package sandbox

import (
	"slices"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/spawn"
)

// TestGosOwnFileTests runs the Go distribution's tests with all their files in the workspace, with and without the broker.
func TestGosOwnFileTests(t *testing.T) {
	t.Parallel()
	for _, pkg := range []string{"os", "path/filepath"} {
		for _, tier := range confiningTiers {
			t.Run(pkg+"/"+string(tier), func(t *testing.T) {
				t.Parallel()
				results := func(brokered bool) (lines []string) {
					spec := newSpec(t, tier)
					spec.Overrides.NoBroker = !brokered
					sh(t, spawn.Local{}, `go test -c -o "$2/suite" "$1"; cd "$2"; mkdir tmp src; cp -r "$(go env GOROOT)/src/$1/." src; chmod -R u+w src`, pkg, spec.Workspace)
					out := sh(t, open(t, spec), `export TMPDIR=$PWD/tmp; cd src; ../suite -test.v -test.short || true`)
					for line := range strings.Lines(out) {
						if fields := strings.Fields(line); len(fields) > 2 && fields[0] == "---" {
							lines = append(lines, fields[1]+fields[2])
						}
					}
					return lines
				}
				got, want := results(true), results(false)
				passed := slices.DeleteFunc(want, func(line string) bool { return !strings.HasPrefix(line, "PASS") })
				equal(t, "many passed without the broker", len(passed) > 50, true)
				t.Logf("%d of %d pass without the broker", len(passed), len(got))
				for _, line := range passed {
					equal(t, "with the broker too, "+line, slices.Contains(got, line), true)
				}
			})
		}
	}
}
