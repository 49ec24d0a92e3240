package host

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/singleflight"

	"github.com/tmux-mcp/tmux-mcp/internal/appliance"
	"github.com/tmux-mcp/tmux-mcp/internal/config"
	"github.com/tmux-mcp/tmux-mcp/sandbox"
	"github.com/tmux-mcp/tmux-mcp/spawn"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

var errClosed = errors.New("tmux-mcp is shutting down")

type closer interface{ Close() }

// Connect makes the caller's state for a host that has just been opened. If that
// replaces one that has ended, note is that of [Host.Ended].
type Connect[S closer] func(ctx context.Context, h Host, note string) S

// Registry keeps the open hosts, each with the caller's state S for it. It opens a
// host once however many ask, and again when it has ended. Its methods take resolved addresses.
type Registry[S closer] struct {
	opener
	connect Connect[S]

	// life is cancelled by Close, which then waits for the workers.
	life    context.Context
	end     context.CancelFunc
	workers sync.WaitGroup
	opening singleflight.Group

	mu    sync.Mutex
	hosts map[Address]*opened[S]
	// pending has the addresses that are being opened.
	pending map[Address]bool
	// notes has, for each address whose host has ended, the note of [Host.Ended].
	notes map[Address]string
}

type opened[S closer] struct {
	host  Host
	state S
}

func (o *opened[S]) close() {
	o.state.Close()
	o.host.Close()
}

// NewRegistry returns an empty registry. It fails if tmux is needed here and cannot be used.
func NewRegistry[S closer](ctx context.Context, opts Options, connect Connect[S]) (*Registry[S], error) {
	if opts.Settings.SSH == "" {
		if _, err := tmuxsvc.CheckProgram(ctx, spawn.Local{}, appliance.RealTmux(opts.Settings.Tmux)); err != nil {
			return nil, err
		}
	}
	o := opener{newResolver(&opts), unconfined{&opts}}
	if opts.Settings.Sandboxed() {
		o.backend = confined{&opts, o.defaultName}
	}
	return newRegistry(o, connect), nil
}

func newRegistry[S closer](o opener, connect Connect[S]) *Registry[S] {
	r := &Registry[S]{opener: o, connect: connect, hosts: map[Address]*opened[S]{}, pending: map[Address]bool{}, notes: map[Address]string{}}
	r.life, r.end = context.WithCancel(context.Background())
	return r
}

// Open returns the state of a host, which it opens or starts if need be.
func (r *Registry[S]) Open(ctx context.Context, a Address) (S, error) {
	state, _, err := r.get(ctx, a, r.open)
	return state, err
}

// OpenAsRecorded is Open for a person: a running sandbox is taken whatever its settings.
func (r *Registry[S]) OpenAsRecorded(ctx context.Context, a Address) (S, error) {
	state, _, err := r.get(ctx, a, r.openAsRecorded)
	return state, err
}

// Create starts a sandbox that does not exist yet.
func (r *Registry[S]) Create(ctx context.Context, a Address, asked Confinement) (S, error) {
	state, created, err := r.get(ctx, a, func(ctx context.Context, a Address) (Host, error) {
		if r.startsOnFirstUse(a) || r.backend.exists(ctx, a) {
			return nil, nameTakenError(a)
		}
		return r.backend.start(ctx, a, asked)
	})
	if err == nil && !created {
		err = nameTakenError(a)
	}
	return state, err
}

type openFunc func(context.Context, Address) (Host, error)

// get also reports whether it was this call that opened the host.
func (r *Registry[S]) get(ctx context.Context, a Address, open openFunc) (none S, _ bool, _ error) {
	for r.life.Err() == nil {
		if current := r.running(a); current != nil {
			return current.state, false, nil
		}
		ours := false
		result := r.opening.DoChan(a.String(), func() (any, error) {
			ours = true
			return r.add(a, open)
		})
		select {
		case <-ctx.Done():
			return none, false, context.Cause(ctx)
		case done := <-result:
			// Retry if the shared result is another caller's "exists" or "not found": it may not apply to this call.
			unrelated := !ours && (errors.Is(done.Err, tmuxsvc.ErrExists) || errors.Is(done.Err, sandbox.ErrNotFound))
			if done.Err != nil && !unrelated {
				return none, false, done.Err
			}
			if added, _ := done.Val.(*opened[S]); added != nil {
				return added.state, ours, nil
			}
		}
	}
	return none, false, errClosed
}

