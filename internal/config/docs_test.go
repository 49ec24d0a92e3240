package config

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite docs/settings.md")

const docsPath = "../../docs/settings.md"

// In these two texts ´ stands for a backquote.
const docsIntro = `# Settings

<!-- Generated from internal/config by ´go test ./internal/config -update´. -->

A setting is an environment variable, a flag, or a key in the TOML file that ´TMUX_MCP_CONFIG´ names. A flag wins
over a variable, and a variable over the file; protected targets from all three add up. The flag for
´TMUX_MCP_STATE_DIR´ is ´--state-dir´, and so on. A bad value or an unknown key stops the start.

´´´toml
network = ["proxy.golang.org", "github.com"]
memory = "2GiB"

[security]
allow_kill = false
´´´

- A blank value counts as not set. In the file, an allowed list that is ´[]´ allows nothing.
- ´off´, ´0´, ´false´, ´no´ and ´none´ mean the same, in any letter case: no recording, no image, no limit, no network,
  no sandbox. A setting that cannot be off refuses them, and a path refuses ´on´, ´1´, ´true´ and ´yes´: write ´./off´ for
  a file of that name. They are ordinary names for a workspace, a program, a session or a target, as ´0´ and ´1´ are for a socket.
- Lists are comma-separated, or arrays in the file. A list's flag can be repeated.
- Sizes count in powers of 1024. Paths may start with ´~/´; relative ones start at the current directory.
- Started in ´/´, the home directory or above it, the workspace is ´$XDG_DATA_HOME/tmux-mcp/scratch´.
`

const docsDialects = `
## The compatible dialects' own names

Outside the image these dialects default to ´TMUX_MCP_SANDBOX=off´, and then keep the current directory even at home.

- ´tmux-mcp-rs´: ´ssh.remote´ wins over ´TMUX_MCP_SSH´, and a tool list with no prefix denies.
- ´tmux-mcp-server´: the profile is ´standard´, and a tool list with no prefix allows. ´-L´ wins over ´-S´. Allowed hosts
  and host sockets from flags and variables add up.
- ´libtmux-mcp´: the stricter of ´LIBTMUX_SAFETY´ and a profile in ´TMUX_MCP_TOOLS´ applies.

| Dialect | Name | Meaning |
|---|---|---|
`

func code(text string) string {
	if text == "" {
		return ""
	}
	return "´" + text + "´"
}

func settingsPage() string {
	var b strings.Builder
	b.WriteString(docsIntro)
	section := ""
	for _, d := range declarations() {
		if d.variable == "" && d.key == "" {
			continue
		}
		if d.section != section {
			section = d.section
			fmt.Fprintf(&b, "\n## %s\n\n| Variable | Key | Default | Meaning |\n|---|---|---|---|\n", section)
		}
		meaning := d.help + "."
		if !d.kind.isSwitch {
			meaning += " Takes " + d.kind.takes + "."
		}
		fmt.Fprintf(&b, "| %s | %s | %s | %s |\n", code(d.variable), code(d.key), cmp.Or(code(d.fallback), d.unset, "none"), meaning)
	}
	b.WriteString(docsDialects)
	row := func(dialect Dialect, name, meaning string) {
		fmt.Fprintf(&b, "| %s | %s | %s |\n", cmp.Or(code(string(dialect)), "all"), code(name), meaning)
	}
	for _, a := range allAliases {
		name := a.name
		if a.source == fromFlag {
			name = "--" + name
		}
		row(a.dialect, name, aliasMeaning(a))
	}
	for _, dialect := range []Dialect{Rust, Python, Libtmux} {
		for _, long := range slices.Sorted(maps.Keys(shorthands[dialect])) {
			row(dialect, "-"+shorthands[dialect][long], "Short for "+code("--"+long)+".")
		}
		for _, name := range slices.Sorted(maps.Keys(dialectDefaults[dialect])) {
			row(dialect, cmp.Or(declared(name).variable, declared(name).key), "Defaults to "+code(dialectDefaults[dialect][name])+".")
		}
	}
	return strings.ReplaceAll(b.String(), "´", "`")
}

func aliasMeaning(a alias) string {
	if a.setting == "" {
		return "Accepted, with no effect. " + a.note + "."
	}
	d := declared(a.setting)
	switch {
	case d.variable == "":
		return cmp.Or(a.note, d.help) + "."
	case a.note == "":
		return "Sets " + code(d.variable) + "."
	}
	return "Sets " + code(d.variable) + ". " + a.note + "."
}

func TestSettingsPageIsCurrent(t *testing.T) {
	if *update {
		if err := os.WriteFile(docsPath, []byte(settingsPage()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if page, err := os.ReadFile(docsPath); err != nil || string(page) != settingsPage() {
		t.Errorf("docs/settings.md is stale (%v); run go test ./internal/config -update", err)
	}
}
