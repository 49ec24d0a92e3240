package request

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/state"
)

const (
	// maxRequests bounds what a sandbox can make us store. The oldest that nobody waits for goes first.
	maxRequests = 100
	maxAnswers  = 1000
)

// ErrNotFound means that no request has an ID.
var ErrNotFound = errors.New("no such request")

// Store holds one sandbox's requests, and the answers that apply to it. Any number of processes may share it.
type Store struct {
	requests listFile[Request]
	// untilStop is deleted when the sandbox stops, and always is kept for its workspace.
	untilStop, always listFile[Answer]
}

// StoreOf returns the store of the sandbox with a normalized spec. Unless that runs, it takes only permanent answers.
func StoreOf(s spec.Spec) Store {
	dir := state.DirOf(s.StateDir, s.Name)
	return Store{
		requests:  listFile[Request](dir.Run("requests.json")),
		untilStop: listFile[Answer](dir.Run("answers.json")),
		always:    listFile[Answer](state.History(s.StateDir).Sidecar(s.Workspace, "answers")),
	}
}

// Answers returns the answers in force, oldest first. A temporary answer overrides a permanent one.
func (s Store) Answers() ([]Answer, error) {
	always, err := s.always.read()
	untilStop, stopErr := s.untilStop.read()
	if err := errors.Join(err, stopErr); err != nil {
		return nil, err
	}
	for _, a := range untilStop {
		always = without(always, a)
	}
	return append(always, untilStop...), nil
}

func without(answers []Answer, a Answer) []Answer {
	return slices.DeleteFunc(answers, func(other Answer) bool { return other.isAbout(a.Kind, a.What) })
}

// Granted returns what has been allowed of one kind. If that cannot be read, nothing has.
func (s Store) Granted(kind Kind) (granted []string) {
	answers, _ := s.Answers()
	for _, a := range answers {
		if a.Kind == kind && a.Status == Allowed {
			granted = append(granted, a.What)
		}
	}
	return granted
}

// All returns the requests with their present status, oldest first.
func (s Store) All() ([]Request, error) {
	all, err := s.requests.read()
	if err != nil || len(all) == 0 {
		return nil, err
	}
	answers, err := s.Answers()
	for i, r := range all {
		if !r.Once {
			all[i].Status = statusOf(r.Subject, answers)
		}
	}
	return all, err
}

// Get returns a request with its present status.
func (s Store) Get(id ID) (Request, error) {
	all, err := s.All()
	if err != nil {
		return Request{}, err
	}
	i, err := index(all, id)
	if err != nil {
		return Request{}, err
	}
	return all[i], nil
}

func index(all []Request, id ID) (int, error) {
	i := slices.IndexFunc(all, func(r Request) bool { return r.ID == id })
	if i < 0 {
		return 0, fmt.Errorf("%w: %.40q; a request ends when its sandbox stops or restarts", ErrNotFound, id)
	}
	return i, nil
}

// Open returns the ID of the request for a subject, which it makes unless there is one.
func (s Store) Open(subject Subject) (id ID, err error) {
	find := func(all []Request) bool {
		i := slices.IndexFunc(all, func(r Request) bool { return r.equals(subject) && !r.Used })
		if i >= 0 {
			id = all[i].ID
		}
		return i >= 0
	}
	// A program may retry thousands of times, so a repeat writes nothing.
	if all, _ := s.requests.read(); find(all) {
		return id, nil
	}
	err = s.requests.update(func(all []Request) ([]Request, error) {
		if find(all) {
			return all, nil
		}
		if len(all) >= maxRequests {
			oldest := max(0, slices.IndexFunc(all, func(r Request) bool { return r.Asked.IsZero() || r.Used }))
			all = slices.Delete(all, oldest, oldest+1)
		}
		id = newID()
		return append(all, Request{ID: id, Subject: subject, Created: time.Now(), Status: Waiting}), nil
	})
	if err != nil {
		return "", err
	}
	return id, nil
}

func (s Store) edit(id ID, change func(*Request)) error {
	return s.requests.update(func(all []Request) ([]Request, error) {
		i, err := index(all, id)
		if err == nil {
			change(&all[i])
		}
		return all, err
	})
}

// Ask records that the agent wants an answer, and why.
func (s Store) Ask(id ID, reason string) error {
	return s.edit(id, func(r *Request) { r.Reason, r.Asked = reason, time.Now() })
}

// AllowsFile reports whether the user has allowed changes to the guarded file at a real path.
func (s Store) AllowsFile(path string) bool { return s.Allows(Subject{Kind: File, What: path}) }

// Allows reports whether the user has allowed a subject. It uses up a single-use allowance.
func (s Store) Allows(subject Subject) bool {
	if !subject.Once {
		answers, _ := s.Answers()
		return statusOf(subject, answers) == Allowed
	}
	return s.requests.update(func(all []Request) ([]Request, error) {
		i := slices.IndexFunc(all, func(r Request) bool { return r.equals(subject) && r.Status == Allowed && !r.Used })
		if i < 0 {
			return nil, ErrNotFound
		}
		all[i].Used = true
		return all, nil
	}) == nil
}

// AnswerRequest records the user's answer to a request.
func (s Store) AnswerRequest(r Request, status Status, always bool) error {
	switch {
	case !r.Once:
		return s.Answer(Answer{Kind: r.Kind, What: r.What, Status: status, Always: always})
	case always:
		return fmt.Errorf("%s is asked each time, so it cannot be answered for always", r.ID)
	case r.Used:
		return fmt.Errorf("%s was allowed once, and has been used", r.ID)
	}
	return s.edit(r.ID, func(r *Request) { r.Status = status })
}

// Answer records the user's answer, in place of an earlier one. A denial also takes back a permanent allowance.
func (s Store) Answer(a Answer) error {
	a.Time = time.Now()
	add := func(all []Answer) ([]Answer, error) {
		if all = without(all, a); len(all) >= maxAnswers {
			return nil, fmt.Errorf("%d answers are stored, which is the limit", len(all))
		}
		return append(all, a), nil
	}
	if a.Always {
		if err := s.always.create(add); err != nil {
			return err
		}
		return drop(s.untilStop, func(other Answer) bool { return other.isAbout(a.Kind, a.What) })
	}
	if a.Status == Denied {
		if err := s.Revoke(a.Kind, a.What); err != nil {
			return err
		}
	}
	return s.untilStop.update(add)
}

// Revoke takes back a permanent allowance.
func (s Store) Revoke(kind Kind, what string) error {
	return drop(s.always, func(a Answer) bool { return a.isAbout(kind, what) && a.Status == Allowed })
}

func drop(f listFile[Answer], matches func(Answer) bool) error {
	if !paths.Exists(string(f)) {
		return nil
	}
	return f.update(func(all []Answer) ([]Answer, error) { return slices.DeleteFunc(all, matches), nil })
}
