// Package clientconfig writes the entry that makes an MCP client start us, in
// each client's own format.
package clientconfig

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// serverName is what the client lists us as.
const serverName = "tmux"

// Launch is how a client starts the server.
type Launch struct {
	Command string            `json:"command" toml:"command"`
	Args    []string          `json:"args" toml:"args"`
	Env     map[string]string `json:"env,omitempty" toml:"env,omitempty"`
	// PassEnv names the user's variables that are meant for the sandbox. Their
	// values may be secrets, so no entry holds them.
	PassEnv []string `json:"-" toml:"env_vars,omitempty"`
	// ServerEnv names those that the server itself reads. Only Codex withholds them.
	ServerEnv []string `json:"-" toml:"-"`
}

// Client is an MCP client.
type Client struct {
	Name string
	// File is where the entry belongs.
	File string
	// NextStep is what the user must then do for the client to use it.
	NextStep string

	format func(Launch) ([]byte, error)
}

// Clients lists the clients whose formats we know.
func Clients() []Client {
	return []Client{
		{
			"claude-code", ".mcp.json in the project",
			"start `claude` in the project and approve the server, which is \"Pending approval\" until then", typed("mcpServers"),
		},
		{
			"claude-desktop", "claude_desktop_config.json (Settings > Developer > Edit Config)",
			"quit Claude Desktop and start it again", plain("mcpServers"),
		},
		{
			"codex", ".codex/config.toml in the project, or ~/.codex/config.toml",
			"start `codex` in the project and trust it, or Codex ignores the project's file", codex,
		},
		{"continue", ".continue/mcpServers/tmux.yaml in the project", "use agent mode", continueBlock},
		{"cursor", ".cursor/mcp.json in the project, or ~/.cursor/mcp.json", "enable the server in Cursor's MCP settings", typed("mcpServers")},
		{
			"gemini-cli", ".gemini/settings.json in the project, or ~/.gemini/settings.json",
			"start `gemini` in the project and trust the folder, or the server is \"Disabled\"", gemini,
		},
		{"opencode", "opencode.json in the project", "start `opencode` in the project", openCode},
		{"vscode", ".vscode/mcp.json in the project", "run \"MCP: List Servers\", start the server, and confirm that you trust it", typed("servers")},
		{"windsurf", "mcp_config.json (Settings > Cascade > MCP Servers)", "refresh the list of servers there", plain("mcpServers")},
		{
			"zed", ".zed/settings.json in the project, or Zed's own settings.json",
			"trust the project if Zed opens it in Restricted Mode", plain("context_servers"),
		},
	}
}

// NeedsTextResults reports whether the client gives its model a result's structured content,
// as JSON, in place of the text. test/clients/agents checks it with the real ones.
func (c Client) NeedsTextResults() bool {
	return slices.Contains([]string{"claude-code", "codex"}, c.Name)
}

// Find returns the client of a name, written as in [Clients] or as its product name.
func Find(name string) (Client, error) {
	fold := func(name string) string {
		return strings.TrimSuffix(strings.NewReplacer(" ", "", "-", "", "_", "").Replace(strings.ToLower(name)), "cli")
	}
	var names []string
	for _, client := range Clients() {
		if fold(client.Name) == fold(name) {
			return client, nil
		}
		names = append(names, client.Name)
	}
	return Client{}, fmt.Errorf("unknown client %q; choose one of %s", name, strings.Join(names, ", "))
}

// Entry returns a whole configuration file that holds only our entry.
func (c Client) Entry(l Launch) ([]byte, error) {
	l.Args = append([]string{}, l.Args...) // some clients refuse null
	return c.format(l)
}

func plain(key string) func(Launch) ([]byte, error) {
	return func(l Launch) ([]byte, error) { return indented(under(key, l)) }
}

func typed(key string) func(Launch) ([]byte, error) {
	type stdio struct {
		Type string `json:"type"`
		Launch
	}
	return func(l Launch) ([]byte, error) { return indented(under(key, stdio{"stdio", l})) }
}

// codex leaves out the outer table's header, which a file can have only once.
func codex(l Launch) ([]byte, error) {
	l.PassEnv = slices.Compact(slices.Sorted(slices.Values(slices.Concat(l.PassEnv, l.ServerEnv))))
	out, err := toml.Marshal(under("mcp_servers", l))
	return bytes.TrimPrefix(out, []byte("[mcp_servers]\n")), err
}

// gemini names each variable, since Gemini CLI withholds those that look like secrets.
func gemini(l Launch) ([]byte, error) {
	env := map[string]string{}
	for _, name := range l.PassEnv {
		env[name] = "${" + name + "}"
	}
	maps.Copy(env, l.Env)
	l.Env = env
	return plain("mcpServers")(l)
}

// openCode is the form of OpenCode 1, which OpenCode 2 reads too.
func openCode(l Launch) ([]byte, error) {
	type local struct {
		Type        string            `json:"type"`
		Command     []string          `json:"command"`
		Environment map[string]string `json:"environment,omitempty"`
	}
	return indented(under("mcp", local{"local", append([]string{l.Command}, l.Args...), l.Env}))
}

// continueBlock is YAML, whose quoted strings accept Go's escapes.
func continueBlock(l Launch) ([]byte, error) {
	out := fmt.Appendf(nil, "name: %[1]s\nversion: 0.0.1\nschema: v1\nmcpServers:\n  - name: %[1]s\n    command: %[2]q\n", serverName, l.Command)
	if len(l.Args) > 0 {
		out = append(out, "    args:\n"...)
	}
	for _, arg := range l.Args {
		out = fmt.Appendf(out, "      - %q\n", arg)
	}
	if len(l.Env) > 0 {
		out = append(out, "    env:\n"...)
	}
	for _, name := range slices.Sorted(maps.Keys(l.Env)) {
		out = fmt.Appendf(out, "      %s: %q\n", name, l.Env[name])
	}
	return out, nil
}

func under[T any](key string, entry T) map[string]map[string]T {
	return map[string]map[string]T{key: {serverName: entry}}
}

func indented[T any](document T) ([]byte, error) {
	var out bytes.Buffer
	enc := json.NewEncoder(&out)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", "  ")
	err := enc.Encode(document)
	return out.Bytes(), err
}
