package libtmux

import (
	"errors"
	"fmt"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

var errTimeoutNotPositive = errors.New("timeout must be positive")

// A toolError is an error with the Python class name and the text that clients match on.
type toolError struct {
	class, text, suggestion string
	unexpected              bool
}

func (f *toolError) Error() string { return f.text }

func refuse(format string, args ...any) *toolError {
	return &toolError{class: "ExpectedToolError", text: fmt.Sprintf(format, args...)}
}

func paneNotFound(id string) *toolError {
	return &toolError{class: "PaneNotFound", text: fmt.Sprintf("Pane not found: %.200s", id), suggestion: "Call list_panes to discover valid pane ids."}
}

func objectNotFound(what string) *toolError {
	return &toolError{
		class: "TmuxObjectDoesNotExist", text: fmt.Sprintf("Object not found: Could not find %.200s", what),
		suggestion: "Call list_sessions / list_windows / list_panes to discover valid ids.",
	}
}

// ownPaneDescriptions names what this program runs in, at each level.
var ownPaneDescriptions = map[tmuxsvc.Level]string{
	tmuxsvc.PaneLevel:    "the pane running this MCP server",
	tmuxsvc.WindowLevel:  "the window containing this MCP server's pane",
	tmuxsvc.SessionLevel: "the session containing this MCP server's pane",
	tmuxsvc.ServerLevel:  "the tmux server while this MCP server is running inside it",
}

// prefixTmuxError prefixes an error from tmux, and returns any other as it is.
func prefixTmuxError(words string, err error) error {
	if core.IsServerFailure(err) {
		return refuse("%s: %s", words, tmuxsvc.Message(err))
	}
	return err
}

func classify(tool string, err error) *toolError {
	if known, ok := errors.AsType[*toolError](err); ok {
		return known
	}
	if bad, ok := errors.AsType[*mcpserver.ArgumentError](err); ok {
		return invalidArguments(tool, bad)
	}
	_, unknown := errors.AsType[*mcpserver.UnknownToolError](err)
	own, isOwn := errors.AsType[*core.OwnPaneError](err)
	_, busy := errors.AsType[*tracking.BusyError](err)
	_, fromTmux := errors.AsType[*tmuxsvc.Error](err)
	switch {
	case unknown:
		return &toolError{class: "NotFoundError", text: fmt.Sprintf("Unknown tool: '%.80s'", tool), unexpected: true}
	case errors.Is(err, mcpserver.ErrPanic):
		return &toolError{class: "ToolError", text: "Unexpected error: " + err.Error(), unexpected: true}
	case isOwn:
		return refuse("Refusing to %s %s. A person can do it with tmux.", own.Verb, ownPaneDescriptions[own.Level])
	case busy:
		return &toolError{class: "ExpectedToolError", text: err.Error(), suggestion: "Talk to that program with send_keys, or use another pane."}
	case fromTmux, tmuxsvc.IsMissing(err), errors.Is(err, tmuxsvc.ErrExists):
		return &toolError{class: "LibTmuxException", text: "tmux error: " + tmuxsvc.Message(err)}
	}
	return refuse("%v", err)
}

func invalidArguments(tool string, err *mcpserver.ArgumentError) *toolError {
	f := &toolError{class: "ValidationError", text: fmt.Sprintf("%d validation error(s) for call[%s]", len(err.Problems), tool)}
	var unknown []string
	hint := ""
	for _, problem := range err.Problems {
		f.text += fmt.Sprintf("\n%s\n  %s", problem.Path, problem.Reason)
		if problem.Unknown {
			unknown = append(unknown, problem.Path)
		}
		if problem.Path == "wait_for_previous" {
			hint = " wait_for_previous is a client's own scheduling flag, and no argument of any tool."
		}
	}
	if len(unknown) > 0 {
		f.suggestion = fmt.Sprintf("Leave out %s; the tool takes %s.%s", strings.Join(unknown, ", "), strings.Join(err.Valid, ", "), hint)
	}
	return f
}

func formatError(tool string, err error) (string, mcpserver.Meta) {
	f := classify(tool, err)
	meta := mcpserver.Meta{"error_type": f.class, "expected": !f.unexpected}
	if f.suggestion == "" {
		return f.text, meta
	}
	meta["suggestion"] = f.suggestion
	return f.text + "\n" + f.suggestion, meta
}
