package policy

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// What this binary was built with. The tag norawinput clears both, and
// nospecialkeys the second. The policy refuses what is missing; a dialect tests
// these constants to keep the code out of the binary too.
const (
	HasRawInput    = notBuilt&Interactive == 0
	HasSpecialKeys = notBuilt&SpecialKeys == 0
)

// Profile is a ready-made set of tools. Each is narrower than the one before.
type Profile int

// The profiles. libtmux-mcp calls them destructive, mutating and readonly.
const (
	ProfileFull Profile = iota
	ProfileStandard
	ProfileRead
)

func (p Profile) String() string { return [...]string{"full", "standard", "read"}[p] }

// Tool is what policy needs to know about a tool.
type Tool struct {
	Name string
	// Groups holds what the tool is for. It is listed while one of them is
	// allowed; for a tool that changes things, one of those that change things.
	Groups Group
	// ReadOnly tools are those of the read profile and of --read-only.
	ReadOnly bool
	// Profile is the narrowest profile that has the tool. A ReadOnly tool with
	// ProfileFull is in read and in full, but not in standard.
	Profile Profile
}

// purpose gives the groups that decide whether the tool is listed.
func (t Tool) purpose() Group {
	if changing := t.Groups &^ Reading; changing != 0 && !t.ReadOnly {
		return changing
	}
	return t.Groups
}

// needs gives the groups that must be allowed for t to perform op. Looking up
// the record to return is part of a tool's own job, as is the Enter after its
// text, unless it declares that group too.
func (t Tool) needs(op Group) Group {
	undeclared := op &^ t.Groups
	incidental := List | Inspect
	switch {
	case t.Groups&RawMode != 0:
		incidental |= Results | RawInput
	case t.Groups&Execute != 0:
		incidental |= Results
	case t.Groups&Interactive != 0:
		incidental |= SpecialKeys
	}
	return op &^ (undeclared & incidental)
}

type toolKey struct{}

// WithTool records the tool that is being called. A resource is read under the
// tool that gives the same data, so that denying the tool denies the resource.
func WithTool(ctx context.Context, tool Tool) context.Context {
	return context.WithValue(ctx, toolKey{}, tool)
}

// ToolFrom returns the tool that [WithTool] recorded.
func ToolFrom(ctx context.Context) (Tool, bool) {
	tool, ok := ctx.Value(toolKey{}).(Tool)
	return tool, ok
}

// Profile returns the profile in force.
func (p *Policy) Profile() Profile {
	if p.rules.ReadOnly {
		return ProfileRead
	}
	return p.rules.Profile
}

// CheckTool says whether a tool is listed and callable.
func (p *Policy) CheckTool(tool Tool) error {
	if rule := p.ruleAgainstTool(tool); rule != "" {
		return deny(DeniedTool, tool.Name, "tool '%s' is not allowed by %s", tool.Name, rule)
	}
	return nil
}

func (p *Policy) ruleAgainstTool(tool Tool) string {
	filter := p.rules.Tools
	switch {
	case p.rules.ReadOnly && !tool.ReadOnly:
		return "read-only mode"
	case p.rules.Profile == ProfileRead && !tool.ReadOnly,
		p.rules.Profile == ProfileStandard && tool.Profile == ProfileFull:
		return "the " + p.rules.Profile.String() + " profile"
	case !filter.allow && filter.names(tool):
		return filter.describe()
	case tool.Groups == 0 && filter.allow && !filter.names(tool) && filter.groups != All:
		return filter.describe()
	}
	rule := ""
	for left := tool.purpose(); left != 0; left &= left - 1 {
		rule = p.ruleAgainst(tool, left&-left)
		if rule == "" {
			break
		}
	}
	return rule
}

// ruleAgainst names the rule that denies tool some group in op, or is empty.
func (p *Policy) ruleAgainst(tool Tool, op Group) string {
	filter := p.rules.Tools
	switch {
	case op&notBuilt != 0:
		return "this build"
	case op&p.rules.Closed != 0:
		return "security policy"
	case op&^Reading != 0 && p.Profile() == ProfileRead:
		return "read-only mode"
	case filter.allow && !filter.names(tool) && op&^filter.groups != 0,
		!filter.allow && op&filter.groups != 0:
		return filter.describe()
	}
	return ""
}

// Allow says whether the tool in ctx, if any, may perform an operation. Every
// group in op must be allowed: a split with a start command is Split|Execute.
func (p *Policy) Allow(ctx context.Context, op Group) error {
	tool, ok := ToolFrom(ctx)
	if ok {
		if err := p.CheckTool(tool); err != nil {
			return err
		}
		op = tool.needs(op)
	}
	for left := op; left != 0; left &= left - 1 {
		one := left & -left
		rule := p.ruleAgainst(tool, one)
		switch {
		case rule == "":
		case one == RawMode:
			return deny(DeniedOperation, one.String(), "raw mode is not allowed by %s", rule)
		default:
			return deny(DeniedOperation, one.String(), "operations in %s are not allowed by %s", one, rule)
		}
	}
	return nil
}

// offers reports whether any of tools can be used for op.
func (p *Policy) offers(tools []Tool, op Group) bool {
	if len(tools) == 0 {
		return p.ruleAgainst(Tool{}, op) == ""
	}
	return slices.ContainsFunc(tools, func(tool Tool) bool {
		return tool.Groups&op != 0 && p.ruleAgainstTool(tool) == "" && p.ruleAgainst(tool, op) == ""
	})
}

// ToolFilter allows or denies tools by name and by @group. The zero value denies none.
type ToolFilter struct {
	allow  bool
	tools  []string
	groups Group
	place  string
}

// NewToolFilter makes a filter that allows only items, or denies them. place
// names the setting that it came from, for messages.
func NewToolFilter(allow bool, items []string, place string) (ToolFilter, error) {
	filter := ToolFilter{allow: allow, place: place}
	for _, item := range items {
		item = strings.ToLower(strings.TrimSpace(item))
		switch group, known := namedGroups[item]; {
		case known:
			filter.groups |= group
		case strings.HasPrefix(item, "@"):
			return ToolFilter{}, fmt.Errorf("unknown group %q; the groups are %s", item, strings.Join(groupNames(), ", "))
		case item != "":
			filter.tools = append(filter.tools, item)
		}
	}
	return filter, nil
}

func (f ToolFilter) names(tool Tool) bool { return slices.Contains(f.tools, tool.Name) }

func (f ToolFilter) allowsAll() bool {
	if f.allow {
		return f.groups == All
	}
	return f.groups == 0 && len(f.tools) == 0
}

func (f ToolFilter) describe() string { return "the tool filter (" + f.place + ")" }

func (f ToolFilter) validate(tools []Tool) error {
	if tools == nil {
		return nil
	}
	known := make([]string, len(tools))
	for i, tool := range tools {
		known[i] = tool.Name
	}
	for _, name := range f.tools {
		if slices.Contains(known, name) {
			continue
		}
		if _, isGroup := namedGroups["@"+name]; isGroup {
			return fmt.Errorf("%s: unknown tool %q; write the group as @%s", f.place, name, name)
		}
		return fmt.Errorf("%s: unknown tool %q; this dialect has %s", f.place, name, strings.Join(known, ", "))
	}
	return nil
}
