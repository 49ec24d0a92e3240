//go:build full && linux

package serve_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

const (
	pageSize    = 8 << 20
	unreadPages = 12
	memoryBound = 150 << 20
	newestMeta  = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}`
)

var readPage = fmt.Sprintf(`{"jsonrpc":"2.0","id":%%d,"method":"tools/call","params":{"name":"read","arguments":{"buffer":"big","max_bytes":%d},%s}}`, pageSize, newestMeta)

var page = strings.Repeat("\x1b[31m\"x\"\t<y> é and some text..\n", pageSize/32)

func TestUnreadRepliesOnStdio(t *testing.T) {
	env := namespacesEnv(t)
	server := env.Spawn()
	l := server.Lines()
	l.Request("tools/call", e2e.Args{"name": "buffer", "arguments": loadPage(env)})
	for id := range unreadPages {
		l.Send(fmt.Sprintf(readPage, id))
	}
	awaitIdle(t, server)
	for range unreadPages {
		checkPage(t, l.ReadLine())
	}
	checkPeakMemory(t, server)
}

func TestUnreadRepliesOnTheSocket(t *testing.T) {
	s := start(t, "unix")
	s.dial().OK("buffer", loadPage(s.env))
	clients := make([]*e2e.Lines, unreadPages/2)
	for i := range clients {
		conn, err := net.Dial("unix", s.socket())
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		clients[i] = e2e.NewLines(t, conn, conn)
		clients[i].Send(fmt.Sprintf(readPage, 1) + "\n" + fmt.Sprintf(readPage, 2))
	}
	awaitIdle(t, s.Process)
	for _, l := range clients {
		checkPage(t, l.ReadLine())
		checkPage(t, l.ReadLine())
	}
	checkPeakMemory(t, s.Process)
}

func TestUnreadRepliesOverHTTP(t *testing.T) {
	s := start(t, "http")
	s.dial().OK("buffer", loadPage(s.env))
	bodies := make(chan io.ReadCloser, unreadPages)
	for id := range unreadPages {
		r, err := http.NewRequestWithContext(t.Context(), http.MethodPost, s.address, strings.NewReader(fmt.Sprintf(readPage, id)))
		if err != nil {
			t.Fatal(err)
		}
		r.Header = http.Header{
			"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"},
			"Mcp-Protocol-Version": {e2e.Newest}, "Mcp-Method": {"tools/call"}, "Mcp-Name": {"read"},
		}
		go func() {
			response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(r) //nolint:bodyclose // the test's goroutine closes it
			if err != nil {
				bodies <- io.NopCloser(strings.NewReader(err.Error()))
				return
			}
			bodies <- response.Body
		}()
	}
	testenv.Eventually(t, "every reply to begin", func() bool { return len(bodies) == unreadPages })
	for range unreadPages {
		body := <-bodies
		reply, _ := io.ReadAll(body) // checkPage finds a short one
		body.Close()
		checkPage(t, reply)
	}
	checkPeakMemory(t, s.Process)
}

func loadPage(env *e2e.Env) e2e.Args {
	return e2e.Args{"action": "load", "name": "big", "path": env.Write("page", page)}
}

func checkPage(t *testing.T, reply []byte) {
	t.Helper()
	var m struct {
		Result struct{ StructuredContent struct{ Text string } }
	}
	if err := json.Unmarshal(reply, &m); err != nil || m.Result.StructuredContent.Text != page {
		t.Errorf("not the page (%v): %.300s", err, reply)
	}
}

// awaitIdle returns once the process has used no processor time for a second.
func awaitIdle(t *testing.T, p *e2e.Process) {
	var last string
	var since time.Time
	testenv.Eventually(t, "the server to be idle", func() bool {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.Pid()))
		if ticks := fmt.Sprint(strings.Fields(string(stat))[13:15]); ticks != last {
			last, since = ticks, time.Now()
		}
		return time.Since(since) > time.Second
	})
}

func checkPeakMemory(t *testing.T, p *e2e.Process) {
	t.Helper()
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Pid()))
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	var kilobytes int
	if _, err := fmt.Sscan(peak, &kilobytes); err != nil {
		t.Fatal(err)
	}
	t.Logf("peak memory: %d MB", kilobytes>>10)
	if kilobytes<<10 > memoryBound {
		t.Errorf("the bound is %d MB", memoryBound>>20)
	}
}
