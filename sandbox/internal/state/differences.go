package state

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

// Difference is a setting that a sandbox lacks.
type Difference struct {
	// Setting is the variable's name. It is empty for a path that must be hidden.
	Setting string
	Text    string
}

// WorkspaceSetting is the one difference that makes it another sandbox.
const WorkspaceSetting = "TMUX_MCP_WORKSPACE"

// Differences names each confinement setting of want that the sandbox lacks.
func (r Record) Differences(want spec.Spec) []Difference {
	var found []Difference
	compare := func(setting, has, wanted string) {
		if has != wanted {
			text := fmt.Sprintf("%s is %s there and %s here", setting, cmp.Or(has, "unset"), cmp.Or(wanted, "unset"))
			found = append(found, Difference{setting, text})
		}
	}
	has := r.Spec
	// A sandbox that was explicitly started in a weaker tier does not satisfy auto.
	weakerByChoice := has.Tier != spec.Auto && r.Tier != spec.Namespaces
	if want.Tier != spec.Auto || weakerByChoice {
		compare("TMUX_MCP_SANDBOX", string(r.Tier), string(want.Tier))
	}
	compare(WorkspaceSetting, has.Workspace, want.Workspace)
	compare("TMUX_MCP_WORKSPACE_MODE", string(has.Mode), string(want.Mode))
	compare("TMUX_MCP_MOUNTS", joinMounts(has.Mounts), joinMounts(want.Mounts))
	compare("TMUX_MCP_WRITABLE_HOOKS", strconv.FormatBool(has.WritableHooks), strconv.FormatBool(want.WritableHooks))
	compare("TMUX_MCP_PASS_ENV", strings.Join(has.PassEnv, ","), strings.Join(want.PassEnv, ","))
	compare("TMUX_MCP_SECRETS", has.Secrets.String(), want.Secrets.String())
	if has.Git != "" { // an earlier release had no such setting
		compare("TMUX_MCP_GIT", string(has.Git), string(want.Git))
	}
	// The default network also accepts a sandbox that could not enforce it, and one from before
	// keepers had a protocol version: that had another default, and takes no commands until it is
	// restarted.
	hadOldDefault := r.Protocol == 0 && !has.Network.Isolated
	lacksDefault := r.NetworkDropped || hadOldDefault
	if !want.Network.Optional || !lacksDefault {
		compare("TMUX_MCP_NETWORK", r.NetworkInForce().String(), want.Network.String())
	}
	if has.Publish != nil || want.Publish != nil {
		compare("TMUX_MCP_PUBLISH", has.Published().String(), want.Published().String())
	}
	compare("TMUX_MCP_IMAGE", cmp.Or(has.Image.Digest, has.Image.Root), cmp.Or(want.Image.Digest, want.Image.Root))
	compare("TMUX_MCP_PACKAGES", strings.Join(has.Packages, ","), strings.Join(want.Packages, ","))
	compare("TMUX_MCP_INSTALL", strconv.FormatBool(!has.NoInstall), strconv.FormatBool(!want.NoInstall))
	compare("TMUX_MCP_MEMORY", limitText(float64(has.Limits.Memory)), limitText(float64(want.Limits.Memory)))
	compare("TMUX_MCP_CPUS", limitText(has.Limits.CPUs), limitText(want.Limits.CPUs))
	pids := r.Limits.Pids
	if want.Limits.PidsOptional {
		pids = has.Limits.Pids
	}
	compare("TMUX_MCP_PIDS", limitText(float64(pids)), limitText(float64(want.Limits.Pids)))
	for _, path := range want.Hidden {
		if r.View.Shows(path) {
			found = append(found, Difference{Text: path + " must be hidden, and is visible there"})
		}
	}
	return found
}

func joinMounts(mounts []spec.Mount) string {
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
