package mcpserver

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"sync/atomic"
	"syscall"
	"time"
)

// Connect relays between a pair of streams and the service on a unix socket, until the
// input ends and its requests are answered. It waits up to startupTimeout for
// the service to listen.
func Connect(ctx context.Context, a Address, startupTimeout time.Duration, in io.Reader, out io.Writer) error {
	if a.IsHTTP() {
		return errors.New("connect takes a unix socket; give an HTTP address to the MCP client itself")
	}
	conn, err := a.dialUntil(ctx, time.Now().Add(startupTimeout))
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	var inputEnded atomic.Bool
	go func() {
		if _, err := io.Copy(conn, in); err == nil {
			inputEnded.Store(true)
		}
		_ = conn.(*net.UnixConn).CloseWrite()
	}()
	_, err = io.Copy(out, conn)
	switch {
	case ctx.Err() != nil:
		return nil
	case err != nil:
		return fmt.Errorf("lost the connection to %s: %w", a, err)
	case !inputEnded.Load():
		return fmt.Errorf("the service at %s closed the connection", a)
	}
	return nil
}

func (a Address) dialUntil(ctx context.Context, deadline time.Time) (net.Conn, error) {
	for {
		conn, err := a.dial(ctx)
		notListening := errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, syscall.EAGAIN)
		switch {
		case errors.Is(err, fs.ErrPermission):
			return nil, fmt.Errorf("%w; connect as the user that runs the service", err)
		case !notListening:
			return conn, err
		case time.Now().After(deadline):
			return nil, fmt.Errorf("nothing listens on %s; start `tmux-mcp serve --listen %[1]s`", a)
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// CheckHealth returns an error unless the service at the address answers.
func CheckHealth(ctx context.Context, a Address) error {
	conn, err := a.dialUntil(ctx, time.Now())
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	probe := probeSocket
	if a.IsHTTP() {
		probe = probeHTTP
	}
	if err := probe(conn); err != nil {
		return fmt.Errorf("the service at %s does not answer: %w", a, err)
	}
	return nil
}

// probeSocket accepts an error reply too: a service at its client limit is healthy.
func probeSocket(conn net.Conn) error {
	if _, err := io.WriteString(conn, `{"jsonrpc":"2.0","id":1,"method":"ping"}`+"\n"); err != nil {
		return err
	}
	line, err := lineReader{bufio.NewReader(conn), maxProbeLine}.next()
	if err != nil {
		return err
	}
	m, invalid := parseMessage(line)
	if invalid != nil || string(m.ID) != "1" {
		return errors.New("the reply is not JSON-RPC")
	}
	return nil
}

func probeHTTP(conn net.Conn) error {
	request, err := http.NewRequest(http.MethodGet, "http://localhost"+healthPath, nil)
	if err != nil {
		return err
	}
	if err := request.Write(conn); err != nil {
		return err
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	return nil
}
