package lifecycle

import "time"

const (
	// A shell that is between reading a command and starting it may miss Ctrl-C. So
	// delay it by interruptDelay, and retry if the command is under retryWindow old.
	interruptDelay = 50 * time.Millisecond
	retryWindow    = 2 * time.Second
	// stepTimeout is how long each step is given to end the command, and lastStepTimeout the last.
	stepTimeout     = 500 * time.Millisecond
	lastStepTimeout = 2 * time.Second
)

// Cancel is the progress of a request to cancel: some steps that may press Ctrl-C
// and then, with Force, signals.
type Cancel struct {
	Requested, Force bool
	// Retry says that the command is new and silent, so that its shell may miss Ctrl-C.
	Retry bool
	Steps int
	// Pressed says that Ctrl-C has been pressed, last at process group Leader.
	Pressed bool
	Leader  int
}

// Job describes the foreground of a command that is being cancelled.
type Job struct {
	// Leader is its process group, or 0 if that cannot be seen.
	Leader int
	// Asking says that it waits for an answer.
	Asking bool
	// Printed says that the command has printed more than "^C", and Over that it has
	// ended, so that this job belongs to one of the user's hooks.
	Printed, Over bool
	// Trapped says that the command traps SIGINT, so that this job may be its clean-up.
	Trapped bool
}

func requestCancel(phase Phase, e Event) (Cancel, []Action) {
	c := Cancel{Requested: true, Force: e.Force, Retry: e.Age < retryWindow}
	if phase == Sent {
		return c, []Action{timer(retryWindow)} // [Began] shortens it
	}
	return c, c.schedule(e.QuietFor)
}

// schedule times the first step, for a command that has begun.
func (c Cancel) schedule(quietFor time.Duration) []Action {
	if !c.Requested || c.Steps > 0 {
		return nil
	}
	return []Action{timer(max(interruptDelay-quietFor, 0))}
}

func (c Cancel) next(job Job) (Cancel, []Action) {
	if c.Steps == 0 {
		c.Retry = c.Retry && !job.Printed
	}
	steps := []ActionKind{Interrupt, Interrupt, Interrupt}
	if c.Force {
		// The shell would go on to the next part of a list, so in the end it is killed too.
		steps = append(steps, Terminate, Kill, KillShell)
	} else if c.Retry {
		steps = append(steps, steps...)
	}
	if c.Steps >= len(steps) {
		return c, do(CancelDone)
	}
	kind, wait := steps[c.Steps], timer(stepTimeout)
	c.Steps++
	if c.Steps == len(steps) {
		wait = timer(lastStepTimeout)
	}
	switch {
	case kind != Interrupt:
	case c.shouldPress(job):
		c.Pressed, c.Leader = true, job.Leader
	case c.Force:
		return c.next(job)
	default:
		return c, []Action{wait}
	}
	return c, []Action{{Kind: kind}, wait}
}

// shouldPress decides on Ctrl-C. To many programs a second one means "do not clean
// up", so it is pressed again only where a shell may have missed it: before the
// first job, or between two. With Force every new job gets it, since a signal is worse.
func (c Cancel) shouldPress(job Job) bool {
	newJob := job.Leader != c.Leader
	switch {
	case !c.Pressed:
		return true
	case job.Over:
		return false
	case c.Force && newJob, c.Retry && !job.Printed:
		return true
	}
	return newJob && !job.Asking && !job.Trapped
}

func timer(delay time.Duration) Action { return Action{Kind: SetCancelTimer, Delay: delay} }
