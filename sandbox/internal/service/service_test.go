package service

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

func serve(t *testing.T, handlers map[string]Handler) Client {
	t.Helper()
	socket := filepath.Join(testenv.ShortDir(t), "s")
	listener, err := new(net.ListenConfig).Listen(t.Context(), "unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	go Server{"key", handlers}.Serve(t.Context(), listener)
	return Client{Address{socket, "key"}, 7}
}

func TestCall(t *testing.T) {
	client := serve(t, map[string]Handler{"copy": {MaxInput: 1 << 20, Run: func(_ context.Context, c *Call) error {
		if _, err := io.Copy(c.Stdout, c.Stdin); err != nil {
			return err
		}
		fmt.Fprint(c.Stderr, c.Args, c.Pane)
		return ExitError(3)
	}}})
	long := strings.Repeat("x", 1<<20)
	for _, c := range []struct {
		key, name, arg, input, stderr string
		code                          ExitError
	}{
		{"key", "copy", "a b", long, "[a b] 7", 3},
		{"key", "copy", "", long + "x", "the input is longer than 1048576 bytes", 1},
		{"key", "copy", long, "", "the arguments are longer than 64 KB", 1},
		{"key", "other", "", "", `no service "other"`, 1},
		{"wrong", "copy", "", "", "not a call from this sandbox", 1},
	} {
		var stdout, stderr bytes.Buffer
		client.Address.Key = c.key
		err := client.Call(t.Context(), c.name, Call{Args: []string{c.arg}, Stdin: strings.NewReader(c.input), Stdout: &stdout, Stderr: &stderr})
		if !errors.Is(err, c.code) || !strings.Contains(stderr.String(), c.stderr) {
			t.Errorf("got %v and %q, want %v and %q", err, &stderr, c.code, c.stderr)
		}
		if c.code == 3 && stdout.String() != c.input {
			t.Errorf("got %d bytes back, want %d", stdout.Len(), len(c.input))
		}
	}
}

func TestACallEndsWithItsCaller(t *testing.T) {
	ended := make(chan struct{})
	client := serve(t, map[string]Handler{"wait": {Run: func(ctx context.Context, c *Call) error {
		fmt.Fprint(c.Stdout, "started")
		<-ctx.Done()
		close(ended)
		return nil
	}}})
	reader, closed := io.Pipe()
	_ = reader.Close()
	if err := client.Call(t.Context(), "wait", Call{Stdout: closed}); !errors.Is(err, io.ErrClosedPipe) {
		t.Fatal(err)
	}
	<-ended
}
