// Package policy decides what an agent may do. Its decisions are pure: it does
// no I/O and knows neither tmux's syntax for targets nor MCP.
//
// The MCP server lists the tools that pass [Policy.CheckTool] and runs each
// call under [WithTool]. The core then asks, once for each operation and in
// this order, whichever of these apply:
//
//	p.Allow(ctx, policy.Split)       // the operation's group
//	p.CheckServer(server)            // before any connection
//	p.CheckHostChange(server.Host)   // likewise, if the operation changes anything
//	p.CheckChange(targets...)        // or CheckReach, to read; on resolved identities
//	p.CheckCommand(text)             // or Type, CheckFormat, CheckOption, CheckEnv
//
// Every refusal is a [*Denial]. Policy is not a security boundary: a
// program that an allowed command starts can do whatever its user can.
package policy

import "fmt"

// Rules is the operator's policy. The zero value allows everything. In the
// Allowed lists nil means "not set", and an empty list allows nothing.
type Rules struct {
	// Off disables what the [security] table can set: Closed, Tools, Commands, and
	// the allowed sockets, sessions and panes. It never allows leaving a sandbox.
	Off bool

	Closed   Group // what the allow_* gates switch off
	Tools    ToolFilter
	Profile  Profile
	ReadOnly bool

	// Sandboxed refuses every socket and host that is not listed.
	Sandboxed bool
	// Own is the default server that the operator named, which is always allowed.
	Own            Server
	AllowedSockets []string
	AllowedHosts   []Glob
	HostSockets    []HostSocket
	AllowedImages  []Glob

	AllowedSessions []string // names and ids
	AllowedPanes    []string // ids
	Protected       []Glob

	Commands CommandFilter
}

// Policy applies one set of Rules. It is safe for concurrent use.
type Policy struct {
	rules Rules

	// restricted says that some rule is in force, which a tmux command could bypass.
	restricted bool
	// guardsCommands says that not every shell command may be run.
	guardsCommands bool
}

// New returns the policy for a dialect's tools, which include those that a
// build tag leaves out. It fails if the tool filter names any other tool. A
// caller that offers no tools passes nil.
func New(rules Rules, tools []Tool) (*Policy, error) {
	if err := rules.Tools.validate(tools); err != nil {
		return nil, err
	}
	if rules.Off {
		rules.Closed, rules.Tools, rules.Commands = 0, ToolFilter{}, CommandFilter{}
		rules.AllowedSessions, rules.AllowedPanes = nil, nil
		if !rules.Sandboxed {
			rules.AllowedSockets = nil
		}
	}
	p := &Policy{rules: rules}
	p.guardsCommands = p.FiltersCommands() || !p.offers(tools, Execute)
	p.restricted = p.guardsCommands || rules.Closed|notBuilt != 0 || rules.Profile != ProfileFull ||
		!rules.Tools.allowsAll() || len(rules.Protected) > 0 ||
		rules.AllowedSessions != nil || rules.AllowedPanes != nil
	return p, nil
}

// Reason is the kind of rule behind a [Denial].
type Reason int

// The reasons for a Denial.
const (
	DeniedTool      Reason = iota + 1 // the tool is neither listed nor callable
	DeniedOperation                   // the tool is callable, but not for this
	DeniedSocket
	DeniedHost
	DeniedImage
	DeniedSession
	DeniedPane
	DeniedProtected
	DeniedCommand
	DeniedFormat
	DeniedOption
	DeniedEnv
)

// Denial is a refusal. Its fields let a dialect write its own message.
type Denial struct {
	Reason Reason
	// Subject is what was refused: a tool, socket, host, statement, or the name
	// under which a target is protected.
	Subject string
	// Patterns holds the glob that protects the target, or the allowed hosts.
	Patterns []string
	Detail   string
}

func (d *Denial) Error() string { return "policy denied: " + d.Detail }

func deny(reason Reason, subject, format string, args ...any) *Denial {
	return &Denial{Reason: reason, Subject: subject, Detail: fmt.Sprintf(format, args...)}
}
