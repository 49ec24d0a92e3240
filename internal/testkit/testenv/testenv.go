// Package testenv holds what the tests of every package need from the machine.
package testenv

import (
	"os"
	"os/exec"
	"testing"
	"time"
)

// Patience bounds every wait in a test. It is generous because it only ever
// runs out when something is broken.
const Patience = time.Minute

// Skip skips the test on a laptop and fails it under CI=true, where everything
// is installed and a skip would hide a gap.
func Skip(t testing.TB, format string, args ...any) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("cannot skip under CI=true: "+format, args...)
	}
	t.Skipf(format, args...) //nolint:forbidigo // the one place that may skip
}

// Need returns the path of a program, or skips the test without it.
func Need(t testing.TB, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		Skip(t, "%s is not installed", program)
	}
	return path
}

// Eventually waits until cond holds, and fails the test if it never does.
func Eventually(t testing.TB, what string, cond func() bool) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := time.Millisecond; !cond(); pause = min(2*pause, 50*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
		time.Sleep(pause)
	}
}

// ShortDir returns a temporary directory whose path, unlike that of
// [testing.T.TempDir], leaves room for a unix socket's name.
func ShortDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "tm")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}
