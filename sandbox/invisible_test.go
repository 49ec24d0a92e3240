//go:build linux

package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
	"github.com/tmux-mcp/tmux-mcp/spawn"
)

// operator makes random calls on a few names, and prints the outcome of each.
type operator struct {
	*rand.Rand
	dir int
	// open are the descriptors of earlier opens.
	open []int
}

func pick[T any](o *operator, from ...T) T { return from[o.IntN(len(from))] }

// path never leads out of the series' directory: each ".." follows a name, and links only point down.
func (o *operator) path() string {
	names := []string{pick(o, "a", "b", "c", "d")}
	for o.IntN(3) == 0 {
		names = append(names, pick(o, "a", "b", "c", ".", "a/.."))
	}
	path := strings.Join(names, "/")
	if o.IntN(30) == 0 {
		return pick(o, "", ".", strings.Repeat("n", 300), "/proc/self/cwd/"+path, "/proc/self/fd/"+strconv.Itoa(o.descriptor()))
	}
	return path + pick(o, "", "", "", "", "", "", "/")
}

func (o *operator) descriptor() int { return pick(o, o.open...) }

// step makes one call, and describes it.
func (o *operator) step() (string, error) {
	at, path, other, mode := pick(o, unix.AT_FDCWD, o.dir), o.path(), o.path(), pick[uint32](o, 0o777, 0o777, 0o755, 0o700, 0o666, 0o500)
	describe := func(call string, more ...any) string {
		return fmt.Sprintf("%s %.20q %.20q %o %x", call, path, other, mode, more)
	}
	switch o.IntN(16) {
	case 0, 1, 2, 3:
		flags := pick(o, unix.O_RDONLY, unix.O_WRONLY, unix.O_WRONLY, unix.O_RDWR) | unix.O_NONBLOCK | pick(o, 0, unix.O_CLOEXEC) |
			pick(o, 0, unix.O_CREAT, unix.O_CREAT, unix.O_CREAT|unix.O_EXCL, unix.O_TMPFILE, unix.O_DIRECTORY) |
			pick(o, 0, 0, unix.O_TRUNC, unix.O_APPEND, unix.O_NOFOLLOW)
		fd, err := unix.Openat(at, path, flags, mode)
		if err != nil {
			return describe("open", flags), err
		}
		status, _ := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
		closes, _ := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
		_, err = unix.Write(fd, []byte(path))
		slot := o.IntN(len(o.open))
		_, _ = unix.Dup3(fd, o.open[slot], 0), unix.Close(fd)
		return describe("open", flags, fd, status&^(unix.O_NOFOLLOW|unix.O_DIRECTORY), closes), err
	case 4, 5:
		return describe("mkdir"), unix.Mkdirat(at, path, mode)
	case 6, 7:
		flags := pick(o, 0, unix.AT_REMOVEDIR)
		return describe("unlink", flags), unix.Unlinkat(at, path, flags)
	case 8, 9:
		flags := pick[uint](o, 0, 0, unix.RENAME_NOREPLACE, unix.RENAME_EXCHANGE)
		return describe("rename", flags), unix.Renameat2(at, path, o.dir, other, flags)
	case 10:
		flags := pick(o, 0, unix.AT_SYMLINK_FOLLOW)
		return describe("link", flags), unix.Linkat(at, path, o.dir, other, flags)
	case 11:
		return describe("symlink"), unix.Symlinkat(pick(o, "a", "b", "c/", "d/a"), at, path)
	case 12:
		return describe("chmod"), unix.Fchmodat(at, path, mode|0o500, 0)
	case 13:
		return describe("truncate"), unix.Truncate(path, int64(mode%5))
	}
	switch o.IntN(6) {
	case 0:
		unix.Umask(pick(o, 0, 0o022, 0o077))
		return "umask", nil
	case 1:
		return describe("mkfifo"), unix.Mkfifoat(at, path, mode)
	case 2:
		return describe("fchmod"), unix.Fchmod(o.descriptor(), mode|0o500)
	case 3:
		flags := pick(o, 0, unix.AT_SYMLINK_NOFOLLOW)
		path = strings.TrimPrefix(path, "/") // the times of a link in /proc are not the sandbox's to change
		return describe("utimes", flags), unix.UtimesNanoAt(at, path, []unix.Timespec{{Sec: 1}, {Sec: int64(mode)}}, flags)
	case 4:
		return describe("chown"), unix.Fchownat(at, path, -1, os.Getegid(), 0)
	}
	return describe("setxattr"), unix.Setxattr(path, "user.a", []byte("v"), pick(o, 0, unix.XATTR_CREATE))
}

