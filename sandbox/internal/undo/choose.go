package undo

import (
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/cmdlog"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/journal"
)

// selection is what one undo is for.
type selection struct {
	// id is that of the entry that was named, or found to be the latest.
	id string
	// records are oldest first. With Since, they have only their steps from then on.
	records []journal.Record
	// restored has the paths of the latest entry that an undo limited to paths has dealt with.
	restored map[string]bool
	// otherClients has the entries that Since leaves out because they are another client's.
	otherClients []string
}

// selections yields the one that an id asks for. Without an id it yields the latest, and then each earlier one.
func selections(j journal.Journal, r Request) iter.Seq2[selection, error] {
	return func(yield func(selection, error) bool) {
		entries, err := j.Entries()
		switch {
		case err != nil:
			yield(selection{}, err)
		case r.ID != "":
			yield(choose(entries, slices.IndexFunc(entries, func(e journal.Entry) bool { return e.ID == r.ID }), r))
		default:
			for at, restored := range candidates(entries, r) {
				s, err := choose(entries, at, r)
				if !r.Since {
					s.restored = restored
				}
				if !yield(s, err) {
					return
				}
			}
		}
	}
}

// Next returns the time of the entry that a request is for, or zero if there is none.
// Without an id it looks only before a time, unless that is zero.
func (w Workspace) Next(r Request, before time.Time) time.Time {
	if r.ID != "" {
		e, _ := w.Store.Find(r.ID)
		return e.Time
	}
	entries, _ := w.Store.Entries() // the undo reports that
	if len(entries) > 0 && before.IsZero() && w.isInterrupted() {
		return entries[len(entries)-1].Time
	}
	for at := range candidates(entries, r) {
		if before.IsZero() || entries[at].Time.Before(before) {
			return entries[at].Time
		}
	}
	return time.Time{}
}

// choose reads the entry at an index, and with Since the later ones. The index is -1 for a command that has no entry.
func choose(entries []journal.Entry, at int, r Request) (s selection, err error) {
	if at >= 0 {
		s.id = entries[at].ID
	}
	from := r.Started
	switch {
	case at >= 0 && r.Since:
		from = entries[at].Time
	case at >= 0:
		from, entries = time.Unix(0, 0), entries[at:at+1]
	case !r.Since || from.IsZero():
		return s, nothingFor(r)
	}
	for _, e := range entries {
		if e.Time.Before(from) && !e.ChangedAfter(from) {
			continue
		}
		record, err := e.Read()
		if err != nil {
			return s, err
		}
		record.Steps = slices.DeleteFunc(record.Steps, func(step journal.Step) bool { return step.Time < from.UnixNano() })
		switch {
		case len(record.Steps) == 0 && !record.Incomplete:
		case !r.mayUndo(record.Header):
			s.otherClients = append(s.otherClients, e.ID)
		case slices.Contains(r.Running, e.ID) && record.Origin == journal.Command:
			return s, fmt.Errorf("nothing was undone, since command %s is still running: wait for it, or cancel it", e.ID)
		default:
			s.records = append(s.records, record)
		}
	}
	if len(s.records) == 0 {
		return s, nothingFor(r)
	}
	return s, nil
}

func (r Request) mayUndo(h journal.Header) bool {
	switch {
	case r.Owns == nil, h.Origin == "": // without a header it has no steps
		return true
	case h.Sandbox != r.Sandbox:
		return false
	case h.ID == r.ID:
		return true
	case h.Origin == journal.Command:
		return r.Owns(h.ID)
	case h.Origin == journal.Undo:
		return h.Client == r.Client && h.Client != cmdlog.Person
	}
	return true
}

// candidates yields the index of each entry that an undo without an id may be for, latest
// first, and those of its paths that have been restored already.
func candidates(entries []journal.Entry, r Request) iter.Seq2[int, map[string]bool] {
	return func(yield func(int, map[string]bool) bool) {
		undone, partial := map[string]bool{}, partialUndos{}
		for i, e := range slices.Backward(entries) {
			if e.Time.Before(r.NotBefore) {
				return
			}
			h, headerErr := e.Header()
			if h.Origin == journal.Undo && headerErr == nil {
				if !undone[e.ID] {
					partial.add(e, h)
					for _, id := range h.Undoes {
						undone[id] = true
					}
				}
				continue
			}
			mayBeMeant := !undone[e.ID] && r.mayBeLatest(e, h, headerErr == nil)
			if !mayBeMeant && len(partial) == 0 {
				continue
			}
			record, err := e.Read()
			changes := journal.Changes(record)
			restored := partial.match(changes)
			isAsked := func(c journal.Change) bool { return !restored[c.Path] && journal.Selects(r.Paths, c.Path) }
			// Going past an entry that is unreadable or incomplete would undo the wrong command.
			mayHaveWork := err != nil || record.Incomplete || slices.ContainsFunc(changes, isAsked)
			if mayBeMeant && mayHaveWork && !yield(i, restored) {
				return
			}
		}
	}
}

// mayBeLatest reports whether an entry is of a kind that is undone without its id.
func (r Request) mayBeLatest(e journal.Entry, h journal.Header, hasHeader bool) bool {
	switch {
	case !hasHeader:
		return r.Owns == nil || r.Owns(e.ID)
	case r.Owns == nil:
		return h.Origin != journal.Background
	}
	return h.Origin == journal.Command && r.mayUndo(h)
}

// partialUndos has, for each path, the changes made by undos that were limited to paths, latest
// first. Such an undo names no entry in its header, so its changes are matched to entries by version.
type partialUndos map[string][]journal.Change

func (p partialUndos) add(e journal.Entry, h journal.Header) {
	if len(h.Undoes) > 0 {
		return
	}
	record, _ := e.Read() // what cannot be read has restored nothing
	for _, c := range journal.Changes(record) {
		p[c.Path] = append(p[c.Path], c)
	}
}

// match returns the paths of an entry that need no undo: a later undo of that path restored the
// entry's earlier version, or found it in place already. Call it for each entry, latest first.
func (p partialUndos) match(changes []journal.Change) (restored map[string]bool) {
	restored = map[string]bool{}
	for _, c := range changes {
		undos := p[c.Path]
		if len(undos) == 0 {
			continue
		}
		next := undos[len(undos)-1]
		if next.After().Same(c.Before()) {
			restored[c.Path], p[c.Path] = true, undos[:len(undos)-1]
		} else if next.Before().Same(c.Before()) {
			restored[c.Path] = true
		}
		if len(p[c.Path]) == 0 {
			delete(p, c.Path)
		}
	}
	return restored
}
