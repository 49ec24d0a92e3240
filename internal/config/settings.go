// Package config reads the settings from flags, the environment and a TOML file.
//
//	loader, err := config.NewLoader(process) // picks the dialect, whose flags differ
//	cmd.PersistentFlags().AddFlagSet(loader.Flags())
//	settings, err := loader.Load()           // once the flags are parsed
//
// A setting is declared once, as a tagged field of [Settings]. Its env tag NAME
// gives the variable TMUX_MCP_NAME, the flag --name and the key name, unless a
// key tag gives another key or, with "-", none. takes names its entry in kinds, and
// default is written as a user would. unset says what having no value means.
// only:"file" leaves it just the key, and only:"alias" just a dialect's own names.
// The flags, --help and docs/settings.md all come from these tags; after a
// change, run "go test ./internal/config -update".
//
// Each value is parsed once, straight into its field. An environment library with
// TextUnmarshaler fields would lose three things: errors that name the flag or the
// line of the file, list items that hold commas, and paths that are resolved
// against [Process] instead of the real process.
package config

import (
	"log/slog"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/cmdlog"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox"
)

// Off is the value of Settings.Tier that turns sandboxing off.
const Off sandbox.Tier = "off"

// Results says in which forms the native tools answer.
type Results string

// TextResults leaves out structured content and output schemas.
const TextResults Results = "text"

// Settings holds every setting, checked and with its default filled in. Local paths are absolute.
type Settings struct {
	General    `title:"General"`
	Sandboxing `title:"Sandbox"`
	Servers    `title:"Other servers"`
	Security   `title:"Policy"`
	Limits     `title:"Limits"`
	Service    `title:"Serving"`
	Compatible `title:"For the compatible dialects"`

	// Rules is the policy that the settings add up to, for policy.New.
	Rules policy.Rules `env:"-"`
	// InImage repeats Process.InImage.
	InImage bool `env:"-"`
	// Scratch says that Workspace is a scratch directory, since we were started in / or at home.
	Scratch bool `env:"-"`
	// ShellAsked says that the operator named Shell, which then applies on other hosts too.
	ShellAsked bool `env:"-"`
	// SocketDir is where the user's own tmux keeps its named sockets, such as "default".
	SocketDir string `env:"-"`
	// Warnings are for the operator, on stderr.
	Warnings []string `env:"-"`

	pidsAsked bool
	// links are the names that the workspace and the mounts were given by, where those are not real paths.
	links []string
	// given names the settings that are not at their defaults.
	given []string
}

// General holds the settings that apply to every kind of server.
type General struct {
	Dialect         Dialect    `env:"DIALECT" key:"-" takes:"dialect" unset:"the program's name, else native" help:"The set of tools on offer"`
	Results         Results    `env:"RESULTS" default:"both" takes:"results" help:"Whether a result of the native tools has structuredContent beside its text"`
	ConfigFile      string     `env:"CONFIG" key:"-" takes:"path or off" help:"A TOML file of settings"`
	Workspace       string     `env:"WORKSPACE" takes:"directory" unset:"the current directory; /workspace in the image" help:"The directory that the agent works on"`
	StateDir        string     `env:"STATE_DIR" takes:"path" unset:"$XDG_STATE_HOME/tmux-mcp" help:"Where sockets, locks, command records and logs are kept"`
	Shell           string     `env:"SHELL" key:"shell.program" takes:"program" unset:"$SHELL if it is bash, zsh or fish; else bash, else sh" help:"The shell of new panes"`
	Tmux            string     `env:"TMUX" takes:"program" unset:"tmux on PATH" help:"The tmux to run on this machine"`
	HistoryLimit    int        `env:"HISTORY_LIMIT" default:"50000" takes:"count" help:"Lines of scrollback in each pane of a tmux server that we start"`
	SuppressHistory bool       `env:"SUPPRESS_HISTORY" default:"1" takes:"switch" help:"Keep commands out of the shell's history unless a call says otherwise"`
	CommandLog      string     `env:"COMMAND_LOG" takes:"path or off" unset:"commands.log in the state directory" help:"The command log"` // empty when off
	Record          string     `env:"RECORD" takes:"path or off" help:"A directory for asciicast recordings"`
	LogLevel        slog.Level `env:"LOG_LEVEL" default:"warn" takes:"level" help:"How much is logged to stderr"`
}

