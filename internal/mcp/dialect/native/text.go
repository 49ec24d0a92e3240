package native

import "github.com/tmux-mcp/tmux-mcp/internal/mcp/plaintext"

// The layouts of the results that hold a terminal's text. Every member that a layout
// does not name is in the plain text, so a new tool or field needs nothing here.

// TextLayout implements [mcpserver.TextLayouter].
func (r *CommandResult) TextLayout() plaintext.Layout {
	layout := plaintext.Layout{Body: "output"}
	if !r.Truncated {
		layout.Omit = append(layout.Omit, "truncated", "output_bytes")
	}
	if !r.Truncated && r.Status.Final() {
		layout.Omit = append(layout.Omit, "cursor")
	}
	if r.cwdKnown {
		layout.Omit = append(layout.Omit, "cwd")
	}
	return layout
}

// TextLayout implements [mcpserver.TextLayouter].
func (out waitOut) TextLayout() plaintext.Layout {
	if out.CommandResult != nil {
		return out.CommandResult.TextLayout()
	}
	return plaintext.Layout{Body: "text"}
}

// TextLayout implements [mcpserver.TextLayouter].
func (out sendOut) TextLayout() plaintext.Layout {
	layout := plaintext.Layout{Body: "text"}
	if !out.AlternateScreen {
		layout.Omit = []string{"alternate_screen"}
	}
	return layout
}

// TextLayout implements [mcpserver.TextLayouter].
func (out readOut) TextLayout() plaintext.Layout {
	layout := plaintext.Layout{Body: "text"}
	if !out.Truncated {
		layout.Omit = append(layout.Omit, "truncated")
	}
	if out.AlternateScreen != nil && !*out.AlternateScreen {
		layout.Omit = append(layout.Omit, "alternate_screen")
	}
	return layout
}

// TextLayout implements [mcpserver.TextLayouter].
func (showOut) TextLayout() plaintext.Layout { return plaintext.Layout{Body: "text"} }
