package tier

import (
	"io/fs"
	"os"
	"slices"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/plan"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

// What a sandbox may fail to stop. The confinement suite checks these sentences
// and docs/sandbox.md against what a process inside can really do.
const (
	GapContainer     = "Only the surrounding container confines: everything in it, other sandboxes and tmux-mcp's own state included, is within reach."
	GapProcesses     = "Other processes and their command lines are visible."
	GapNames         = "The names, sizes and times of files outside the workspace can be probed."
	GapMetadata      = "The permissions and times of the user's files outside the workspace can be changed."
	GapTerminals     = "The user's other terminals can be read and written."
	GapSharedMemory  = "Shared memory, as in /dev/shm, is the machine's."
	GapHooks         = ".git/hooks and MCP client settings in the workspace are writable."
	GapTruncate      = "The user's files outside the workspace can be emptied (Landlock before ABI 3)."
	GapSignals       = "The user's other processes can be signalled (Landlock before ABI 6)."
	GapLimits        = "The resource limits and priority of the user's other processes can be lowered."
	GapAbstract      = "Abstract unix sockets, such as X11's, are reachable (no broker, and Landlock before ABI 6)."
	GapSockets       = "Not confined against a deliberate escape: the user's unix sockets (tmux, ssh-agent, D-Bus, Docker) and other sandboxes' are reachable, and they run commands outside (no broker, and Landlock before ABI 9)."
	GapLoopback      = "The network is open, servers on this machine's loopback included."
	GapSendRace      = "A program that races its own threads on purpose can send datagrams to addresses that are closed to it (no pidfd_getfd, and Landlock before ABI 10)."
	GapSharedTmp     = "/tmp is shared with the rest of the container."
	GapWorkspace     = "Files in the workspace that the host runs without being asked, .git/config among them, can be changed or created; TMUX_MCP_WORKSPACE_MODE=overlay holds changes for review."
	GapNewSiblings   = "An untracked file that appears in the repository outside the workspace is readable for a moment, until it is hidden."
	GapMountedSocket = "A mounted socket does outside whatever its server is asked to."
	GapNoPidLimit    = "The number of processes is not limited."
)

type gap struct {
	open bool
	text string
}

func open(all ...gap) (texts []string) {
	for _, g := range all {
		if g.open {
			texts = append(texts, g.text)
		}
	}
	return texts
}

func isGuarded(p *plan.Plan) bool { return p.Can.Guard && !p.Spec.WritableHooks }

// Gaps lists all that a sandbox does not stop: its tier's gaps, and then those of its settings.
func Gaps(t Tier, p *plan.Plan, inForce spec.Limits) []string {
	isSocket := func(m spec.Mount) bool {
		info, err := os.Stat(m.Path)
		return err == nil && info.Mode().Type() == fs.ModeSocket
	}
	s := p.Spec
	why := "it needs Landlock's ABI 2 to guard files"
	if err := BrokerProblem(s); err != nil {
		why = err.Error()
	}
	return append(t.Gaps(p), open(
		gap{p.Can.Hide && !p.Can.Guard, "The broker is missing, and with it some protections: " + why + "."},
		gap{!s.Network.Isolated, GapLoopback},
		gap{canRaceSends(p), GapSendRace},
		gap{s.Mode == spec.ReadWrite && !isGuarded(p), GapWorkspace},
		gap{slices.ContainsFunc(s.AllMounts(), isSocket), GapMountedSocket},
		gap{s.Limits.Pids > 0 && inForce.Pids == 0, GapNoPidLimit},
	)...)
}