// Sandboxing holds what [Settings.SandboxSpec] is made from.
type Sandboxing struct {
	Tier          sandbox.Tier      `env:"SANDBOX" default:"auto" takes:"tier" help:"The tier; auto takes the strongest there is, and never off"`
	WorkspaceMode sandbox.Mode      `env:"WORKSPACE_MODE" default:"rw" takes:"mode" help:"What becomes of writes to the workspace"`
	Mounts        []sandbox.Mount   `env:"MOUNTS" takes:"mounts" help:"More paths for the sandbox; buffer files can be in the directories too"`
	WritableHooks bool              `env:"WRITABLE_HOOKS" default:"0" takes:"switch" help:"Let the sandbox write guarded files: git's hooks and configuration, and editors' and MCP clients' settings"`
	PassEnv       []string          `env:"PASS_ENV" takes:"variables" help:"Variables to hand into the sandbox"`
	Secrets       sandbox.Secrets   `env:"SECRETS" takes:"secrets" help:"Variables that hold a stand-in inside, and their real value only in HTTPS requests to that host"`
	Git           sandbox.GitAccess `env:"GIT" default:"ask" takes:"git access" help:"What git may do with your credentials on the workspace's remotes; ask fetches, and pushes once you allow it"`
	Network       sandbox.Network   `env:"NETWORK" default:"public" takes:"network" help:"What the sandbox may connect to; public is the internet, without this machine and private addresses"`
	Publish       *sandbox.Ports    `env:"PUBLISH" takes:"ports" unset:"auto with public, else none" help:"Which ports that listen in the sandbox also answer on this machine's loopback"`
	Image         string            `env:"IMAGE" takes:"image" help:"An OCI image as the sandbox's root; in our container, self is a copy of that"`
	Packages      []string          `env:"PACKAGES" takes:"packages" help:"System packages to have before the first command runs"`
	Install       bool              `env:"INSTALL" default:"1" takes:"switch" help:"Let the agent install system packages, under an image and in our container"`
	Memory        int64             `env:"MEMORY" default:"unlimited" takes:"memory" help:"Memory for each sandbox"`
	CPUs          float64           `env:"CPUS" default:"unlimited" takes:"cpus" help:"CPUs for each sandbox"`
	Pids          int64             `env:"PIDS" default:"4096" takes:"count or unlimited" help:"Processes for each sandbox; the default applies only where it can count one sandbox alone"`
	SandboxIdle   time.Duration     `env:"SANDBOX_IDLE" default:"7d" takes:"duration or never" help:"How long a sandbox with no work in it is kept"` // zero is for ever
}

// Servers holds the settings for tmux servers that are not sandboxes. Load
// leaves at most one of Socket and SocketName set; Rules.Own has the outcome.
type Servers struct {
	Socket       string      `env:"SOCKET" takes:"socket" help:"Make the tmux on this socket the default server; it is not sandboxed"`
	SocketName   string      `env:"SOCKET_NAME" takes:"socket name" help:"The same by name, as with tmux -L"`
	Remote       Destination `env:"SSH" key:"ssh.remote" takes:"destination" help:"Make the tmux on this host the default server; it is not sandboxed"`
	SSHOptions   []string    `env:"SSH_OPTIONS" key:"ssh.options" takes:"words" help:"Arguments for every ssh connection"`
	RemoteTmpDir string      `env:"REMOTE_TMP_DIR" key:"ssh.tmp_dir" default:"/tmp" takes:"remote path" help:"Where files are kept on a remote host"`
	// SSH and OwnSSHOptions repeat the two parts of Remote.
	SSH           string   `env:"-"`
	OwnSSHOptions []string `env:"-"`
}

