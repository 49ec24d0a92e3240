package state

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

func TestKeeperWatchFollowsOneKeeper(t *testing.T) {
	dir := DirOf(t.TempDir(), "box")
	start := func() *os.File {
		t.Helper()
		_ = os.Remove(dir.Control())
		if err := os.MkdirAll(dir.Join(), 0o700); err != nil {
			t.Fatal(err)
		} else if err := unix.Mkfifo(dir.Control(), 0o600); err != nil {
			t.Fatal(err)
		}
		keeper, err := os.OpenFile(dir.Control(), os.O_RDWR, 0)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = keeper.Close() })
		return keeper
	}
	expect := func(w KeeperWatch, want bool, when string) {
		t.Helper()
		if w.Alive() != want {
			t.Errorf("Alive is %t %s", !want, when)
		}
	}
	expect(dir.WatchKeeper(), false, "with no keeper")
	keeper := start()
	first := dir.WatchKeeper()
	defer first.Close()
	expect(first, true, "while the keeper lives")
	_ = keeper.Close()
	expect(first, false, "once it has ended")
	start()
	expect(first, false, "once another has started")
	second := dir.WatchKeeper()
	second.Close()
	expect(second, false, "once closed")
}
