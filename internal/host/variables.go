package host

import (
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// variablesProperty holds a [variablesRecord].
const variablesProperty tmuxsvc.Property = "variables"

// variablesRecord says which values of the user's variables a tmux server has been given.
// Comparing with it, and not with tmux's environment, keeps what the agent has set there.
type variablesRecord struct {
	Global checksums `json:"global"`
	// Outdated has, by a pane's pid, the values that the pane started with where
	// they differ from Global. Zero stands for an unset variable.
	Outdated map[int]checksums `json:"outdated,omitempty"`
}

// checksums maps the names of variables to checksums of their values.
type checksums map[string]uint32

func checksumsOf(variables []string) checksums {
	sums := checksums{}
	for _, pair := range variables {
		name, _, _ := strings.Cut(pair, "=")
		sums[name] = crc32.ChecksumIEEE([]byte(pair))
	}
	return sums
}

func (r variablesRecord) encode() []byte {
	data, _ := json.Marshal(r) // maps of numbers always encode
	return data
}

// initialVariables returns the line of tmux.conf that records the variables that a server starts with.
func initialVariables(variables []string) string {
	return variablesProperty.Default(variablesRecord{Global: checksumsOf(variables)}.encode())
}

// advance sets Global to now, records which values are outdated in the running panes, and
// returns the names that changed.
func (r *variablesRecord) advance(now checksums, panes []tmuxsvc.Pane) (changed []string) {
	outdated := map[int]checksums{}
	for _, pane := range panes {
		started := checksums{}
		maps.Copy(started, r.Global)
		maps.Copy(started, r.Outdated[pane.PID])
		for _, name := range differences(started, now) {
			if outdated[pane.PID] == nil {
				outdated[pane.PID] = checksums{}
			}
			outdated[pane.PID][name] = started[name]
		}
	}
	changed = differences(r.Global, now)
	r.Global, r.Outdated = now, outdated
	return changed
}

func differences(a, b checksums) []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return a[name] == b[name] })
}

// variables keeps a running tmux server's environment in sync with the user's variables. A
// running shell is left alone, since its own exports cannot be told from inherited values.
type variables struct {
	tmux   *tmuxsvc.Server
	mu     sync.Mutex
	record variablesRecord
}

// update gives new panes the present values. A failure leaves them the old ones.
func (v *variables) update(ctx context.Context, now []string) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second) // a hung tmux must not keep its sandbox from being stopped
	defer cancel()
	v.mu.Lock()
	defer v.mu.Unlock()
	err := v.apply(ctx, now)
	if err != nil && !tmuxsvc.IsMissing(err) {
		slog.Warn("cannot update the variables of new panes", "error", err)
	}
}

func (v *variables) apply(ctx context.Context, now []string) error {
	sums := checksumsOf(now)
	err := v.load(ctx)
	if err != nil || maps.Equal(v.record.Global, sums) {
		return err
	}
	panes, err := v.tmux.Panes(ctx)
	if err != nil {
		return err
	}
	values := map[string]*string{}
	for _, pair := range now {
		name, value, _ := strings.Cut(pair, "=")
		values[name] = &value
	}
	for _, name := range v.record.advance(sums, panes) {
		if err := v.tmux.SetEnvironment(ctx, tmuxsvc.SessionID{}, name, values[name]); err != nil {
			return err
		}
	}
	return v.tmux.SetProperty(ctx, variablesProperty, v.record.encode())
}

func (v *variables) load(ctx context.Context) error {
	data, err := v.tmux.Property(ctx, variablesProperty)
	v.record = variablesRecord{}
	_ = json.Unmarshal(data, &v.record) // without a record, every variable counts as changed
	return err
}

// takeNotes says, once, which of a pane's variables are out of date.
func (v *variables) takeNotes(ctx context.Context, pane tmuxsvc.Pane) []string {
	v.mu.Lock()
	defer v.mu.Unlock()
	if len(v.record.Outdated[pane.PID]) == 0 || v.load(ctx) != nil {
		return nil
	}
	names := slices.Sorted(maps.Keys(v.record.Outdated[pane.PID]))
	if len(names) == 0 {
		return nil
	}
	delete(v.record.Outdated, pane.PID)
	_ = v.tmux.SetProperty(ctx, variablesProperty, v.record.encode()) // at worst the note is given again
	return []string{fmt.Sprintf("The user has changed %s since this shell started. A new pane has the new values.", strings.Join(names, ", "))}
}