// Security holds the policy as it was written. Decisions use Settings.Rules;
// only AllowedBufferPaths and SecurityEnabled are for the buffer code to read.
type Security struct {
	Tools              string              `env:"TOOLS" takes:"tools" unset:"all" help:"The tools on offer"`
	ReadOnly           bool                `env:"READ_ONLY" default:"0" takes:"switch" help:"Offer only the tools that change nothing"`
	ProtectedTargets   []policy.Glob       `env:"PROTECTED_TARGETS" key:"security.protected_targets" takes:"targets" help:"Targets and host: names that stay readable and refuse every change"`
	AllowedSockets     []string            `env:"ALLOWED_SOCKETS" key:"security.allowed_sockets" takes:"sockets" unset:"none while sandboxing is on, else any" help:"Sockets that a call may name"`
	AllowedHosts       []policy.Glob       `env:"ALLOWED_HOSTS" key:"security.allowed_hosts" takes:"globs" unset:"none while sandboxing is on, else any" help:"Hosts that a call may name"`
	HostSockets        []policy.HostSocket `env:"HOST_SOCKETS" key:"ssh.host_sockets" takes:"host sockets" help:"The socket to use on each host; the first match wins"`
	AllowedImages      []policy.Glob       `env:"ALLOWED_IMAGES" key:"security.allowed_images" takes:"globs" help:"Images that a call may name"`
	AllowedSessions    []string            `env:"ALLOWED_SESSIONS" key:"security.allowed_sessions" takes:"sessions" unset:"any" help:"The only sessions that calls may reach"`
	AllowedPanes       []string            `env:"ALLOWED_PANES" key:"security.allowed_panes" takes:"panes" unset:"any" help:"The only panes that calls may reach"`
	AllowedBufferPaths []string            `env:"ALLOWED_BUFFER_PATHS" key:"security.allowed_buffer_paths" takes:"paths" unset:"the workspace and the mounts" help:"The only directories for buffer files"` // nil is unset; empty allows none
	CommandFilter      string              `env:"COMMAND_FILTER" key:"security.command_filter.mode" default:"off" takes:"filter" help:"How shell text is screened"`
	CommandPatterns    []*regexp.Regexp    `env:"COMMAND_PATTERNS" key:"security.command_filter.patterns" takes:"regexes" help:"The command filter's patterns"`

	ToolsMode       string   `env:"TOOLS_MODE" only:"file" key:"security.tools.mode" default:"deny" takes:"allow or deny" help:"The meaning of security.tools.items"`
	ToolsItems      []string `env:"TOOLS_ITEMS" only:"file" key:"security.tools.items" takes:"tool items" help:"Tools to allow or deny, unless TMUX_MCP_TOOLS gives a list"`
	SecurityEnabled bool     `env:"SECURITY" only:"file" key:"security.enabled" default:"true" takes:"switch" help:"If false, the gates, both filters and the allowed sockets, sessions, panes and buffer paths do not apply; a sandbox still holds"`
	AllowExecute    bool     `env:"ALLOW_EXECUTE" only:"file" key:"security.allow_execute_command" default:"true" takes:"switch" help:"The gate for @execute"`
	AllowRawMode    bool     `env:"ALLOW_RAW_MODE" only:"file" key:"security.allow_raw_mode" default:"true" takes:"switch" help:"The gate for untracked commands"`
	AllowSendKeys   bool     `env:"ALLOW_SEND_KEYS" only:"file" key:"security.allow_send_keys" default:"true" takes:"switch" help:"The gate for @raw-input"`
	AllowKill       bool     `env:"ALLOW_KILL" only:"file" key:"security.allow_kill" default:"true" takes:"switch" help:"The gate for @kill"`
	AllowCreate     bool     `env:"ALLOW_CREATE" only:"file" key:"security.allow_create" default:"true" takes:"switch" help:"The gate for @create and @sandbox"`
	AllowSplit      bool     `env:"ALLOW_SPLIT" only:"file" key:"security.allow_split" default:"true" takes:"switch" help:"The gate for @split"`
	AllowRename     bool     `env:"ALLOW_RENAME" only:"file" key:"security.allow_rename" default:"true" takes:"switch" help:"The gate for @rename"`
	AllowMove       bool     `env:"ALLOW_MOVE" only:"file" key:"security.allow_move" default:"true" takes:"switch" help:"The gate for @move"`
	AllowCapture    bool     `env:"ALLOW_CAPTURE" only:"file" key:"security.allow_capture" default:"true" takes:"switch" help:"The gate for @capture and for reading and writing buffers"`
	AllowList       bool     `env:"ALLOW_LIST" only:"file" key:"security.allow_list" default:"true" takes:"switch" help:"The gate for @list and @socket"`
}

