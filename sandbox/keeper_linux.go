package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// keeper is the part of a sandbox that stays outside it.
type keeper struct {
	place  place
	record record
	env    environment
	// lifeline joins it to the spawner: when either ends, so does the other.
	lifeline *net.UnixConn
	// proxy listens in the sandbox's network, where domains are allowed.
	proxy   net.Listener
	logging sync.Mutex
}

func runKeeper(p place) error {
	// Never closed: the sandbox counts as alive until we are gone.
	const controlFD, reportFD = 3, 4
	unix.CloseOnExec(controlFD)
	report := inherited(reportFD, "report")
	if err := closeStrays(); err != nil {
		return err
	}
	setName("sandbox-keeper")
	ctx, stop := signal.NotifyContext(context.Background(), unix.SIGTERM, unix.SIGINT, unix.SIGHUP)
	defer stop()

	k := &keeper{place: p}
	err := k.start(ctx)
	defer k.end()
	if err != nil {
		return send(report, startReport{Error: err.Error(), Passed: k.record.Passed})
	}
	// Whoever asked may be gone by now; the sandbox is then there to adopt.
	_ = send(report, startReport{})
	_ = report.Close()

	if k.proxy != nil {
		go k.serveProxy(ctx)
	}
	go func() {
		_, _ = unix.Read(controlFD, make([]byte, 1))
		stop()
	}()
	go func() {
		_, _ = io.Copy(io.Discard, k.lifeline)
		stop()
	}()
	k.record.outlastProcessLimit(4)
	shrinkSoon()
	<-ctx.Done()
	return nil
}

// shrinkSoon returns the start's garbage to the system, once the first command
// no longer needs the CPU.
func shrinkSoon() { time.AfterFunc(250*time.Millisecond, debug.FreeOSMemory) }

func (k *keeper) start(ctx context.Context) (err error) {
	if k.record, err = k.place.read(); err != nil {
		return err
	}
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("become the sandbox's reaper: %w", err)
	}
	spec := k.record.Spec
	if err := checkAllowList(spec.Network); err != nil {
		return err
	}
	k.env = baseEnvironment()
	// We run git, and the cgroup library may run busctl, unconfined.
	trusted := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), spec.controls)
	if err := os.Setenv("PATH", strings.Join(trusted, ":")); err != nil {
		return err
	}
	homeReady := make(chan error, 1)
	go func() { homeReady <- furnishHome(ctx, k.place.home(), spec.Workspace) }()

	for _, tier := range candidates(spec) {
		err := k.try(ctx, tier)
		if err == nil {
			return errors.Join(<-homeReady, k.place.write(k.record))
		}
		k.end()
		// Only the machine's refusal leads on to a weaker tier. Any other failure
		// might have been arranged from inside an earlier sandbox.
		refusal, ok := errors.AsType[*unavailable](err)
		if !ok {
			<-homeReady
			k.record.Passed = nil
			return fmt.Errorf("start the %s sandbox: %w", tier, err)
		}
		k.record.Passed = append(k.record.Passed, Availability{Tier: tier, Problem: refusal.problem, Fix: refusal.fix})
	}
	<-homeReady
	return noTier(spec, k.record.Passed)
}

func candidates(spec Spec) []Tier {
	switch {
	case spec.Tier != Auto:
		return []Tier{spec.Tier}
	case spec.InImage:
		return []Tier{Namespaces, Landlock, Container}
	}
	return []Tier{Namespaces, Landlock}
}

// unavailable says that a tier cannot be had here, with these settings.
type unavailable struct{ problem, fix string }

func (u *unavailable) Error() string { return u.problem }

func noTier(spec Spec, passed []Availability) error {
	var text strings.Builder
	text.WriteString("no sandbox can start.")
	for _, a := range passed {
		fmt.Fprintf(&text, "\nThe %s tier is unavailable: %s. Fix: %s.", a.Tier, a.Problem, a.Fix)
	}
	if spec.Tier == Auto && !spec.InImage {
		text.WriteString("\nOr run tmux-mcp in Docker, or set TMUX_MCP_SANDBOX=off to run commands unconfined.")
	}
	return errors.New(text.String())
}

// try starts the spawner in one tier and fills in the record.
func (k *keeper) try(ctx context.Context, tier Tier) error {
	if err := checkTier(k.record.Spec, tier); err != nil {
		return err
	}
	if err := k.makeDirs(tier); err != nil {
		return err
	}
	plan, err := newPlan(ctx, k.place, k.record, tier, k.env)
	if err != nil {
		return err
	}
	group, err := newCgroup(k.record.Spec.Limits, cgroupPrefix+k.record.ID, tier)
	if err != nil {
		return err
	}
	// Recorded now, so that a crash from here on leaves nothing untraced.
	k.record.Cgroups = group.paths
	if err := k.place.write(k.record); err != nil {
		return err
	}
	files, err := k.connect()
	if err != nil {
		return err
	}
	var pid int
	if tier == Namespaces {
		pid, err = startInNamespaces(plan, group, files)
	} else {
		hideMemory()
		pid, err = startInPlace(plan, group, files)
	}
	closeFiles(files)
	k.record.Cgroups = group.paths
	if err == nil {
		err = k.greet(ctx, plan.spawnerConfig())
	}
	if err != nil {
		if tier == Namespaces {
			return blameNamespaces(plan, err)
		}
		return err
	}

	r := &k.record
	r.Tier, r.SpawnerPID, r.Programs, r.Visible = tier, pid, plan.programs, plan.view.visible()
	r.Limits, r.LimitsBy, r.ContainerLimits = group.limits, group.by, limitsOf(containerCgroups())
	limits, _ := r.inForce()
	r.Gaps = plan.gaps(limits)
	return nil
}

