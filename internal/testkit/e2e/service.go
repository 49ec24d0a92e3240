package e2e

import (
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

// Serve starts `tmux-mcp serve`, and returns it once it listens, with its
// address. http://:0 takes a free port on loopback.
func (e *Env) Serve(listen string, options ...Option) (service *Process, address string) {
	e.t.Helper()
	service = e.Spawn(append([]Option{Flags("serve", "--listen", listen)}, options...)...)
	testenv.Eventually(e.t, "the service to listen", func() (listening bool) {
		select {
		case <-service.ended:
			e.t.Fatal("the service did not start")
		default:
		}
		_, rest, _ := strings.Cut(service.Stderr(), "listening on ")
		address, _, listening = strings.Cut(rest, "\n")
		return listening
	})
	return service, address
}

// Socket returns a transport, for [Dial], to the service at a unix:// address.
func Socket(t testing.TB, address string) mcp.Transport {
	t.Helper()
	conn, err := net.Dial("unix", strings.TrimPrefix(address, "unix://"))
	if err != nil {
		t.Fatal(err)
	}
	return &mcp.IOTransport{Reader: conn, Writer: conn}
}

// HTTP returns a Streamable HTTP transport, for [Dial], that sends a bearer token.
func HTTP(t testing.TB, endpoint, token string) mcp.Transport {
	connections := &http.Transport{}
	t.Cleanup(connections.CloseIdleConnections)
	return &mcp.StreamableClientTransport{Endpoint: endpoint, HTTPClient: &http.Client{Transport: bearer{connections, token}}}
}

type bearer struct {
	http.RoundTripper
	token string
}

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+b.token)
	return b.RoundTripper.RoundTrip(r)
}
