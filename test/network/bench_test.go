//go:build linux

package network_test

import (
	"io"
	"net"
	"testing"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
)

const downloadSize, connections = 256 << 20, 200

// compare has a client time itself, in each kind of sandbox and with none, in turns.
func compare(b *testing.B, client string, address func(place) string) {
	for _, v := range variants {
		b.Run(v.name, func(b *testing.B) {
			places := []place{open(b, v.spec(b, "public")), outside(b)}
			addresses, times := []string{address(places[0]), address(places[1])}, make([][]time.Duration, 2)
			for b.Loop() {
				for i, p := range places {
					took, err := time.ParseDuration(p.client(client, addresses[i]).output)
					must(b, err)
					times[i] = append(times[i], took)
				}
			}
			e2e.ReportRatio(b, "direct", times[0], times[1])
		})
	}
}

func BenchmarkDownload(b *testing.B) {
	listener := listenRemotely(b)
	go serve(listener, func(conn net.Conn) {
		chunk := make([]byte, 1<<20)
		for range downloadSize / len(chunk) {
			_, _ = conn.Write(chunk)
		}
	})
	compare(b, "download", func(place) string { return listener.Addr().String() })
}

func BenchmarkConnectToARemoteHost(b *testing.B) {
	compare(b, "connects", func(place) string { return at(public) })
}

func BenchmarkConnectToItsOwnServer(b *testing.B) {
	compare(b, "connects", func(p place) string { return p.startServer("tcp", "127.0.0.1:0") })
}

func download(args []string) (string, error) {
	start := time.Now()
	conn, err := net.Dial("tcp", args[0])
	buffer := make([]byte, 1<<20)
	for left := downloadSize; left > 0 && err == nil; left -= len(buffer) {
		_, err = io.ReadFull(conn, buffer)
	}
	return time.Since(start).String(), err
}

// connectOften returns the mean time of a connection and its greeting.
func connectOften(args []string) (string, error) {
	start := time.Now()
	for range connections {
		if _, err := dial("tcp", args[0]); err != nil {
			return "", err
		}
	}
	return (time.Since(start) / connections).String(), nil
}
