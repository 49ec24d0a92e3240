package e2e

import (
	"slices"
	"sync"
	"testing"
)

// CallsEveryTool runs each tour, a scenario of calls, as a parallel subtest. take runs
// one and returns its client. Each offered tool must have succeeded in some tour.
func CallsEveryTool[Tour any](t *testing.T, offered []string, tours map[string]Tour, take func(*testing.T, Tour) Caller) {
	var mu sync.Mutex
	uncalled, untaken := slices.Clone(offered), len(tours)
	t.Cleanup(func() {
		// A tour that failed, or that -run left out, accounts for any gap.
		if untaken == 0 && len(uncalled) > 0 {
			t.Errorf("these tools were never called: %q", uncalled)
		}
	})
	for name, tour := range tours {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			succeeded := take(t, tour).client().succeeded
			mu.Lock()
			defer mu.Unlock()
			untaken--
			uncalled = slices.DeleteFunc(uncalled, func(tool string) bool {
				_, ok := succeeded.Load(tool)
				return ok
			})
		})
	}
}
