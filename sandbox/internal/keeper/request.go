// Package keeper is the process that owns a sandbox from outside. It builds the confinement,
// decides on network destinations, keeps the mounts up to date as the user works, and kills
// whatever is left. It outlives the tmux-mcp that launched it.
package keeper

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/home"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spawner"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/state"
)

// Role is this program's first argument when it is a keeper. The second is its [state.Dir].
const Role = "__sandbox-keeper"

// ProcessName is what ps shows for a keeper.
const ProcessName = "sandbox-keeper"

// Protocol is the version of the requests, and of what a keeper enforces. Raise
// it with either: a sandbox that has another takes no new commands.
const Protocol = 2

// Kind is what a [Request] asks for.
type Kind string

// The kinds of request.
const (
	// AddAliases makes the request's aliases work inside.
	AddAliases Kind = "add-aliases"
	// PlaceProcesses moves the server out of the memory limit, and what it has started back under it.
	PlaceProcesses Kind = "place-processes"
	// PassedVariables returns the values of the spec's PassEnv and Secrets.
	PassedVariables Kind = "passed-variables"
	// SetSSHAgent gives the agent that git uses from now on.
	SetSSHAgent Kind = "set-ssh-agent"
	// CheckMount fails if the sandbox could not have the request's mounts.
	CheckMount Kind = "check-mount"
	// SyncMounts adds and removes what the user's answers say, where that takes no restart.
	SyncMounts Kind = "sync-mounts"
	// ChangeSettings gives the sandbox the request's network and mounts, or fails if that takes a restart.
	ChangeSettings Kind = "change-settings"
	// SetCredentials replaces the credentials for which the sandbox has stand-ins.
	SetCredentials Kind = "set-credentials"
)

// Request is what one connection to the keeper's socket carries, before a [Reply].
type Request struct {
	Protocol int `json:"protocol"`
	// Key must equal [state.Record.KeeperKey]: before Landlock's ABI 9 a sandbox can connect to any socket.
	Key      string        `json:"key"`
	Kind     Kind          `json:"kind"`
	Aliases  []string      `json:"aliases,omitempty"`
	SSHAgent string        `json:"ssh_agent,omitempty"`
	Mounts   []spec.Mount  `json:"mounts,omitempty"`
	Network  spec.Network  `json:"network,omitzero"`
	Handover home.Handover `json:"handover,omitzero"`
}

// Reply answers a [Request].
type Reply struct {
	Error     string       `json:"error,omitempty"`
	Variables spec.Env     `json:"variables,omitempty"`
	Receipt   home.Receipt `json:"receipt,omitzero"`
}

const (
	requestLimit = 10 * time.Second
	// maxRequest, in bytes, leaves room for the user's certificates.
	maxRequest = 8 << 20
)

// Ask sends a request to a running sandbox's keeper.
func Ask(ctx context.Context, dir state.Dir, r state.Record, request Request) (reply Reply, err error) {
	request.Protocol, request.Key = Protocol, r.KeeperKey
	conn, err := spawner.Dial(ctx, dir.KeeperSocket())
	if err == nil {
		defer conn.Close()
		err = errors.Join(conn.SetDeadline(time.Now().Add(requestLimit)), json.NewEncoder(conn).Encode(request))
	}
	if err == nil {
		err = json.NewDecoder(conn).Decode(&reply)
	}
	if err == nil && reply.Error != "" {
		err = errors.New(reply.Error)
	}
	if err != nil {
		return reply, fmt.Errorf("ask the keeper of sandbox %s: %w", dir.Name(), err)
	}
	return reply, nil
}

// StartError is a start that failed.
type StartError struct {
	Message string `json:"message,omitempty"`
	// Skipped lists the tiers that were tried, if none of them was available.
	Skipped []spec.Availability `json:"passed,omitempty"`
}

// ErrNoTier means that this machine supports none of the acceptable tiers.
var ErrNoTier = errors.New("no tier is available")

func (e *StartError) Error() string { return e.Message }

// Is implements the test for [ErrNoTier].
func (e *StartError) Is(target error) bool { return target == ErrNoTier && len(e.Skipped) > 0 }
