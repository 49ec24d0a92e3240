package host

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/tmux-mcp/tmux-mcp/sandbox"
)

// fakeHost is both a host and the state that is kept for it.
type fakeHost struct {
	Host
	note   string
	ended  atomic.Bool
	closed atomic.Bool
}

func (h *fakeHost) Ended() (string, bool) { return "it ended", h.ended.Load() }
func (h *fakeHost) Close()                { h.closed.Store(true) }

func fakeRegistry() *Registry[*fakeHost] {
	return newRegistry(opener{}, func(_ context.Context, h Host, note string) *fakeHost {
		h.(*fakeHost).note = note
		return h.(*fakeHost)
	})
}

var box = Address{sandbox: "box"}

func openFake(context.Context, Address) (Host, error) { return &fakeHost{}, nil }

func TestAHostIsOpenedOnceAndAgainWhenItHasEnded(t *testing.T) {
	r := fakeRegistry()
	var opens, creators atomic.Int32
	getAll := func() *fakeHost {
		var calls sync.WaitGroup
		got := make([]*fakeHost, 20)
		for i := range got {
			calls.Go(func() {
				var created bool
				got[i], created, _ = r.get(t.Context(), box, func(ctx context.Context, a Address) (Host, error) {
					opens.Add(1)
					return openFake(ctx, a)
				})
				if created {
					creators.Add(1)
				}
			})
		}
		calls.Wait()
		for _, h := range got {
			if h == nil || h != got[0] {
				t.Fatalf("the calls got %v", got)
			}
		}
		return got[0]
	}
	first := getAll()
	first.ended.Store(true)
	second := getAll()
	if opens.Load() != 2 || creators.Load() != 2 {
		t.Errorf("%d opens by %d calls, want 2 by 2", opens.Load(), creators.Load())
	}
	if !first.closed.Load() || first.note != "" || second.note != "it ended" {
		t.Errorf("the first is %+v, and the second %+v", first, second)
	}
}

func TestOpeningOutlastsItsCallerAndCloseWaitsForIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, h := fakeRegistry(), &fakeHost{}
		impatient, cancel := context.WithCancel(t.Context())
		_, _, err := r.get(impatient, box, func(ctx context.Context, _ Address) (Host, error) {
			cancel()
			<-ctx.Done()
			return h, nil
		})
		synctest.Wait()
		if !errors.Is(err, context.Canceled) || len(r.Addresses()) != 1 || h.closed.Load() {
			t.Errorf("got %v with %v pending", err, r.Addresses())
		}
		r.Close()
		if _, _, err := r.get(t.Context(), box, openFake); !h.closed.Load() || !errors.Is(err, errClosed) {
			t.Errorf("after Close: closed is %v, and the error %v", h.closed.Load(), err)
		}
	})
}

func TestACallSharesAFailureUnlessItIsAboutTheOtherCall(t *testing.T) {
	broken := errors.New("broken")
	for failure, want := range map[error]error{sandbox.ErrNotFound: nil, nameTakenError(box): nil, broken: broken} {
		synctest.Test(t, func(t *testing.T) {
			r, release := fakeRegistry(), make(chan struct{})
			go func() {
				_, _, _ = r.get(t.Context(), box, func(context.Context, Address) (Host, error) { <-release; return nil, failure })
			}()
			synctest.Wait()
			go func() {
				if _, _, err := r.get(t.Context(), box, openFake); !errors.Is(err, want) {
					t.Errorf("after %v: got %v, want %v", failure, err, want)
				}
			}()
			synctest.Wait()
			close(release)
			synctest.Wait()
		})
	}
}