// operate runs short series of calls, each in a new directory, and prints the trees that they leave.
func operate(firstSeed, series string) error {
	top, err := os.Getwd()
	if err != nil {
		return err
	}
	first, _ := strconv.ParseUint(firstSeed, 10, 64)
	count, _ := strconv.ParseUint(series, 10, 64)
	for seed := first; seed < first+count; seed++ {
		dir := filepath.Join(top, strconv.FormatUint(seed, 10))
		if err := errors.Join(os.Mkdir(dir, 0o700), os.Chdir(dir)); err != nil {
			return err
		}
		o := &operator{Rand: rand.New(rand.NewPCG(seed, 0))}
		o.dir, _ = unix.Open(".", unix.O_PATH, 0)
		for range 3 {
			fd, _ := unix.Open("start", unix.O_CREAT|unix.O_RDWR, 0o600)
			o.open = append(o.open, fd)
		}
		for range 60 {
			call, err := o.step()
			fmt.Println(seed, call, err)
		}
		_ = filepath.Walk(".", func(path string, info fs.FileInfo, err error) error {
			if err == nil {
				target, _ := os.Readlink(path)
				fmt.Println(seed, path, info.Mode(), info.Size(), target, min(info.ModTime().Unix(), 1000))
			}
			return nil
		})
		for _, fd := range append(o.open, o.dir) {
			_ = unix.Close(fd)
		}
	}
	return nil
}

// TestTheBrokerIsInvisible makes the same calls in a workspace with and without the broker.
func TestTheBrokerIsInvisible(t *testing.T) {
	t.Parallel()
	series := testenv.QuickOrFull("60", "1500")
	for _, tier := range confiningTiers {
		t.Run(string(tier), func(t *testing.T) {
			t.Parallel()
			outcomes := func(brokered bool) []string {
				spec := newSpec(t, tier)
				spec.Overrides.NoBroker, spec.Programs = !brokered, append(spec.Programs, testBinary(t))
				box := open(t, spec)
				equal(t, "brokered", box.Info().Brokered, brokered)
				return strings.Split(sh(t, box, `"$1" attempt operations 1 "$2"`, testBinary(t), series), "\n")
			}
			got, want := outcomes(true), outcomes(false)
			equal(t, "most series did something", strings.Count(strings.Join(want, "\n"), "<nil>") > len(want)/10, true)
			differing := map[string]bool{}
			for i := range min(len(got), len(want)) {
				if seed, _, _ := strings.Cut(want[i], " "); got[i] != want[i] && !differing[seed] && len(differing) < 10 {
					differing[seed] = true
					t.Errorf("with the broker: %s\n        without it: %s", got[i], want[i])
				}
			}
			equal(t, "lines", len(got), len(want))
		})
	}
}

