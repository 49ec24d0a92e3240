package tracking

import (
	"context"
	"errors"
	"os"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/ttyprobe"
	"github.com/tmux-mcp/tmux-mcp/spawn"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

const (
	// cancelLimit is how long an interrupted command is waited for.
	cancelLimit = 2 * time.Second
	// escalateAfter is how long each step of a forced cancel is given.
	escalateAfter = 500 * time.Millisecond
	// A shell that is between reading a command and starting it may miss an
	// interrupt. So none is sent before youngest, and until young it is repeated.
	youngest = 50 * time.Millisecond
	young    = 2 * time.Second
)

// Cancel removes a queued command, or interrupts a running one and waits a
// moment for it to end. With force it goes on to SIGTERM and SIGKILL.
func (s *Server) Cancel(ctx context.Context, id ID, force bool) (Command, error) {
	j, rec, err := s.follow(ctx, id)
	if err == nil && rec.Untracked && !rec.Status.Final() {
		return s.cancelUntracked(ctx, rec)
	} else if j == nil {
		return rec.Command, err
	}
	if rec, err = s.askToCancel(j); err != nil || rec.Status.Final() {
		return rec.Command, err
	}
	p := j.pane
	repeat := time.Since(rec.Started) < young
	v, _ := p.await(ctx, id, young, func(v *view) bool { return v.span.start != 0 || v.span.end != 0 || v.oldest > rec.SentAt })
	cmd, err := s.Wait(ctx, id, WaitOptions{Timeout: youngest - v.quietFor()})

	insist, presses := repeat && !s.tracker.hasPrinted(id), 3
	if insist && !force {
		presses = 6
	}
	steps := slices.Repeat([]func() error{p.interrupter(ctx, &rec, insist, force)}, presses)
	limit := escalateAfter
	if force {
		// The shell goes on to the next part of a list, so in the end it goes too.
		steps = append(steps, p.signal(ctx, "TERM", 0), p.signal(ctx, "KILL", 0), p.signal(ctx, "KILL", p.look("").shell.ownPID()))
	}
	for i, step := range steps {
		if err != nil || cmd.Status.Final() {
			break
		}
		// Once the command is over, the pane may be running the next one.
		if p.look(id).span.outcome == unfinished {
			if err := step(); err != nil && !errors.Is(err, errSpared) {
				return cmd, err
			} else if err != nil && force {
				continue
			}
		}
		if i == len(steps)-1 {
			limit = cancelLimit
		}
		cmd, err = s.Wait(ctx, id, WaitOptions{Timeout: limit})
	}
	return cmd, err
}

var errSpared = errors.New("the job has had its interrupt")

// trapsInterrupt matches a command whose later jobs may be its clean-up.
var trapsInterrupt = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?is)\btrap\s.*\s((SIG)?INT|2)(\s|;|$)`)
})

// interrupter returns a step that presses Ctrl-C. To many programs a second one
// means "do not clean up", so it is pressed again only where a shell may have
// missed it: between two jobs or, with insist, before the first. With force every
// new job gets it, because what comes next is worse.
func (p *pane) interrupter(ctx context.Context, rec *record, insist, force bool) func() error {
	const nobody = -1
	last := nobody
	return func() error {
		fg, _ := p.foreground()
		v := p.look(rec.ID)
		switch {
		case last == nobody:
		case v.span.limit != 0:
			return errSpared // the command is over, and the shell's own hooks may be running
		case force && fg.Leader != last:
		case v.shell.family == fish && fg.Leader == v.shell.pid && fg.Leader != last:
			return errSpared // fish runs the user's hooks before ours
		case insist && !p.server.tracker.hasPrinted(rec.ID):
		case fg.Leader == last, fg.Input == ttyprobe.Reading, trapsInterrupt().MatchString(rec.Text):
			return errSpared
		}
		last = fg.Leader
		return p.input(ctx, interrupt)
	}
}

// askToCancel ends a queued command, and marks a running one.
func (s *Server) askToCancel(j *job) (record, error) {
	queue, err := s.lockQueue(j.pane.key)
	if err != nil {
		return record{}, err
	}
	defer queue.Close()
	if j.reload().Status != Queued {
		rec, _ := j.update(record{CancelAsked: true})
		return rec, nil
	}
	s.conclude(j, record{Command: Command{Status: Cancelled}})
	j.cancel()
	rec, _ := j.current()
	return rec, nil
}

func (s *Server) cancelUntracked(ctx context.Context, rec record) (Command, error) {
	tmux, end := s.tmux.Pinned(), lost(paneClosed)
	info, err := tmux.Resolve(ctx, rec.Pane.Target())
	if err == nil && rec.Occupant.isIn(info) {
		end, err = record{Command: Command{Status: Cancelled}}, tmux.Deliver(ctx, rec.Pane, interrupt)
	}
	if err != nil && !errors.Is(err, tmuxsvc.ErrNotFound) && !errors.Is(err, tmuxsvc.ErrNoServer) {
		return rec.Command, err
	}
	j := newJob(ctx, rec, nil)
	if j.file, err = openFile(s.tracker.store.recordPath(rec.ID), os.O_RDWR|os.O_APPEND); err != nil {
		return rec.Command, err
	}
	s.conclude(j, end)
	j.release()
	return j.rec.Command, nil
}

// ownPID is the shell's process if launch.sh would replace it, and otherwise 0.
func (sh shell) ownPID() int {
	if sh.launched {
		return sh.pid
	}
	return 0
}

// signalScript signals the foreground of the terminal of process $2, and process
// $3 unless that is 0. It spares the pane's own process, and a shell that we
// could not bring back ($4). It runs where the pane does, so that a sandbox
// cannot turn it on anything outside.
const signalScript = `
group=$(sed 's/.*) //' "/proc/$2/stat" 2>/dev/null | cut -d' ' -f6)
[ -n "$group" ] || group=$(ps -o tpgid= -p "$2")
group=$((${group:-0}))
[ "$3" -eq 0 ] || kill -s "$1" "$3"
[ "$group" -le 1 ] || [ "$group" -eq "$2" ] || [ "$group" -eq "$4" ] || kill -s "$1" -- "-$group" || kill -s "$1" "-$group"
exit 0`

// signal returns a step that signals the pane's foreground, and also.
func (p *pane) signal(ctx context.Context, name string, also int) func() error {
	return func() error {
		if p.site.apart {
			const quit = "\x1c" // its processes are out of our reach
			return p.input(ctx, quit)
		}
		argv := []string{"/bin/sh", "-c", signalScript, "sh", name}
		for _, pid := range []int{p.known().PID, also, p.look("").shell.pid} {
			argv = append(argv, strconv.Itoa(pid))
		}
		return spawn.Run(ctx, p.site.starter, argv, nil, nil)
	}
}
