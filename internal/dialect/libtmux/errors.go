package libtmux

import (
	"errors"
	"fmt"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/internal/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

var errTimeoutNotPositive = errors.New("timeout must be positive")

// A failure is an error as clients know it: by the name of a Python class, and by its first words.
type failure struct {
	class, text, suggestion string
	unexpected              bool
}

func (f *failure) Error() string { return f.text }

func refuse(format string, args ...any) *failure {
	return &failure{class: "ExpectedToolError", text: fmt.Sprintf(format, args...)}
}

func isMissing(err error) bool {
	return errors.Is(err, tmuxsvc.ErrNotFound) || errors.Is(err, tmuxsvc.ErrNoServer)
}

func paneNotFound(id string) *failure {
	return &failure{class: "PaneNotFound", text: fmt.Sprintf("Pane not found: %.200s", id), suggestion: "Call list_panes to see the ids of the panes."}
}

func objectNotFound(what string) *failure {
	return &failure{
		class: "TmuxObjectDoesNotExist", text: fmt.Sprintf("Object not found: %.200s", what),
		suggestion: "Call list_sessions, list_windows or list_panes to see what there is; names and ids must be exact.",
	}
}

func classify(tool string, err error) *failure {
	if known, ok := errors.AsType[*failure](err); ok {
		return known
	}
	if bad, ok := errors.AsType[*mcpserver.ArgumentError](err); ok {
		return invalidArguments(tool, bad)
	}
	_, unknown := errors.AsType[*mcpserver.UnknownToolError](err)
	_, selfHarm := errors.AsType[*core.SelfHarmError](err)
	_, busy := errors.AsType[*tracking.BusyError](err)
	_, fromTmux := errors.AsType[*tmuxsvc.Error](err)
	switch {
	case unknown:
		return &failure{class: "NotFoundError", text: fmt.Sprintf("Unknown tool: '%.80s'", tool), unexpected: true}
	case errors.Is(err, mcpserver.ErrPanic):
		return &failure{class: "ToolError", text: "Unexpected error: " + err.Error(), unexpected: true}
	case selfHarm:
		return refuse("%s", strings.Replace(err.Error(), "refusing", "Refusing", 1))
	case busy:
		return &failure{class: "ExpectedToolError", text: err.Error(), suggestion: "Talk to that program with send_keys, or use another pane."}
	case fromTmux, isMissing(err), errors.Is(err, tmuxsvc.ErrExists):
		return &failure{class: "LibTmuxException", text: "tmux error: " + strings.TrimPrefix(err.Error(), "tmux: ")}
	}
	return refuse("%v", err)
}

func invalidArguments(tool string, err *mcpserver.ArgumentError) *failure {
	f := &failure{class: "ValidationError", text: fmt.Sprintf("%d validation error(s) for call[%s]", len(err.Problems), tool)}
	var unknown []string
	hint := ""
	for _, problem := range err.Problems {
		f.text += fmt.Sprintf("\n%s %s", problem.Path, problem.Reason)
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

func wordError(tool string, err error) (string, mcpserver.Meta) {
	f := classify(tool, err)
	meta := mcpserver.Meta{"error_type": f.class, "expected": !f.unexpected}
	if f.suggestion == "" {
		return f.text, meta
	}
	meta["suggestion"] = f.suggestion
	return f.text + "\n" + f.suggestion, meta
}
