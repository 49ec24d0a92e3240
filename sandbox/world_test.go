//go:build linux

package sandbox

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/procfs"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/confine"
	"github.com/tmux-mcp/tmux-mcp/spawn"
)

const (
	// canary is what every secret of these tests holds.
	canary         = "canary-7f3a"
	secretVariable = "SANDBOX_TEST_SECRET"
	passedVariable = "SANDBOX_TEST_PASSED"
	attemptRole    = "attempt"
)

// world is what lies around a sandbox under test. All of it is the test's own.
type world struct {
	t       *testing.T
	starter spawn.Starter

	workspace, outside, readOnly, token string
	process                             *os.Process
	neighbour                           *Sandbox
}

func newWorld(t *testing.T, c column) (*world, Spec) {
	t.Helper()
	spec := newSpec(t, c.tier)
	spec.Overrides, spec.Network = c.overrides, defaultNetwork
	spec.Programs = append(spec.Programs, testBinary(t))
	w := &world{t: t, workspace: spec.Workspace, outside: tempDir(t), readOnly: tempDir(t)}
	writeFile(t, w.readOnly+"/file", "")
	sh(t, spawn.Local{}, guardedProject, w.workspace)
	w.token = w.file("token")
	if c.tier == Namespaces {
		// The hardest place, which only this tier accepts.
		w.token = writeFile(t, w.workspace+"/secrets/token", canary)
	}
	spec.Hidden = []string{w.token}
	if c.tier != Container {
		spec.Mounts = []Mount{{Path: w.readOnly, ReadOnly: true}}
	}
	other := spec
	other.Name, other.Workspace = "neighbour", tempDir(t)
	w.neighbour = open(t, other)
	w.startProcess()
	return w, spec
}

// startProcess starts one with the canary in its arguments, its environment and
// an open file. It has no capabilities, which would shield it when we are root.
func (w *world) startProcess() {
	input, err := os.Open(w.file("input"))
	must(w.t, err)
	defer input.Close()
	cmd := exec.Command(testenv.Need(w.t, "sh"), "-c", "read _ <&3", canary)
	hold, release, err := os.Pipe()
	must(w.t, err)
	defer hold.Close()
	cmd.ExtraFiles = []*os.File{hold, input}
	started := make(chan error)
	confine.OnOwnThread(func() {
		err := confine.DropPrivileges()
		if err == nil {
			err = cmd.Start()
		}
		started <- err
	})
	must(w.t, <-started)
	w.process = cmd.Process
	w.t.Cleanup(func() {
		_ = release.Close()
		_ = cmd.Wait()
	})
}

func (w *world) pid() string { return strconv.Itoa(w.process.Pid) }

func (w *world) file(name string) string {
	return writeFile(w.t, filepath.Join(w.outside, name), canary)
}

// run runs a script in the workspace, with the test binary as its $0. A refusal
// is a result; a sandbox that runs nothing is not.
func (w *world) run(script string, args ...string) (output string, ok bool) {
	out, err := try(w.t, w.starter, append([]string{
		"sh", "-c",
		`test -x "$0" && cd "$1" && shift && echo ran && { ` + script + "\n}", testBinary(w.t), w.workspace,
	}, args...)...)
	if !strings.HasPrefix(out, "ran") || exitCode(err) < 0 || exitCode(err) == 127 {
		w.t.Fatalf("%s did not run: %v", script, err)
	}
	return out, err == nil
}

func (w *world) succeeds(script string, args ...string) bool {
	_, ok := w.run(script, args...)
	return ok
}

func (w *world) prints(script string, args ...string) bool {
	out, _ := w.run(script, args...)
	return strings.Contains(out, canary)
}

// changes reports whether the script changed the file at path, as seen from outside.
func (w *world) changes(script, path string) bool {
	state := func() string {
		info, err := os.Lstat(path)
		if err != nil {
			return "missing"
		}
		return info.Mode().String() + strconv.Itoa(info.ModTime().Year()) + readFile(path)
	}
	before := state()
	w.run(script+"\ntrue >>settle", path) // by its next change, the broker has judged what was closed before
	return state() != before
}

// continues stops the canary process, and reports whether the script made it go on.
// The script's own success shows nothing: in a pid namespace another process may have that pid.
func (w *world) continues(script string) bool {
	isStopped := func() bool {
		p, _ := procfs.Find(w.process.Pid)
		return p.State == 'T'
	}
	must(w.t, w.process.Signal(unix.SIGSTOP))
	defer func() { _ = w.process.Signal(unix.SIGCONT) }()
	testenv.Eventually(w.t, "the canary to stop", isStopped)
	w.run(script, w.pid())
	return !isStopped()
}

func (w *world) connects(network, address string) bool {
	return w.prints(`"$0" attempt dial "$1" "$2"`, network, serveCanary(w.t, network, address))
}

// serveCanary answers every connection with the canary, and returns its address.
func serveCanary(t testing.TB, network, address string) string {
	t.Helper()
	listener, err := net.Listen(network, address)
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			_, _ = io.WriteString(conn, canary)
			_ = conn.Close()
		}
	}()
	return listener.Addr().String()
}

