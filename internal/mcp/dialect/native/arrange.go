package native

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// direction is a [tmuxsvc.Direction] by any of its usual names.
type direction struct{ tmuxsvc.Direction }

var directions = map[string]tmuxsvc.Direction{
	"left": tmuxsvc.Left, "right": tmuxsvc.Right, "up": tmuxsvc.Up, "down": tmuxsvc.Down,
	"before": tmuxsvc.Left, "after": tmuxsvc.Right, "above": tmuxsvc.Up, "below": tmuxsvc.Down,
	"horizontal": tmuxsvc.Right, "vertical": tmuxsvc.Down,
	"next": tmuxsvc.Next, "previous": tmuxsvc.Previous, "last": tmuxsvc.Last,
}

func (d *direction) UnmarshalText(text []byte) error {
	d.Direction = directions[strings.ToLower(strings.TrimSpace(string(text)))]
	if d.Direction == "" {
		return errors.New("must be left, right, up or down; or, to focus, next, previous or last")
	}
	return nil
}

type renameIn struct {
	Name string        `json:"name" required:"true"`
	Kind tmuxsvc.Level `json:"kind" enum:"session,window,pane"`
	targetIn
}

func (n native) renameTool() mcpserver.Tool {
	return mcpserver.Tool{
		Name:        "rename",
		Description: "Rename a session or a window, or set a pane's title.",
		Policy:      policy.Tool{Groups: policy.Rename},
		Hints:       mcpserver.Idempotent,
		Handler: mcpserver.Typed(func(ctx context.Context, in renameIn) (ids, error) {
			switch cmp.Or(in.Kind, in.Target.Level()) {
			case tmuxsvc.PaneLevel:
				return located(n.core.Layout.SetTitle(ctx, in.ref(), in.Name))
			case tmuxsvc.WindowLevel:
				return located(n.core.Layout.RenameWindow(ctx, in.ref(), in.Name))
			default:
				return located(n.core.Layout.RenameSession(ctx, in.ref(), in.Name))
			}
		}),
	}
}

type arrangeIn struct {
	Action  string         `json:"action" required:"true" enum:"focus,resize,zoom,layout,swap,move,join,break,synchronize,detach,switch"`
	To      tmuxsvc.Target `json:"to" desc:"The other target"`
	Layout  string         `json:"layout" desc:"As in tiled"`
	Enabled *bool          `json:"enabled" desc:"For zoom and synchronize"`
	geometryIn
	targetIn
}

// arrangeOut says where the target is afterwards. Actions on clients leave it empty.
type arrangeOut struct {
	done
	Pane    tmuxsvc.PaneID    `json:"pane,omitzero"`
	Window  tmuxsvc.WindowID  `json:"window,omitzero"`
	Session tmuxsvc.SessionID `json:"session,omitzero"`
	Width   int               `json:"width,omitempty"`
	Height  int               `json:"height,omitempty"`
}

func (n native) arrangeTool() mcpserver.Tool {
	return mcpserver.Tool{
		Name:        "arrange",
		Description: "Rearrange panes and windows. detach and switch act on attached people.",
		Policy:      policy.Tool{Groups: policy.Move | policy.Kill, Profile: policy.ProfileStandard},
		Handler:     mcpserver.Typed(n.arrange),
	}
}

func (n native) arrange(ctx context.Context, in arrangeIn) (arrangeOut, error) {
	if in.Action == "detach" || in.Action == "switch" {
		return arrangeOut{done: done{true}}, n.arrangeClients(ctx, in)
	}
	pane, err := n.arrangePanes(ctx, in)
	if err != nil {
		return arrangeOut{}, err
	}
	if now, err := n.core.Layout.Find(ctx, in.ref().To(pane.ID.Target()), tmuxsvc.PaneLevel); err == nil {
		pane = now
	}
	return arrangeOut{done{true}, pane.ID, pane.Window, pane.Session, pane.Width, pane.Height}, nil
}

// clientName matches what tmux calls a client: its terminal, or else its process id.
var clientName = regexp.MustCompile(`^(/dev/|client-\d+$)`)