// Limits holds the bounds past which a call is refused or old data is dropped. Sizes are in bytes.
type Limits struct {
	MaxMessage    int64         `env:"MAX_MESSAGE" key:"limits.message" default:"16MB" takes:"size" help:"The largest MCP message"`
	MaxCommand    int64         `env:"MAX_COMMAND" key:"limits.command" default:"1MB" takes:"size" help:"The longest command"`
	MaxBuffer     int64         `env:"MAX_BUFFER" key:"limits.buffer" default:"256MB" takes:"size" help:"The largest buffer"`
	MaxWaits      int           `env:"MAX_WAITS" key:"limits.waits" default:"90" takes:"count" help:"Calls that may wait at once"`
	MaxSandboxes  int           `env:"MAX_SANDBOXES" key:"limits.sandboxes" default:"64" takes:"count" help:"Sandboxes that may run at once"`
	MaxOutput     int64         `env:"MAX_OUTPUT" key:"limits.output" default:"256MB" takes:"size" help:"Output kept for one command; past it the middle is dropped"`
	MaxState      int64         `env:"MAX_STATE" key:"limits.state" default:"2GB" takes:"size" help:"Command records and output in the state directory; the oldest finished commands go first"`
	MaxUndo       int64         `env:"MAX_UNDO" key:"limits.undo" default:"2GB" takes:"size or zero" help:"Earlier versions of a workspace's files, kept for undo; rebuildable directories and the oldest commands go first"`
	MaxLog        int64         `env:"MAX_LOG" key:"limits.log" default:"64MB" takes:"size or unlimited" help:"The command log, while it is in the state directory; the older half is dropped"`
	MaxRecordings int64         `env:"MAX_RECORDINGS" key:"limits.recordings" default:"1GB" takes:"size or unlimited" help:"Recordings; the oldest files go first, and one pane keeps about a twentieth of this"`
	MaxImages     int64         `env:"MAX_IMAGES" key:"limits.images" default:"10GB" takes:"size or unlimited" help:"Unpacked images; the least recently used go first, and never one in use"`
	MaxRecordAge  time.Duration `env:"MAX_RECORD_AGE" key:"limits.record_age" default:"7d" takes:"duration or never" help:"How long a finished command is kept"` // zero is for ever
	MaxRecords    int           `env:"MAX_RECORDS" key:"limits.records" default:"10000" takes:"count or unlimited" help:"Finished commands that are kept"`       // zero is no limit
}

// Service holds the settings of "tmux-mcp serve".
type Service struct {
	Listen           string        `env:"LISTEN" key:"serve.listen" takes:"address" help:"Where serve listens"`
	TokenFile        string        `env:"TOKEN_FILE" key:"serve.token_file" takes:"path or off" help:"A file that holds the bearer token for HTTP"`
	AllowedOrigins   []string      `env:"ALLOWED_ORIGINS" key:"serve.allowed_origins" takes:"origins" help:"Web origins that may call over HTTP"`
	MaxClients       int           `env:"MAX_CLIENTS" key:"serve.max_clients" default:"256" takes:"count" help:"Connections that serve holds at once"`
	SandboxPerClient bool          `env:"SANDBOX_PER_CLIENT" key:"serve.sandbox_per_client" default:"0" takes:"switch" help:"Give each client a sandbox that no other can name"`
	Drain            time.Duration `env:"DRAIN" key:"serve.drain" default:"8s" takes:"duration" help:"How long calls may go on after SIGTERM"`
}

