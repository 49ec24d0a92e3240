package core

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/host"
	"github.com/tmux-mcp/tmux-mcp/internal/person/ask"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

const (
	// maxReason is in bytes.
	maxReason = 1000
	// answerPoll paces the checks for an answer, which any process may store.
	answerPoll = 50 * time.Millisecond
)

// AskRequest is an agent's call for a person's permission. One of ID, Network and Path is set.
type AskRequest struct {
	Server        Address
	ID            host.RequestID
	Network, Path string
	Reason        string
	// Timeout bounds the wait. If no person can be shown the question, the call returns at once,
	// unless WaitsForCommand is set and the agent has asked before: the user may then run `tmux-mcp allow`.
	Timeout         time.Duration
	WaitsForCommand bool
	// Dialog is nil if the client cannot ask its user.
	Dialog Dialog
}

// Dialog shows a question in the agent's client. The function that it returns waits for the
// choice, which is empty if the person gave none, and may outlast the call.
type Dialog func(ctx context.Context, q ask.Question) (wait func(context.Context) ask.Choice, _ error)

// AskResult is where a request stands after [People.Ask].
type AskResult struct {
	host.Request
	// Unneeded says that the sandbox's settings allow it anyway.
	Unneeded bool
	// Shown says that a person has the question in front of them.
	Shown bool
	// Allow is the shell command with which a person allows it. Restart is set if it holds only after that command.
	Allow, Restart string
}

// dialogKey identifies a question that is open in a client.
type dialogKey struct {
	client string
	id     host.RequestID
}

func (svc People) inbox(s *server, via string) (ask.Inbox, error) {
	requests, err := host.RequestsOf(s.host)
	return ask.Inbox{Requests: requests, Log: svc.log, Via: via}, err
}

// Ask puts a request to the person, and waits for their answer.
func (svc People) Ask(ctx context.Context, a AskRequest) (AskResult, error) {
	reason := strings.Join(strings.Fields(a.Reason), " ")
	switch {
	case reason == "":
		return AskResult{}, errors.New("the reason is empty: tell the user why it is needed")
	case len(reason) > maxReason:
		return AskResult{}, fmt.Errorf("the reason is %d bytes, and the limit is %d", len(reason), maxReason)
	}
	s, err := svc.gate.open(ctx, policy.Ask, a.Server)
	if err != nil {
		return AskResult{}, err
	}
	inbox, err := svc.inbox(s, svc.clientName(ctx))
	if err != nil {
		return AskResult{}, err
	}
	var asked AskResult
	if asked.Request, err = a.request(ctx, inbox); err != nil {
		return AskResult{}, err
	}
	if asked.Unneeded = inbox.Has(asked.Subject); asked.Unneeded {
		asked.Status = host.Allowed
		return asked, nil
	}
	if asked.Status == host.Waiting {
		if asked, err = svc.await(ctx, s, inbox, a, asked.Request, reason); err != nil {
			return AskResult{}, err
		}
	}
	asked.Allow = host.PersonCommand(svc.settings, "allow", string(asked.ID))
	if asked.Status != host.Allowed {
		return asked, nil
	}
	needsRestart, err := inbox.Apply(ctx, asked.Subject)
	if needsRestart {
		asked.Restart = host.PersonCommand(svc.settings, "restart", inbox.Spec.Name)
	}
	return asked, err
}

// request returns the request that the call names, which it makes if need be.
func (a AskRequest) request(ctx context.Context, inbox ask.Inbox) (r host.Request, err error) {
	given := slices.DeleteFunc([]string{string(a.ID), a.Network, a.Path}, func(text string) bool { return text == "" })
	switch {
	case len(given) != 1:
		return r, errors.New("give exactly one of request_id, network and path")
	case a.ID != "":
		r, err = inbox.Get(host.RequestID(strings.TrimSpace(string(a.ID))))
	case a.Network != "":
		r.Subject, err = inbox.NetworkSubject(a.Network)
	default:
		r.Subject, err = inbox.PathSubject(a.Path)
	}
	if err == nil && !inbox.Has(r.Subject) {
		err = inbox.Check(ctx, r.Subject)
	}
	if err != nil || r.ID != "" {
		return r, err
	}
	if r.ID, err = inbox.Open(r.Subject); err != nil {
		return r, err
	}
	return inbox.Get(r.ID)
}

