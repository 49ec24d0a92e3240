package config

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/sandbox"
)

// start is one way of starting the program, in a home that holds the directories project and data.
type start struct {
	args    string // split at spaces, after the program's name
	name    Dialect
	env     []string
	toml    string
	dir     string
	inImage bool
}

func (s start) load(t *testing.T) (*Settings, string, error) {
	t.Helper()
	home, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	for _, dir := range []string{"project", "data"} {
		if err := os.Mkdir(filepath.Join(home, dir), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	process := Process{
		Args:    append([]string{"/bin/" + string(s.name)}, strings.Fields(s.args)...),
		Environ: append([]string{"HOME=" + home}, s.env...),
		Dir:     filepath.Join(home, "project", s.dir),
		InImage: s.inImage,
	}
	if s.toml != "" {
		if err := os.WriteFile(filepath.Join(home, "c.toml"), []byte(s.toml), 0o600); err != nil {
			t.Fatal(err)
		}
		process.Environ = append(process.Environ, "TMUX_MCP_CONFIG=~/c.toml")
	}
	loader, err := NewLoader(process)
	if err != nil {
		return nil, home, err
	}
	if err := loader.Flags().Parse(process.Args[1:]); err != nil {
		t.Fatal(err)
	}
	settings, err := loader.Load()
	return settings, home, err
}

func vars(pairs ...string) []string {
	for i, pair := range pairs {
		pairs[i] = envPrefix + pair
	}
	return pairs
}

func globs(patterns ...string) (all []policy.Glob) {
	for _, pattern := range patterns {
		glob, _ := policy.ParseGlob(pattern) // a bad one equals nothing that was loaded
		all = append(all, glob)
	}
	return all
}

const rustExample = `[shell]
type = "ZSH"
[ssh]
remote = "-i '/my key' user@host"
[security]
allow_send_keys = false
allowed_sockets = ["/tmp/a.sock"]
allowed_sessions = []
[security.command_filter]
mode = "allowlist"
patterns = ["^cargo ", "^a{1,2}"]
[tracking]
capture_max_lines = 16000
completed_retention_minutes = 90
completed_max_entries = 0
[search]
streaming_threshold_bytes = 262144
`

func TestValues(t *testing.T) {
	type fields = map[string]any
	rust := fields{
		"ShellType": "zsh", "SSH": "user@host", "OwnSSHOptions": []string{"-i", "/my key"}, "Rules.Closed": policy.RawInput,
		"Rules.AllowedSessions": []string{}, "Rules.AllowedPanes": []string(nil), "Rules.Commands.Mode": policy.Allowlist,
		"Rules.Commands.Patterns": []*regexp.Regexp{regexp.MustCompile("^cargo "), regexp.MustCompile("^a{1,2}")}, "MaxRecordAge": 90 * time.Minute, "MaxRecords": 0,
	}
	for name, c := range map[string]struct {
		start start
		want  fields
	}{
		"defaults": {start{}, fields{
			"Dialect": Native, "Tier": sandbox.Auto, "Workspace": "~/project", "StateDir": "~/.local/state/tmux-mcp",
			"CommandLog": "~/.local/state/tmux-mcp/commands.log", "MaxMessage": int64(16 << 20), "Pids": int64(4096),
			"SuppressHistory": true, "LogLevel": slog.LevelWarn, "Network": sandbox.Network{Isolated: true, Allow: []string{"public"}, Optional: true}, "Warnings": []string(nil),
			"Rules.Sandboxed": true, "Rules.Closed": policy.Group(0), "SandboxIdle": 7 * 24 * time.Hour,
		}},
		"as people type": {start{env: vars(
			"SANDBOX= Landlock\r", "MEMORY=2GiB", "MAX_BUFFER=512m", "MAX_STATE=1.5 Gi", "MOUNTS=~/data:RO , .,", "COMMAND_LOG=OFF",
			"NETWORK=A.example, *.b.example", "SUPPRESS_HISTORY=No", "RECORD=none", "CPUS=", "SANDBOX_IDLE=never", "LOG_LEVEL=WARNING",
		)}, fields{
			"Tier": sandbox.Landlock, "Memory": int64(2 << 30), "MaxBuffer": int64(512 << 20), "MaxState": int64(3 << 29),
			"Mounts": []sandbox.Mount{{Path: "~/data", ReadOnly: true}, {Path: "~/project"}}, "CommandLog": "", "Record": "",
			"Network": sandbox.Network{Isolated: true, Allow: []string{"a.example", "*.b.example"}}, "SuppressHistory": false,
			"SandboxIdle": time.Duration(0),
		}},
		"off": {start{env: vars(
			"RECORD=off", "COMMAND_LOG=0", "IMAGE=false", "SSH=no", "SOCKET=off", "SOCKET_NAME=off", "MOUNTS=off", "NETWORK=off",
			"PIDS=false", "CONFIG=off", "ALLOWED_HOSTS=off", "PROTECTED_TARGETS=0",
		)}, fields{
			"Record": "", "CommandLog": "", "Image": "", "Rules.Own": policy.Server{}, "Mounts": []sandbox.Mount{}, "Pids": int64(0),
			"Network": sandbox.Network{Isolated: true}, "Rules.AllowedHosts": []policy.Glob{}, "Rules.Protected": globs("0"),
		}},
		"off in the file":       {start{toml: "record = false\nsandbox = false"}, fields{"Record": "", "Tier": Off}},
		"a directory named off": {start{env: vars("RECORD=./off")}, fields{"Record": "~/project/off"}},
		"flag, variable, file": {
			start{args: "--pids 1 --read-only", env: vars("PIDS=2", "CPUS=2"), toml: "pids = 3\ncpus = 3.5\nnetwork = 'none'"},
			fields{"Pids": int64(1), "CPUs": 2.0, "Network": sandbox.Network{Isolated: true}, "Rules.ReadOnly": true},
		},
		"scratch at home":  {start{dir: ".."}, fields{"Workspace": "~/.local/share/tmux-mcp/scratch", "Scratch": true}},
		"image":            {start{name: Rust, inImage: true}, fields{"Workspace": "/workspace", "Tier": sandbox.Auto}},
		"dialect by flag":  {start{name: Rust, args: "--dialect=Libtmux-MCP", env: vars("DIALECT=native")}, fields{"Dialect": Libtmux, "Tier": Off}},
		"ports":            {start{env: vars("PUBLISH=3000, 8080")}, fields{"Publish": &sandbox.Ports{List: []uint16{3000, 8080}}}},
		"every port":       {start{env: vars("PUBLISH=Auto")}, fields{"Publish": &sandbox.Ports{All: true}}},
		"no port":          {start{env: vars("PUBLISH=off", "NETWORK=public")}, fields{"Publish": &sandbox.Ports{}, "Network": sandbox.Network{Isolated: true, Allow: []string{"public"}}}},
		"misspelt":         {start{env: vars("NETWORKS=none")}, fields{"Warnings": []string{"TMUX_MCP_NETWORKS is not a setting of this dialect and has no effect; see --help"}}},
		"rust file":        {start{name: Rust, args: "-t fish", env: vars("SSH=other"), toml: rustExample}, rust},
		"BOM and CRLF":     {start{toml: "\ufeff" + strings.ReplaceAll(rustExample, "\n", "\r\n")}, rust},
		"rust flags":       {start{name: Rust, args: "-r h -s /s", env: []string{"RUST_LOG=warn,x=debug"}, toml: rustExample}, fields{"Rules.Own": policy.Server{Host: "h", Socket: "/s"}, "LogLevel": slog.LevelDebug}},
		"python defaults":  {start{name: Python}, fields{"Rules.Profile": policy.ProfileStandard, "CommandLog": "/tmp/.tmux-mcp-server-history", "CaptureLines": 200}},
		"python empty":     {start{name: Python, args: "--tools= --commands-history-file="}, fields{"Rules.Profile": policy.ProfileFull, "CommandLog": ""}},
		"libtmux defaults": {start{name: Libtmux}, fields{"Rules.Profile": policy.ProfileStandard, "WaitCeiling": 30 * time.Second}},
		"python flags": {start{
			name: Python,
			args: "-L n -S /p --ssh-opt -p --ssh-opt=22 --protect a,b --protect c --allow-host x --no-save-commands-history " +
				"--commands-history-file /f --host-socket h=/1 --host-socket *=2 --tools kill_pane",
			env: vars("PROTECTED_TARGETS=d", "ALLOWED_HOSTS=y", "REMOTE_HOST=r", "HOST_SOCKETS=h=/3"),
		}, fields{
			"Rules.Own": policy.Server{Host: "r", Socket: "n"}, "SSHOptions": []string{"-p", "22"}, "CommandLog": "",
			"ProtectedTargets": globs("a", "b", "c", "d"), "AllowedHosts": globs("x", "y"),
			"Rules.HostSockets": []policy.HostSocket{{Hosts: globs("h")[0], Socket: "/3"}, {Hosts: globs("*")[0], Socket: "2"}}, "Rules.Profile": policy.ProfileFull,
		}},
		"libtmux variables": {start{name: Libtmux, env: []string{
			"LIBTMUX_SAFETY=", "LIBTMUX_SOCKET=n", "LIBTMUX_SOCKET_PATH=/p", "LIBTMUX_SUPPRESS_HISTORY=0",
			"LIBTMUX_MCP_WAIT_MAX_SECONDS=500", "LIBTMUX_MCP_PROMPTS_AS_TOOLS=1", "TMUX_MCP_TOOLS=full",
		}}, fields{
			"Rules.Profile": policy.ProfileRead, "Rules.Own.Socket": "/p", "SuppressHistory": false,
			"WaitCeiling": 2 * time.Minute, "PromptsAsTools": true,
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			settings, home, err := c.start.load(t)
			if err != nil {
				t.Fatal(err)
			}
			for path, want := range c.want {
				field := reflect.ValueOf(*settings)
				for name := range strings.SplitSeq(path, ".") {
					field = field.FieldByName(name)
				}
				got := strings.ReplaceAll(fmt.Sprintf("%#v", field), home, "~")
				if got != fmt.Sprintf("%#v", want) && !reflect.DeepEqual(field.Interface(), want) {
					t.Errorf("%s = %s, want %#v", path, got, want)
				}
			}
		})
	}
}

func TestEverySettingReadsOnAndOffAlike(t *testing.T) {
	takenAsNames := []string{"SHELL", "TMUX", "PROTECTED_TARGETS", "ALLOWED_SESSIONS", "SSH_OPTIONS", "COMMAND_PATTERNS", "TOOLS"}
	h := host{dir: t.TempDir(), links: map[string]bool{}}
	for _, d := range declarations() {
		if slices.Contains(takenAsNames, d.name) {
			continue
		}
		read := func(word string) string {
			field := reflect.New(reflect.TypeFor[Settings]().FieldByIndex(d.field).Type).Elem()
			items, err := rawValue{texts: []string{word}}.parse(h, d.kind)
			if err != nil || d.kind.store(field, items) != nil {
				return "refused"
			}
			return fmt.Sprintf("%#v", field)
		}
		for _, words := range [][]string{{"off", "OFF", "false", "no", "none", "0"}, {"on", "True", "yes", "1"}} {
			for _, word := range words {
				isNumber := len(word) == 1 && slices.Contains([]string{"N", "SIZE", "TIME"}, d.kind.label)
				isSocketName := len(word) == 1 && d.name == "SOCKET_NAME"
				if got, want := read(word), read(words[0]); got != want && !isNumber && !isSocketName {
					t.Errorf("%s=%s is %s, but %s is %s", d.name, word, got, words[0], want)
				}
			}
		}
	}
}

func TestToolLists(t *testing.T) {
	tools := []policy.Tool{{Name: "a", Groups: policy.Kill}, {Name: "b", Groups: policy.Split}}
	for _, s := range []start{
		{name: Rust, env: vars("TOOLS=b")},
		{name: Python, args: "--tools A"},
		{env: vars("TOOLS=Deny: @split"), toml: "security.tools = {mode = 'allow', items = ['b']}"},
		{env: vars("TOOLS= "), toml: "security.tools = {mode = 'allow', items = ['@kill']}"},
		{toml: "security.allow_split = false"},
	} {
		settings, _, err := s.load(t)
		if err != nil {
			t.Fatal(err)
		}
		p, err := policy.New(settings.Rules, tools)
		if err != nil || p.CheckTool(tools[0]) != nil || p.CheckTool(tools[1]) == nil {
			t.Errorf("%+v must offer a and not b (%v)", s, err)
		}
	}
}

func TestBadValues(t *testing.T) {
	for want, s := range map[string]start{
		`TMUX_MCP_SANDBOX: "jail" is not valid; it takes auto, namespaces`: {env: vars("SANDBOX=jail")},
		`TMUX_MCP_RECORD: "1" is not valid; it takes a path, or off`:       {env: vars("RECORD=1")},
		`TMUX_MCP_STATE_DIR: "off" is not valid`:                           {env: vars("STATE_DIR=off")},
		`--dialect: "x" is not valid`:                                      {args: "--dialect x"},
		`--memory: "512" is not valid; it takes a size from 32MB`:          {args: "--memory 512"},
		`TMUX_MCP_MAX_BUFFER: "1e30g"`:                                     {env: vars("MAX_BUFFER=1e30g")},
		`TMUX_MCP_DRAIN: "5" is not valid; it takes a time with its unit`:  {env: vars("DRAIN=5")},
		`TMUX_MCP_PASS_ENV: "KEY=..." is not valid`:                        {env: vars("PASS_ENV=KEY=secret")},
		`TMUX_MCP_MOUNTS: "/a:/b" is not valid (a mount has the same path`: {env: vars("MOUNTS=/a:/b")},
		`TMUX_MCP_NETWORK: open and none`:                                  {env: vars("NETWORK=none,a.example")},
		`TMUX_MCP_PUBLISH: auto and none`:                                  {env: vars("PUBLISH=auto,80")},
		`TMUX_MCP_PUBLISH needs a sandbox`:                                 {name: Rust, env: vars("PUBLISH=none")},
		`TMUX_MCP_NETWORK needs a sandbox`:                                 {name: Rust, env: vars("NETWORK=none")},
		`TMUX_MCP_SSH: "'a" is not valid`:                                  {env: vars("SSH='a")},
		`may not begin with '-'`:                                           {env: vars("SSH=-oX=y")},
		`TMUX_MCP_TOOLS: "run" is not valid`:                               {env: vars("TOOLS=run")},
		`TMUX_MCP_TOOLS: "only:run" is not valid`:                          {name: Rust, env: vars("TOOLS=only:run")},
		`TMUX_MCP_TOOLS: unknown group "@x"`:                               {env: vars("TOOLS=deny:@x")},
		`TMUX_MCP_SHELL: cannot find`:                                      {env: vars("SHELL=nosuchsh")},
		`TMUX_MCP_WORKSPACE: with /`:                                       {env: vars("WORKSPACE=/")},
		`LIBTMUX_SUPPRESS_HISTORY: "" is not valid`:                        {name: Libtmux, env: []string{"LIBTMUX_SUPPRESS_HISTORY="}},
		`c.toml:3: security.allow_kil: unknown key`:                        {toml: "[security]\n\nallow_kil = false"},
		`did you mean security.allowed_panes?`:                             {toml: "allowed-panes = []"},
		`c.toml:2: security.command_filter.patterns: "(" is not valid`:     {toml: "[security.command_filter]\npatterns = ['(']"},
		`c.toml:1: security.tools.items: "@x"`:                             {toml: "security.tools = {items = ['@x']}"},
		`c.toml:1: pids: it takes a whole number, or unlimited, not a`:     {toml: "pids = [1]"},
		`c.toml:2: toml:`:                                                  {toml: "pids = 1\ncpus = "},
	} {
		if _, _, err := s.load(t); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestSandboxSpec(t *testing.T) {
	settings, home, err := start{toml: "serve.token_file = '~/token'"}.load(t)
	if err != nil {
		t.Fatal(err)
	}
	spec := settings.SandboxSpec("")
	if !spec.Limits.PidsOptional || !reflect.DeepEqual(spec.Hidden, []string{home + "/c.toml", home + "/token"}) {
		t.Errorf("spec = %+v", spec)
	}
}

func FuzzFile(f *testing.F) {
	f.Add([]byte(rustExample))
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := parseFile("c.toml", data); err != nil && !strings.HasPrefix(err.Error(), "c.toml") {
			t.Errorf("%v does not name the file", err)
		}
	})
}
