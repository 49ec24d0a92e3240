// Package request keeps what a sandbox stopped and the user may allow, and the user's answers.
//
// All of it is in files that no sandbox can read or write. The keeper, servers and the
// command line share them, so an answer needs no socket that a sandbox could reach.
package request

import (
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/network"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

// ID names a request. What an ID stands for never changes, so an answer is to what the user saw.
type ID = spec.RequestID

const (
	idPrefix = "req-"
	idLength = 8
)

func newID() ID { return ID(idPrefix + strings.ToLower(rand.Text()[:idLength])) }

// IsID reports whether text has the form of an [ID].
func IsID(text string) bool {
	rest, ok := strings.CutPrefix(text, idPrefix)
	return ok && !strings.ContainsAny(rest, ".:/")
}

// Kind is what sort of thing is asked for.
type Kind string

// The kinds of request.
const (
	// File is the real path of one guarded file.
	File Kind = "file"
	// Network is an entry as in [spec.Network.Allow].
	Network Kind = "network"
	// Push is a remote.
	Push Kind = "push"
	// Path is a [spec.Mount], as PATH or PATH:ro.
	Path Kind = "path"
)

// Subject is what a request is for.
type Subject struct {
	Kind Kind `json:"kind"`
	// What is what an answer applies to.
	What string `json:"what"`
	// Detail has lines that we established, such as a file's change or a push's refs.
	// They may quote text that the sandbox chose.
	Detail []string `json:"detail,omitempty"`
	// Once says that an answer is for this Detail alone, and is used up by one attempt.
	// Answers to other subjects do not apply to it.
	Once bool `json:"once,omitempty"`
}

func (s Subject) equals(other Subject) bool {
	return s.Kind == other.Kind && s.What == other.What && s.Once == other.Once && slices.Equal(s.Detail, other.Detail)
}

// Status is where a request stands.
type Status string

// The statuses.
const (
	Waiting Status = "waiting"
	Allowed Status = "allowed"
	Denied  Status = "denied"
)

// Request is something that the user may allow.
type Request struct {
	ID ID `json:"id"`
	Subject
	Created time.Time `json:"created"`
	// Reason is what the agent says. It is empty until the agent asks.
	Reason string    `json:"reason,omitempty"`
	Asked  time.Time `json:"asked,omitzero"`
	// Status is stored only with Once. Any other request has that of the [Answer] that applies.
	Status Status `json:"status"`
	// Used says that a request that was allowed once has had its attempt.
	Used bool `json:"used,omitempty"`
}

// Answer is the user's decision on every request for one thing.
type Answer struct {
	Kind Kind   `json:"kind"`
	What string `json:"what"`
	// Status is [Allowed] or [Denied].
	Status Status    `json:"status"`
	Time   time.Time `json:"time"`
	// Always keeps it for the workspace. Otherwise it lasts until the sandbox stops.
	Always bool `json:"always,omitempty"`
}

func (a Answer) isAbout(kind Kind, what string) bool { return a.Kind == kind && a.What == what }

// IsFor reports whether the answer is to exactly what a request asks. A request for one attempt has its own.
func (a Answer) IsFor(r Request) bool { return a.isAbout(r.Kind, r.What) && !r.Once }

// allows reports whether the answer allows a subject, or something that includes it.
func (a Answer) allows(s Subject) bool {
	switch {
	case a.Status != Allowed || a.Kind != s.Kind:
		return false
	case a.Kind == Network:
		allowed, _ := network.ParseList([]string{a.What}) // the zero list allows nothing
		wanted, err := network.ParseList([]string{s.What})
		return err == nil && allowed.Covers(wanted)
	}
	return a.What == s.What
}

// statusOf returns what some answers say about a subject. A denial only takes back the same
// thing, so it does not narrow a wider allowance.
func statusOf(s Subject, answers []Answer) Status {
	switch {
	case slices.ContainsFunc(answers, func(a Answer) bool { return a.allows(s) }):
		return Allowed
	case slices.ContainsFunc(answers, func(a Answer) bool { return a.isAbout(s.Kind, s.What) }):
		return Denied
	}
	return Waiting
}
