package tmuxsvc

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/tmux-mcp/tmux-mcp/spawn"
)

const (
	// maxReply bounds one answer, since a sandboxed server is not trusted.
	maxReply = 128 << 20
	// replyLimit is how long tmux may take to answer before the connection is closed.
	replyLimit = 30 * time.Second

	nonceSize = 13

	// The last field of a %begin line says where its command came from.
	fromArgv  = '0'
	fromStdin = '1'
)

// errNotSent marks a batch that tmux never saw, which is safe to send again.
var errNotSent = fmt.Errorf("%w before the command was sent", ErrDisconnected)

// errNoAnswer marks a batch that tmux never answered. It is not sent again: that
// would multiply the wait, and the batch may be what stalled the server.
var errNoAnswer = fmt.Errorf("%w: tmux did not answer in %s", ErrDisconnected, replyLimit)

// conn is one control-mode client. Batches are pipelined: each is followed by a
// command that prints a nonce of its own, which ends its answer.
type conn struct {
	proc    *spawn.Piped
	version Version
	// instance is the server's pid and start time, which tell it from a later one on the same socket.
	instance string
	// output receives %output lines. It is nil except for [Server.Tap].
	output func(line []byte)

	writing sync.Mutex
	mu      sync.Mutex
	waiting []pending
	err     error

	done chan struct{}
}

// pending is a batch that has not been answered.
type pending struct {
	// nonce is never used twice: a pane can learn an old one, from ps for example.
	nonce string
	reply chan answer
}

func newPending() pending { return pending{rand.Text()[:nonceSize], make(chan answer, 1)} }

type answer struct {
	raw []byte
	err error
}

// startClient starts a client that runs cmds, which must leave it attached, and
// returns what they printed.
func (l *shared) startClient(ctx context.Context, cmds []command, output func([]byte)) (*conn, []string, error) {
	handshake := newPending()
	c := &conn{output: output, waiting: []pending{handshake}, done: make(chan struct{})}
	argv := appendArgv(append(l.cfg.clientArgv(), "-C"), cmds)
	// Lines on stdin can overtake the arguments, so none is sent until these are answered.
	argv = append(argv, ";", "display-message", "-p", "#{pid}.#{start_time} #{version}", ";", "display-message", "-p", handshake.nonce)
	defer l.lock.forConnect(ctx)()
	// tmux keeps a client for ever if it cannot write its output, and then cannot exit itself.
	proc, err := spawn.Open(ctx, l.cfg.Starter, spawn.Command{Argv: argv, Tied: true})
	if err != nil {
		return nil, nil, fmt.Errorf("start tmux: %w", err)
	}
	c.proc = proc
	go c.read()

	raw, err := c.await(ctx, handshake.reply, minDialTimeout)
	texts, refusal := outputs(parseBlocks(raw, bytes.Count(raw, []byte("%begin ")), fromArgv))
	switch {
	case refusal != nil:
		err = refusal
	case serverLeft(raw):
		err = ErrNoServer
	case err == nil && len(texts) <= len(cmds):
		err = fmt.Errorf("%w: tmux's first answer was cut short", ErrDisconnected)
	case err == nil:
		var version string
		c.instance, version, _ = strings.Cut(texts[len(texts)-1], " ")
		c.version, err = parseVersion(version)
	}
	if err != nil {
		c.close()
		return nil, nil, err
	}
	c.version.unescapeDollars(cmds, texts[:len(cmds)])
	return c, texts[:len(cmds)], nil
}

// do runs cmds as one batch and returns what each printed.
func (c *conn) do(ctx context.Context, cmds ...command) ([]string, error) {
	line, err := appendLine(make([]byte, 0, 1024), cmds)
	if err != nil {
		return nil, err
	}
	p := newPending()
	if err := c.send(fmt.Appendf(line, "display-message -p %s\n", p.nonce), p); err != nil {
		return nil, err
	}
	raw, err := c.await(ctx, p.reply, 0)
	blocks := parseBlocks(raw, len(cmds), fromStdin)
	for i, b := range blocks {
		if b.late != "" && cmds[i][0] == "save-buffer" {
			blocks[i] = block{text: b.late, failed: true}
		}
	}
	texts, refusal := outputs(blocks)
	c.version.unescapeDollars(cmds, texts)
	switch {
	case refusal != nil:
		return texts, refusal
	case len(texts) == len(cmds):
		// Killing our own session is answered, and then ends the connection.
		return texts, nil
	case err == nil:
		err = errors.New("tmux's answer was cut short")
	}
	return nil, err
}

