package spawner

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/accept"
	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/confine"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
	"github.com/tmux-mcp/tmux-mcp/spawn"
)

// spawner starts the sandbox's processes and reaps their orphans.
type spawner struct {
	env  spec.Env
	dir  string
	null *os.File
	// forks are run by the one thread that is fully confined.
	forks chan func()
	// broker is nil where the kernel gives none.
	broker *broker.Broker

	// mu is held from a fork until its child is in running, and from a wait
	// until its child is out, so a pid in running is never anybody else's.
	mu      sync.Mutex
	running map[int]chan<- int
}

// Main is the spawner process. It returns when the keeper has ended.
func Main() error {
	if err := BecomeReaper(ProcessName); err != nil {
		return err
	}
	confine.HideMemory()
	// Caught and dropped, not ignored, which children would inherit.
	signal.Notify(make(chan os.Signal, 1))
	exits := make(chan os.Signal, 1)
	signal.Notify(exits, unix.SIGCHLD)

	lifeline, err := unixConn(Inherited(3, "lifeline"))
	if err != nil {
		return err
	}
	socket := Inherited(4, "requests")
	requests, err := net.FileListener(socket)
	if err := errors.Join(err, socket.Close()); err != nil {
		return err
	}
	var config Config
	input := &fileReader{conn: lifeline}
	messages := json.NewDecoder(input)
	if err := messages.Decode(&config); err != nil {
		return err
	}
	s := &spawner{env: spec.Env{}.Set(config.Env...), dir: config.Dir, forks: make(chan func()), running: map[int]chan<- int{}}
	queries, err := unixConn(Inherited(5, "queries"))
	if err != nil {
		return err
	}
	if config.Broker != nil {
		s.broker = broker.New(*config.Broker, queries, Inherited(6, "lock"), Inherited(7, "journal"))
	}
	err = s.setUp(config.Mounts)
	if err := errors.Join(err, send(lifeline, replyOf(err))); err != nil {
		return err
	}

	go s.accept(requests.(*net.UnixListener))
	go func() {
		for range exits {
			s.reap()
		}
	}()
	ShrinkSoon()
	for u := (update{}); messages.Decode(&u) == nil; u = (update{}) {
		_ = send(lifeline, replyOf(s.apply(u, config.Mounts, input.take())))
	}
	// The keeper was killed. A pid namespace empties by itself when we exit.
	if config.Mounts == nil {
		s.mu.Lock()
		EndDescendants()
	}
	return nil
}

// ShrinkSoon returns memory used during start-up to the system, after a delay that keeps the
// garbage collection from slowing the first command.
func ShrinkSoon() { time.AfterFunc(250*time.Millisecond, debug.FreeOSMemory) }

func (s *spawner) setUp(mounts *Mounts) (err error) {
	s.null, err = os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err == nil && mounts != nil {
		err = mounts.apply()
	}
	if err != nil {
		return err
	}
	confined := make(chan error)
	confine.OnOwnThread(func() {
		err := mounts.confineThread()
		if err == nil && s.broker != nil {
			err = s.broker.Confine()
		}
		confined <- err
		for fork := range s.forks {
			fork()
		}
	})
	confine.ReserveThreads(7 + broker.Workers)
	return <-confined
}

func (s *spawner) accept(requests *net.UnixListener) {
	for conn := range accept.All(context.Background(), requests.AcceptUnix) {
		go s.serve(conn)
	}
}

func (s *spawner) serve(conn *net.UnixConn) {
	defer conn.Close()
	present, files, err := receiveFiles(conn)
	var req request
	decoder := json.NewDecoder(conn)
	if err == nil {
		err = decoder.Decode(&req)
	}
	var pid int
	exit := make(chan int, 1)
	if err == nil {
		pid, err = s.start(req, s.streams(present, files), exit)
	}
	closeFiles(files)
	if err != nil {
		_ = send(conn, replyOf(err))
		return
	}
	_ = send(conn, reply{})
	go func() {
		if n, _ := io.MultiReader(decoder.Buffered(), conn).Read(make([]byte, 1)); n > 0 {
			s.kill(pid, exit)
		} else if req.Tied {
			time.AfterFunc(spawn.TiedGrace, func() { s.kill(pid, exit) })
		}
	}()
	_ = send(conn, reply{Code: <-exit})
}

// streams returns the descriptors for stdin, stdout and stderr. Bit i of present says that
// files has stream i; the others get /dev/null.
func (s *spawner) streams(present byte, files []*os.File) []uintptr {
	fds := []uintptr{s.null.Fd(), s.null.Fd(), s.null.Fd()}
	for i := range fds {
		if present&(1<<i) != 0 && len(files) > 0 {
			fds[i], files = files[0].Fd(), files[1:]
		}
	}
	return fds
}

func (s *spawner) start(req request, streams []uintptr, exit chan<- int) (int, error) {
	argv := convert[string](req.Argv)
	if len(argv) == 0 {
		return 0, errors.New("no program to start")
	}
	dir := cmp.Or(string(req.Dir), s.dir)
	if !paths.IsDir(dir) {
		return 0, fmt.Errorf("the directory %s does not exist", dir)
	}
	env := maps.Clone(s.env).Set("PWD=" + dir).Set(convert[string](req.Env)...)
	path, err := lookPath(argv[0], env["PATH"])
	if err != nil {
		return 0, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	pid, err := s.fork(path, argv, &syscall.ProcAttr{
		Dir: dir, Env: env.List(), Files: streams,
		Sys: &syscall.SysProcAttr{Setsid: true, Setctty: req.Terminal},
	})
	if errors.Is(err, unix.EAGAIN) {
		return 0, fmt.Errorf("start %s: the limit on processes is reached; end some, or raise TMUX_MCP_PIDS", argv[0])
	}
	if err != nil {
		return 0, fmt.Errorf("start %s: %w", argv[0], err)
	}
	s.running[pid] = exit
	return pid, nil
}

// fork starts a process from the confined thread.
func (s *spawner) fork(path string, argv []string, attr *syscall.ProcAttr) (pid int, err error) {
	if s.broker != nil {
		resume := s.broker.Pause()
		defer func() { resume(pid) }()
	}
	done := make(chan struct{})
	s.forks <- func() {
		defer close(done)
		pid, err = syscall.ForkExec(path, argv, attr)
	}
	<-done
	return pid, err
}

// lookPath is exec.LookPath for a PATH that is not our own.
func lookPath(program, path string) (string, error) {
	if strings.Contains(program, "/") {
		return program, nil
	}
	for _, dir := range filepath.SplitList(path) {
		candidate := filepath.Join(dir, program)
		// Opened, because Landlock lets stat and access see what exec cannot.
		file, err := paths.OpenRegular(os.OpenFile, candidate, os.O_RDONLY)
		if err == nil && file.Close() == nil && filepath.IsAbs(dir) && unix.Access(candidate, unix.X_OK) == nil {
			return candidate, nil
		}
	}
	return "", fmt.Errorf("%s is not on the PATH", program)
}

func (s *spawner) kill(pid int, exit chan<- int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running[pid] == exit {
		_ = unix.Kill(pid, unix.SIGKILL)
	}
}

func (s *spawner) reap() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		var status unix.WaitStatus
		pid, _ := unix.Wait4(-1, &status, unix.WNOHANG, nil)
		if pid <= 0 {
			return
		}
		if exit, ok := s.running[pid]; ok && !status.Stopped() {
			delete(s.running, pid)
			if status.Signaled() {
				exit <- 128 + int(status.Signal())
			} else {
				exit <- status.ExitStatus()
			}
		}
	}
}