// await shows a waiting request wherever a person may be, and waits for the answer.
func (svc People) await(ctx context.Context, s *server, inbox ask.Inbox, a AskRequest, r host.Request, reason string) (asked AskResult, err error) {
	isRepeat := !r.Asked.IsZero()
	if err := inbox.Ask(r.ID, reason); err != nil {
		return asked, err
	}
	r.Reason = reason
	dialogClosed, err := svc.openDialog(ctx, inbox, r, a.Dialog)
	if err != nil {
		return asked, err
	}
	clients, _ := s.tmux.Clients(ctx) // without a server nobody is attached
	attached := slices.ContainsFunc(clients, func(c tmuxsvc.Client) bool { return !c.ReadOnly })
	// If it has asked before, the agent has had the chance to tell the user the command.
	expectsCommand := a.WaitsForCommand && isRepeat
	if a.Timeout > briefWait {
		release, err := svc.waits.acquire()
		if err != nil {
			return asked, err
		}
		defer release()
	}
	// At least briefly, since the client may have sent the choice with this call.
	for deadline := time.Now().Add(max(a.Timeout, briefWait)); ; {
		// Before the status is read, since a dialog closes after it has stored its answer.
		asked.Shown = attached || !isClosed(dialogClosed)
		asked.Request, err = inbox.Get(r.ID)
		mayBeAnswered := asked.Shown || expectsCommand
		if err != nil || asked.Status != host.Waiting || !mayBeAnswered || time.Now().After(deadline) {
			return asked, err
		}
		select {
		case <-ctx.Done():
			return asked, context.Cause(ctx)
		case <-time.After(answerPoll):
		}
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// openDialog shows the question in the client, unless it is open there already. The dialog
// stays open after the call, until the request is answered there or elsewhere.
func (svc People) openDialog(ctx context.Context, inbox ask.Inbox, r host.Request, dialog Dialog) (closed <-chan struct{}, _ error) {
	key, done := dialogKey{inbox.Via, r.ID}, make(chan struct{})
	if open, isOpen := svc.dialogs.LoadOrStore(key, done); isOpen {
		return open.(chan struct{}), nil
	}
	end := func() {
		svc.dialogs.Delete(key)
		close(done)
	}
	// An earlier dialog may have stored its answer and closed since r was read.
	if now, err := inbox.Get(r.ID); dialog == nil || err != nil || now.Status != host.Waiting {
		end()
		return done, err
	}
	wait, err := dialog(ctx, ask.QuestionOf(r))
	if err != nil {
		end()
		return done, err
	}
	open, withdraw := context.WithCancel(svc.life)
	go func() {
		defer withdraw()
		for sleep(open, 4*answerPoll) == nil {
			if now, err := inbox.Get(r.ID); err != nil || now.Status != host.Waiting {
				return
			}
		}
	}()
	go func() {
		defer end()
		defer withdraw()
		if choice := wait(open); choice != "" {
			if _, err := inbox.Decide(svc.life, r, choice); err != nil {
				slog.Warn("cannot record the user's answer", "request", r.ID, "error", err)
			}
		}
	}()
	return done, nil
}

// Requests returns a sandbox's requests, and the answers that have no request among them.
func (svc People) Requests(ctx context.Context, a Address) ([]host.Request, error) {
	s, err := svc.gate.open(ctx, policy.List, a)
	if err != nil {
		return nil, err
	}
	inbox, err := svc.inbox(s, "")
	if err != nil {
		return nil, nil //nolint:nilerr // a server that is no sandbox has none
	}
	all, err := inbox.All()
	answers, answersErr := inbox.Answers()
	all = slices.DeleteFunc(all, func(r host.Request) bool { return r.Used })
	for _, answer := range answers {
		if !slices.ContainsFunc(all, answer.IsFor) {
			all = append(all, host.Request{Subject: host.Subject{Kind: answer.Kind, What: answer.What}, Status: answer.Status})
		}
	}
	return all, errors.Join(err, answersErr)
}
