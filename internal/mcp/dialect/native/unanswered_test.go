package native

import (
	"fmt"
	"testing"
	"time"

	"github.com/tmux-mcp/tmux-mcp/tracking"
)

func TestACallThatOutlastsTheClientsTimeoutCountsAsGivenUp(t *testing.T) {
	var u unansweredRuns
	key := runKey{text: "make"}
	end := u.add(key, "a")
	if id, notices := u.givenUp(key), u.notices(t.Context()); id != "" || notices != nil {
		t.Errorf("a new call gave %q and %q", id, notices)
	}
	u.runs[0].since = time.Now().Add(-time.Minute)
	if id, other := u.givenUp(key), u.givenUp(runKey{client: "other", text: "make"}); id != "a" || other != "" {
		t.Errorf("an old call gave %q, and %q to another client", id, other)
	}
	if first, second := u.notices(t.Context()), u.notices(t.Context()); len(first) != 1 || second != nil {
		t.Errorf("the notices were %q and %q", first, second)
	}
	end(false)
	if len(u.runs) != 0 {
		t.Error("an answered call is remembered")
	}
}

func TestOnlyTheLatestCancelledCallsAreRemembered(t *testing.T) {
	var u unansweredRuns
	for n := range maxCancelledRuns + 10 {
		u.add(runKey{}, tracking.ID(fmt.Sprint(n)))(true)
	}
	if len(u.runs) != maxCancelledRuns || u.runs[0].id != "10" {
		t.Errorf("%d are remembered, from %s", len(u.runs), u.runs[0].id)
	}
}