func (k *keeper) makeDirs(tier Tier) error {
	p, r := k.place, &k.record
	for _, dir := range []string{p.home(), p.shared(), p.tmp(), p.sockets(), p.support("bin"), p.instance(r.ID)} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
	}
	const maxSocketDir = 79
	r.SocketDir = p.sockets()
	switch {
	case tier == Namespaces:
		r.SocketDir = insideSockets
	case len(r.SocketDir) > maxSocketDir:
		var err error
		if r.Borrowed, err = os.MkdirTemp("/tmp", "tmux-mcp-"); err != nil {
			return fmt.Errorf("the state directory's path is too long for sockets; set a shorter TMUX_MCP_STATE_DIR: %w", err)
		}
		r.SocketDir = r.Borrowed
	}
	return nil
}

// connect makes the spawner's two descriptors: its end of the lifeline, and the
// socket on which it takes requests.
func (k *keeper) connect() ([]*os.File, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	theirs := os.NewFile(uintptr(pair[1]), "lifeline")
	if k.lifeline, err = unixConn(os.NewFile(uintptr(pair[0]), "lifeline")); err != nil {
		return nil, err
	}
	listener, err := withShortPath(k.place.spawnSocket(), func(path string) (*net.UnixListener, error) {
		return net.ListenUnix("unix", &net.UnixAddr{Name: path})
	})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false)
	defer listener.Close()
	requests, err := listener.File()
	return []*os.File{theirs, requests}, err
}

// greet configures the spawner and waits until it is ready.
func (k *keeper) greet(ctx context.Context, config spawnerConfig) error {
	lifeline := k.lifeline
	defer context.AfterFunc(ctx, func() { _ = lifeline.Close() })()
	var reply spawnReply
	var files []*os.File
	err := send(lifeline, config)
	if err == nil {
		_, files, err = receiveFiles(lifeline)
		defer closeFiles(files)
	}
	if err == nil {
		err = json.NewDecoder(lifeline).Decode(&reply)
	}
	switch {
	case err != nil:
		said, _ := os.ReadFile(k.place.log())
		return fmt.Errorf("its first process ended early (%w): %.500s", err, strings.TrimSpace(string(said)))
	case reply.Error != "":
		return errors.New(reply.Error)
	case len(files) > 0:
		k.proxy, err = net.FileListener(files[0])
	}
	return err
}

// end kills everything below the keeper, and releases what that used.
func (k *keeper) end() {
	endDescendants()
	if k.lifeline != nil {
		_ = k.lifeline.Close()
	}
	if err := k.place.release(k.record); err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
	k.record.Cgroups, k.record.Borrowed = nil, ""
}

// endDescendants kills a reaper's children until it has none: the children of
// each become its own. Their pids cannot be reused before it has waited.
func endDescendants() {
	self := os.Getpid()
	for {
		pid, err := unix.Wait4(-1, nil, unix.WNOHANG|unix.WALL, nil)
		if errors.Is(err, unix.ECHILD) {
			return
		}
		if pid > 0 {
			continue
		}
		for _, p := range processTable() {
			if p.parent == self {
				_ = unix.Kill(p.pid, unix.SIGKILL)
			}
		}
		time.Sleep(time.Millisecond)
	}
}

// unixConn turns a socket's file into a connection, and closes the file.
func unixConn(f *os.File) (*net.UnixConn, error) {
	defer f.Close()
	conn, err := net.FileConn(f)
	if err != nil {
		return nil, err
	}
	return conn.(*net.UnixConn), nil
}

func receiveFiles(conn *net.UnixConn) (tag byte, files []*os.File, err error) {
	const maxFiles = 3
	data, control := make([]byte, 1), make([]byte, unix.CmsgSpace(maxFiles*4))
	_, n, _, _, err := conn.ReadMsgUnix(data, control)
	if err != nil {
		return 0, nil, err
	}
	messages, err := unix.ParseSocketControlMessage(control[:n])
	for _, message := range messages {
		fds, _ := unix.ParseUnixRights(&message)
		for _, fd := range fds {
			files = append(files, os.NewFile(uintptr(fd), "received"))
		}
	}
	return data[0], files, err
}

func closeFiles(files []*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}
