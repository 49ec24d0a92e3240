package py

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// status is the first field of a result that is encoded on one line.
type status struct {
	Status string `json:"status"`
}

func (status) oneLine() {}

// stringify writes a result as Python's json.dumps does: in ASCII, and either
// indented or with a space after each comma and colon.
func stringify(value any, compact []byte) string {
	_, oneLine := value.(interface{ oneLine() })
	if !oneLine {
		var indented bytes.Buffer
		_ = json.Indent(&indented, compact, "", "  ") // it was just encoded
		compact = indented.Bytes()
	}
	var b strings.Builder
	b.Grow(len(compact))
	inString, escaped := false, false
	for _, r := range string(compact) {
		if r >= utf8.RuneSelf {
			for _, unit := range utf16.AppendRune(nil, r) {
				fmt.Fprintf(&b, `\u%04x`, unit)
			}
			continue
		}
		b.WriteByte(byte(r))
		isSeparator := r == ',' || r == ':'
		switch {
		case escaped:
			escaped = false
		case r == '\\':
			escaped = true
		case r == '"':
			inString = !inString
		case oneLine && !inString && isSeparator:
			b.WriteByte(' ')
		}
	}
	return b.String()
}

// A softError is a failure that is returned as a successful result with an "error" field.
type softError struct {
	Message string `json:"error"`
}

func (e softError) Error() string { return e.Message }
func (softError) oneLine()        {}

func soft(message string) error { return &softError{message} }

// fromTmux reports whether tmux, and not the policy or the connection, refused.
func fromTmux(err error) bool {
	_, refused := errors.AsType[*tmuxsvc.Error](err)
	return refused || tmuxsvc.IsMissing(err)
}

// softIfFromTmux makes tmux's refusal a soft error, and leaves any other as it is.
func (d py) softIfFromTmux(ctx context.Context, ref core.Ref, err error) error {
	if !fromTmux(err) {
		return err
	}
	return soft(d.errorText(ctx, ref, err))
}

// failure turns a handler's error into a soft result or a hard error.
func (d py) failure(ctx context.Context, ref core.Ref, err error) (any, error) {
	if soft, ok := errors.AsType[*softError](err); ok {
		return soft, nil
	}
	return nil, errors.New(d.errorText(ctx, ref, err))
}

// errorText returns an error's message. It begins as the original's does, since callers match on that.
func (d py) errorText(ctx context.Context, ref core.Ref, err error) string {
	denial, denied := errors.AsType[*policy.Denial](err)
	mode, inMode := errors.AsType[*core.ModeError](err)
	switch {
	case denied && denial.Reason == policy.DeniedProtected:
		return fmt.Sprintf("Refusing to mutate '%s': %v", ref.Target, err)
	case denied && denial.Reason == policy.DeniedHost:
		return fmt.Sprintf("Host '%s' is not in the allowed list: %s (%v)", denial.Subject, strings.Join(denial.Patterns, ", "), err)
	case inMode:
		return fmt.Sprintf("Pane '%s' is in %s, perhaps because a person is scrolling. Pass exit_copy_mode=true to leave it first.", mode.Pane, mode.Mode)
	case errors.Is(err, tmuxsvc.ErrNoServer):
		return "tmux server is not running on socket " + d.socketFlags(ctx, ref.Server) + "; create_session starts it"
	case fromTmux(err):
		return "tmux command failed [1]: " + tmuxsvc.Message(err)
	}
	return err.Error()
}

func hardError(tool string, err error) (string, mcpserver.Meta) {
	if _, unknown := errors.AsType[*mcpserver.UnknownToolError](err); unknown {
		return fmt.Sprintf("Unknown tool: %.80s", tool), nil
	}
	if bad, ok := errors.AsType[*mcpserver.ArgumentError](err); ok {
		err = fmt.Errorf("%d validation error(s) for %s: %w", len(bad.Problems), tool, err)
	}
	return fmt.Sprintf("Error executing tool %s: %v", tool, err), nil
}

// records converts a list. A missing target or server gives an empty one.
func records[T, R any](items []T, err error, convert func(T) R, keep func(T) bool) (any, error) {
	if err != nil && !tmuxsvc.IsMissing(err) {
		return nil, err
	}
	list := []R{}
	for _, item := range items {
		if keep == nil || keep(item) {
			list = append(list, convert(item))
		}
	}
	return list, nil
}

// orEmpty gives an empty object for a missing target or server.
func orEmpty(record any, err error) (any, error) {
	if tmuxsvc.IsMissing(err) {
		return struct{}{}, nil
	}
	return record, err
}
