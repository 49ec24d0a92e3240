package journal

import (
	"reflect"
	"strings"
	"testing"
	"time"
)

func logOf(s Step) []byte {
	log := AppendBefore(AppendHeader(nil, Header{ID: "cmd_1", Origin: Command, Time: time.Unix(1, 0).UTC()}), &s)
	return AppendEnd(AppendAfter(log, 0, &s))
}

var sample = Step{
	Path: "a/\xff\n", Time: 7, Guarded: true, Settled: true, Rewritten: true,
	Before: Version{Mode: 0o104755, Size: 3, Hash: Hash{1}, ModTime: -5, Inode: 1 << 63, UID: 1, GID: 2, Copy: Copy{Moved, 9, true, "b"}},
	After:  Version{Mode: 0o120777, Target: "../x"},
}

func TestALogCutShortKeepsItsWholeRecords(t *testing.T) {
	log := logOf(sample)
	whole, err := parseLog(log)
	if err != nil || !reflect.DeepEqual(whole.Steps, []Step{sample}) {
		t.Fatalf("got %+v, %v", whole, err)
	}
	for size := range log {
		r, _ := parseLog(log[:size])
		for _, s := range r.Steps {
			if s.Before != sample.Before || s.Settled != (s.After == sample.After) {
				t.Errorf("%d bytes give %+v", size, r)
			}
		}
	}
}

func TestALaterVersionIsRefused(t *testing.T) {
	if _, err := parseLog([]byte(`{"version":2}` + "\n")); err == nil || !strings.Contains(err.Error(), "later release") {
		t.Errorf("got %v", err)
	}
}

func FuzzParseLog(f *testing.F) {
	f.Add(logOf(sample))
	f.Add(logOf(Step{Path: "../outside"}))
	f.Fuzz(func(t *testing.T, log []byte) {
		r, _ := parseLog(log)
		for _, c := range Changes(r) {
			if strings.HasPrefix(c.Path+"/", "../") {
				t.Errorf("%q leads out of the workspace", c.Path)
			}
		}
	})
}
