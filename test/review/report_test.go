//go:build linux

package review_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/html"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
)

// markup would add an element or an attribute wherever it was not escaped. It has no slash, so that it can name a file.
const markup = `"'><img src=x onerror=document.title=1><script>document.title=1;`

// work does a little of everything that a report shows, with markup in each place that the sandbox controls.
func work(t *testing.T) agent {
	env := e2e.NewEnv(t)
	env.Write("sum.c", "#include \"sum.h\"\n\nint sum(int a, int b) {\n\treturn a - b;\n}\n")
	env.Write("gone.txt", "obsolete\n")
	env.Write("markup", markup+"\n</pre></details></style>\n")
	env.Write("test.sh", `printf '\033[1m== sum ==\033[m\n\033[32mPASS\033[m sum(0, 0) = 0\n'
grep -q 'a + b' sum.c || { printf '\033[1;31mFAIL\033[m sum(2, 3) = \033[33m-1\033[m, want 5\n'; exit 2; }`)
	a := start(t, env)
	a.run("sh test.sh", 2)
	a.run("sed -i 's/a - b/a + b/' sum.c", 0)
	a.run("mkdir -p node_modules/left-pad && touch node_modules/left-pad/{index.js,package.json} && echo '{}' >package.json", 0)
	a.run("sh test.sh", 0)
	a.run(`name=$(head -1 markup); mkdir "$name"; cd "$name"; cp ../markup "$name"; printf '\033[31m%s\342\200\256\033[m\n' "$name"`, 0)
	a.run("touch .mcp.json ../.mcp.json # "+markup, 1)
	a.run("cd ..", 0)
	a.OK("send", args{"text": "rm gone.txt # " + markup, "enter": true})
	a.run("test ! -e gone.txt", 0)
	return a
}

func TestTheReport(t *testing.T) {
	t.Parallel()
	a := work(t)
	canary := a.env.Write(filepath.Join(a.env.Dir, "canary"), "mine")
	if err := os.Symlink(canary, filepath.Join(a.env.Workspace, "report.html")); err != nil {
		t.Fatal(err)
	}
	served := a.Resource("tmux://report")
	a.cli("stop")
	a.cli("report", "--output", "report.html")
	e2e.Equal(t, "the link's target", a.env.Read(canary), "mine")

	for _, page := range []string{a.env.Read("report.html"), served} {
		e2e.Contains(t, page, "<b>exit 2</b><code>sh test.sh</code>", `<span style="color:#d64545;font-weight:700;">FAIL</span>`,
			"<b>typed</b><code>rm gone.txt", "<b>refused</b>", `\u202e`,
			"<span class=\"del\">-\treturn a - b;\n</span>", "node_modules/: 2 created", "-obsolete")
		lacks(t, page, "\u202e", "\x1b", "left-pad/index.js")
		checkInert(t, page)
	}
	e2e.Contains(t, a.env.Run("report", "typo", "--output", "-").Stderr, `nothing of a sandbox named "typo"`)
	lacks(t, a.cli("report", "--since", "1ms", "--output", "-"), "test.sh")
}

// checkInert allows only the elements and attributes that can neither run nor load anything.
func checkInert(t *testing.T, page string) {
	t.Helper()
	elements := strings.Fields("html head meta title style body header h1 h2 h3 p dl dt dd div small section ul li code span time nav a i input label main details summary b em pre footer")
	attributes := strings.Fields("lang charset http-equiv content name class id aria-label href title style type checked for open")
	root, err := html.Parse(strings.NewReader(page))
	if err != nil {
		t.Fatal(err)
	}
	asText := 0
	for node := range root.Descendants() {
		if node.Type == html.TextNode {
			asText += strings.Count(node.Data, markup)
		}
		if node.Type == html.ElementNode && !slices.Contains(elements, node.Data) {
			t.Errorf("the page has a <%s>", node.Data)
		}
		for _, attribute := range node.Attr {
			leavesPage := attribute.Key == "href" && !strings.HasPrefix(attribute.Val, "#")
			if leavesPage || !slices.Contains(attributes, attribute.Key) {
				t.Errorf("a <%s> has %s=%q", node.Data, attribute.Key, attribute.Val)
			}
		}
	}
	// A command, its directory, output, input, a refused path and a file's content.
	if asText < 6 {
		t.Errorf("the markup is in the page's text %d times", asText)
	}
}
