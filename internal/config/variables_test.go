package config

import (
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/policy"
)

func TestVariablesGiveTheSameSettingsElsewhere(t *testing.T) {
	home := t.TempDir()
	if err := os.Mkdir(home+"/data", 0o700); err != nil {
		t.Fatal(err)
	}
	load := func(dir string, environ []string, args ...string) (*Loader, *Settings) {
		t.Helper()
		loader, err := NewLoader(Process{Args: args, Environ: append(environ, "HOME="+home), Dir: dir})
		if err == nil {
			err = loader.Flags().Parse(args[1:])
		}
		if err != nil {
			t.Fatal(err)
		}
		settings, err := loader.Load()
		if err != nil {
			t.Fatal(err)
		}
		return loader, settings
	}
	loader, want := load(home, []string{"TMUX_MCP_MEMORY=1g", "TMUX_MCP_NETWORK=a.example, *.b.example"}, "tmux-mcp-rs",
		"--sandbox=auto", "--workspace=data", "--mounts=data:ro", "--mounts=.", "--record=casts", "--command-log=off", "--read-only",
		"--sandbox-idle=never", "--drain=90s", "--pids=unlimited", "--log-level=DEBUG", "--allowed-hosts=,", "--tools=deny:@kill",
		"--ssh-options=-o 'ProxyCommand=a $b'", "--command-filter=denylist", "--command-patterns=a{1,2}", "--command-patterns= b",
		"--host-sockets=*.lab=work")
	variables, err := loader.Variables()
	if err != nil {
		t.Fatal(err)
	}
	var environ []string
	for name, value := range variables {
		environ = append(environ, name+"="+value)
	}
	_, have := load("/", environ, "tmux-mcp")
	have.Rules.Tools, want.Rules.Tools = policy.ToolFilter{}, policy.ToolFilter{} // these say where they were written
	have.given, want.given = nil, nil
	if !reflect.DeepEqual(have, want) {
		t.Errorf("%q gave\n%+v, want\n%+v", environ, have, want)
	}
}

func TestValuesFromAnEnvFile(t *testing.T) {
	s, _, err := start{env: []string{`TMUX_MCP_PROTECTED_TARGETS="prod*,db"` + "\r", "TMUX_MCP_WORKSPACE_MODE='ro'"}}.load(t)
	if err != nil || !reflect.DeepEqual(s.ProtectedTargets, globs("prod*", "db")) || s.WorkspaceMode != "ro" {
		t.Errorf("quoted values gave %+v, %v", s, err)
	}
	_, _, err = start{env: []string{"TMUX_MCP_NETWORK=a.example\rKEY=secret"}}.load(t)
	if err == nil || !strings.Contains(err.Error(), "carriage return") || strings.Contains(err.Error(), "secret") {
		t.Errorf("lines that end in CR gave %v", err)
	}
}