// running returns an open host, or nil. It closes one that has ended.
func (r *Registry[S]) running(a Address) *opened[S] {
	r.mu.Lock()
	current := r.hosts[a]
	r.mu.Unlock()
	if current == nil {
		return nil
	}
	note, ended := current.host.Ended()
	if !ended {
		return current
	}
	r.mu.Lock()
	first := r.hosts[a] == current
	if first {
		delete(r.hosts, a)
		r.notes[a] = note
	}
	r.mu.Unlock()
	if first {
		current.close()
	}
	return nil
}

// add opens a host. It returns nil if that has been done meanwhile, or the registry is closed.
func (r *Registry[S]) add(a Address, open openFunc) (added *opened[S], _ error) {
	r.mu.Lock()
	if r.hosts[a] != nil || r.life.Err() != nil {
		r.mu.Unlock()
		return nil, nil
	}
	note := r.notes[a]
	delete(r.notes, a)
	r.pending[a] = true
	r.mu.Unlock()

	// Others may be waiting too, so no one caller's context limits it.
	h, err := open(r.life, a)
	if err == nil {
		added = &opened[S]{h, r.connect(r.life, h, note)}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.pending, a)
	if err == nil {
		r.hosts[a] = added
	}
	return added, err
}

// remove closes a host, after waiting for it if it is being opened.
func (r *Registry[S]) remove(a Address) {
	_, _, _ = r.opening.Do(a.String(), func() (any, error) { return nil, nil })
	r.mu.Lock()
	current := r.hosts[a]
	delete(r.hosts, a)
	delete(r.notes, a)
	r.mu.Unlock()
	if current != nil {
		current.close()
	}
}

// Addresses returns the hosts that are open or being opened, in order.
func (r *Registry[S]) Addresses() []Address {
	r.mu.Lock()
	defer r.mu.Unlock()
	all := slices.AppendSeq(slices.Collect(maps.Keys(r.hosts)), maps.Keys(r.pending))
	slices.SortFunc(all, func(a, b Address) int { return strings.Compare(a.String(), b.String()) })
	return all
}

// Remote returns those of [Registry.Addresses] that are on other machines.
func (r *Registry[S]) Remote() []Address {
	return slices.DeleteFunc(r.Addresses(), func(a Address) bool { return a.host == "" })
}

// Entry is a server that a call may name.
type Entry struct {
	Address Address
	Tier    sandbox.Tier
	Default bool
}

// List returns the default server, then this workspace's sandboxes, the sockets
// that answer, and the hosts in use, as far as the policy allows them.
func (r *Registry[S]) List(ctx context.Context) ([]Entry, error) {
	first := Entry{r.Resolve(ctx, Address{}), config.Off, true}
	if first.Address.sandbox != "" {
		if _, err := r.Open(ctx, first.Address); err != nil {
			return nil, err
		}
	}
	found := r.backend.list(ctx)
	for _, socket := range r.opts.Settings.Rules.AllowedSockets {
		if isListening(ctx, socket) {
			found = append(found, Entry{Address: Address{socket: socket}, Tier: config.Off})
		}
	}
	for _, a := range r.Remote() {
		found = append(found, Entry{Address: a, Tier: config.Off})
	}
	entries := []Entry{first}
	for _, entry := range found {
		if i := slices.IndexFunc(entries, func(e Entry) bool { return e.Address == entry.Address }); i >= 0 {
			entries[i].Tier = entry.Tier
		} else {
			entries = append(entries, entry)
		}
	}
	return slices.DeleteFunc(entries, func(e Entry) bool { return r.Allow(ctx, e.Address, false) != nil }), nil
}

// Stop ends a sandbox and everything in it. It never drops an overlay's changes.
func (r *Registry[S]) Stop(ctx context.Context, a Address) error {
	err := r.backend.stop(ctx, a)
	if err != nil && !errors.Is(err, sandbox.ErrNotFound) {
		return err
	}
	r.remove(a)
	return nil
}

// Close closes every host. Sandboxes and their commands run on.
func (r *Registry[S]) Close() {
	r.end()
	r.workers.Wait()
	for _, a := range r.Addresses() {
		r.remove(a)
	}
}