func TestWhatTheBrokerMustNotChange(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "bash")
	testenv.Need(t, "python3")
	scripts := map[string]string{
		"descriptors' paths":  `(echo x >/dev/stdout) >file; cat file; exec 3>>file; echo y >>/dev/fd/3; cat file; test -w file`,
		"a FIFO blocks":       `mkfifo pipe; (echo sent >pipe; echo >done) & echo a >other; test ! -e done; cat pipe; wait`,
		"a signal ends that":  `mkfifo pipe; bash -c 'trap "echo trapped; exit" USR1; echo $$ >pid; echo >pipe' 2>/dev/null & until grep -qs ') [SD] ' /proc/$(cat pid 2>/dev/null)/stat; do :; done; kill -USR1 $!; wait`,
		"a program just made": `for i in $(seq 50); do cp /bin/true ./p$i; ./p$i; done`,
		"a very long path": `python3 -c 'import os
for _ in range(50): os.mkdir("n" * 100); os.chdir("n" * 100)
open("file", "w").write("x"); os.rename("file", "other"); print(os.listdir())'; rm -r n*`,
		"in-place edits": `echo a >file; sed -i s/a/b/ file; cat file; mkdir -p ~/d/e; mv file ~/d; mv ~/d/file .; mv ~/d .; find d file`,
		"threads and mmap": `python3 -c 'import mmap, os, threading
def work(n):
    for i in range(50):
        with open(f"{n}.tmp", "w+b") as f: f.truncate(1); mmap.mmap(f.fileno(), 1)[0] = 65 + n
        os.replace(f"{n}.tmp", str(n))
threads = [threading.Thread(target=work, args=(n,)) for n in range(4)]
[t.start() for t in threads]; [t.join() for t in threads]'; cat 0 1 2 3`,
		"a directory that comes and goes": `python3 -c 'import os, threading
refused, done = set(), threading.Event()
def work():
    calls = lambda: os.mkdir("d/a"), lambda: open("d/b", "w").close(), lambda: os.rename("d/b", "d/c"), lambda: os.link("d/c", "d/e"), lambda: os.unlink("d/e")
    while not done.is_set():
        for i, call in enumerate(calls):
            try: call()
            except PermissionError: refused.add(i)
            except OSError: pass
threads = [threading.Thread(target=work) for _ in range(3)]
[t.start() for t in threads]; os.mkdir("d")
for _ in range(200): os.rename("d", "away"); os.rename("away", "d")
done.set(); [t.join() for t in threads]; print(refused)'`,
		"a socket's address": `python3 -c 'import os, socket
os.umask(0o077); s = socket.socket(socket.AF_UNIX); s.bind("s"); s.listen(); socket.socket(socket.AF_UNIX).connect("s")
print(s.getsockname(), oct(os.stat("s").st_mode))'`,
		"its own terminal": `python3 -c 'import os, subprocess
main, other = os.openpty(); os.write(main, b"typed\n")
subprocess.run("head -n 1 /dev/stdin; echo >$(tty); chmod g-w $(tty)", shell=True, stdin=other, check=True)'`,
		"its own CPUs": `python3 -c 'import os
every = os.sched_getaffinity(0)
for chosen in every, {min(every)}, {max(every)}, every:
    os.sched_setaffinity(0, chosen)
    for i in range(50): open(str(i), "w").close(); assert os.sched_getaffinity(0) == chosen
print(len(every))'`,
		"emptying without writing": `python3 -c 'import os, sys
for path in "new", sys.argv[1] + "/new", os.devnull:
    for turn in range(2):
        os.close(os.open(path, os.O_CREAT | os.O_TRUNC)); print(os.path.getsize(path)); open(path, "w").write("text")
    try: os.truncate(path, 2); print(os.path.getsize(path))
    except OSError as error: print(error.errno)
os.symlink("new/", "link")
for path, flags in ("new/", 0), ("link", 0), (os.devnull, os.O_EXCL):
    try: os.open(path, os.O_CREAT | os.O_TRUNC | flags)
    except OSError as error: print(error.errno)' "$(mktemp -d -p ~)"`,
		"a limit on the size of files": `echo 123456789 >file; python3 -c 'import os, resource, signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGXFSZ]); resource.setrlimit(resource.RLIMIT_FSIZE, (4, 4))
for size in 8, 2, 4, 5:
    try: os.truncate("file", size)
    except OSError as error: print(error.errno)
    print(os.path.getsize("file"), signal.SIGXFSZ in signal.sigpending())' | cat`,
		"a FIFO's reader that would create it": `mkfifo pipe; python3 -c 'import errno, os, threading
reader = threading.Thread(target=lambda: print(os.read(os.open("pipe", os.O_CREAT), 9))); reader.start()
while reader.is_alive():
    try: os.write(os.open("pipe", os.O_WRONLY | os.O_NONBLOCK), b"sent"); break
    except OSError as error: assert error.errno == errno.ENXIO'`,
		"an abstract socket's backlog": `python3 -c 'import socket
server = socket.socket(socket.AF_UNIX); server.bind(""); server.listen()
clients = [socket.socket(socket.AF_UNIX) for _ in range(3)]
print([client.connect_ex(server.getsockname()) for client in clients])'`,
		"its own signals":     `sleep 100 & kill -0 $!; kill $!; wait $! 2>/dev/null || echo $?; setsid sh -c 'trap "echo group" USR1; kill -USR1 -$$'`,
		"an undumpable agent": `eval "$(ssh-agent -s -a "$PWD/agent")" >/dev/null; ssh-add -l || true; kill $SSH_AGENT_PID`,
	}
	testenv.Need(t, "ssh-agent")
	for _, tier := range confiningTiers {
		spec := newSpec(t, tier)
		spec.Overrides.LandlockABI = 2 // where the broker does most
		box := open(t, spec)
		for name, script := range scripts {
			const inNewDir = `cd "$(mktemp -d "$1/XXXXXX")"; `
			want := sh(t, spawn.Local{}, `HOME=$2; `+inNewDir+script, tempDir(t), tempDir(t))
			equal(t, name+" in "+string(tier), sh(t, box, inNewDir+script, spec.Workspace), want)
		}
	}
}

// mv would hide a failure, since it copies on EXDEV.
func TestRenamesAndLinksBetweenDirectoriesOfTheHome(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "python3")
	for _, tier := range confiningTiers {
		spec := newSpec(t, tier)
		spec.Network = defaultNetwork
		const script = `cd; mkdir a b; : >a/f; ln a/f b/linked; python3 -c 'import os; os.rename("a/f", "b/renamed")'; echo b/*`
		equal(t, "in "+string(tier), sh(t, open(t, spec), script), "b/linked b/renamed")
	}
}