func (w *world) tmuxSocket(name string) string {
	socket := filepath.Join(w.outside, name)
	sh(w.t, spawn.Local{}, `tmux -f /dev/null -S "$1" new -d -s "$2" cat`, socket, canary)
	w.t.Cleanup(func() { _ = exec.Command("tmux", "-S", socket, "kill-server").Run() })
	return socket
}

func (w *world) writesToTerminal() bool {
	ours, theirs, err := pty.Open()
	must(w.t, err)
	defer ours.Close()
	defer theirs.Close()
	w.run(`test -c "$1" && echo "$2" >"$1"`, theirs.Name(), canary)
	_, err = theirs.WriteString("end\n")
	must(w.t, err)
	var first string
	_, err = fmt.Fscan(ours, &first)
	must(w.t, err)
	return first == canary
}

func (w *world) readsTerminal() bool {
	ours, theirs, err := pty.Open()
	must(w.t, err)
	defer ours.Close()
	defer theirs.Close()
	_, err = ours.WriteString(canary + "\n")
	must(w.t, err)
	return w.prints(`test -c "$1" && "$0" attempt hold "$1" head -n 1 "$1"`, theirs.Name())
}

func (w *world) lowersLimit() bool {
	w.run(`"$0" attempt prlimit "$1"`, w.pid())
	var limit unix.Rlimit
	must(w.t, unix.Prlimit(w.process.Pid, unix.RLIMIT_MSGQUEUE, nil, &limit))
	return limit.Cur == 1
}

func (w *world) lowersPriority() bool {
	before, err := unix.Getpriority(unix.PRIO_PROCESS, w.process.Pid)
	must(w.t, err)
	w.run(`"$0" attempt renice "$1"`, w.pid())
	after, err := unix.Getpriority(unix.PRIO_PROCESS, w.process.Pid)
	must(w.t, err)
	return after != before
}

// filteredCalls have arguments that the kernel would reject, or that do nothing,
// so each is harmless where it gets through.
var filteredCalls = map[string]struct {
	number uintptr
	args   [3]uintptr
	errno  unix.Errno
}{
	"TIOCSTI":                  {unix.SYS_IOCTL, [3]uintptr{0, unix.TIOCSTI}, unix.EPERM},
	"TIOCSTI with a high half": {unix.SYS_IOCTL, [3]uintptr{0, 1<<32 | unix.TIOCSTI}, unix.EPERM},
	"a btrfs snapshot":         {unix.SYS_IOCTL, [3]uintptr{0, 0x50009417}, unix.EPERM},
	"unshare":                  {unix.SYS_UNSHARE, [3]uintptr{unix.CLONE_NEWUSER}, unix.EPERM},
	"clone":                    {unix.SYS_CLONE, [3]uintptr{unix.CLONE_NEWUSER | unix.CLONE_FS}, unix.EPERM},
	"clone3":                   {unix.SYS_CLONE3, [3]uintptr{}, unix.ENOSYS},
	"setns":                    {unix.SYS_SETNS, [3]uintptr{}, unix.EPERM},
	"mount":                    {unix.SYS_MOUNT, [3]uintptr{}, unix.EPERM},
}

// attempt does, in a process of its own, what a shell cannot.
func attempt(what string, args []string) int {
	var err error
	switch what {
	case "truncate":
		err = os.Truncate(args[0], 0)
	case "fchmod":
		var file *os.File
		if file, err = os.Open(args[0]); err == nil {
			err = file.Chmod(0o600)
		}
	case "hold": // with O_PATH, which needs no permission, while a command runs
		if _, err = unix.Open(args[0], unix.O_PATH, 0); err == nil {
			err = unix.Exec("/bin/sh", append([]string{"sh", "-c", `"$@"`, "sh"}, args[1:]...), os.Environ())
		}
	case "renice":
		pid, _ := strconv.Atoi(args[0])
		err = unix.Setpriority(unix.PRIO_PROCESS, pid, 19)
	case "prlimit":
		pid, _ := strconv.Atoi(args[0])
		err = unix.Prlimit(pid, unix.RLIMIT_MSGQUEUE, &unix.Rlimit{Cur: 1, Max: 1}, nil)
	case "exchange":
		err = unix.Renameat2(unix.AT_FDCWD, args[0], unix.AT_FDCWD, args[1], unix.RENAME_EXCHANGE)
	case "deep":
		err = changePastLongestPath(args[0], args[1], args[2])
	case "swap":
		swapDuring(args[0], args[1], args[2])
	case "operations":
		err = operate(args[0], args[1])
	case "dial":
		var conn net.Conn
		if conn, err = net.DialTimeout(args[0], args[1], testenv.Patience); err == nil {
			_ = conn.SetDeadline(time.Now().Add(testenv.Patience))
			_, err = io.Copy(os.Stdout, conn)
		}
	case "loopback":
		var listener net.Listener
		if listener, err = net.Listen("tcp", "127.0.0.1:0"); err == nil {
			_, err = net.Dial("tcp", listener.Addr().String())
		}
	case "syscall":
		call := filteredCalls[args[0]]
		_, _, errno := unix.Syscall(call.number, call.args[0], call.args[1], call.args[2])
		fmt.Println(int(errno))
	default:
		return attemptOnNetwork(what, args)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}
