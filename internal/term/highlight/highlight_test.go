package highlight

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

func find(t testing.TB, output string, maxBytes int, failed bool) (texts []string) {
	t.Helper()
	var f Finder
	if err := f.Scan(strings.NewReader(output), 0); err != nil {
		t.Fatal(err)
	}
	for _, line := range f.Best(maxBytes, failed) {
		atLineStart := line.Offset == 0 || output[line.Offset-1] == '\n'
		if !atLineStart || len(line.Text) > MaxText {
			t.Errorf("%q is at %d", line.Text, line.Offset)
		}
		texts = append(texts, line.Text)
	}
	return texts
}

func readLog(t testing.TB, name string) string {
	t.Helper()
	log, err := os.ReadFile(filepath.Join("testdata", name+".log"))
	if err != nil {
		t.Fatal(err)
	}
	return string(log)
}

// The logs are what the tools printed in a pane, with the directories renamed.
var passing = []string{"go-test", "cargo", "gcc", "pytest", "npm", "tsc"}

func allPassing(t testing.TB) (logs string) {
	for _, name := range passing {
		logs += readLog(t, name+".pass")
	}
	return logs
}

func TestTheFirstErrorOfARealLog(t *testing.T) {
	noise := strings.Repeat(allPassing(t), testenv.QuickOrFull(1, 30))
	for name, want := range map[string][]string{
		"go-test":     {"--- FAIL: TestTotal/discount", "a_test.go:7: total = 90, want 81"},
		"go-test-v":   {"--- FAIL: TestTotal/discount", "a_test.go:7: total = 90, want 81"},
		"go-panic":    {"--- FAIL: TestStock", "panic: assignment to entry in nil map"},
		"go-build":    {"a/b.go:1:20: undefined: total"},
		"cargo-build": {"error[E0308]: mismatched types", "--> src/lib.rs:3:27"},
		"cargo-test":  {"test discount ... FAILED", "panicked at src/lib.rs:6:25", "assertion `left == right` failed"},
		"gcc":         {"main.c:4:15: error: ‘count’ undeclared"},
		"gcc-link":    {"undefined reference to `missing'"},
		"pytest":      {"test_shop.py::test_total FAILED", "assert 90 == 81"},
		"npm-test":    {"✖ total", "AssertionError [ERR_ASSERTION]"},
		"npm-build":   {"TypeError: Cannot read properties of undefined"},
		"npm-script":  {`npm error Missing script: "lint"`},
		"tsc":         {"bad.ts:1:14 - error TS2322"},
		"tsc-piped":   {"bad.ts(1,14): error TS2322"},
	} {
		// As little room as a reply about a running command has, and no exit code yet.
		got := strings.Join(find(t, noise+readLog(t, name+".fail")+noise, 400, false), "\n")
		for _, line := range want {
			if !strings.Contains(got, line) {
				t.Errorf("%s: %q is not in:\n%s", name, line, got)
			}
		}
	}
}

func TestAPassingLogHasNone(t *testing.T) {
	if got := find(t, allPassing(t), 1000, true); got != nil {
		t.Errorf("got %q", got)
	}
}

func TestChoosingAmongMany(t *testing.T) {
	var retries strings.Builder
	for n := range 500 {
		fmt.Fprintf(&retries, "ERROR retry %d\nthe mirror cannot be reached\n", n)
	}
	for name, c := range map[string]struct {
		output string
		failed bool
		want   []string
	}{
		"repeats leave room": {retries.String() + "a.c:1: error: x\n", false, []string{"ERROR retry 0", "ERROR retry 1", "ERROR retry 2", "a.c:1: error: x"}},
		"words of a failure": {"one\nUpload failed.\n", true, []string{"Upload failed."}},
		"words of a success": {"one\nUpload failed.\n", false, nil},
		"after a huge line":  {strings.Repeat("x", chunkSize) + "error: no\nerror: yes", false, []string{"error: yes"}},
		"a long line":        {"error: " + strings.Repeat("é", 5000), false, []string{"error: " + strings.Repeat("é", 116)}},
		"across two chunks":  {strings.Repeat("\n", chunkSize-3) + "error: split\n", false, []string{"error: split"}},
	} {
		if got := find(t, c.output, 1000, c.failed); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func FuzzLinesStayWithinTheirLimits(f *testing.F) {
	f.Add(readLog(f, "go-test-v.fail"))
	f.Add(readLog(f, "cargo-test.fail"))
	f.Add("error: \xff\x00İ\n")
	f.Fuzz(func(t *testing.T, output string) {
		if got := find(t, output, 300, true); len(got) > MaxLines || len(strings.Join(got, "")) > 300 {
			t.Errorf("got %q", got)
		}
	})
}

func BenchmarkScan(b *testing.B) {
	output := strings.Repeat("   Compiling shop v0.1.0 (/project/crates/shop)\n", 1<<16)
	b.SetBytes(int64(len(output)))
	for b.Loop() {
		find(b, output, 1000, true)
	}
}
