package request

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/state"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newStore(t *testing.T) (Store, spec.Spec) {
	t.Helper()
	s, err := spec.Spec{Name: "box", StateDir: t.TempDir(), Workspace: t.TempDir()}.Normalize()
	must(t, err)
	must(t, os.MkdirAll(state.DirOf(s.StateDir, s.Name).Run(), 0o700))
	return StoreOf(s), s
}

func open(t *testing.T, s Store, subject Subject) Request {
	t.Helper()
	id, err := s.Open(subject)
	must(t, err)
	r, err := s.Get(id)
	must(t, err)
	return r
}

func TestAnAllowanceForOnceIsUsedOnce(t *testing.T) {
	s, _ := newStore(t)
	push := Subject{Kind: Push, What: "origin"}
	rewrite := Subject{Kind: Push, What: "origin", Detail: []string{"rewrite main"}, Once: true}
	must(t, s.AnswerRequest(open(t, s, push), Allowed, false))
	r := open(t, s, rewrite)
	if !s.Allows(push) || s.Allows(rewrite) || r.Status != Waiting {
		t.Fatalf("an ordinary push's allowance gives %+v", r)
	}
	if s.AnswerRequest(r, Allowed, true) == nil {
		t.Error("it can be allowed for always")
	}
	must(t, s.AnswerRequest(r, Allowed, false))
	if s.Allows(Subject{Kind: Push, What: "origin", Detail: []string{"delete main"}, Once: true}) {
		t.Error("it covers other refs")
	}
	var allowed atomic.Int32
	var attempts sync.WaitGroup
	for range 8 {
		attempts.Go(func() {
			if s.Allows(rewrite) {
				allowed.Add(1)
			}
		})
	}
	attempts.Wait()
	if next := open(t, s, rewrite); allowed.Load() != 1 || next.ID == r.ID || next.Status != Waiting {
		t.Errorf("%d attempts were allowed, and the next is %+v", allowed.Load(), next)
	}
}

func TestAnEntryCoversWhatItIncludes(t *testing.T) {
	s, _ := newStore(t)
	for _, entry := range []string{"*.example.com", "10.1.0.0/16:5432"} {
		must(t, s.Answer(Answer{Kind: Network, What: entry, Status: Allowed}))
	}
	for entry, want := range map[string]Status{
		"api.example.com:443": Allowed, "10.1.2.3:5432": Allowed, "example.com": Waiting, "10.1.2.3": Waiting, "10.2.0.1:5432": Waiting, "public": Waiting,
	} {
		if got := open(t, s, Subject{Kind: Network, What: entry}).Status; got != want {
			t.Errorf("%s is %s, want %s", entry, got, want)
		}
	}
}

func TestAFloodKeepsWhatWasAskedFor(t *testing.T) {
	s, _ := newStore(t)
	asked, unasked := open(t, s, Subject{Kind: File, What: "/asked"}), open(t, s, Subject{Kind: File, What: "/unasked"})
	must(t, s.Ask(asked.ID, "why"))
	for i := range maxRequests {
		_, err := s.Open(Subject{Kind: File, What: fmt.Sprint("/", i)})
		must(t, err)
	}
	all, err := s.All()
	must(t, err)
	if _, err := s.Get(unasked.ID); len(all) != maxRequests || all[0].ID != asked.ID || !errors.Is(err, ErrNotFound) {
		t.Errorf("%d requests, the first %+v; the unasked one gives %v", len(all), all[0], err)
	}
}

func TestAnUnreadableStoreAllowsNothing(t *testing.T) {
	s, _ := newStore(t)
	file := Subject{Kind: File, What: "/a"}
	must(t, s.Answer(Answer{Kind: File, What: file.What, Status: Allowed, Always: true}))
	for text, words := range map[string]string{`{"version":2}`: "newer", `{"version":1,`: "damaged"} {
		must(t, os.WriteFile(string(s.untilStop), []byte(text), 0o600))
		if _, err := s.Answers(); s.Allows(file) || err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%s: allows %t, %v", text, s.Allows(file), err)
		}
	}
}

func TestAPathThatNowLeadsElsewhereIsNotMounted(t *testing.T) {
	s, to := newStore(t)
	parent := to.Workspace
	for _, name := range []string{"kept", "swapped", "gone"} {
		must(t, s.Answer(Answer{Kind: Path, What: parent + "/" + name + ":ro", Status: Allowed}))
	}
	must(t, errors.Join(os.Mkdir(parent+"/kept", 0o700), os.Symlink(t.TempDir(), parent+"/swapped")))
	if got := s.Mounts(to); !slices.Equal(got, []spec.Mount{{Path: parent + "/kept", ReadOnly: true}}) {
		t.Errorf("the mounts are %v", got)
	}
}

// FuzzDescribeChange checks that a description is bounded, and never hides an added line without saying so.
func FuzzDescribeChange(f *testing.F) {
	f.Add("[core]\n", "[core]\n\tpager = less\n")
	f.Add("", strings.Repeat("line\n", 50)+"last")
	f.Add("a", strings.Repeat("é", 200)+"\xff")
	f.Add("", "\x00")
	f.Fuzz(func(t *testing.T, before, after string) {
		lines := DescribeChange([]byte(before), []byte(after))
		text := strings.Join(lines, "\n")
		if len(lines) > maxDetailLines+1 || len(text) > 4*maxDetailLines*maxDetailLine {
			t.Fatalf("%d lines of %d bytes", len(lines), len(text))
		}
		if strings.Contains(text, "not shown]") || strings.Contains(text, "cannot be shown") {
			return
		}
		for line := range strings.Lines(after) {
			if added := "+" + strings.ToValidUTF8(strings.TrimSuffix(line, "\n"), "\uFFFD"); !strings.Contains(before, line) && !slices.Contains(lines, added) {
				t.Fatalf("%q lacks %q", lines, added)
			}
		}
	})
}
