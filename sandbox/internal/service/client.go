package service

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/procfs"
)

// Client calls the services from inside.
type Client struct {
	Address Address
	Pane    int
}

// NewClient reads an [Address] file. initName is the name of the sandbox's first process.
func NewClient(addressFile, initName string) (c Client, err error) {
	data, err := os.ReadFile(addressFile)
	if err != nil {
		return c, err
	}
	c.Pane = procfs.PaneOf(os.Getpid(), func(pid int) bool {
		p, _ := procfs.Find(pid)
		return p.Name == initName
	})
	return c, json.Unmarshal(data, &c.Address)
}

// Call calls a service, and returns an [ExitError] if that fails. It ignores call.Pane. If the
// service asks for input, a read of call.Stdin may still be under way when Call returns.
func (c Client) Call(ctx context.Context, name string, call Call) error {
	conn, err := new(net.Dialer).DialUnix(ctx, "unix", nil, &net.UnixAddr{Name: c.Address.Socket})
	if err != nil {
		return fmt.Errorf("reach the sandbox's keeper: %w", err)
	}
	defer conn.Close()
	// If this fails, the keeper has refused the call, and its reply says why.
	_ = json.NewEncoder(conn).Encode(header{c.Address.Key, name, call.Args, c.Pane})
	var buffer [maxFrame]byte
	for {
		kind, data, err := readFrame(conn, &buffer)
		switch kind {
		case frameStdout:
			_, err = call.Stdout.Write(data)
		case frameStderr:
			_, _ = call.Stderr.Write(data)
		case frameRead:
			go sendInput(conn, call.Stdin)
		case frameExit:
			if len(data) == 1 && data[0] != 0 {
				return ExitError(data[0])
			}
			return nil
		case framePing:
		}
		if err != nil {
			return err
		}
	}
}

func sendInput(conn *net.UnixConn, input io.Reader) {
	if input != nil {
		_, _ = io.Copy(conn, input)
	}
	_ = conn.CloseWrite()
}
