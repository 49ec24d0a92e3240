package config

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Dialect is a set of MCP tools.
type Dialect string

// The dialects. Each compatible one has the name of the program that it replaces.
const (
	Native  Dialect = "native"
	Rust    Dialect = "tmux-mcp-rs"
	Python  Dialect = "tmux-mcp-server"
	Libtmux Dialect = "libtmux-mcp"
)

func dialectNames() []string {
	return []string{string(Native), string(Rust), string(Python), string(Libtmux)}
}

// source is a place where a value can be written.
type source int

const (
	fromFlag source = iota
	fromEnv
	fromFile
)

// alias is a compatible program's name for a setting.
type alias struct {
	dialect Dialect // empty for all of them
	source  source
	name    string
	setting string // empty for a key that is accepted and has no effect
	// constant makes the flag a switch that stands for this value.
	constant string
	// word says that the flag's value is one item of a list, never split.
	word bool
	// convert rewrites a value, even an empty one. It warns of what it tolerates.
	convert func(text string, warn func(string)) (string, error)
	note    string
}

func (a alias) appliesTo(dialect Dialect) bool { return a.dialect == dialect || a.dialect == "" }

// aliases gives the aliases of a dialect. Of two for one setting and source, the first wins.
func aliases(dialect Dialect) []alias {
	var own []alias
	for _, a := range allAliases {
		if a.appliesTo(dialect) {
			own = append(own, a)
		}
	}
	return own
}

var allAliases = []alias{
	{dialect: Rust, source: fromFlag, name: "shell-type", setting: "SHELL_TYPE"},
	{dialect: Rust, source: fromEnv, name: "RUST_LOG", setting: "LOG_LEVEL", convert: rustLogLevel, note: "The most verbose level in it counts"},

	{dialect: Python, source: fromFlag, name: "socket-path", setting: "SOCKET"},
	{dialect: Python, source: fromFlag, name: "shell-type", setting: "SHELL_TYPE"},
	{dialect: Python, source: fromFlag, name: "protect", setting: "PROTECTED_TARGETS"},
	{dialect: Python, source: fromFlag, name: "allow-host", setting: "ALLOWED_HOSTS"},
	{dialect: Python, source: fromFlag, name: "host-socket", setting: "HOST_SOCKETS"},
	{dialect: Python, source: fromFlag, name: "default-capture-lines", setting: "CAPTURE_LINES"},
	{dialect: Python, source: fromFlag, name: "no-save-commands-history", setting: "COMMAND_LOG", constant: "off", note: "Keep no command log"},
	{dialect: Python, source: fromFlag, name: "commands-history-file", setting: "COMMAND_LOG", convert: emptyMeans("off"), note: "The command log; empty for none"},
	{dialect: Python, source: fromFlag, name: "tools", setting: "TOOLS", convert: emptyMeans("full"), note: "A profile (read, standard or full), or the tools to offer"},
	{dialect: Python, source: fromFlag, name: "remote-host", setting: "SSH"},
	{dialect: Python, source: fromEnv, name: "TMUX_MCP_REMOTE_HOST", setting: "SSH"},
	{dialect: Python, source: fromFlag, name: "ssh-opt", setting: "SSH_OPTIONS", word: true, note: "One argument for every ssh connection; repeat it for more"},

	{dialect: Libtmux, source: fromEnv, name: "LIBTMUX_SAFETY", setting: "SAFETY", convert: safetyOrReadOnly, note: "readonly, mutating (the default) or destructive; anything else warns and means readonly"},
	{dialect: Libtmux, source: fromEnv, name: "LIBTMUX_SOCKET", setting: "SOCKET_NAME"},
	{dialect: Libtmux, source: fromEnv, name: "LIBTMUX_SOCKET_PATH", setting: "SOCKET"},
	{dialect: Libtmux, source: fromEnv, name: "LIBTMUX_TMUX_BIN", setting: "TMUX"},
	{dialect: Libtmux, source: fromEnv, name: "LIBTMUX_MCP_WAIT_MAX_SECONDS", setting: "WAIT_CEILING", convert: waitCeiling, note: "The longest wait in seconds, 30 by default, limited to 1..120"},
	{dialect: Libtmux, source: fromEnv, name: "LIBTMUX_MCP_PROMPTS_AS_TOOLS", setting: "PROMPTS_AS_TOOLS", convert: exactlyOne, note: "1 offers the prompts as tools too"},
	{dialect: Libtmux, source: fromEnv, name: "FASTMCP_LOG_LEVEL", setting: "LOG_LEVEL"},

	{source: fromEnv, name: "LIBTMUX_SUPPRESS_HISTORY", setting: "SUPPRESS_HISTORY", convert: zeroOrOne, note: "Only 0 or 1"},
	{source: fromFile, name: "tracking.completed_retention_minutes", setting: "MAX_RECORD_AGE", convert: minutes, note: "In minutes"},
	{source: fromFile, name: "tracking.completed_max_entries", setting: "MAX_RECORDS"},
	{source: fromFile, name: "tracking.capture_initial_lines", note: "Output is kept whole"},
	{source: fromFile, name: "tracking.capture_max_lines", note: "Output is kept whole"},
	{source: fromFile, name: "tracking.capture_backoff_factor", note: "Nothing is polled"},
	{source: fromFile, name: "tracking.tracking_deadline_seconds", note: "A command is tracked until it ends"},
	{source: fromFile, name: "search.streaming_threshold_bytes", note: "Every search streams"},
}

