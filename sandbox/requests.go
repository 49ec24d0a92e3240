package sandbox

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/guard"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/keeper"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/network"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/plan"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/request"
)

// Types of package request, which the keeper uses too.
type (
	// Request is something that the user may allow.
	Request = request.Request
	// RequestID names a [Request].
	RequestID = request.ID
	// RequestKind is what sort of thing is asked for.
	RequestKind = request.Kind
	// RequestStatus is where a request stands.
	RequestStatus = request.Status
	// Subject is what a request is for.
	Subject = request.Subject
	// Answer is the user's decision on every request for one thing.
	Answer = request.Answer
)

// The kinds and statuses of a request.
const (
	FileRequest    = request.File
	NetworkRequest = request.Network
	PushRequest    = request.Push
	PathRequest    = request.Path

	Waiting = request.Waiting
	Allowed = request.Allowed
	Denied  = request.Denied
)

// IsRequestID reports whether text has the form of a [RequestID].
func IsRequestID(text string) bool { return request.IsID(text) }

// Requests are one sandbox's requests, and the user's answers.
type Requests struct {
	request.Store
	// Spec is the sandbox's.
	Spec Spec
	// box is nil if the sandbox does not run.
	box *Sandbox
}

// Requests returns the sandbox's requests. They stay usable after [Sandbox.Close].
func (s *Sandbox) Requests() Requests {
	return Requests{request.StoreOf(s.record.Spec), s.record.Spec, s}
}

// FutureRequests returns those of a sandbox that does not run. It takes only permanent answers.
func FutureRequests(want Spec) (Requests, error) {
	want, err := want.Normalize()
	return Requests{Store: request.StoreOf(want), Spec: want}, err
}

// Running reports whether the sandbox runs.
func (q Requests) Running() bool { return q.box != nil && q.box.Running() }

// NetworkSubject returns the subject for an entry as in [Network.Allow].
func (Requests) NetworkSubject(entry string) (Subject, error) {
	entry, err := network.CanonicalEntry(entry)
	return Subject{Kind: request.Network, What: entry}, err
}

// PathSubject returns the subject for PATH or PATH:ro: a guarded file if it is one, and else a mount.
func (q Requests) PathSubject(text string) (Subject, error) {
	m, err := request.ParseMount(text)
	if err != nil {
		return Subject{}, err
	}
	m.Path = paths.Real(m.Path)
	switch rule := q.guardRule(m.Path); {
	case m.ReadOnly, rule.Kind == guard.None:
		return Subject{Kind: request.Path, What: m.String()}, nil
	case paths.IsDir(m.Path):
		return Subject{}, fmt.Errorf("%s holds guarded files, which are allowed one at a time: name the file", m.Path)
	case !guard.MayBeAllowed(rule):
		return Subject{}, fmt.Errorf("%s says where other guarded files are, or is tmux-mcp's own, so it cannot be allowed: change it outside the sandbox", m.Path)
	}
	return Subject{Kind: request.File, What: m.Path}, nil
}

func (q Requests) guardRule(path string) guard.Rule {
	if q.Spec.WritableHooks {
		return guard.Rule{}
	}
	config := plan.GuardConfig(q.Spec)
	config.Roots = q.Spec.WritableRoots()
	if q.box != nil {
		r := q.box.current()
		config.Roots, config.Repos, config.Main = plan.MachineRoots(r.Spec, r.View, r.Repos), r.Repos, r.MainRepo
	}
	if q.Spec.Mode == Overlay && paths.Within(path, q.Spec.Workspace) {
		return guard.Rule{} // it is written freely, and guarded when it is applied
	}
	return guard.New(config).Rule(path)
}

// Has reports whether the sandbox has a subject by its settings, so that there is nothing to allow.
func (q Requests) Has(s Subject) bool {
	switch s.Kind {
	case request.Network:
		inForce := q.Spec.Network
		if q.box != nil {
			inForce = q.box.current().NetworkInForce()
		}
		covers, _ := NetworkCovers(inForce, Network{Isolated: true, Allow: []string{s.What}})
		return covers
	case request.Path:
		m, _ := request.ParseMount(s.What)
		if q.box == nil {
			return false
		}
		r := q.box.current()
		top, _ := r.View.At(m.Path)
		isGranted := slices.ContainsFunc(r.Spec.Granted, func(granted Mount) bool { return granted.Path == top })
		return !isGranted && shows(r.View, m)
	}
	return false
}

