package keeper

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker/recorder"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/cgroup"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/confine"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/gitauth"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/network"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/plan"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/request"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spawner"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/state"
)

type keeper struct {
	dir    state.Dir
	record state.Record
	// control is never closed: the sandbox counts as alive until we are gone.
	control os.FileInfo

	// requests is where any part of the keeper records a refusal, and learns what the user has allowed.
	requests request.Gate

	plan     *plan.Plan
	lifeline *spawner.Lifeline
	git      *gitWatcher
	secrets  secrets
	// versions is nil unless the broker guards files.
	versions *versionWatcher
	// journal is nil unless the broker records changes.
	journal *recorder.Server
	// policy and stopNetwork are nil until a tier is tried.
	policy      *network.Policy
	stopNetwork context.CancelFunc
	// stopServices is nil until a tier has a plan.
	stopServices context.CancelFunc
	// gitAuth is nil if TMUX_MCP_GIT is off.
	gitAuth *gitauth.Service
	// endUnwatched is nil unless the sandbox can change git's settings with no report.
	endUnwatched func() error
	// split is nil unless there is a memory limit. server is the pid that is outside that limit.
	split  *cgroup.Split
	server int
}

// Main is the keeper process. It returns when the sandbox has ended.
func Main(dir state.Dir) (err error) {
	unix.CloseOnExec(controlFD)
	launcher := spawner.Inherited(launcherFD, "launcher")
	k := &keeper{dir: dir}
	if k.control, err = os.Stat("/proc/self/fd/" + strconv.Itoa(controlFD)); err != nil {
		return err
	}
	if err := errors.Join(closeInherited(), spawner.BecomeReaper(ProcessName)); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), unix.SIGTERM, unix.SIGINT, unix.SIGHUP)
	defer stop()
	go func() {
		_, _ = unix.Read(controlFD, make([]byte, 1))
		stop()
	}()

	var message startMessage
	if err := json.NewDecoder(launcher).Decode(&message); err != nil {
		return err
	}
	defer k.end()
	calls, err := k.start(ctx, message)
	if err != nil {
		return json.NewEncoder(launcher).Encode(StartError{err.Error(), k.record.Skipped})
	}
	// The launcher may be gone by now; the sandbox is then there to adopt.
	_ = json.NewEncoder(launcher).Encode(StartError{})
	_ = launcher.Close()

	if k.record.ContainerLimits.Pids > 0 {
		confine.ReserveThreads(4)
	}
	spawner.ShrinkSoon()
	err = k.run(ctx, calls)
	if err != nil && k.ownsDir() {
		k.record.Failure = err.Error()
		logError(k.dir.Write(k.record))
	}
	return err
}

// closeInherited closes what our parent let us inherit without meaning to. In a
// sandbox such a descriptor would be a way out.
func closeInherited() error {
	entries, err := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
		if err == nil && fd > 2 && flags&unix.FD_CLOEXEC == 0 {
			_ = unix.Close(fd)
		}
	}
	return err
}

// run is the only goroutine that changes the keeper's state.
func (k *keeper) run(ctx context.Context, calls <-chan call) error {
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	for {
		var err error
		select {
		case <-ctx.Done():
			return nil
		case <-k.lifeline.Ended:
			return errors.New("its first process, which runs the broker, was killed or crashed")
		case c := <-calls:
			c.reply <- k.answer(c.Request)
		case path := <-k.git.changes:
			err = k.git.update(path)
		case <-tick.C:
			if !k.ownsDir() {
				return errors.New("the state directory was moved or removed")
			}
			k.placeProcesses(false)
			k.versions.poll()
			k.recoverUndo()
			err = k.git.poll()
		}
		if err != nil {
			return err
		}
	}
}

// ownsDir reports whether our directory is still where it was. If not, nobody can find us to stop us.
func (k *keeper) ownsDir() bool {
	there, err := os.Stat(k.dir.Control())
	return err == nil && os.SameFile(there, k.control)
}

// end kills everything below the keeper, and releases what that used.
func (k *keeper) end() {
	k.sealJournal()
	spawner.EndDescendants()
	if k.lifeline != nil {
		k.lifeline.Close()
	}
	k.stopJournal()
	if k.stopNetwork != nil {
		k.stopNetwork()
	}
	if k.stopServices != nil {
		k.stopServices()
	}
	if k.endUnwatched != nil {
		logError(k.endUnwatched())
	}
	release := k.record.ReleaseOutside
	if k.ownsDir() { // or it may be another sandbox's by now
		release = func() error { return k.dir.Release(k.record) }
	}
	logError(release())
	k.record.Cgroups, k.record.TempSocketDir = nil, ""
}

func logError(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
}
