package journal

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Summary is some changes in a few lines.
type Summary struct {
	// The counts are of files, and of directories in which nothing else changed.
	Created, Modified, Deleted int
	// Lines each have git's letter for the kind of change, and a path.
	Lines []string
	// Partial says that not all of it can be undone.
	Partial bool
}

// IsZero reports whether there is nothing to say.
func (s Summary) IsZero() bool { return len(s.Lines) == 0 && !s.Partial }

func (s Summary) String() string {
	return fmt.Sprintf("%d created, %d modified, %d deleted: %s", s.Created, s.Modified, s.Deleted, strings.Join(s.Lines, ", "))
}

const maxLines = 10

// line is a path, or a directory that stands for the files in it.
type line struct {
	path    string
	kind    Kind
	files   int
	isGroup bool
}

// Summarize sums up changes that are sorted by path.
func Summarize(changes []Change, g *Grouper) (s Summary) {
	holdsChange, dirs := map[string]bool{}, map[string]Kind{}
	for _, c := range changes {
		for dir := filepath.Dir(c.Path); !holdsChange[dir]; dir = filepath.Dir(dir) {
			holdsChange[dir] = true
		}
		if c.IsDir() {
			dirs[c.Path] = c.Kind()
		}
	}
	var counted []Change
	counts := map[Kind]int{}
	for _, c := range changes {
		if c.IsDir() && c.Kind() != Modified && holdsChange[c.Path] {
			continue
		}
		counted = append(counted, c)
		counts[c.Kind()]++
	}
	s.Created, s.Modified, s.Deleted = counts[Created], counts[Modified], counts[Deleted]
	lines := linesOf(counted, dirs, g, false)
	if len(lines) > maxLines {
		lines = linesOf(counted, dirs, g, true)
	}
	rest := 0
	if len(lines) > maxLines {
		// Keep the lines that cover the most files.
		slices.SortStableFunc(lines, func(a, b line) int { return cmp.Compare(b.files, a.files) })
		for _, l := range lines[maxLines-1:] {
			rest += l.files
		}
		lines = lines[:maxLines-1]
	}
	slices.SortFunc(lines, func(a, b line) int { return strings.Compare(a.path, b.path) })
	for _, l := range lines {
		s.Lines = append(s.Lines, l.String())
	}
	if rest > 0 {
		s.Lines = append(s.Lines, fmt.Sprintf("and %d more", rest))
	}
	return s
}

// linesOf groups the changes. With wholeDirs, a directory that was created or deleted is a group too.
func linesOf(changes []Change, dirs map[string]Kind, g *Grouper, wholeDirs bool) (lines []line) {
	groups := map[string]int{}
	for _, c := range changes {
		group := g.Group(c.Path, c.IsDir())
		for dir := filepath.Dir(c.Path); wholeDirs && dirs[dir] == c.Kind() && c.Kind() != Modified; dir = filepath.Dir(dir) {
			if group == "" || len(dir) < len(group) {
				group = dir + "/"
			}
		}
		i, isListed := groups[group]
		switch {
		case group == "" && c.IsDir():
			lines = append(lines, line{c.Path + "/", c.Kind(), 1, false})
		case group == "":
			lines = append(lines, line{c.Path, c.Kind(), 1, false})
		case isListed:
			lines[i].files++
		default:
			groups[group] = len(lines)
			lines = append(lines, line{group, cmp.Or(dirs[strings.TrimSuffix(group, "/")], Modified), 1, true})
		}
	}
	return lines
}

func (l line) String() string {
	text := map[Kind]string{Created: "A ", Modified: "M ", Deleted: "D "}[l.kind] + Display(l.path)
	if l.isGroup && l.files > 1 && filepath.Base(l.path) != ".git" {
		text += fmt.Sprintf(" (%d files)", l.files)
	}
	return text
}

// Summary sums up the entry.
func (r Record) Summary(g *Grouper) Summary {
	changes := Changes(r)
	s := Summarize(changes, g)
	s.Partial = r.Incomplete || !r.keepsAll(changes)
	return s
}

// keepsAll reports whether each version that the changes replaced is kept. It reads none of them.
func (r Record) keepsAll(changes []Change) bool {
	needed, moved := map[*Step]bool{}, map[uint64]bool{}
	for _, c := range changes {
		if v := c.Before(); v.Copy.In == Moved {
			moved[v.Inode] = true
		} else if !v.SameContent(c.After()) || c.last().Rewritten {
			needed[c.Steps[0]] = true
		}
	}
	exists := map[Copy]bool{}
	for i := range r.Steps {
		s := &r.Steps[i]
		v, isNeeded := s.Before, needed[s] || moved[s.Before.Inode]
		if !isNeeded || !v.IsRegular() || v.Size == 0 || v.Copy.In == Moved {
			continue
		}
		if v.Copy.In == Pack {
			v.Copy.At = 0
		}
		if !exists[v.Copy] {
			_, err := os.Lstat(s.Entry.copyFile(v.Copy))
			if exists[v.Copy] = err == nil; err != nil || v.Copy.In == NotKept {
				return false
			}
		}
	}
	return true
}