func (c *conn) send(line []byte, p pending) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	c.mu.Lock()
	ended := c.err != nil
	if !ended {
		c.waiting = append(c.waiting, p)
	}
	c.mu.Unlock()
	if ended {
		return errNotSent
	}
	_ = c.proc.Stdin.SetWriteDeadline(time.Now().Add(replyLimit))
	if n, err := c.proc.Stdin.Write(line); err != nil {
		c.close()
		if n == 0 {
			return errNotSent
		}
	}
	return nil
}

func (c *conn) await(ctx context.Context, reply chan answer, atLeast time.Duration) ([]byte, error) {
	limit := max(replyTimeout(ctx), atLeast)
	timeout := time.NewTimer(limit)
	defer timeout.Stop()
	select {
	case a := <-reply:
		return a.raw, a.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case <-timeout.C:
		if limit < replyLimit { // other callers may be willing to wait longer
			return nil, fmt.Errorf("%w in %s: it is stopped or overloaded", ErrTimeout, limit)
		}
		c.close()
		return nil, errNoAnswer
	}
}

// read passes each answer to its caller, and never blocks on a caller.
func (c *conn) read() {
	lines := bufio.NewScanner(c.proc)
	lines.Buffer(make([]byte, 16<<10), maxReply)
	lines.Split(scanRawLines)
	var raw []byte
	begun, detached := false, false
	for lines.Scan() && len(raw) < maxReply {
		line := lines.Bytes()
		inAnswer := begun || bytes.HasPrefix(line, []byte("%begin ")) && c.expecting()
		switch {
		case len(line) == nonceSize+1 && c.deliver(line[:nonceSize], raw):
			raw, begun = nil, false
		case inAnswer:
			raw, begun = append(raw, line...), true
		case c.output != nil && bytes.HasPrefix(line, []byte("%output ")):
			c.output(line)
		case bytes.HasPrefix(line, []byte("%exit")):
			detached = string(line) == "%exit\n"
			if !detached {
				raw = append(raw, line...) // the line gives the reason
			}
			_ = c.proc.Stdin.Close()
		case line[0] != '%' && c.expecting():
			// Old clients print their own failures here.
			raw = append(raw, line...)
		}
	}
	if lines.Err() != nil || len(raw) >= maxReply {
		c.proc.Kill()
		c.end(nil, errors.Join(fmt.Errorf("tmux's answer is over %d MB", maxReply>>20), c.proc.Wait()), false)
		return
	}
	c.end(raw, c.proc.Wait(), detached)
}

// scanRawLines splits after each newline and, unlike [bufio.ScanLines], keeps it.
func scanRawLines(data []byte, _ bool) (int, []byte, error) {
	if i := bytes.IndexByte(data, '\n'); i >= 0 {
		return i + 1, data[:i+1], nil
	}
	return 0, nil, nil
}

func (c *conn) expecting() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.waiting) > 0
}

// deliver answers the oldest batch, if word is its nonce.
func (c *conn) deliver(word, raw []byte) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.waiting) == 0 || c.waiting[0].nonce != string(word) {
		return false
	}
	c.waiting[0].reply <- answer{raw: raw}
	c.waiting = c.waiting[1:]
	return true
}

// end fails the pending batches. A client that was detached cleanly
// has printed all that it ran, so the batches without an answer never started.
func (c *conn) end(partial []byte, exit error, detached bool) {
	err := ErrDisconnected
	status, failed := errors.AsType[*spawn.ExitError](exit)
	switch {
	case detached:
		err = errNotSent
	case failed && status.Stderr != "":
		err = fmt.Errorf("%w: %w", ErrDisconnected, &Error{Message: status.Stderr})
	case exit != nil:
		err = fmt.Errorf("%w: %w", ErrDisconnected, exit)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.err = err
	close(c.done)
	for i, p := range c.waiting {
		if i == 0 && len(partial) > 0 && detached {
			p.reply <- answer{partial, ErrDisconnected}
		} else {
			p.reply <- answer{partial, err}
		}
		partial = nil
	}
	c.waiting = nil
}

func (c *conn) alive() bool {
	select {
	case <-c.done:
		return false
	default:
		return true
	}
}

// close detaches the client, and returns once it is gone.
func (c *conn) close() {
	_ = c.proc.Stdin.Close()
	select {
	case <-c.done:
	case <-time.After(200 * time.Millisecond):
		c.proc.Kill()
		<-c.done
	}
}
