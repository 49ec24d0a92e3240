package cast

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestNewRecordingDeletesTheOldest(t *testing.T) {
	const fileSize = 1000
	dir, state := t.TempDir(), t.TempDir()
	age := 100 * time.Hour
	record := func(title string, limit int64) *writer {
		w, err := openWriter(Options{Dir: dir, Limit: limit}, filepath.Join(state, title), title, size{80, 24})
		if err != nil {
			t.Fatal(err)
		}
		w.print([]byte(strings.Repeat("x", fileSize)))
		if err := w.save(); err != nil {
			t.Fatal(err)
		}
		age -= time.Hour
		if err := os.Chtimes(w.saved.Path, time.Time{}, time.Now().Add(-age)); err != nil {
			t.Fatal(err)
		}
		return w
	}
	record("unlimited", 0).close()
	defer record("open", 1<<20).close()
	for _, title := range []string{"oldest", "older", "old"} {
		record(title, 1<<20).close()
	}
	record("new", 3*fileSize).close()

	paths, _ := filepath.Glob(filepath.Join(dir, "*")) // the pattern is valid
	var kept []string
	for _, path := range paths {
		kept = append(kept, strings.TrimSuffix(path[strings.LastIndex(path, "-")+1:], extension))
	}
	slices.Sort(kept)
	if want := []string{"new", "old", "open", "unlimited"}; !slices.Equal(kept, want) {
		t.Errorf("kept %q, want %q", kept, want)
	}
}