func shows(v plan.View, m Mount) bool { return v.Writes(m.Path) || m.ReadOnly && v.Shows(m.Path) }

// Check reports why allowing a subject would have no effect.
func (q Requests) Check(ctx context.Context, s Subject) error {
	if q.box != nil && q.box.record.Protocol != keeper.Protocol {
		return q.box.Stale()
	}
	switch {
	case s.Kind == request.Network && q.Spec.Network.IsNone():
		return errors.New("TMUX_MCP_NETWORK is none, and no request opens such a sandbox: the user has to change that setting")
	case s.Kind == request.File && q.box != nil && !q.box.record.Brokered:
		return errors.New("this sandbox has no broker, so it cannot open one guarded file: the user can make the change, or set TMUX_MCP_WRITABLE_HOOKS=1")
	case s.Kind == request.Path:
		return q.checkMount(ctx, s.What)
	}
	return nil
}

func (q Requests) checkMount(ctx context.Context, text string) error {
	m, err := request.ParseMount(text)
	if err != nil {
		return err
	}
	// The user is shown text, and the sandbox would get m.
	if m.String() != text {
		return fmt.Errorf("%.200q cannot be allowed, since its name ends in a space or a mode", text)
	}
	if q.box == nil {
		_, err = q.Spec.Grant(m)
		return err
	}
	_, err = keeper.Ask(ctx, q.box.dir, q.box.record, keeper.Request{Kind: keeper.CheckMount, Mounts: []Mount{m}})
	if refusal := errors.Unwrap(err); refusal != nil {
		return refusal
	}
	return err
}

// Apply brings the running sandbox in line with the answers on a subject. It reports whether
// that takes a restart, which only a path can.
func (q Requests) Apply(ctx context.Context, s Subject) (needsRestart bool, _ error) {
	if s.Kind != request.Path || !q.Running() {
		return false, nil
	}
	if _, err := keeper.Ask(ctx, q.box.dir, q.box.record, keeper.Request{Kind: keeper.SyncMounts}); err != nil {
		return false, err
	}
	m, _ := request.ParseMount(s.What)
	r := q.box.current()
	isOther := func(other Mount) bool { return other.Path != m.Path }
	wanted, has := slices.DeleteFunc(q.Mounts(r.Spec), isOther), slices.DeleteFunc(slices.Clone(r.Spec.Granted), isOther)
	if len(wanted) > 0 && len(has) == 0 && shows(r.View, wanted[0]) {
		return false, nil // a directory above it has been allowed
	}
	var err error
	if q.box.settingsHeld != nil { // a server, which has the environment that the home is made from
		err = syncHome(ctx, q.box.dir, r)
	}
	return !slices.Equal(wanted, has), err
}

// Answered returns the subjects of the answers that text names. For a path that is both of its modes.
func (q Requests) Answered(text string) (subjects []Subject) {
	names := []string{text}
	if m, err := request.ParseMount(text); err == nil && !m.ReadOnly {
		for _, path := range []string{filepath.Clean(m.Path), paths.Real(m.Path)} {
			names = append(names, path, Mount{Path: path, ReadOnly: true}.String())
		}
	}
	answers, _ := q.Answers() // the error shows when one is stored
	for _, a := range answers {
		if slices.Contains(names, a.What) {
			subjects = append(subjects, Subject{Kind: a.Kind, What: a.What})
		}
	}
	return subjects
}

// revoked returns a [*StaleError] if the sandbox still has a path that the user has taken back.
func revoked(s *Sandbox) error {
	if len(s.record.Spec.Granted) == 0 {
		return nil // one that was added since can also be removed
	}
	allowed := request.StoreOf(s.record.Spec).Granted(request.Path)
	for _, m := range s.current().Spec.Granted {
		if !slices.ContainsFunc(allowed, func(text string) bool { return text == m.Path || text == m.String() }) {
			return &StaleError{Name: s.Name(), Why: "the user has taken back " + m.Path}
		}
	}
	return nil
}
