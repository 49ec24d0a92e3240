package sandbox

// What a sandbox may fail to stop. The confinement suite holds each sentence to
// what a process inside can really do, and docs/sandbox.md to the suite.
const (
	gapContainer  = "Only the surrounding container confines: everything in it, other sandboxes and tmux-mcp's own state included, is within reach."
	gapProcesses  = "Other processes and their command lines are visible."
	gapNames      = "The names, sizes and times of files outside the workspace can be probed."
	gapMetadata   = "The permissions and times of the user's files outside the workspace can be changed."
	gapTerminals  = "The user's other terminals can be read and written, and shared memory is the machine's."
	gapHostTraps  = ".git/hooks and MCP client settings in the workspace are writable."
	gapTruncate   = "The user's files outside the workspace can be emptied (Landlock before ABI 3)."
	gapSignals    = "The user's other processes can be signalled (Landlock before ABI 6)."
	gapAbstract   = "Abstract unix sockets, such as X11's, are reachable (an open network, and Landlock before ABI 6)."
	gapSockets    = "Not confined against a deliberate escape: the user's unix sockets (tmux, ssh-agent, D-Bus, Docker) and other sandboxes' are reachable, and they run commands outside (Landlock before ABI 9)."
	gapLoopback   = "The network is open, servers on this machine's loopback included."
	gapSharedTmp  = "/tmp is shared with the rest of the container."
	gapWorkspace  = "Files in the workspace that the host later runs, .git/config among them, can be changed or created; TMUX_MCP_WORKSPACE_MODE=overlay holds changes for review."
	gapNoPidLimit = "The number of processes is not limited."
)

func (p *plan) gaps(inForce Limits) []string {
	landlock := p.tier == Landlock
	var gaps []string
	for _, gap := range []struct {
		open bool
		text string
	}{
		{p.tier == Container, gapContainer},
		{landlock && p.abi < abiUnixSockets, gapSockets},
		{landlock && p.abi < abiScopes, gapSignals},
		{landlock && p.abi < abiTruncate, gapTruncate},
		{landlock, gapProcesses},
		{landlock, gapNames},
		{landlock, gapMetadata},
		{landlock, gapTerminals},
		{landlock && p.sharesTmp, gapSharedTmp},
		{(landlock || p.WritableHooks) && p.Mode == ReadWrite, gapHostTraps},
		{p.tier != Container && !p.Network.Isolated && p.abi < abiScopes, gapAbstract},
		{!p.Network.Isolated, gapLoopback},
		{p.Mode == ReadWrite, gapWorkspace},
		{p.Limits.Pids > 0 && inForce.Pids == 0, gapNoPidLimit},
	} {
		if gap.open {
			gaps = append(gaps, gap.text)
		}
	}
	return gaps
}
