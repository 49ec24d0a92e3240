package e2e

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"testing"
	"time"
	"unicode/utf8"
)

// Lines speaks JSON-RPC a line at a time, for input that no SDK would send and
// for benchmarks that should not measure one.
type Lines struct {
	t  testing.TB
	w  io.Writer
	r  *bufio.Reader
	in DeadlineReader
	id int
}

// A DeadlineReader is a pipe or a connection.
type DeadlineReader interface {
	io.Reader
	SetReadDeadline(time.Time) error
}

// A Message is a response or a notification.
type Message struct {
	JSONRPC string
	ID      json.RawMessage
	Method  string
	Params  json.RawMessage
	Result  json.RawMessage
	Error   *struct {
		Code    int
		Message string
	}
}

// NewLines speaks over a pair of streams.
func NewLines(t testing.TB, r DeadlineReader, w io.Writer) *Lines {
	return &Lines{t: t, w: w, r: bufio.NewReaderSize(r, 64<<10), in: r}
}

// Lines speaks to the process. Use one for the process's whole life.
func (p *Process) Lines() *Lines { return NewLines(p.t, p.Stdout, p.Stdin) }

// Send writes a line.
func (l *Lines) Send(line string) {
	l.t.Helper()
	if _, err := io.WriteString(l.w, line+"\n"); err != nil {
		l.t.Fatalf("sending: %v", err)
	}
}

// ReadLine returns the next line as it is, or nil at the end of the output.
func (l *Lines) ReadLine() []byte {
	_ = l.in.SetReadDeadline(time.Now().Add(hangLimit))
	line, err := l.r.ReadBytes('\n')
	if errors.Is(err, io.EOF) && len(line) == 0 {
		return nil
	}
	if err != nil {
		l.t.Helper()
		l.t.Fatalf("reading, after %q: %v", line, err)
	}
	return line
}

// Next returns the next message. Anything but JSON-RPC fails the test.
func (l *Lines) Next() Message {
	l.t.Helper()
	line := l.ReadLine()
	var m Message
	if err := json.Unmarshal(line, &m); err != nil || m.JSONRPC != "2.0" || !utf8.Valid(line) {
		l.t.Fatalf("not a JSON-RPC message: %.300q", line)
	}
	return m
}

// Request sends a request and returns its response, skipping notifications.
func (l *Lines) Request(method string, params any) Message {
	l.t.Helper()
	l.id++
	line, err := json.Marshal(Args{"jsonrpc": "2.0", "id": l.id, "method": method, "params": params})
	if err != nil {
		l.t.Fatal(err)
	}
	l.Send(string(line))
	for {
		if m := l.Next(); m.Method == "" {
			return m
		}
	}
}

// Initialize performs the handshake, and returns the server's answer.
func (l *Lines) Initialize() Message {
	l.t.Helper()
	m := l.Request("initialize", Args{"protocolVersion": Legacy, "capabilities": Args{}, "clientInfo": Args{"name": "e2e", "version": "1"}})
	if m.Error != nil {
		l.t.Fatalf("initialize: %s", m.Error.Message)
	}
	l.Send(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	return m
}
