package architecture_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
)

// inspect calls visit with every node of every package, tests left out.
func inspect(t *testing.T, visit func(pkg string, node ast.Node)) {
	t.Helper()
	e2e.Binary(t) // so that a cached result does not outlive a change of the sources
	list := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .GoFiles " "}} {{join .CgoFiles " "}}`, "./...")
	list.Dir = e2e.ModuleRoot(t)
	out, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(strings.ReplaceAll(string(out), module, "")) {
		words := strings.Fields(line)
		for _, name := range words[1:] {
			file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(list.Dir, words[0], name), nil, parser.SkipObjectResolution)
			if err != nil {
				t.Fatal(err)
			}
			for node := range ast.Preorder(file) {
				visit(words[0], node)
			}
		}
	}
}

// typeName returns the T of T, *T and *T[P].
func typeName(expr ast.Expr) string {
	for node := range ast.Preorder(expr) {
		if name, ok := node.(*ast.Ident); ok {
			return name.Name
		}
	}
	return ""
}

// Methods promoted from a type of the same package count too.
func TestNoTypeHasTooManyMethods(t *testing.T) {
	t.Parallel()
	const limit = 40
	// These have a method for each tmux command, and for each tool.
	exempt := []string{"tmuxsvc", "internal/mcp/dialect"}

	type typeID struct{ pkg, name string }
	declared, embedded := map[typeID]int{}, map[typeID][]typeID{}
	inspect(t, func(pkg string, node ast.Node) {
		if method, ok := node.(*ast.FuncDecl); ok && method.Recv != nil {
			declared[typeID{pkg, typeName(method.Recv.List[0].Type)}]++
		}
		if spec, ok := node.(*ast.TypeSpec); ok {
			id := typeID{pkg, spec.Name.Name}
			embedded[id] = nil
			for _, name := range embeddedNames(spec) {
				embedded[id] = append(embedded[id], typeID{pkg, name})
			}
		}
	})
	var count func(typeID) int
	count = func(id typeID) int {
		total := declared[id]
		for _, inner := range embedded[id] {
			total += count(inner)
		}
		return total
	}
	exceeded := false
	for id := range embedded {
		if count(id) <= limit {
			continue
		}
		exceeded = true
		if !slices.ContainsFunc(exempt, func(tree string) bool { return under(tree, id.pkg) }) {
			t.Errorf("%s.%s has %d methods, and the limit is %d", id.pkg, id.name, count(id), limit)
		}
	}
	if !exceeded {
		t.Error("not even tmuxsvc.Server is over the limit, so the methods were not counted")
	}
}

func embeddedNames(spec *ast.TypeSpec) (names []string) {
	if fields, ok := spec.Type.(*ast.StructType); ok {
		for _, field := range fields.Fields.List {
			if field.Names == nil {
				names = append(names, typeName(field.Type))
			}
		}
	}
	return names
}

func TestOnlyPackageHostKnowsTheKindsOfHost(t *testing.T) {
	t.Parallel()
	sawHost := false
	inspect(t, func(pkg string, node ast.Node) {
		selector, ok := node.(*ast.SelectorExpr)
		if !ok || under("internal/host", pkg) {
			return
		}
		name := selector.Sel.Name
		if from, ok := selector.X.(*ast.Ident); ok && from.Name == "host" {
			sawHost = sawHost || name == "Host"
			if slices.Contains([]string{"Sandboxed", "Local", "SSH"}, name) {
				t.Errorf("%s names host.%s", pkg, name)
			}
		}
		if pkg == "internal/core" && name == "Sandboxed" {
			t.Errorf("%s asks whether sandboxing is on", pkg)
		}
	})
	if !sawHost {
		t.Error("nothing uses host.Host, so this checks nothing")
	}
}
