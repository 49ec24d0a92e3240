package recorder

import (
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker/trap"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/journal"
)

// move is one file or directory that a rename takes to another path.
type move struct {
	// from is nil if it comes from where changes are not recorded, and to is empty if it goes there.
	from *step
	to   string
	// The rest is the state of what moves, since its step may be given another.
	version    journal.Version
	file       *openFile
	isOnlyCopy bool
}

// renaming collects the steps of one rename. A directory's has a step for all that is in it.
type renaming struct {
	recorder *Recorder
	entry    *entry
	moves    []move
	steps    map[string]*step
}

// takesNamesOut reports whether a rename could leave a way to write a recorded file from where nothing is
// recorded: by a hard link, or by the descriptor of a removed file, whose path follows its directory.
func takesNamesOut(from, to location) bool {
	return to.path == "" && (from.now.IsDir() || from.links > 1)
}

// Rename wraps a rename or an exchange.
func (r *Recorder) Rename(fromEntry, toEntry trap.Entry, flags uint, rename func() error) error {
	from, to := r.scope.locate(fromEntry), r.scope.locate(toEntry)
	if from.path == "" && to.path == "" {
		return rename()
	}
	from.refresh()
	to.refresh()
	exchanges := flags&unix.RENAME_EXCHANGE != 0
	isTaken := flags&unix.RENAME_NOREPLACE != 0 || !exchanges && from.now.IsDir() != to.now.IsDir()
	if to.now.Exists() && (isTaken || to.now.Inode == from.now.Inode) { // it fails, or does nothing
		return rename()
	}
	if takesNamesOut(from, to) || exchanges && takesNamesOut(to, from) {
		return unix.EXDEV
	}
	r.mu.Lock()
	defer r.unlock()
	if from.err != nil || to.err != nil {
		return r.unrecorded(rename)
	}
	m := &renaming{recorder: r, entry: r.currentEntry(), steps: map[string]*step{}}
	m.add(from, to.path, true)
	if exchanges {
		m.add(to, from.path, true)
	} else if to.path != "" {
		m.steps[to.path] = r.begin(m.entry, to, effect{unlinks: true})
	}
	for _, moved := range m.moves {
		if moved.to != "" && m.steps[moved.to] == nil {
			m.steps[moved.to] = r.begin(m.entry, location{path: moved.to}, effect{})
		}
	}
	steps := make([]*step, 0, len(m.steps))
	for _, s := range m.steps {
		steps = append(steps, s)
	}
	if err := r.perform(m.entry, rename, steps...); err != nil {
		return err
	}
	m.finishAll()
	if flags&unix.RENAME_WHITEOUT != 0 && from.path != "" {
		from.refresh()
		r.finish(m.steps[from.path], from.now)
	}
	return nil
}

// add begins the steps for what leaves a location.
func (m *renaming) add(from location, to string, isTop bool) {
	moved := move{to: to}
	if from.path == "" {
		moved.version = location{dir: from.dir, name: from.name, path: to, now: from.now}.identified()
	} else {
		f := effect{staysAt: to}
		// A copy outlasts what the user may do to the new path, and for one small file costs little.
		if isTop && from.now.Size < journal.MinLinked {
			f = effect{}
		}
		s := m.recorder.begin(m.entry, from, f)
		m.steps[from.path] = s
		moved.from, moved.version, moved.file, moved.isOnlyCopy = s, s.After, s.file, s.isOnlyCopy
	}
	if journal.MayBeIndex(to) != journal.MayBeIndex(from.path) && moved.file == nil { // an index has another kind of hash
		moved.version = location{dir: from.dir, name: from.name, path: to, now: from.now}.identified()
	}
	if from.links > 1 && from.now.IsRegular() && to != "" {
		m.recorder.links.add(from.now.Inode, m.recorder.scope.realPath(to))
	}
	if m.moves = append(m.moves, moved); from.now.IsDir() {
		m.addContents(from, to)
	}
}

func (m *renaming) addContents(from location, to string) {
	fd, err := unix.Openat(from.dir, from.name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		m.entry.incomplete = true
		return
	}
	dir := os.NewFile(uintptr(fd), from.name)
	defer dir.Close()
	names, _ := dir.Readdirnames(0) // undo refuses to remove a directory with names that it does not know
	for _, name := range names {
		l := location{dir: fd, name: name, path: below(from.path, name)}
		if l.refresh(); l.now.Exists() {
			m.add(l, below(to, name), false)
		}
	}
}

func below(dir, name string) string {
	if dir == "" {
		return ""
	}
	return filepath.Join(dir, name)
}

func (m *renaming) finishAll() {
	arrives := map[string]bool{}
	for _, moved := range m.moves {
		arrives[moved.to] = true
	}
	for _, moved := range m.moves {
		if moved.from != nil && !arrives[moved.from.Path] {
			m.recorder.finish(moved.from, journal.Version{})
			moved.from.isOnlyCopy = false
		}
		if moved.to == "" {
			continue
		}
		s := m.steps[moved.to]
		s.isOnlyCopy = moved.isOnlyCopy
		if moved.file != nil {
			moved.file.attach(s)
		} else {
			m.recorder.finish(s, moved.version)
		}
	}
}
