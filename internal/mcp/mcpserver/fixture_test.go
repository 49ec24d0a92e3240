package mcpserver_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

// A fixture is a small dialect whose calls and resources a test controls.
type fixture struct {
	dialect mcpserver.Dialect
	options mcpserver.Options
	service mcpserver.Service

	waiting, cancelled atomic.Int32
	release            chan struct{} // closing it ends every call of wait
	finished           context.Context
	finish             func() // finishes the resource job://{id}
	watching           atomic.Int32
	listErr            atomic.Pointer[error]
}

type (
	none   struct{}
	textIn struct {
		Text string `json:"text" required:"true"`
	}
	textOut struct {
		Text string `json:"text"`
	}
	picture struct {
		Width int `json:"width"`
	}
	joinedKey struct{}
)

func (picture) Shape(r *mcpserver.Result) {
	r.Content = append(r.Content, mcpserver.Image("image/png", []byte{0x89, 0, 1}))
}

func tool[In, Out any](name string, fn func(context.Context, In) (Out, error)) mcpserver.Tool {
	return mcpserver.Tool{Name: name, Policy: policy.Tool{Groups: policy.Execute}, Handler: mcpserver.Typed(fn)}
}

func newFixture() *fixture {
	f := &fixture{release: make(chan struct{})}
	f.finished, f.finish = context.WithCancel(context.Background())
	f.options.Log = slog.New(slog.DiscardHandler)
	f.service = mcpserver.Service{Token: "open-sesame", Drain: testenv.Patience}
	f.dialect = mcpserver.Dialect{
		Name: "fixture", Version: "1.2", Instructions: "Use echo.",
		Tools: []mcpserver.Tool{
			tool("echo", func(_ context.Context, in textIn) (textOut, error) { return textOut(in), nil }),
			tool("wait", f.wait),
			tool("fail", func(context.Context, none) (string, error) { return "", errors.New("no pane %9; try list") }),
			tool("panic", func(context.Context, none) (string, error) { panic("hunter2") }),
			tool("draw", func(context.Context, none) (picture, error) { return picture{3}, nil }),
			tool("whoami", func(ctx context.Context, _ none) (string, error) {
				facts, _ := policy.ToolFrom(ctx)
				return fmt.Sprint(facts.Name, " ", mcpserver.ClientOf(ctx), " ", ctx.Value(joinedKey{})), nil
			}),
		},
		Resources: mcpserver.Resources{
			Templates: []mcpserver.Resource{
				{URI: "job://all", Name: "all", MIME: "application/json", Read: showVariables},
				{URI: "job://one/{id}", Name: "one", MIME: "text/plain", Read: showVariables, Watch: f.watch},
				{URI: "job://secret/{id}{?socket}", Name: "secret", Read: showVariables, Needs: []policy.Tool{{Name: "echo", Groups: policy.Execute}}},
			},
			List:      f.list,
			WatchList: func(_ context.Context, changed func()) { context.AfterFunc(f.finished, changed) },
		},
		Prompts: []mcpserver.Prompt{{Name: "greet", Handler: mcpserver.Typed(func(_ context.Context, in struct {
			Name  string  `json:"name" required:"true"`
			Times float64 `json:"times" default:"2"`
		},
		) (string, error) {
			return fmt.Sprint(in.Name, " x", in.Times), nil
		})}},
	}
	return f
}

func (f *fixture) wait(ctx context.Context, _ none) (string, error) {
	mcpserver.Progress(ctx, 1, 4, "started")
	mcpserver.Progress(ctx, 1, 4, "still")
	f.waiting.Add(1)
	select {
	case <-f.release:
		return "released", nil
	case <-ctx.Done():
		f.cancelled.Add(1)
		return "", context.Cause(ctx)
	}
}

func showVariables(_ context.Context, v mcpserver.Variables) (string, error) {
	if v["id"] == "gone" {
		return "", fmt.Errorf("%w: it is gone", mcpserver.ErrNoResource)
	}
	text, err := json.Marshal(v)
	return string(text), err
}

func (f *fixture) watch(ctx context.Context, v mcpserver.Variables, changed func()) error {
	if v["id"] == "gone" {
		return errors.New("unknown job")
	}
	f.watching.Add(1)
	context.AfterFunc(ctx, func() { f.watching.Add(-1) })
	if f.finished.Err() != nil {
		changed()
	} else {
		context.AfterFunc(f.finished, changed)
	}
	return nil
}

