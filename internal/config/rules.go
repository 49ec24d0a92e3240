package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/policy"
)

// rules builds the policy.
func (ld *loading) rules(s *Settings) error {
	r := &s.Rules
	r.Off, r.ReadOnly, r.Sandboxed = !s.SecurityEnabled, s.ReadOnly, s.Sandboxed()
	r.AllowedSockets, r.AllowedSessions, r.AllowedPanes = s.AllowedSockets, s.AllowedSessions, s.AllowedPanes
	r.AllowedHosts, r.AllowedImages, r.Protected = s.AllowedHosts, s.AllowedImages, s.ProtectedTargets
	r.HostSockets = mergeHostSockets(s.HostSockets)
	r.Closed = s.closedGates()

	r.Commands.Mode = map[string]policy.FilterMode{"allowlist": policy.Allowlist, "denylist": policy.Denylist}[s.CommandFilter]
	r.Commands.Patterns = s.CommandPatterns
	if len(s.CommandPatterns) > 0 && ld.origins["COMMAND_FILTER"] == "" {
		ld.warn("%s has no effect until TMUX_MCP_COMMAND_FILTER is allowlist or denylist", ld.origins["COMMAND_PATTERNS"])
	}
	if r.Off {
		s.AllowedBufferPaths = nil
		ld.warn("%s is false, so the tool filter, the command filter and the rest of [security] do not apply", ld.origins["SECURITY"])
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

// mergeHostSockets lets a later pair replace an earlier one with the same glob, at the earlier position.
func mergeHostSockets(pairs []policy.HostSocket) []policy.HostSocket {
	var merged []policy.HostSocket
	for _, pair := range pairs {
		i := slices.IndexFunc(merged, func(earlier policy.HostSocket) bool { return earlier.Hosts.String() == pair.Hosts.String() })
		if i < 0 {
			merged = append(merged, pair)
		} else {
			merged[i] = pair
		}
	}
	return merged
}

var profiles = map[string]policy.Profile{
	"read": policy.ProfileRead, "standard": policy.ProfileStandard, "full": policy.ProfileFull, "all": policy.ProfileFull,
}

var safetyTiers = map[string]policy.Profile{
	"readonly": policy.ProfileRead, "mutating": policy.ProfileStandard, "destructive": policy.ProfileFull,
}

// tools sets the profile and the tool filter.
func (ld *loading) tools(s *Settings) error {
	r := &s.Rules
	switch ld.dialect {
	case Python:
		r.Profile = policy.ProfileStandard
	case Libtmux:
		r.Profile = safetyTiers[s.Safety]
	}
	allow, items := s.ToolsMode == "allow", s.ToolsItems
	origin := cmp.Or(ld.origins["TOOLS_ITEMS"], ld.origins["TOOLS_MODE"])

	if profile, ok := profiles[strings.ToLower(s.Tools)]; ok {
		if ld.origins["SAFETY"] != "" {
			profile = max(profile, r.Profile)
		}
		r.Profile = profile
	} else if s.Tools != "" {
		origin = ld.origins["TOOLS"]
		allow, items, ok = splitToolList(ld.dialect, s.Tools)
		if !ok {
			return rawValue{origin: origin}.invalid(declared("TOOLS").kind, s.Tools, errForm)
		}
	}
	if allow && ld.dialect == Python && r.Profile == policy.ProfileStandard && !strings.EqualFold(s.Tools, "standard") {
		r.Profile = policy.ProfileFull // In tmux-mcp-server a list of tools replaces the default profile.
	}
	var err error
	r.Tools, err = policy.NewToolFilter(allow, items, origin)
	if err != nil {
		return fmt.Errorf("%s: %w", origin, err)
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