// shorthands gives each dialect's short flags.
var shorthands = map[Dialect]map[string]string{
	Rust:   {"shell-type": "t", "config": "c", "socket": "s", "ssh": "r"},
	Python: {"socket-name": "L", "socket-path": "S"},
}

// dialectDefaults replace the declared defaults.
var dialectDefaults = map[Dialect]map[string]string{
	Rust: {"MAX_RECORD_AGE": "240m", "MAX_RECORDS": "1000", "SUPPRESS_HISTORY": "0"},
	Python: {
		"MAX_RECORD_AGE": "1h", "MAX_RECORDS": "500", "SHELL_TYPE": "zsh", "LOG_LEVEL": "info",
		"COMMAND_LOG": "/tmp/.tmux-mcp-server-history", "SUPPRESS_HISTORY": "0",
	},
}

// fallback gives a setting's default.
func (l *Loader) fallback(d declaration) string {
	if d.name == "SANDBOX" && l.dialect != Native && !l.inImage {
		return string(Off)
	}
	if text, ok := dialectDefaults[l.dialect][d.name]; ok {
		return text
	}
	return d.fallback
}

// precedence gives the sources of a setting, strongest first, and whether they add up.
func precedence(dialect Dialect, setting string) (order []source, union bool) {
	switch {
	case dialect == Rust && setting == "SSH":
		return []source{fromFlag, fromFile, fromEnv}, false
	case dialect == Rust && setting == "SHELL_TYPE":
		return []source{fromFile, fromFlag, fromEnv}, false
	}
	isHostList := setting == "ALLOWED_HOSTS" || setting == "HOST_SOCKETS"
	isPythonHostList := dialect == Python && isHostList
	union = isPythonHostList || setting == "PROTECTED_TARGETS"
	return []source{fromFlag, fromEnv, fromFile}, union
}

func emptyMeans(value string) func(string, func(string)) (string, error) {
	return func(text string, _ func(string)) (string, error) {
		if text == "" {
			return value, nil
		}
		return text, nil
	}
}

// rustLogLevel reads filters such as "warn,tmux_mcp_rs=debug". They are often
// set for other programs, so none is an error.
func rustLogLevel(text string, _ func(string)) (string, error) {
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return r == ',' || r == '=' || r == ' ' })
	for _, level := range []string{"trace", "debug", "info", "warn", "error", "off"} {
		if isOneOf(level, words...) {
			return level, nil
		}
	}
	return "", nil
}

func safetyOrReadOnly(text string, warn func(string)) (string, error) {
	if !isOneOf(text, "readonly", "mutating", "destructive") {
		warn(fmt.Sprintf("%q is not readonly, mutating or destructive; using readonly", text))
		return "readonly", nil
	}
	return text, nil
}

func waitCeiling(text string, warn func(string)) (string, error) {
	seconds, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(seconds) || math.IsInf(seconds, 0) {
		warn(fmt.Sprintf("%q is not a number of seconds; using the default", text))
		return "", nil
	}
	return strconv.FormatFloat(min(max(seconds, 1), 120), 'f', -1, 64) + "s", nil
}

func exactlyOne(text string, _ func(string)) (string, error) {
	return strconv.FormatBool(text == "1"), nil
}

func zeroOrOne(text string, _ func(string)) (string, error) {
	if text != "0" && text != "1" {
		return "", fmt.Errorf("%q is not valid; it takes 0 or 1", text)
	}
	return text, nil
}

func minutes(text string, _ func(string)) (string, error) {
	n, err := strconv.ParseUint(text, 10, 63)
	switch {
	case err != nil:
		return "", fmt.Errorf("%q is not valid; it takes a whole number of minutes", text)
	case n == 0:
		return "1s", nil // Zero would mean for ever.
	case n > 100*365*24*60:
		return "never", nil
	}
	return text + "m", nil
}
