package sandbox

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

const recordVersion = 1

var errNewerRecord = errors.New("was started by a newer tmux-mcp: use that version, or upgrade this one")

// record is what is kept on disk about a sandbox. It never holds the value of
// one of our variables. Until the keeper has started it, Tier is empty.
type record struct {
	Version int  `json:"version"`
	Spec    Spec `json:"spec"`
	// Pretence carries the spec's, which JSON cannot see, to the keeper.
	Pretence pretence `json:"pretence,omitzero"`
	// ID tells one start of a sandbox from the next.
	ID      string    `json:"id"`
	Started time.Time `json:"started"`

	Tier       Tier           `json:"tier,omitempty"`
	Passed     []Availability `json:"passed,omitempty"`
	Gaps       []string       `json:"gaps,omitempty"`
	SpawnerPID int            `json:"spawner_pid,omitempty"`
	SocketDir  string         `json:"socket_dir,omitempty"`
	// Visible lists the directories of this machine that it sees.
	Visible []string `json:"visible,omitempty"`
	// Programs maps base names to paths inside.
	Programs map[string]string `json:"programs,omitempty"`
	Limits   Limits            `json:"limits"`
	LimitsBy string            `json:"limits_by,omitempty"`
	// ContainerLimits are those of the container that it runs in.
	ContainerLimits Limits `json:"container_limits,omitzero"`
	// Cgroups maps controllers to directories; that of cgroup v2 is under "".
	Cgroups map[string]string `json:"cgroups,omitempty"`
	// Borrowed is a directory of ours outside the state directory.
	Borrowed string `json:"borrowed,omitempty"`
}

func (p place) read() (record, error) {
	data, err := os.ReadFile(p.recordFile())
	if err != nil {
		return record{}, err
	}
	// The version alone first: a newer record may not fit our fields.
	var head struct{ Version int }
	if json.Unmarshal(data, &head) == nil && head.Version > recordVersion {
		return record{}, fmt.Errorf("sandbox %s %w", p.name(), errNewerRecord)
	}
	var r record
	if err := json.Unmarshal(data, &r); err != nil {
		return record{}, fmt.Errorf("%s is damaged; `tmux-mcp stop --force %s` clears it: %w", p.recordFile(), p.name(), err)
	}
	r.Spec.pretend = r.Pretence
	return r, nil
}

func (p place) write(r record) error {
	r.Pretence = r.Spec.pretend
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	next := p.recordFile() + ".new"
	if err := os.WriteFile(next, data, 0o600); err != nil {
		return err
	}
	return os.Rename(next, p.recordFile())
}

func (r record) info(running bool) Info {
	limits, by := r.inForce()
	return Info{
		Name: r.Spec.Name, Running: running, Started: r.Started,
		Tier: r.Tier, Gaps: slices.Clone(r.Gaps), Passed: slices.Clone(r.Passed),
		Workspace: r.Spec.Workspace, Mode: r.Spec.Mode, Mounts: slices.Clone(r.Spec.Mounts),
		Network: r.Spec.Network, Image: r.Spec.Image.Reference, ImageDigest: r.Spec.Image.Digest,
		Limits: limits, LimitsBy: by,
	}
}

// differences names each confinement setting of want that the sandbox lacks.
func (r record) differences(want Spec) []string {
	var found []string
	compare := func(setting, has, wanted string) {
		if has != wanted {
			found = append(found, fmt.Sprintf("%s is %s there and %s here", setting, cmp.Or(has, "unset"), cmp.Or(wanted, "unset")))
		}
	}
	has := r.Spec
	// A weaker tier that somebody asked for by name is not what auto would give.
	if want.Tier != Auto || has.Tier != Auto && r.Tier != Namespaces {
		compare("TMUX_MCP_SANDBOX", string(r.Tier), string(want.Tier))
	}
	compare("TMUX_MCP_WORKSPACE", has.Workspace, want.Workspace)
	compare("TMUX_MCP_WORKSPACE_MODE", string(has.Mode), string(want.Mode))
	compare("TMUX_MCP_MOUNTS", joinMounts(has.Mounts), joinMounts(want.Mounts))
	compare("TMUX_MCP_WRITABLE_HOOKS", strconv.FormatBool(has.WritableHooks), strconv.FormatBool(want.WritableHooks))
	compare("TMUX_MCP_PASS_ENV", strings.Join(has.PassEnv, ","), strings.Join(want.PassEnv, ","))
	compare("TMUX_MCP_NETWORK", has.Network.String(), want.Network.String())
	compare("TMUX_MCP_IMAGE", cmp.Or(has.Image.Digest, has.Image.Root), cmp.Or(want.Image.Digest, want.Image.Root))
	compare("TMUX_MCP_MEMORY", limitText(float64(has.Limits.Memory)), limitText(float64(want.Limits.Memory)))
	compare("TMUX_MCP_CPUS", limitText(has.Limits.CPUs), limitText(want.Limits.CPUs))
	pids := r.Limits.Pids
	if want.Limits.PidsOptional {
		pids = has.Limits.Pids
	}
	compare("TMUX_MCP_PIDS", limitText(float64(pids)), limitText(float64(want.Limits.Pids)))
	for _, path := range want.Hidden {
		if withinAny(path, r.Visible) && !withinAny(path, has.Hidden) {
			found = append(found, path+" must be hidden, and is visible there")
		}
	}
	return found
}

func joinMounts(mounts []Mount) string {
	texts := make([]string, len(mounts))
	for i, m := range mounts {
		texts[i] = m.String()
	}
	return strings.Join(texts, ",")
}

func limitText(limit float64) string {
	if limit == 0 {
		return "unlimited"
	}
	return strconv.FormatFloat(limit, 'f', -1, 64)
}
