package spawner

import (
	"bytes"
	"encoding/json"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/spawn"
)

// Whatever comes back from inside, the caller returns, and sees success only after two good replies.
func FuzzReplies(f *testing.F) {
	for _, seed := range []string{`{}{}`, `{}{"code":3}`, `{"error":"no"}`, `{}`, `{}{"code":1e99}`, `[`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, replies []byte) {
		replies = replies[:min(len(replies), 32<<10)] // what the socket holds unread
		fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
		if err != nil {
			t.Fatal(err)
		}
		defer unix.Close(fds[1])
		_, _ = unix.Write(fds[1], replies)
		_ = unix.Shutdown(fds[1], unix.SHUT_WR)
		conn, err := unixConn(os.NewFile(uintptr(fds[0]), "caller"))
		if err != nil {
			t.Fatal(err)
		}
		process, err := Start(t.Context(), conn, spawn.Command{Argv: []string{"never-run"}})
		succeeded := err == nil && process.Wait() == nil
		var started, ended reply
		decoder := json.NewDecoder(bytes.NewReader(replies))
		if want := decoder.Decode(&started) == nil && decoder.Decode(&ended) == nil && started.Error == "" && ended.Code == 0; succeeded != want {
			t.Fatalf("success is %v, want %v", succeeded, want)
		}
	})
}
