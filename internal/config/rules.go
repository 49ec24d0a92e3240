package config

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/policy"
)

// rules builds the policy. Its globs and patterns were checked as they were read.
func (ld *loading) rules(s *Settings) error {
	r := &s.Rules
	r.Off, r.ReadOnly, r.Sandboxed = !s.SecurityEnabled, s.ReadOnly, s.Sandboxed()
	r.AllowedSockets, r.AllowedSessions, r.AllowedPanes = s.AllowedSockets, s.AllowedSessions, s.AllowedPanes
	r.AllowedHosts, r.AllowedImages, r.Protected = globs(s.AllowedHosts), globs(s.AllowedImages), globs(s.ProtectedTargets)
	r.HostSockets = hostSockets(s.HostSockets)
	r.Closed = s.closedGates()

	r.Commands.Mode = map[string]policy.FilterMode{"allowlist": policy.Allowlist, "denylist": policy.Denylist}[s.CommandFilter]
	for _, pattern := range s.CommandPatterns {
		r.Commands.Patterns = append(r.Commands.Patterns, regexp.MustCompile(pattern))
	}
	if len(s.CommandPatterns) > 0 && ld.places["COMMAND_FILTER"] == "" {
		ld.warn("%s has no effect until TMUX_MCP_COMMAND_FILTER is allowlist or denylist", ld.places["COMMAND_PATTERNS"])
	}
	if r.Off {
		s.AllowedBufferPaths = nil
		ld.warn("%s is false, so the tool filter, the command filter and the rest of [security] do not apply", ld.places["SECURITY"])
	}
	return ld.tools(s)
}

func (s *Security) closedGates() policy.Group {
	var closed policy.Group
	for group, open := range map[policy.Group]bool{
		policy.Execute | policy.RawMode | policy.Results: s.AllowExecute,
		policy.RawMode:                 s.AllowRawMode,
		policy.RawInput:                s.AllowSendKeys,
		policy.Kill:                    s.AllowKill,
		policy.Create | policy.Sandbox: s.AllowCreate,
		policy.Split:                   s.AllowSplit,
		policy.Rename:                  s.AllowRename,
		policy.Move:                    s.AllowMove,
		policy.Capture | policy.BufferRead | policy.BufferWrite: s.AllowCapture,
		policy.List | policy.ListBuffers | policy.Socket:        s.AllowList,
	} {
		if !open {
			closed |= group
		}
	}
	return closed
}

func globs(patterns []string) []policy.Glob {
	if patterns == nil {
		return nil
	}
	compiled := make([]policy.Glob, len(patterns))
	for i, pattern := range patterns {
		compiled[i], _ = policy.ParseGlob(pattern)
	}
	return compiled
}

// hostSockets lets a later pair replace an earlier one with the same glob, in its place.
func hostSockets(pairs []string) []policy.HostSocket {
	var entries []policy.HostSocket
	for _, pair := range pairs {
		hosts, socket, _ := strings.Cut(pair, "=")
		if i := slices.IndexFunc(entries, func(e policy.HostSocket) bool { return e.Hosts.String() == hosts }); i >= 0 {
			entries[i].Socket = socket
			continue
		}
		glob, _ := policy.ParseGlob(hosts)
		entries = append(entries, policy.HostSocket{Hosts: glob, Socket: socket})
	}
	return entries
}

var profiles = map[string]policy.Profile{
	"read": policy.ProfileRead, "standard": policy.ProfileStandard, "full": policy.ProfileFull, "all": policy.ProfileFull,
}

var safetyTiers = map[string]policy.Profile{
	"readonly": policy.ProfileRead, "mutating": policy.ProfileStandard, "destructive": policy.ProfileFull,
}

// tools settles the profile and the tool filter.
func (ld *loading) tools(s *Settings) error {
	r := &s.Rules
	switch ld.dialect {
	case Python:
		r.Profile = policy.ProfileStandard
	case Libtmux:
		r.Profile = safetyTiers[s.Safety]
	}
	allow, items := s.ToolsMode == "allow", s.ToolsItems
	place := cmp.Or(ld.places["TOOLS_ITEMS"], ld.places["TOOLS_MODE"])

	if profile, ok := profiles[strings.ToLower(s.Tools)]; ok {
		if ld.places["SAFETY"] != "" {
			profile = max(profile, r.Profile)
		}
		r.Profile = profile
	} else if s.Tools != "" {
		place = ld.places["TOOLS"]
		if allow, items, ok = splitToolList(ld.dialect, s.Tools); !ok {
			return written{place: place}.invalid(declared("TOOLS").kind, s.Tools, errForm)
		}
	}
	if allow && ld.dialect == Python && r.Profile == policy.ProfileStandard && !strings.EqualFold(s.Tools, "standard") {
		r.Profile = policy.ProfileFull // There a list of tools takes the default profile's place.
	}
	var err error
	if r.Tools, err = policy.NewToolFilter(allow, items, place); err != nil {
		return fmt.Errorf("%s: %w", place, err)
	}
	return nil
}

// splitToolList reads "allow:a,b". With no prefix the two programs that take a
// list mean opposite things, so the other dialects insist on one.
func splitToolList(dialect Dialect, text string) (allow bool, items []string, ok bool) {
	prefix, list, hasPrefix := strings.Cut(text, ":")
	if !hasPrefix {
		return dialect == Python, strings.Split(text, ","), dialect == Python || dialect == Rust
	}
	prefix = strings.TrimSpace(prefix)
	return isOneOf(prefix, "allow"), strings.Split(list, ","), isOneOf(prefix, "allow", "deny")
}