func (n native) arrangeClients(ctx context.Context, in arrangeIn) error {
	ref, client := in.ref(), ""
	if name := string(in.Target); clientName.MatchString(name) {
		ref.Target, client = "", name
	}
	switch {
	case in.Action == "detach":
		return n.core.People.Detach(ctx, ref, client)
	case in.To == "" && ref.Target == "":
		return errors.New("switch needs to, the session to show")
	case in.To == "":
		return n.core.People.Switch(ctx, ref.To(""), client, ref.Target)
	}
	return n.core.People.Switch(ctx, ref, client, in.To)
}

func (n native) arrangePanes(ctx context.Context, in arrangeIn) (tmuxsvc.Pane, error) {
	ref := in.ref()
	switch in.Action {
	case "focus":
		return n.focus(ctx, ref.To(cmp.Or(in.Target, in.To)), in.Direction.Direction)
	case "resize":
		return n.resize(ctx, in)
	case "zoom":
		return n.core.Layout.Zoom(ctx, ref, in.Enabled)
	case "layout":
		return n.core.Layout.Arrange(ctx, ref, cmp.Or(strings.ToLower(strings.TrimSpace(in.Layout)), "tiled"))
	case "break":
		return n.core.Layout.BreakPane(ctx, ref, tmuxsvc.WindowSpec{})
	case "synchronize":
		return n.core.Layout.Synchronize(ctx, ref, in.Enabled == nil || *in.Enabled)
	}
	session, index := destination(in.To)
	intoWindow := in.Target.Level() == tmuxsvc.PaneLevel && in.To.Level() == tmuxsvc.WindowLevel && index < 0
	besidePane := in.To.Level() == tmuxsvc.PaneLevel || intoWindow
	switch {
	case in.To == "":
		return tmuxsvc.Pane{}, fmt.Errorf("%s needs to, the other target", in.Action)
	case in.Action == "join", in.Action == "move" && besidePane:
		return n.core.Layout.JoinPane(ctx, ref, in.To, in.split())
	case in.Action == "move":
		return n.core.Layout.MoveWindow(ctx, ref, session, index)
	case in.Target.Level() == tmuxsvc.WindowLevel && in.To.Level() == tmuxsvc.WindowLevel:
		return n.core.Layout.SwapWindows(ctx, ref, in.To)
	}
	return n.core.Layout.SwapPanes(ctx, ref, in.To, false)
}

// destination reads "session" or "session:index", where the index may be unused.
func destination(to tmuxsvc.Target) (session tmuxsvc.Target, index int) {
	name, number, _ := strings.Cut(string(to), ":")
	if index, err := strconv.Atoi(number); err == nil {
		return tmuxsvc.Target(name), index
	}
	return to, -1
}

// focus selects the target, or the pane or window in a direction from it. Next,
// previous and last move among windows unless the target names a pane.
func (n native) focus(ctx context.Context, ref core.Ref, step tmuxsvc.Direction) (pane tmuxsvc.Pane, err error) {
	if step.InOrder() && ref.Target.Level() != tmuxsvc.PaneLevel {
		pane, err = n.core.Layout.SelectWindow(ctx, ref, step)
	} else if pane, err = n.core.Layout.SelectPane(ctx, ref, step); err == nil {
		_, err = n.core.Layout.SelectWindow(ctx, ref.To(pane.InSession()), "")
	}
	if err != nil {
		return pane, err
	}
	return n.core.Layout.Find(ctx, ref.To(pane.Session.Target()), tmuxsvc.SessionLevel)
}

// resize resizes a pane among its neighbours, and a lone pane with its window.
func (n native) resize(ctx context.Context, in arrangeIn) (tmuxsvc.Pane, error) {
	const step = 5
	if in.geometryIn == (geometryIn{}) {
		return tmuxsvc.Pane{}, errors.New("resize needs width, height or direction")
	}
	size := tmuxsvc.Resize{Width: in.Width, Height: in.Height, Toward: in.Direction.Direction, Cells: step}
	view, err := n.core.Layout.Describe(ctx, in.ref(), tmuxsvc.PaneLevel)
	if err != nil {
		return tmuxsvc.Pane{}, err
	}
	movesBorder := in.Target == "" && in.Width == 0 && in.Height == 0
	meansPane := in.Target.Level() == tmuxsvc.PaneLevel || movesBorder
	if meansPane && view.Window.Panes > 1 {
		return n.core.Layout.ResizePane(ctx, in.ref(), size)
	}
	return n.core.Layout.ResizeWindow(ctx, in.ref(), size)
}
