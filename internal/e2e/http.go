package e2e

import (
	"net/http"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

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
