package changes

import (
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/journal"
)

// Selection chooses what a [Diff] has.
type Selection struct {
	// Paths, if there are any, are all that it covers. Each is relative to the workspace,
	// and stands for whatever lies below it.
	Paths []string
	// All shows the files in .git and in ignored directories. Otherwise each such
	// directory is one line, unless one of Paths is in it.
	All bool
}

// group is a directory whose changes are only counted.
type group struct {
	dir   string
	files counts
	// more says that counting stopped at [maxCounted].
	more bool
}

// maxCounted bounds the files of a group that an overlay's diff looks at.
const maxCounted = 1000

func (g *group) String() string {
	what := cmp.Or(g.files.String(), "only directories")
	if g.more {
		what = fmt.Sprintf("%d files or more", maxCounted)
	}
	return fmt.Sprintf("%s: %s, not shown", quote(g.dir), what)
}

// selector builds a diff from changes that come in order.
type selector struct {
	Selection
	grouper *journal.Grouper
	groups  map[string]*group
	diff    Diff
}

func newSelector(selection Selection, grouper *journal.Grouper) *selector {
	return &selector{Selection: selection, grouper: grouper, groups: map[string]*group{}}
}

// groupOf returns the directory that stands for a path, or "".
func (s *selector) groupOf(path string, isDir bool) string {
	if s.All {
		return ""
	}
	dir := s.grouper.Group(path, isDir)
	isInGroup := func(named string) bool { return strings.HasPrefix(named+"/", dir) || filepath.IsAbs(named) }
	if slices.ContainsFunc(s.Paths, func(named string) bool { return isInGroup(named) && journal.Covers(named, path) }) {
		return ""
	}
	return dir
}

func (s *selector) has(path string) bool {
	return journal.Selects(s.Paths, path)
}

// needs reports whether a path, or anything below it, can still add to the diff.
func (s *selector) needs(path string) bool {
	if g := s.groups[s.groupOf(path, false)]; g != nil && g.files.total() >= maxCounted {
		g.more = true
		return false
	}
	return s.has(path) || slices.ContainsFunc(s.Paths, func(named string) bool { return journal.Covers(path, named) })
}

func (s *selector) add(f file) {
	if !s.has(f.path) {
		return
	}
	dir := s.groupOf(f.path, !f.hasPatch() && (f.before.isDir() || f.after.isDir()))
	if dir == "" {
		s.diff.files = append(s.diff.files, f)
		return
	}
	g := s.groups[dir]
	if g == nil {
		g = &group{dir: dir, files: counts{}}
		s.groups[dir], s.diff.groups = g, append(s.diff.groups, g)
	}
	if f.hasPatch() {
		g.files[f.letter()]++
	}
}

// Grouper returns the one for the overlay's diffs. The user's own ignore rules come
// first, so that editing them in the sandbox hides nothing from a review.
func (o Overlay) Grouper() *journal.Grouper { return journal.NewGrouper(o.Workspace, o.Upper) }

// Diff returns the unapplied changes. The caller closes it.
func (o Overlay) Diff(selection Selection) (*Diff, error) {
	if err := o.Recover(); err != nil {
		return nil, err
	}
	s := newSelector(selection, o.Grouper())
	c, err := o.open()
	if err != nil {
		return nil, err
	}
	c.needs = s.needs
	c.found = func(change Change) {
		s.add(file{change.Path, sideOnDisk(c.workspace, change.Path, change.before), sideOnDisk(c.upper, change.Path, change.after)})
	}
	s.diff.close = c.close
	return &s.diff, c.walk()
}

func sideOnDisk(root *os.Root, name string, info fs.FileInfo) side {
	if info == nil {
		return side{}
	}
	return side{true, modeOf(info), info.Size(), func() (io.ReadCloser, error) { return openContent(root, name, info) }}
}

// Recorded returns the sum of some of a journal's entries.
func Recorded(records []journal.Record, contents *journal.Contents, grouper *journal.Grouper, selection Selection) *Diff {
	all := journal.Changes(records...)
	// As an overlay's walk has them: "a/b" before "a.txt".
	slices.SortFunc(all, func(a, b journal.Change) int { return comparePaths(a.Path, b.Path) })
	s := newSelector(selection, grouper)
	for _, whole := range all {
		parts := []journal.Change{whole}
		if s.groupOf(whole.Path, whole.IsDir()) == "" {
			parts = splitAtOthersEdits(whole)
		}
		for _, change := range parts {
			s.add(file{
				change.Path,
				recordedSide(change.Before(), func() (io.ReadCloser, error) { return contents.Before(change) }),
				recordedSide(change.After(), func() (io.ReadCloser, error) { return contents.After(change) }),
			})
		}
	}
	return &s.diff
}

func comparePaths(a, b string) int {
	for i := range min(len(a), len(b)) {
		switch {
		case a[i] == b[i]:
		case a[i] == '/':
			return -1
		case b[i] == '/':
			return 1
		default:
			return cmp.Compare(a[i], b[i])
		}
	}
	return cmp.Compare(len(a), len(b))
}

// splitAtOthersEdits keeps what somebody else wrote between two steps from passing for the sandbox's work.
func splitAtOthersEdits(whole journal.Change) (parts []journal.Change) {
	start := 0
	for i, step := range whole.Steps {
		isLast := i+1 == len(whole.Steps)
		if isLast || step.Settled && !step.After.Same(whole.Steps[i+1].Before) {
			parts = append(parts, journal.Change{Path: whole.Path, Steps: whole.Steps[start : i+1]})
			start = i + 1
		}
	}
	return parts
}

func recordedSide(v journal.Version, open func() (io.ReadCloser, error)) side {
	return side{v.Exists(), v.FileMode(), v.Size, open}
}