// Compatible holds the settings that only a compatible dialect reads. They are
// reached by that dialect's own names, in aliases.
type Compatible struct {
	ShellType      string        `env:"SHELL_TYPE" only:"file" key:"shell.type" default:"bash" takes:"shell type" help:"Accepted and not needed: each pane's shell is detected"`
	CaptureLines   int           `env:"CAPTURE_LINES" only:"alias" default:"200" takes:"number" help:"The default of read_pane's lines"`
	Safety         string        `env:"SAFETY" only:"alias" default:"mutating" takes:"safety" help:"The safety tier"` // Rules.Profile has the outcome
	WaitCeiling    time.Duration `env:"WAIT_CEILING" only:"alias" default:"30s" takes:"duration" help:"The longest that a call waits"`
	PromptsAsTools bool          `env:"PROMPTS_AS_TOOLS" only:"alias" default:"0" takes:"switch" help:"Offer the prompts as tools too"`

	WatchPollMS       int64 `env:"WATCH_POLL_MS" only:"file" key:"watch.poll_interval_ms" default:"50" takes:"number" help:"Milliseconds between two checks of wait-for-pane-change"`
	WatchStableMS     int64 `env:"WATCH_STABLE_MS" only:"file" key:"watch.stable_ms" default:"250" takes:"number" help:"The default of its stableMs"`
	WatchTimeoutMS    int64 `env:"WATCH_TIMEOUT_MS" only:"file" key:"watch.timeout_default_ms" default:"30000" takes:"number" help:"The default of its timeoutMs"`
	WatchMaxTimeoutMS int64 `env:"WATCH_MAX_TIMEOUT_MS" only:"file" key:"watch.timeout_max_ms" default:"600000" takes:"number" help:"The largest timeoutMs that it accepts"`
}

// Sandboxed reports whether sandboxing is on.
func (s *Settings) Sandboxed() bool { return s.Tier != Off }

// SocketPath gives the path of a socket that the user's own tmux knows by name.
func (s *Settings) SocketPath(name string) string { return filepath.Join(s.SocketDir, name) }

// LogFiles returns the log's files. A command log outside the state directory is not
// rotated: a sandbox hides the file that it found at that path, and could write a new one.
func (s *Settings) LogFiles() cmdlog.Files {
	if s.CommandLog == "" {
		return cmdlog.Files{}
	}
	files := cmdlog.Files{Events: cmdlog.File{Path: filepath.Join(s.StateDir, "events.log"), Limit: s.MaxLog}, Commands: cmdlog.File{Path: s.CommandLog}}
	if paths.Within(s.CommandLog, s.StateDir) {
		files.Commands.Limit = s.MaxLog
	}
	return files
}

// Log returns the log, for entries of this workspace that name no other client.
func (s *Settings) Log() *cmdlog.Log {
	return cmdlog.New(s.LogFiles(), cmdlog.Origin{Workspace: paths.Real(s.Workspace), Client: cmdlog.Person})
}

// SandboxSpec describes the sandbox of that name, or with none the workspace's
// default one. The caller adds Programs, and Image once it is unpacked.
func (s *Settings) SandboxSpec(name string) sandbox.Spec {
	if name == "" {
		name = sandbox.DefaultName(s.Workspace)
	}
	var hidden []string
	for _, path := range []string{s.ConfigFile, s.TokenFile, s.CommandLog, s.Record} {
		if path != "" && !paths.Within(path, s.StateDir) {
			hidden = append(hidden, path)
		}
	}
	images := []string{s.Image}
	for _, glob := range s.AllowedImages {
		images = append(images, glob.String())
	}
	var trusted []string
	for _, image := range images {
		if filepath.IsAbs(image) {
			trusted = append(trusted, image)
		}
	}
	return sandbox.Spec{
		EventLog:      s.LogFiles().Events,
		Name:          name,
		StateDir:      s.StateDir,
		Workspace:     s.Workspace,
		Mode:          s.WorkspaceMode,
		Tier:          s.Tier,
		Mounts:        s.Mounts,
		Aliases:       s.links,
		WritableHooks: s.WritableHooks,
		MaxUndo:       s.MaxUndo,
		PassEnv:       s.PassEnv,
		Secrets:       s.Secrets,
		Git:           s.Git,
		Network:       s.networkWithSecrets(),
		Publish:       s.Publish,
		Limits:        sandbox.Limits{Memory: s.Memory, CPUs: s.CPUs, Pids: s.Pids, PidsOptional: !s.pidsAsked},
		Packages:      slices.Compact(slices.Sorted(slices.Values(s.Packages))),
		NoInstall:     !s.Install,
		Hidden:        hidden,
		Trusted:       trusted,
		InImage:       s.InImage,
		MaxSandboxes:  s.MaxSandboxes,
	}
}

// InstallCommand returns what an agent types to install system packages in the default sandbox, or "" if it cannot.
func (s *Settings) InstallCommand() string {
	spec := s.SandboxSpec("")
	spec.Image.Reference = s.Image
	return sandbox.InstallCommand(spec)
}
