package host

import (
	"context"
	"errors"
	"time"

	"github.com/tmux-mcp/tmux-mcp/sandbox"
)

// Admit implements [Host]. A sandbox is restarted if it is [sandbox.Sandbox.Stale].
func (h *Sandboxed) Admit(ctx context.Context, work Work) error {
	if err := h.installation.await(ctx, work.Progress); err != nil {
		return err
	}
	err := h.box.Stale()
	stale, restartable := errors.AsType[*sandbox.StaleError](err)
	if !restartable {
		return err
	}
	h.restarting.Lock()
	defer h.restarting.Unlock()
	typesIntoOld := work.InputOnly && stale.EarlierRelease
	optional := work.Optional || typesIntoOld
	grace := time.Second // a shell may still be drawing its prompt
	if optional {
		grace = 0
	}
	idle := !work.Busy() && h.awaitIdle(grace)
	switch {
	case !h.box.Running(): // another call or process is restarting it, or it has been stopped
		return ErrEnded
	case !idle && optional:
		return nil
	case !idle:
		return stale
	}
	// Once begun it must finish, or a named sandbox would be gone.
	box, err := h.box.Restart(context.WithoutCancel(ctx), h.spec, false)
	if err != nil {
		return err
	}
	h.restartCause = stale.Why
	_ = box.Close()
	return ErrEnded
}

// Outdated reports whether a host lacks our settings until [Host.Admit] has restarted it.
func Outdated(h Host) bool {
	sandboxed, ok := h.(*Sandboxed)
	return ok && sandboxed.box.Outdated()
}

func (h *Sandboxed) awaitIdle(grace time.Duration) bool {
	deadline := time.Now().Add(grace)
	for !h.box.Idle() {
		if !h.box.Running() || time.Now().After(deadline) {
			return false
		}
		time.Sleep(20 * time.Millisecond)
	}
	return true
}

// Ended implements [Host].
func (h *Sandboxed) Ended() (note string, ended bool) {
	if h.box.Running() {
		return "", false
	}
	h.restarting.Lock()
	defer h.restarting.Unlock()
	note = "The sandbox was stopped or restarted since the last call."
	if failure := failureNote(h.box); failure != nil {
		note = failure[0]
	}
	if h.restartCause != "" {
		note = "The sandbox and its shell were restarted, because " + h.restartCause + "."
	}
	return note + " Its panes, shell variables and buffers are gone.", true
}

// failureNote says why a sandbox ended by itself, if it did.
func failureNote(box *sandbox.Sandbox) []string {
	failure := box.Failure()
	if failure == "" {
		return nil
	}
	return []string{"The sandbox ended with all its processes, because " + failure + "."}
}
