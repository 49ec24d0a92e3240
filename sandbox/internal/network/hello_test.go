package network

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"io"
	"net"
	"strings"
	"testing"
	"testing/iotest"
)

// clientHello returns the first bytes that crypto/tls sends to a host.
func clientHello(host string) []byte {
	client, server := net.Pipe()
	defer server.Close()
	go func() { _ = tls.Client(client, &tls.Config{ServerName: host}).Handshake() }()
	data := make([]byte, maxHello)
	n, _ := server.Read(data)
	return data[:n]
}

func peekIn(data []byte) (name string, isTLS bool, rest []byte) {
	reader := bufio.NewReaderSize(iotest.HalfReader(bytes.NewReader(data)), maxHello)
	name, isTLS = peekServerName(reader)
	rest, _ = io.ReadAll(reader)
	return name, isTLS, rest
}

func TestPeekServerName(t *testing.T) {
	hello := clientHello("API.test")
	const header = 5
	record := func(data []byte) []byte {
		return append([]byte{22, 3, 1, byte(len(data) >> 8), byte(len(data))}, data...)
	}
	for _, c := range []struct {
		data  []byte
		name  string
		isTLS bool
	}{
		{hello, "api.test", true},
		{append(record(hello[header:50]), record(hello[50:])...), "api.test", true},
		{clientHello("192.0.2.1"), "", true},
		{hello[:100], "", false},
		{[]byte("SSH-2.0-x\r\n"), "", false},
	} {
		if name, isTLS, _ := peekIn(c.data); name != c.name || isTLS != c.isTLS {
			t.Errorf("%.20q: got %q, %v", c.data, name, isTLS)
		}
	}
}

func FuzzPeekServerName(f *testing.F) {
	f.Add(clientHello("api.test"))
	f.Fuzz(func(t *testing.T, data []byte) {
		name, _, rest := peekIn(data)
		if !bytes.Equal(rest, data) || strings.ContainsAny(name, ":/@ \n\x00") {
			t.Fatalf("the name is %q, and %d of %d bytes are left", name, len(rest), len(data))
		}
	})
}
