package ssh

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/creack/pty"
	"mvdan.cc/sh/v3/shell"
	"pgregory.net/rapid"

	"github.com/tmux-mcp/tmux-mcp/internal/host/ssh/sshtest"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
	"github.com/tmux-mcp/tmux-mcp/spawn"
)

func connect(t *testing.T, connection string) *Client {
	t.Helper()
	words, err := shell.Fields(connection, nil)
	if err != nil {
		t.Fatal(err)
	}
	last := len(words) - 1
	target := Target{Destination: words[last], Options: words[:last]}
	c, err := New(target)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	return c
}

// startCat starts a remote cat, and returns once it answers.
func startCat(t *testing.T, c *Client) *spawn.Piped {
	t.Helper()
	cat, err := spawn.Open(t.Context(), c, spawn.Command{Argv: []string{"cat"}})
	if err != nil {
		t.Fatal(err)
	}
	fmt.Fprintln(cat.Stdin, "ping")
	if line, err := bufio.NewReader(cat).ReadString('\n'); line != "ping\n" {
		t.Fatalf("cat answered %q, %v; %v", line, err, cat.Wait())
	}
	return cat
}

func TestArgumentsSurviveEveryLoginShell(t *testing.T) {
	t.Parallel()
	words := []string{"", " ", `\`, `\\'`, "''", "a\nb", "$(echo x) `echo y` $HOME", "*", "~", "-n", "a!b", "{a,b}", "%self", "é😀\xff"}
	pieces := rapid.SliceOf(rapid.SampledFrom(append(strings.Split("\"#&();<>?[]^|=\t\r\x01\x7f", ""), words...)))
	for seed := range 200 {
		words = append(words, strings.Join(pieces.Example(seed), ""))
	}
	for i, shell := range []string{"bash", "zsh", "fish", "dash", "busybox ash"} {
		t.Run(shell, func(t *testing.T) {
			t.Parallel()
			testenv.Need(t, strings.Fields(shell)[0])
			server := sshtest.Start(t, sshtest.Config{Shell: shell})
			dir := filepath.Join(server.Home, `it's a \ dir`)
			if err := os.Mkdir(dir, 0o700); err != nil {
				t.Fatal(err)
			}
			p, err := spawn.Open(t.Context(), connect(t, server.Connection()), spawn.Command{
				Argv: append([]string{"sh", "-c", `printf '%s\0' "$PWD" "$V" "$@"; echo oops >&2; exit 7`, "sh"}, words...),
				Env:  []string{"V=a 'b' $c"}, Dir: dir, Tied: i%2 == 0,
			})
			if err != nil {
				t.Fatal(err)
			}
			out, _ := io.ReadAll(p)
			if want := strings.Join(append([]string{dir, "a 'b' $c"}, words...), "\x00") + "\x00"; string(out) != want {
				t.Errorf("got %q, want %q", out, want)
			}
			if exit, ok := errors.AsType[*spawn.ExitError](p.Wait()); !ok || exit.Code != 7 || exit.Stderr != "oops" {
				t.Errorf("exit = %#v", exit)
			}
		})
	}
}

func TestOneConnectionThatComesBack(t *testing.T) {
	t.Parallel()
	server := sshtest.Start(t, sshtest.Config{})
	c := connect(t, server.Connection())
	if server.Connections() != 0 {
		t.Error("connected before the first use")
	}
	var all sync.WaitGroup
	for range 5 {
		all.Go(func() {
			if err := spawn.Run(t.Context(), c, []string{"true"}, nil, nil); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	err := spawn.Run(t.Context(), c, []string{"sh", "-c", "exit 255"}, nil, nil)
	if exit, ok := errors.AsType[*spawn.ExitError](err); !ok || exit.Code != 255 || server.Connections() != 1 {
		t.Errorf("exit 255 gave %v, after %d connections", err, server.Connections())
	}

	cat := startCat(t, c)
	server.Refuse(true)
	server.Drop()
	if err := cat.Wait(); !errors.As(err, new(*ConnectError)) {
		t.Errorf("after a drop: %v", err)
	}
	if _, err := c.Start(t.Context(), spawn.Command{Argv: []string{"true"}}); !errors.As(err, new(*ConnectError)) {
		t.Errorf("while the host is down: %v", err)
	}
	server.Refuse(false)
	cat = startCat(t, c)
	if server.Connections() != 2 {
		t.Errorf("%d connections", server.Connections())
	}

	dir := c.guard.dir
	_ = c.Close()
	if err := cat.Wait(); err == nil {
		t.Error("a process that was cut off succeeded")
	}
	testenv.Eventually(t, "the connection to close", func() bool { return server.Open() == 0 })
	if _, err := os.Stat(dir); err == nil {
		t.Error("the socket directory is left")
	}
	if _, err := c.Start(t.Context(), spawn.Command{Argv: []string{"true"}}); !errors.Is(err, ErrClosed) {
		t.Errorf("after Close: %v", err)
	}
}

func TestDropIsReportedHoweverSlowlySSHExits(t *testing.T) {
	t.Parallel()
	slow := &master{socket: filepath.Join(t.TempDir(), "gone"), done: make(chan struct{}), err: &ConnectError{}}
	time.AfterFunc(time.Second, func() { close(slow.done) })
	if err := slow.failure(); !errors.Is(err, slow.err) {
		t.Errorf("got %v", err)
	}
}

func TestMoreSessionsThanTheHostAllows(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct{ limit, sessions, connections int }{{10, 13, 2}, {1, 3, 3}} {
		server := sshtest.Start(t, sshtest.Config{Lines: []string{fmt.Sprint("MaxSessions ", tt.limit)}})
		c := connect(t, server.Connection())
		var cats []*spawn.Piped
		for range tt.sessions {
			cats = append(cats, startCat(t, c))
		}
		for _, cat := range cats {
			_ = cat.Stdin.Close()
			if err := cat.Wait(); err != nil {
				t.Error(err)
			}
		}
		if server.Connections() != tt.connections {
			t.Errorf("%+v: %d connections", tt, server.Connections())
		}
	}
}

func TestFailureGivesSSHsReason(t *testing.T) {
	t.Parallel()
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	server := sshtest.Start(t, sshtest.Config{Lines: []string{"PasswordAuthentication yes"}})
	options := strings.Join(server.Options, " ")
	for connection, want := range map[string]string{
		options + " -o ConnectTimeout=1 ssh://" + silent.Addr().String():    "timed out",
		"-o BatchMode=no -o PubkeyAuthentication=no " + server.Connection(): "Permission denied",
		"-o HostKeyAlias=stranger " + server.Connection():                   "Host key verification failed",
	} {
		err := spawn.Run(t.Context(), connect(t, connection), []string{"true"}, nil, nil)
		if failure, ok := errors.AsType[*ConnectError](err); !ok || !strings.Contains(failure.Reason, want) {
			t.Errorf("%s: got %v, want %q", connection, err, want)
		}
	}
}

func TestTerminal(t *testing.T) {
	t.Parallel()
	c := connect(t, sshtest.Start(t, sshtest.Config{}).Connection())
	outer, tty, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer outer.Close()
	defer tty.Close()
	p, err := c.Start(t.Context(), spawn.Command{Argv: []string{"test", "-t", "0"}, Stdin: tty, Stdout: tty, Stderr: tty, Terminal: true})
	if err != nil {
		t.Fatal(err)
	}
	if err := p.Wait(); err != nil {
		t.Errorf("the process had no terminal: %v", err)
	}
}

func TestRelayDelaysAndCounts(t *testing.T) {
	t.Parallel()
	server := sshtest.Start(t, sshtest.Config{})
	cat := startCat(t, connect(t, server.Connection()))
	const roundTrip = 40 * time.Millisecond
	server.SetRoundTrip(roundTrip)
	before, began := server.RoundTrips(), time.Now()
	fmt.Fprint(cat.Stdin, "x")
	_, _ = cat.Read(make([]byte, 1))
	if took, trips := time.Since(began), server.RoundTrips()-before; took < roundTrip || trips != 1 {
		t.Errorf("an echo took %v and %d round trips", took, trips)
	}
	cat.Kill()
	_ = cat.Wait()
}

func TestNothingOutlivesSIGKILL(t *testing.T) {
	const variable = "SSH_TEST_CONNECTION"
	if connection := os.Getenv(variable); connection != "" {
		c := connect(t, connection)
		// The second of these has a connection of its own, and neither reads input.
		for range 2 {
			argv := []string{"sh", "-c", "while echo; do sleep 0.1; done"}
			if _, err := c.Start(t.Context(), spawn.Command{Argv: argv}); err != nil {
				t.Fatal(err)
			}
		}
		fmt.Println("started")
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	t.Parallel()
	server, temp := sshtest.Start(t, sshtest.Config{Lines: []string{"MaxSessions 1"}}), testenv.ShortDir(t)
	owner := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	owner.Env = append(os.Environ(), variable+"="+server.Connection(), "TMPDIR="+temp)
	_, inErr := owner.StdinPipe()
	out, outErr := owner.StdoutPipe()
	if err := errors.Join(inErr, outErr, owner.Start()); err != nil {
		t.Fatal(err)
	}
	if line, err := bufio.NewReader(out).ReadString('\n'); line != "started\n" {
		t.Fatalf("the owner said %q, %v", line, err)
	}
	testenv.Eventually(t, "both connections", func() bool { return server.Open() == 2 })
	_ = owner.Process.Kill()
	_ = owner.Wait()
	testenv.Eventually(t, "the connections and the sockets to go", func() bool {
		left, _ := os.ReadDir(temp)
		return server.Open() == 0 && len(left) == 0
	})
}

func TestDestinations(t *testing.T) {
	for destination, want := range map[string]string{
		"host":                      "--|host",
		"ssh://me@corp@host:2222/":  "-p|2222|--|me@corp@host",
		"ssh://[::1]:22":            "-p|22|--|::1",
		"me@::1":                    "--|me@::1",
		"-oProxyCommand=x":          "begins with '-'",
		"ssh://me@-oProxyCommand=x": "begins with '-'",
		"a;b":                       "not of the form",
		"me@":                       "not of the form",
		"":                          "not of the form",
		"host:ssh":                  "from 1 to 65535",
	} {
		address, err := Target{Destination: destination}.address()
		got := strings.Join(address, "|")
		if err != nil && strings.Contains(err.Error(), want) {
			continue
		}
		if got != want {
			t.Errorf("%q: got %q, %v; want %q", destination, got, err, want)
		}
	}
}

func FuzzDestination(f *testing.F) {
	f.Add("ssh://me@[::1]:22")
	f.Add("[-x]")
	f.Fuzz(func(t *testing.T, destination string) {
		if args, err := (Target{Destination: destination}).address(); err == nil {
			if name := []byte(args[len(args)-1]); name[0] == '-' || bytes.ContainsAny(name, " \n;$`'\"") {
				t.Errorf("%q passed as %q", destination, name)
			}
		}
	})
}
