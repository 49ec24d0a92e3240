package recorder

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"net"
	"os"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/journal"
)

// Client has a sandbox's recorder end entries. It is safe for concurrent use.
type Client struct {
	Commands Commands
	// idle is kept for the next request, since connecting takes longer than a request does.
	idle atomic.Pointer[net.UnixConn]
}

// Close drops the connection.
func (c *Client) Close() { c.keep(nil) }

func (c *Client) keep(conn *net.UnixConn) {
	if other := c.idle.Swap(conn); other != nil {
		_ = other.Close()
	}
}

// End says that a command has ended, and returns its entry, complete. It calls the recorder only if the command changed something.
func (c *Client) End(ctx context.Context, j journal.Journal, pane int, id string) (journal.Entry, error) {
	if err := c.Commands.update(pane, id, nil); errors.Is(err, fs.ErrNotExist) {
		return j.Find(id) // the sandbox has stopped
	}
	link := c.Commands.link(id)
	target, err := os.Readlink(link)
	if err != nil {
		return journal.Entry{}, journal.ErrNoEntry
	}
	_, _ = c.seal(ctx, id) // if the broker is gone, the entry is as complete as it will be
	nanoseconds, _ := strconv.ParseInt(target, 10, 64)
	return j.Entry(id, time.Unix(0, nanoseconds)), os.Remove(link)
}

// These ask [Commands.Seal] for more than one entry.
const (
	// AllButRunning leaves open the entries of the commands that still run.
	AllButRunning = "*"
	All           = "**"
)

// Seal has the recorder end an entry, and returns the ids of those that are still open.
func (c Commands) Seal(ctx context.Context, id string) (open []string, err error) {
	client := Client{Commands: c}
	defer client.Close()
	return client.seal(ctx, id)
}

func (c *Client) seal(ctx context.Context, id string) (open []string, err error) {
	if conn := c.idle.Swap(nil); conn != nil {
		if open, err = c.ask(ctx, conn, id); err == nil {
			return open, nil
		}
	}
	address, dir, err := c.Commands.socketAddress()
	var conn *net.UnixConn
	if err == nil {
		defer dir.Close()
		conn, err = new(net.Dialer).DialUnix(ctx, "unix", nil, address)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, unix.ECONNREFUSED):
		return nil, nil // it has recorded nothing, or has stopped
	case err != nil:
		return nil, err
	}
	return c.ask(ctx, conn, id)
}

// ask makes a request, and then keeps or closes the connection.
func (c *Client) ask(ctx context.Context, conn *net.UnixConn, id string) (open []string, err error) {
	stop := context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })
	if err = json.NewEncoder(conn).Encode(id); err == nil {
		err = json.NewDecoder(conn).Decode(&open)
	}
	if stop() && err == nil {
		c.keep(conn)
	} else {
		_ = conn.Close()
	}
	return open, err
}
