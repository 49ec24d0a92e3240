package mcpserver

import (
	"errors"
	"fmt"
	"strings"
)

// ErrPanic is the failure of a call whose handler panicked. The panic's value
// goes only to the log, since it might hold a secret.
var ErrPanic = errors.New("internal error in tmux-mcp; its stderr has the details, please report them")

// An UnknownToolError is a call of a tool that does not exist or that the
// policy denies. A client cannot tell which.
type UnknownToolError struct{ Name string }

func (e *UnknownToolError) Error() string {
	return fmt.Sprintf("tool not found: %q; tools/list names the available tools", clip(e.Name))
}

// An ArgumentError lists what is wrong with a call's arguments. It never holds
// their values.
type ArgumentError struct {
	Problems []Problem
	Valid    []string // the names of the tool's arguments
}

// A Problem is one bad argument.
type Problem struct {
	Path    string // "lines", "keys[2]", "anchor.offset"
	Reason  string // "is required", "must be an integer"
	Unknown bool   // the tool does not take it
}

func (e *ArgumentError) Error() string {
	var parts []string
	unknown := false
	for _, p := range e.Problems {
		parts = append(parts, fmt.Sprintf("argument %q %s", p.Path, p.Reason))
		unknown = unknown || p.Unknown
	}
	if unknown {
		parts = append(parts, validArguments(e.Valid))
	}
	return strings.Join(parts, "; ")
}

func validArguments(names []string) string {
	if len(names) == 0 {
		return "the tool takes no arguments"
	}
	return "the valid arguments are " + strings.Join(names, ", ")
}

// clip shortens a name that a client chose, for use in a message.
func clip(name string) string {
	const limit = 80
	if len(name) <= limit {
		return name
	}
	return strings.ToValidUTF8(name[:limit], "") + "..."
}
