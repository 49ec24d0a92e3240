package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Snapshot compares text with a committed file. UPDATE_SNAPSHOTS=1 rewrites the
// file. A missing one is written too, except under CI=true.
func Snapshot(t testing.TB, path, got string) {
	t.Helper()
	want, err := os.ReadFile(path)
	mayCreate := errors.Is(err, fs.ErrNotExist) && os.Getenv("CI") != "true"
	if os.Getenv("UPDATE_SNAPSHOTS") == "1" || mayCreate {
		want = []byte(got)
		err = errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, want, 0o644))
	}
	if err != nil {
		t.Fatalf("%v; UPDATE_SNAPSHOTS=1 writes the file", err)
	}
	if got == string(want) {
		return
	}
	const end = "(the end)"
	gotLines, wantLines := append(strings.Split(got, "\n"), end), append(strings.Split(string(want), "\n"), end)
	i := 0
	for gotLines[i] == wantLines[i] {
		i++
	}
	t.Errorf("%s:%d is stale; UPDATE_SNAPSHOTS=1 rewrites it\n got: %s\nwant: %s", path, i+1, gotLines[i], wantLines[i])
}

// SnapshotTools starts the binary, compares its tools/list with a committed
// file, and returns the listing as it was sent.
func (e *Env) SnapshotTools(path string, options ...Option) json.RawMessage {
	e.t.Helper()
	lines := e.Spawn(options...).Lines()
	lines.Initialize()
	listing := lines.Request("tools/list", Args{}).Result
	var indented bytes.Buffer
	e.must(json.Indent(&indented, listing, "", "  "))
	Snapshot(e.t, path, indented.String()+"\n")
	return listing
}
