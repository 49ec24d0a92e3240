// Package spawner is the first process inside a sandbox. It starts the others on
// request, so that entering a sandbox costs no more than a fork.
//
// It has two channels. The keeper configures it over a socket pair, the lifeline;
// when either end closes, the other process ends too. Anybody outside starts
// processes through a listening socket, one for each connection. That second
// protocol must stay as it is: a new release reads results from an old sandbox.
package spawner

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"

	"golang.org/x/sys/unix"
)

// Role is this program's first argument when it is a spawner.
const Role = "__sandbox-spawner"

// ProcessName is what ps shows for a spawner.
const ProcessName = "sandbox-init"

// A connection carries a byte with the standard streams attached, a request, a
// reply once the process has started and another when it has ended. Any further
// byte from the caller kills the process, and a hangup kills a tied one.
type request struct {
	// Text travels as bytes because JSON strings cannot hold invalid UTF-8.
	Argv     [][]byte `json:"argv"`
	Env      [][]byte `json:"env,omitempty"`
	Dir      []byte   `json:"dir,omitempty"`
	Terminal bool     `json:"terminal,omitempty"`
	Tied     bool     `json:"tied,omitempty"`
}

type reply struct {
	Error string `json:"error,omitempty"`
	Code  int    `json:"code,omitempty"`
}

func replyOf(err error) reply {
	if err != nil {
		return reply{Error: err.Error()}
	}
	return reply{}
}

// send writes a message with nothing after it, not even a newline.
func send(w io.Writer, message any) error {
	data, err := json.Marshal(message)
	if err == nil {
		_, err = w.Write(data)
	}
	return err
}

func sendFiles(conn *net.UnixConn, tag byte, files ...*os.File) error {
	var rights []byte
	if len(files) > 0 {
		fds := make([]int, len(files))
		for i, f := range files {
			fds[i] = int(f.Fd())
		}
		rights = unix.UnixRights(fds...)
	}
	_, _, err := conn.WriteMsgUnix([]byte{tag}, rights, nil)
	runtime.KeepAlive(files)
	return err
}

func convert[To, From string | []byte](all []From) []To {
	converted := make([]To, len(all))
	for i, text := range all {
		converted[i] = To(text)
	}
	return converted
}

// withShortPath calls use with a name for path that fits a socket address.
func withShortPath(path string, use func(string) error) error {
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	return use(fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), filepath.Base(path)))
}

// Dial connects to a unix socket whose path may be of any length.
func Dial(ctx context.Context, path string) (conn *net.UnixConn, err error) {
	err = withShortPath(path, func(short string) error {
		conn, err = new(net.Dialer).DialUnix(ctx, "unix", nil, &net.UnixAddr{Name: short})
		return err
	})
	return conn, err
}

// Listen makes a unix socket whose path may be of any length. Closing it leaves the file.
func Listen(path string) (listener *net.UnixListener, err error) {
	err = withShortPath(path, func(short string) error {
		listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: short})
		return err
	})
	if err == nil {
		listener.SetUnlinkOnClose(false)
	}
	return listener, err
}
