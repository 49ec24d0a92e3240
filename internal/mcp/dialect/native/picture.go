package native

import (
	"context"

	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/internal/term/screenshot"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// readPicture gives the screen's text too, for clients that show no image and
// for characters that the font lacks.
func (n native) readPicture(ctx context.Context, in readIn) (readOut, error) {
	in.Lines = 0
	out, err := n.readScreen(ctx, in)
	if err != nil {
		return out, err
	}
	screen, err := n.core.Panes.Capture(ctx, in.ref().To(out.Pane.Target()), tmuxsvc.CaptureOptions{Escapes: true, Spaces: true})
	if err != nil {
		return out, err
	}
	out.picture, err = screenshot.PNG(screenshot.Screen{
		Text: screen.Text, Width: screen.Pane.Width, Height: screen.Pane.Height,
		CaretX: min(screen.CaretX, screen.Pane.Width-1), CaretY: screen.CaretY, CaretVisible: screen.CaretVisible,
	})
	return out, err
}

// Shape implements [mcpserver.Shaper].
func (out readOut) Shape(r *mcpserver.Result) {
	if out.picture != nil {
		r.Content = append(r.Content, mcpserver.Image("image/png", out.picture))
	}
}
