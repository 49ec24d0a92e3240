package state

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/cgroup"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/gitrepo"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/packages"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/plan"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

// RecordVersion is the version of the record's format.
const RecordVersion = 1

// ErrNewerRecord means that a record has a later [RecordVersion].
var ErrNewerRecord = errors.New("was started by a newer tmux-mcp: use that version, or upgrade this one")

// Record is what is kept on disk about a sandbox. It never holds the value of one
// of the user's variables. Until the keeper has started it, Tier is empty.
type Record struct {
	Version int       `json:"version"`
	Spec    spec.Spec `json:"spec"`
	// ID tells one start of a sandbox from the next.
	ID      string    `json:"id"`
	Started time.Time `json:"started"`
	// FirstStarted is the first start since the sandbox was last stopped. A restart or a crash keeps it.
	FirstStarted time.Time `json:"first_started,omitzero"`
	// Protocol is the version of the keeper's requests. It is zero for a keeper that takes none.
	Protocol int `json:"protocol,omitempty"`
	// KeeperKey proves that a request comes from outside the sandbox, which cannot read it.
	KeeperKey string `json:"keeper_key,omitempty"`
	// Identities are those of the workspace and the mounts at the start, by path.
	Identities map[string]paths.Identity `json:"identities,omitempty"`

	Tier       spec.Tier           `json:"tier,omitempty"`
	Skipped    []spec.Availability `json:"passed,omitempty"`
	Gaps       []string            `json:"gaps,omitempty"`
	Brokered   bool                `json:"brokered,omitempty"`
	SpawnerPID int                 `json:"spawner_pid,omitempty"`
	// Diverts says that the keeper can put credentials into the sandbox's requests.
	Diverts bool `json:"diverts,omitempty"`
	// NetworkDropped says that the spec's optional network could not be enforced.
	NetworkDropped bool `json:"network_dropped,omitempty"`

	// Failure says why it ended without being asked to, and completes "because ...".
	Failure string `json:"failure,omitempty"`

	// These are from the [plan.Plan].
	SocketDir     string            `json:"socket_dir,omitempty"`
	View          plan.View         `json:"view,omitzero"`
	Programs      map[string]string `json:"programs,omitempty"`
	Repos         []gitrepo.Repo    `json:"repos,omitempty"`
	MainRepo      gitrepo.Repo      `json:"main_repo,omitzero"`
	OuterWorkTree string            `json:"outer_work_tree,omitempty"`
	Cache         string            `json:"cache,omitempty"`
	Packages      packages.Config   `json:"packages,omitzero"`
	Omissions     []spec.Omission   `json:"omissions,omitempty"`

	Limits   spec.Limits `json:"limits"`
	LimitsBy string      `json:"limits_by,omitempty"`
	// ContainerLimits are those of the container that it runs in.
	ContainerLimits spec.Limits  `json:"container_limits,omitzero"`
	Cgroups         cgroup.Paths `json:"cgroups,omitempty"`
	// TempSocketDir is the directory for sockets in /tmp, if the state directory's path is too long for them.
	TempSocketDir string `json:"borrowed,omitempty"`
}

// Read reads the sandbox's record.
func (d Dir) Read() (Record, error) {
	data, err := os.ReadFile(d.RecordFile())
	if err != nil {
		return Record{}, err
	}
	// The version is set even if a newer record does not fit our other fields.
	var r Record
	err = json.Unmarshal(data, &r)
	if r.Version > RecordVersion {
		return Record{}, fmt.Errorf("sandbox %s %w", d.Name(), ErrNewerRecord)
	}
	if err != nil {
		return Record{}, fmt.Errorf("%s is damaged; `tmux-mcp stop --force %s` clears it: %w", d.RecordFile(), d.Name(), err)
	}
	return r, nil
}

// Write replaces the sandbox's record.
func (d Dir) Write(r Record) error { return WriteJSON(d.RecordFile(), r) }

// WriteJSON replaces a file atomically.
func WriteJSON(path string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return paths.Replace(path, data)
}

// ReleaseOutside removes what a running sandbox has outside the state directory.
func (r Record) ReleaseOutside() error {
	err := r.Cgroups.Remove()
	if r.TempSocketDir != "" {
		err = errors.Join(err, paths.RemoveTree(r.TempSocketDir))
	}
	return err
}

// NetworkInForce returns what the sandbox can really connect to.
func (r Record) NetworkInForce() spec.Network {
	if r.NetworkDropped {
		return spec.Network{}
	}
	return r.Spec.Network
}

// LimitsInForce returns the tighter of the sandbox's and the container's limits, and what enforces them.
func (r Record) LimitsInForce() (limits spec.Limits, by string) {
	own, outer := r.Limits, r.ContainerLimits
	limits = spec.Limits{Memory: tighter(own.Memory, outer.Memory), CPUs: tighter(own.CPUs, outer.CPUs), Pids: tighter(own.Pids, outer.Pids)}
	limits.PidsOptional = own.PidsOptional && limits.Pids == own.Pids
	switch limits {
	case own:
		return own, r.LimitsBy
	case outer:
		return outer, "the container"
	}
	return limits, r.LimitsBy + " and the container"
}

func tighter[T int64 | float64](a, b T) T {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}
