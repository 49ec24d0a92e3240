package shell

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
)

const testKey = "1lAAAAAAAAAA"

// spell returns a spool that has a line of output between each two markers.
func spell(bodies ...string) string {
	const prefix = markerPrefix + testKey + ";"
	return prefix + strings.Join(bodies, "\aout\r\n"+prefix) + "\a"
}

func TestMarkersEndACommand(t *testing.T) {
	start := []string{"idle;bash.1.0.2;1;;;/", "start;bash.1.0.2;1;c;;/"}
	for name, c := range map[string]struct {
		then    []string
		outcome Outcome
		status  int
		cwd     string
	}{
		"its prompt":            {[]string{"prompt;bash.1.0.2;2;c;3;/a;b"}, Returned, 3, "/a;b"},
		"an escaped directory":  {[]string{`prompt;bash.1.0.2;2;c;0;\0057a\0011b\0134`}, Returned, 0, "/a\tb\\"},
		"an old prompt, copied": {[]string{"prompt;bash.1.0.2;1;c;0;/"}, Unfinished, 0, ""},
		"a nested shell":        {[]string{"idle;sh.2.x.2;1;;0;/"}, Unfinished, 0, ""},
		"exec":                  {[]string{"idle;zsh.1.x.2;1;;;/z"}, Replaced, 0, "/z"},
		"exit":                  {[]string{"exit;bash.1.0.2;2;c;4;/"}, Restarted, 4, "/"},
		"a killed shell":        {[]string{"died;launch.9.0;1;;137;/"}, Restarted, 137, "/"},
		"a respawned pane":      {[]string{"died;launch.9.0;1;;;"}, Orphaned, 0, ""},
	} {
		state := NewState()
		Scan([]byte(spell(append(start[:2:2], c.then...)...)), testKey, 0, state.Apply)
		if got := state.Span("c"); got.Outcome != c.outcome || got.Status != c.status || got.Cwd != c.cwd {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestResumePoint(t *testing.T) {
	history := func(token string, commands int) []byte {
		var bodies []string
		for n := 1; n <= commands; n++ {
			bodies = append(bodies, fmt.Sprintf("start;%s;%d;c%[2]d;;/", token, n), fmt.Sprintf("idle;%s;%d;c%d;3;/", token, n+1, n))
		}
		return []byte(spell(bodies...))
	}
	for name, tail := range map[string][]byte{"few commands": history("bash.1.0.2", keptSpans), "a nested shell": history("sh.2.x.2", 2*keptSpans)} {
		if _, ok := ResumePoint(tail, testKey, 0); ok {
			t.Errorf("%s: it was found", name)
		}
	}
	spool := history("bash.1.0.2", 4*keptSpans)
	half := len(spool) / 2
	at, ok := ResumePoint(spool[half:], testKey, int64(half))
	whole, resumed := NewState(), NewState()
	Scan(spool, testKey, 0, whole.Apply)
	Scan(spool[at:], testKey, at, resumed.Apply)
	if !ok || at < int64(half) || !reflect.DeepEqual(whole, resumed) {
		t.Errorf("from %d, %v: got %+v, want %+v", at, ok, resumed.Summary, whole.Summary)
	}
}

// FuzzMarkers checks that markers are found alike wherever reads end, and that
// no sequence of them, which a sandbox can forge, upsets the state.
func FuzzMarkers(f *testing.F) {
	f.Add(spell("prompt;bash.1.0;1;;;/", "ready;bash.1.0;1;;;", "accept;bash.1.0;1;c;;/", "start;bash.1.0;1;c;;", "prompt;bash.1.0;2;c;3;/a;b"), uint8(7))
	f.Add(spell("idle;sh.2.x;1;;0;/", "start;sh.2.x;2;c;;", "idle;fish-far.2.y;1;;;", "woke;sh.2.x;2;;;", "exit;sh.2.x;3;c;1;", "died;launch.1.0;1;;9;"), uint8(0))
	f.Add(spell("closed;;0;;;", "\x1b"+strings.Repeat("x", MaxMarker), "hello;;1;;;\\"), uint8(200))
	f.Fuzz(func(t *testing.T, stream string, step uint8) {
		var whole, pieces []Marker
		Scan([]byte(stream), testKey, 0, func(m Marker) { whole = append(whole, m) })
		for at, end := 0, 0; end < len(stream); {
			end = min(len(stream), end+int(step)+1)
			at += Scan([]byte(stream[at:end]), testKey, int64(at), func(m Marker) { pieces = append(pieces, m) })
		}
		if !reflect.DeepEqual(whole, pieces) {
			t.Fatalf("whole: %+v\nin pieces: %+v", whole, pieces)
		}
		state := NewState()
		for _, m := range whole {
			state.Apply(m)
		}
		for id, sp := range state.spans {
			if end := sp.OutputEnd(int64(len(stream))); end > int64(len(stream)) {
				t.Fatalf("%s ends at %d", id, end)
			}
		}
	})
}
