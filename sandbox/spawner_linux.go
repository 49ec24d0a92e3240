package sandbox

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// spawnerConfig is the keeper's one message to the spawner.
type spawnerConfig struct {
	Env []string `json:"env"`
	Dir string   `json:"dir"`
	// Inside is set in the namespaces tier.
	Inside *insideConfig `json:"inside,omitempty"`
}

// spawnerEnv is the spawner's own environment, which its children never see.
func spawnerEnv() []string { return []string{"GOMAXPROCS=1"} }

// spawner starts the sandbox's processes and reaps their orphans.
type spawner struct {
	env  environment
	dir  string
	null *os.File
	// forks are run by the one thread that is fully confined.
	forks chan func()

	// mu is held from a fork until its child is in running, and from a wait
	// until its child is out, so a pid in running is never anybody else's.
	mu      sync.Mutex
	running map[int]chan<- int
}

func runSpawner() error {
	setName("sandbox-init")
	hideMemory()
	// Caught and dropped, not ignored, which children would inherit.
	signal.Notify(make(chan os.Signal, 1))
	exits := make(chan os.Signal, 1)
	signal.Notify(exits, unix.SIGCHLD)

	lifeline, err := unixConn(inherited(3, "lifeline"))
	if err != nil {
		return err
	}
	socket := inherited(4, "requests")
	requests, err := net.FileListener(socket)
	if err = errors.Join(err, socket.Close()); err != nil {
		return err
	}
	var config spawnerConfig
	if err := json.NewDecoder(lifeline).Decode(&config); err != nil {
		return err
	}
	s := &spawner{env: environment{}.set(config.Env...), dir: config.Dir, forks: make(chan func()), running: map[int]chan<- int{}}
	files, err := s.setUp(config.Inside)
	var reply spawnReply
	if err != nil {
		reply.Error = err.Error()
	}
	if err = errors.Join(err, sendFiles(lifeline, 0, files...), send(lifeline, reply)); err != nil {
		return err
	}
	closeFiles(files)

	go s.accept(requests.(*net.UnixListener))
	go func() {
		for range exits {
			s.reap()
		}
	}()
	shrinkSoon()
	_, _ = io.Copy(io.Discard, lifeline)
	// The keeper was killed. A pid namespace empties when we exit.
	if config.Inside == nil {
		s.mu.Lock()
		endDescendants()
	}
	return nil
}

// setUp returns the proxy's listener, if there is to be one.
func (s *spawner) setUp(inside *insideConfig) (files []*os.File, err error) {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return nil, err
	}
	if s.null, err = os.OpenFile(os.DevNull, os.O_RDWR, 0); err != nil {
		return nil, err
	}
	if inside != nil {
		if files, err = inside.arrange(); err != nil {
			return nil, err
		}
	}
	confined := make(chan error)
	onOwnThread(func() {
		confined <- inside.confine()
		for fork := range s.forks {
			fork()
		}
	})
	reserveThreads(5)
	return files, <-confined
}

func (s *spawner) accept(requests *net.UnixListener) {
	for {
		conn, err := requests.AcceptUnix()
		if err != nil {
			time.Sleep(50 * time.Millisecond) // out of descriptors, for now
			continue
		}
		go s.serve(conn)
	}
}

func (s *spawner) serve(conn *net.UnixConn) {
	defer conn.Close()
	present, files, err := receiveFiles(conn)
	var request spawnRequest
	decoder := json.NewDecoder(conn)
	if err == nil {
		err = decoder.Decode(&request)
	}
	var pid int
	exit := make(chan int, 1)
	if err == nil {
		done := make(chan struct{})
		s.forks <- func() {
			defer close(done)
			pid, err = s.fork(request, s.streams(present, files), exit)
		}
		<-done
	}
	closeFiles(files)
	if err != nil {
		_ = send(conn, spawnReply{Error: err.Error()})
		return
	}
	_ = send(conn, spawnReply{})
	go func() {
		if n, _ := io.MultiReader(decoder.Buffered(), conn).Read(make([]byte, 1)); n > 0 {
			s.kill(pid, exit)
		}
	}()
	_ = send(conn, spawnReply{Code: <-exit})
}

// streams lays the files out by the bits of present.
func (s *spawner) streams(present byte, files []*os.File) []uintptr {
	fds := []uintptr{s.null.Fd(), s.null.Fd(), s.null.Fd()}
	for i := range fds {
		if present&(1<<i) != 0 && len(files) > 0 {
			fds[i], files = files[0].Fd(), files[1:]
		}
	}
	return fds
}

func (s *spawner) fork(request spawnRequest, streams []uintptr, exit chan<- int) (int, error) {
	argv := toStrings(request.Argv)
	if len(argv) == 0 {
		return 0, errors.New("no program to start")
	}
	dir := cmp.Or(string(request.Dir), s.dir)
	if !isDir(dir) {
		return 0, fmt.Errorf("the directory %s does not exist", dir)
	}
	env := maps.Clone(s.env).set("PWD=" + dir).set(toStrings(request.Env)...)
	path, err := lookPath(argv[0], env["PATH"])
	if err != nil {
		return 0, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	pid, err := syscall.ForkExec(path, argv, &syscall.ProcAttr{
		Dir: dir, Env: env.list(), Files: streams,
		Sys: &syscall.SysProcAttr{Setsid: true, Setctty: request.Terminal},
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

// lookPath is exec.LookPath for a PATH that is not our own.
func lookPath(program, path string) (string, error) {
	if strings.Contains(program, "/") {
		return program, nil
	}
	for _, dir := range filepath.SplitList(path) {
		candidate := filepath.Join(dir, program)
		// Opened, because Landlock lets stat and access see what exec cannot.
		if fd, err := unix.Open(candidate, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0); err == nil {
			_ = unix.Close(fd)
			if filepath.IsAbs(dir) && !isDir(candidate) && unix.Access(candidate, unix.X_OK) == nil {
				return candidate, nil
			}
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

func toStrings(all [][]byte) []string {
	texts := make([]string, len(all))
	for i, text := range all {
		texts[i] = string(text)
	}
	return texts
}
