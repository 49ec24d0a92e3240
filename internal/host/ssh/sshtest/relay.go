package sshtest

import (
	"bytes"
	"context"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tmux-mcp/tmux-mcp/spawn"
)

// relay accepts connections and starts an sshd for each, as inetd would.
type relay struct {
	listener net.Listener
	sshd     []string
	running  sync.WaitGroup

	refusing    atomic.Bool
	delay       atomic.Int64
	connections atomic.Int64
	roundTrips  atomic.Int64

	mu   sync.Mutex
	open map[net.Conn]bool
}

func newRelay(listener net.Listener, sshd []string) *relay {
	r := &relay{listener: listener, sshd: sshd, open: map[net.Conn]bool{}}
	r.running.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			r.running.Go(func() { r.serve(conn) })
		}
	})
	return r
}

// Drop cuts every connection that is open now.
func (r *relay) Drop() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for conn := range r.open {
		_ = conn.Close()
	}
}

// Refuse says whether new connections are closed at once.
func (r *relay) Refuse(refuse bool) { r.refusing.Store(refuse) }

// SetRoundTrip delays traffic by half of d in each direction.
func (r *relay) SetRoundTrip(d time.Duration) { r.delay.Store(int64(d / 2)) }

// Connections counts the connections that have been served.
func (r *relay) Connections() int { return int(r.connections.Load()) }

// Open counts the connections that are open now.
func (r *relay) Open() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.open)
}

// RoundTrips counts the times that the server spoke after the client had.
func (r *relay) RoundTrips() int { return int(r.roundTrips.Load()) }

func (r *relay) close() {
	r.Refuse(true)
	_ = r.listener.Close()
	r.Drop()
	r.running.Wait()
}

// admit registers a connection, unless connections are being refused.
func (r *relay) admit(conn net.Conn) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.refusing.Load() {
		return false
	}
	r.open[conn] = true
	r.connections.Add(1)
	return true
}

func (r *relay) serve(conn net.Conn) {
	defer conn.Close()
	if !r.admit(conn) {
		return
	}
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.open, conn)
	}()
	sshd, err := spawn.Open(context.Background(), spawn.Local{}, spawn.Command{Argv: r.sshd})
	if err != nil {
		return
	}
	var asked atomic.Bool
	r.running.Go(func() {
		r.forward(sshd.Stdin, conn, func() { asked.Store(true) })
		_ = sshd.Stdin.Close()
	})
	r.forward(conn, sshd, func() {
		if asked.Swap(false) {
			r.roundTrips.Add(1)
		}
	})
	_ = sshd.Wait()
}

// forward copies src to dst with added latency, and no limit on bandwidth.
func (r *relay) forward(dst io.Writer, src io.Reader, delivering func()) {
	type packet struct {
		data []byte
		due  time.Time
	}
	wire := make(chan packet, 256)
	go func() {
		defer close(wire)
		buf := make([]byte, 64<<10)
		for {
			n, err := src.Read(buf)
			if err != nil {
				return
			}
			wire <- packet{bytes.Clone(buf[:n]), time.Now().Add(time.Duration(r.delay.Load()))}
		}
	}()
	for p := range wire {
		time.Sleep(time.Until(p.due))
		delivering()
		_, _ = dst.Write(p.data) // src is drained even when dst has gone
	}
}
