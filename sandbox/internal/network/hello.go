package network

import (
	"bufio"
	"crypto/tls"
	"errors"
	"net"
	"os"
	"time"
)

const (
	// maxHello bounds a ClientHello. One with post-quantum keys has about 2 KB.
	maxHello = 32 << 10
	// firstBytesTimeout is how long to wait for a client's first bytes before checking whether its server sends first.
	firstBytesTimeout = 250 * time.Millisecond
)

func newBufferedConn(conn net.Conn) bufferedConn {
	return bufferedConn{conn, bufio.NewReaderSize(conn, maxHello)}
}

// awaitFirstBytes returns when the client has sent something, or else with a connection to a
// server that has spoken first, as one of SSH or SMTP does.
func awaitFirstBytes(client bufferedConn, dial func() (net.Conn, error)) (*bufferedConn, error) {
	defer func() { _ = client.SetReadDeadline(time.Time{}) }()
	_ = client.SetReadDeadline(time.Now().Add(firstBytesTimeout))
	if _, err := client.reader.Peek(1); !errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, nil //nolint:nilerr // a client that has closed its side may still read
	}
	conn, err := dial()
	if err != nil {
		return nil, err
	}
	remote, done := newBufferedConn(conn), make(chan struct{})
	_ = client.SetReadDeadline(time.Time{})
	go func() {
		defer close(done)
		_, _ = remote.reader.Peek(1)
		_ = client.SetReadDeadline(time.Now())
	}()
	if _, err := client.reader.Peek(1); errors.Is(err, os.ErrDeadlineExceeded) {
		<-done
		return &remote, nil
	}
	_ = remote.Close()
	<-done
	return nil, nil
}

// peekServerName returns the canonical name in a TLS ClientHello, or "" if it has none. It consumes nothing.
func peekServerName(reader *bufio.Reader) (name string, isTLS bool) {
	const handshakeRecord = 22
	if first, _ := reader.Peek(1); len(first) == 0 || first[0] != handshakeRecord {
		return "", false
	}
	_ = tls.Server(&peekingConn{reader: reader}, &tls.Config{
		GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			name, _ = canonicalName(hello.ServerName)
			isTLS = true
			return nil, errors.ErrUnsupported
		},
	}).Handshake()
	return name, isTLS
}

// peekingConn lets crypto/tls parse what a reader holds, and drops its answer. A handshake calls no other method.
type peekingConn struct {
	net.Conn
	reader *bufio.Reader
	offset int
}

func (c *peekingConn) Read(p []byte) (int, error) {
	if _, err := c.reader.Peek(c.offset + 1); err != nil {
		return 0, err
	}
	buffered, _ := c.reader.Peek(c.reader.Buffered())
	n := copy(p, buffered[c.offset:])
	c.offset += n
	return n, nil
}

func (*peekingConn) Write(p []byte) (int, error) { return len(p), nil }