func (f *fixture) list(context.Context) ([]mcpserver.Entry, error) {
	if err := f.listErr.Load(); err != nil {
		return nil, *err
	}
	return []mcpserver.Entry{{URI: "job://one/%12", Name: "z"}, {URI: "job://secret/1", Name: "m"}, {URI: "job://all", Name: "a"}}, nil
}

func await(t *testing.T, what string, counter *atomic.Int32, want int32) {
	t.Helper()
	testenv.Eventually(t, fmt.Sprint(want, " ", what), func() bool { return counter.Load() == want })
}

// A running server is stopped by the test's cleanup, or sooner by stop, which
// returns what it did.
type running struct {
	stop func() error
	done chan struct{}
}

func run(t testing.TB, serve func(context.Context) error) running {
	ctx, cancel := context.WithCancel(context.Background())
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		err = serve(ctx)
	}()
	r := running{done: done, stop: func() error {
		cancel()
		select {
		case <-done:
			return err
		case <-time.After(2 * testenv.Patience):
			return errors.New("the server did not stop")
		}
	}}
	t.Cleanup(func() {
		if err := r.stop(); err != nil {
			t.Error(err)
		}
	})
	return r
}

// piped runs a server on pipes, and returns the client's ends.
func piped(t testing.TB, serve func(ctx context.Context, in, out *os.File) error) (r, w *os.File, server running) {
	in, w, errIn := os.Pipe()
	r, out, errOut := os.Pipe()
	if err := errors.Join(errIn, errOut); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = errors.Join(in.Close(), r.Close(), w.Close()) })
	return r, w, run(t, func(ctx context.Context) error {
		defer out.Close()
		return serve(ctx, in, out)
	})
}

func (f *fixture) pipes(t testing.TB) (r, w *os.File, server running) {
	return piped(t, func(ctx context.Context, in, out *os.File) error {
		return mcpserver.New(f.dialect, f.options).ServeStream(ctx, in, out)
	})
}

func (f *fixture) lines(t testing.TB) *e2e.Lines {
	r, w, _ := f.pipes(t)
	return e2e.NewLines(t, r, w)
}

func (f *fixture) client(t *testing.T, options ...e2e.Option) *e2e.Client {
	r, w, _ := f.pipes(t)
	return e2e.Dial(t, &mcp.IOTransport{Reader: r, Writer: w}, options...)
}

// listen serves on a socket of the test's own, or on a loopback port.
func (f *fixture) listen(t *testing.T, scheme string) (mcpserver.Address, running) {
	t.Helper()
	text := "http://:0"
	if scheme == "unix" {
		text = "unix://" + filepath.Join(testenv.ShortDir(t), "s")
	}
	l, err := mustParse(t, text).Listen(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return mcpserver.AddressOf(l), run(t, func(ctx context.Context) error {
		return mcpserver.New(f.dialect, f.options).Serve(ctx, l, f.service)
	})
}

func mustParse(t *testing.T, text string) mcpserver.Address {
	t.Helper()
	a, err := mcpserver.ParseAddress(text)
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func (f *fixture) transport(t *testing.T, a mcpserver.Address) mcp.Transport {
	t.Helper()
	if a.IsHTTP() {
		return e2e.HTTP(t, a.String(), f.service.Token)
	}
	return e2e.Socket(t, a.String())
}

// everywhere runs a test on each transport in both eras of the protocol.
func everywhere(t *testing.T, test func(t *testing.T, f *fixture, connect func() *e2e.Client)) {
	t.Parallel()
	for _, scheme := range []string{"stdio", "unix", "http"} {
		for _, version := range []string{e2e.Legacy, e2e.Newest} {
			t.Run(scheme+"/"+version, func(t *testing.T) {
				t.Parallel()
				f := newFixture()
				address := sync.OnceValue(func() mcpserver.Address {
					a, _ := f.listen(t, scheme)
					return a
				})
				test(t, f, func() *e2e.Client {
					if scheme == "stdio" {
						return f.client(t, e2e.Protocol(version))
					}
					return e2e.Dial(t, f.transport(t, address()), e2e.Protocol(version))
				})
			})
		}
	}
}

var direct = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
