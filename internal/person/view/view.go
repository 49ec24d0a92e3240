// Package view holds what an agent's calls and a person's attach tell each other, so that
// the person's view can follow the agent without redirecting it.
//
// tmux has one current window for each session, which is both what a person sees and what the
// session's name stands for as a target. So attach records each window that it displaces.
//
// The files are in a directory that exists only while someone is attached. Otherwise
// a call pays one failed system call.
package view

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

const (
	formatVersion = 1
	inputFile     = "input"
)

// Store is the directory of one server.
type Store struct{ dir string }

// Open returns a server's store without touching the disk.
func Open(stateDir, server string) Store {
	sum := sha256.Sum256([]byte(server))
	return Store{filepath.Join(stateDir, "views", fmt.Sprintf("%x", sum[:10]))}
}

// Watch starts the recording of input.
func (s Store) Watch() error { return os.MkdirAll(s.dir, 0o700) }

// Unwatch ends it, unless a window is still displaced.
func (s Store) Unwatch() {
	_ = os.Remove(filepath.Join(s.dir, inputFile))
	_ = os.Remove(s.dir)
}

// Activity is where the agent did something.
type Activity struct {
	Pane tmuxsvc.PaneID `json:"pane"`
	At   time.Time      `json:"at"`
}

// NoteInput records that the agent types into a pane, if anyone is watching.
func (s Store) NoteInput(pane tmuxsvc.PaneID) {
	_ = write(s, inputFile, Activity{pane, time.Now()})
}

// LastInput returns what [Store.NoteInput] recorded, or zero.
func (s Store) LastInput() Activity { return read[Activity](s, inputFile) }

// Displacement says that a session shows one window in place of the one that was selected.
type Displacement struct {
	// ServerStarted tells the ids from those of a later tmux server.
	ServerStarted time.Time        `json:"server_started"`
	Selected      tmuxsvc.WindowID `json:"selected"`
	// Shown holds the last two that were shown. Any other is a new choice.
	Shown [2]tmuxsvc.WindowID `json:"shown"`
}

// Displace records a session's displacement.
func (s Store) Displace(session tmuxsvc.SessionID, d Displacement) error {
	return write(s, session.String(), d)
}

// IsWatched reports whether any session may be displaced.
func (s Store) IsWatched() bool { return paths.Exists(s.dir) }

// Selected returns the window that a pane's window is shown in place of, if there is one.
func (s Store) Selected(current tmuxsvc.Pane, serverStarted time.Time) (tmuxsvc.WindowID, bool) {
	d := read[Displacement](s, current.Session.String())
	return d.Selected, slices.Contains(d.Shown[:], current.Window) && d.ServerStarted.Equal(serverStarted)
}

// Forget makes whichever window a session shows its selected one.
func (s Store) Forget(session tmuxsvc.SessionID) {
	_ = os.Remove(filepath.Join(s.dir, session.String()))
}

type stored[T any] struct {
	Version int `json:"version"`
	Value   T   `json:"value"`
}

func write[T any](s Store, name string, value T) error {
	data, err := json.Marshal(stored[T]{formatVersion, value})
	if err != nil {
		return err
	}
	return paths.Replace(filepath.Join(s.dir, name), data)
}

// read returns zero for a file that is missing, damaged or of another version.
func read[T any](s Store, name string) (value T) {
	var file stored[T]
	if data, err := os.ReadFile(filepath.Join(s.dir, name)); err == nil && json.Unmarshal(data, &file) == nil && file.Version == formatVersion {
		value = file.Value
	}
	return value
}
