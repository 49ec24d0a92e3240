// Package service lets a program inside a sandbox call a function of the keeper by name, with
// arguments, streams and an exit code. The program is a stub: a script on PATH that starts this
// binary. The socket is not the keeper's control socket, and offers nothing but the services.
//
// To add a service, call plan's addStub, give it a case in package sandbox's runStub, and register a
// [Handler] in the keeper.
package service

import (
	"encoding/binary"
	"fmt"
	"io"
	"sync"
)

// Role is this program's first argument when it is a stub. The path of an [Address] file, the
// service's name and the call's arguments follow.
const Role = "__sandbox-stub"

// Address says how to reach a sandbox's services. It is stored where only that sandbox can read it.
type Address struct {
	// Socket is the path inside.
	Socket string `json:"socket"`
	// Key keeps out other sandboxes, which without a broker can connect to any socket.
	Key string `json:"key"`
}

// header is a line of JSON that opens a connection. The caller's standard input follows it.
type header struct {
	Key  string   `json:"key"`
	Name string   `json:"name"`
	Args []string `json:"args,omitempty"`
	Pane int      `json:"pane,omitempty"`
}

const maxHeader = 64 << 10

// frameKind is the first byte of a frame, which the keeper sends. A 16-bit length and the data follow.
type frameKind byte

const (
	frameStdout frameKind = iota + 1
	frameStderr
	// frameRead asks for standard input. A stub leaves it unread until then, since it may be a terminal.
	frameRead
	// framePing fails to be written once the caller has gone.
	framePing
	// frameExit is the last, and holds the exit code.
	frameExit
)

const maxFrame = 1<<16 - 1

type frameWriter struct {
	mu   sync.Mutex
	conn io.Writer
}

func (w *frameWriter) send(kind frameKind, data []byte) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	frame := binary.BigEndian.AppendUint16([]byte{byte(kind)}, uint16(len(data)))
	_, err := w.conn.Write(append(frame, data...))
	return err
}

// stream writes frames of one kind.
type stream struct {
	frames *frameWriter
	kind   frameKind
}

func (s stream) Write(data []byte) (written int, err error) {
	for written < len(data) {
		part := data[written:min(len(data), written+maxFrame)]
		if err := s.frames.send(s.kind, part); err != nil {
			return written, err
		}
		written += len(part)
	}
	return written, nil
}

func readFrame(r io.Reader, buffer *[maxFrame]byte) (frameKind, []byte, error) {
	var head [3]byte
	_, err := io.ReadFull(r, head[:])
	data := buffer[:binary.BigEndian.Uint16(head[1:])]
	if err == nil {
		_, err = io.ReadFull(r, data)
	}
	if err != nil {
		return 0, nil, fmt.Errorf("the sandbox's keeper did not answer: %w", err)
	}
	return frameKind(head[0]), data, nil
}

// ExitError ends a call with an exit code and no further message.
type ExitError int

func (e ExitError) Error() string { return fmt.Sprintf("exit status %d", int(e)) }
