// Package architecture_test holds the packages to the layers of docs/architecture.md.
package architecture_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
)

const module = "github.com/tmux-mcp/tmux-mcp/"

// only lists, for what few may import, the trees that may.
var only = map[string][]string{
	"github.com/mark3labs/mcp-go":            {"internal/mcp/mcpserver", "internal/mcp/dialect"},
	"github.com/opencontainers/runc":         {"sandbox"},
	"github.com/modelcontextprotocol/go-sdk": {"internal/testkit/e2e", "examples"},
	"internal/mcp/mcpserver":                 {"internal/mcp/dialect", "internal/cli"},
	"internal/core":                          {"internal/mcp/dialect", "internal/cli"},
	"internal/mcp/dialect":                   {"internal/mcp/dialect", "internal/cli"},
	"internal/cli":                           {"cmd"},
	"internal/host":                          {"internal/core", "internal/cli"},
	"internal/host/ssh":                      {"internal/host"},
}

// never lists what a tree may not import.
var never = map[string][]string{
	"internal/mcp/dialect": {"spawn", "os/exec", "internal/person/hold", "internal/cmdlog"},
	"internal/core":        {"sandbox", "docker", "os/exec"},
	"internal/policy":      {"os", "tmuxsvc", "tracking", "sandbox", "spawn"},
	"sandbox":              {"tmuxsvc", "tracking", "buffers", "internal/policy", "internal/config"},
	"buffers":              {"tmuxsvc", "tracking", "sandbox"},
	"tracking":             {"sandbox", "internal/policy", "internal/config"},
	"tmuxsvc":              {"tracking", "sandbox", "internal/policy", "internal/config"},
}

func under(tree, pkg string) bool { return pkg == tree || strings.HasPrefix(pkg, tree+"/") }

func TestCallsFlowOneWay(t *testing.T) {
	e2e.Binary(t) // so that a cached result does not outlive a change of the sources
	list := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...")
	list.Dir = e2e.ModuleRoot(t)
	out, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	used := map[string]bool{}
	for line := range strings.Lines(strings.ReplaceAll(string(out), module, "")) {
		words := strings.Fields(line)
		pkg := words[0]
		for _, imported := range words[1:] {
			for guarded, allowed := range only {
				used[guarded] = used[guarded] || under(guarded, imported)
				fromOutside := under(guarded, imported) && !under(guarded, pkg)
				if fromOutside && !slices.ContainsFunc(allowed, func(tree string) bool { return under(tree, pkg) }) {
					t.Errorf("%s imports %s, which only %v may", pkg, imported, allowed)
				}
			}
			for tree, banned := range never {
				if under(tree, pkg) && slices.Contains(banned, imported) {
					t.Errorf("%s imports %s", pkg, imported)
				}
			}
		}
	}
	for guarded := range only {
		if !used[guarded] {
			t.Errorf("nothing imports %s, so its rule checks nothing", guarded)
		}
	}
}
