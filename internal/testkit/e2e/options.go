package e2e

import (
	"context"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// An Option changes how the binary is started or spoken to.
type Option func(*options)

type options struct {
	elicit       func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error)
	binary, name string
	flags, vars  []string
	protocol     string
}

func apply(list []Option) options {
	var o options
	for _, option := range list {
		option(&o)
	}
	return o
}

// Name starts the binary under another program name.
func Name(name string) Option { return func(o *options) { o.name = name } }

// Flags adds command-line arguments.
func Flags(flags ...string) Option { return func(o *options) { o.flags = append(o.flags, flags...) } }

// Vars adds K=V variables for this process alone.
func Vars(vars ...string) Option { return func(o *options) { o.vars = append(o.vars, vars...) } }

// Program starts another binary, such as one from [Build].
func Program(path string) Option { return func(o *options) { o.binary = path } }

// Protocol makes the client speak a version of MCP other than the newest.
func Protocol(version string) Option { return func(o *options) { o.protocol = version } }

// Versions of MCP. Legacy is the last one that has a handshake and sessions.
const (
	Oldest = "2024-11-05"
	Legacy = "2025-11-25"
	Newest = "2026-07-28"
)

// Elicits has the client declare elicitation, and answer with a function.
func Elicits(answer func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error)) Option {
	return func(o *options) { o.elicit = answer }
}
