package libtmux

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/buffers"
	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/dialect"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

func (d *libtmux) paneTools() []mcpserver.Tool {
	return []mcpserver.Tool{
		alwaysLoaded(readonly.tool("list_panes", policy.List, mcpserver.Typed(d.listPanes),
			"List the panes of a window, a session or the whole server. For what they show, use search_panes.")),
		readonly.tool("get_pane_info", policy.List, withTarget(d, d.getPaneInfo), "Describe a pane: its program, directory, size and place."),
		readonly.tool("find_pane_by_position", policy.List, withTarget(d, d.findPaneByPosition), "Find the pane in a corner of a window."),
		creating.tool("split_window", policy.Split, withTarget(d, d.splitWindow),
			"Split a pane, by default its window's active one, and return the new pane. The focus stays."),
		mutating.tool("select_pane", policy.Move, withTarget(d, d.selectPane), "Make a pane its window's active one, by id or direction."),
		mutating.tool("resize_pane", policy.Move, withTarget(d, d.resizePane), "Resize a pane, or set whether it fills its window."),
		creating.tool("swap_pane", policy.Move, withTarget(d, d.swapPane), "Exchange the places of two panes, and return the source."),
		mutating.tool("set_pane_title", policy.Rename, withTarget(d, d.setPaneTitle), "Set a pane's title."),
		resetting.tool("respawn_pane", policy.Reset, withTarget(d, d.respawnPane), "Restart a pane, under the same id."),
		destructive.tool("kill_pane", policy.Kill, withTarget(d, d.killPane), "End a pane, and its programs."),
		resetting.tool("clear_pane", policy.Reset, withTarget(d, d.clearPane), "Blank a pane's screen, and drop its scrollback."),
		creating.tool("enter_copy_mode", policy.Move, withTarget(d, d.enterCopyMode), "Put a pane in copy-mode."),
		mutating.tool("exit_copy_mode", policy.Move, withTarget(d, d.exitCopyMode), "Take a pane out of copy-mode, if it is in it."),
		typing.tool("pipe_pane", policy.BufferWrite, withTarget(d, d.pipePane),
			"Copy all that a pane prints from now on to a file, escape sequences included. Without output_path, stop."),
	}
}

// panesIn lists the panes of the innermost window or session that s names, or else every pane.
func (d *libtmux) panesIn(ctx context.Context, s selector, variables ...string) (_ []tmuxsvc.PaneDetail, err error) {
	var within resolved
	oneWindow := s.windowID != "" || s.windowIndex != ""
	if !oneWindow {
		s.level = tmuxsvc.SessionLevel
	}
	if oneWindow || s.given() {
		if within, err = d.find(ctx, s); err != nil {
			return nil, err
		}
	}
	all, err := core.OrNone(d.core.Layout.PaneDetails(ctx, d.server(s.socket), variables...))
	return slices.DeleteFunc(all, func(p tmuxsvc.PaneDetail) bool {
		otherSession := within.Target != "" && p.Session != within.pane.Session
		otherWindow := oneWindow && p.Window != within.pane.Window
		return otherSession || otherWindow
	}), err
}

type listPanesIn struct {
	windowIn
	filtersIn
}

func (d *libtmux) listPanes(ctx context.Context, in listPanesIn) ([]pane, error) {
	f, err := in.parse()
	if err != nil {
		return nil, err
	}
	all, err := d.panesIn(ctx, in.selector(), f.variables()...)
	caller, panes := d.caller(ctx, d.server(in.SocketName)), []pane{}
	for _, p := range all {
		if record := caller.paneOf(p); f.accepts(record, p.Variables) {
			panes = append(panes, record)
		}
	}
	return panes, err
}

func (d *libtmux) getPaneInfo(ctx context.Context, target resolved, _ paneIn) (pane, error) {
	return d.pane(ctx, target.Ref)
}

type cornerIn struct {
	Corner string `json:"corner" required:"true" enum:"top-left,top-right,bottom-left,bottom-right"`
	windowIn
}

func (d *libtmux) findPaneByPosition(ctx context.Context, target resolved, in cornerIn) (pane, error) {
	panes, err := d.panesIn(ctx, selector{level: tmuxsvc.WindowLevel, socket: in.SocketName, windowID: target.pane.Window.String()})
	vertical, horizontal, _ := strings.Cut(in.Corner, "-")
	panes = slices.DeleteFunc(panes, func(p tmuxsvc.PaneDetail) bool {
		touches := map[string]bool{"top": p.AtTop, "bottom": p.AtBottom, "left": p.AtLeft, "right": p.AtRight}
		return !touches[vertical] || !touches[horizontal]
	})
	if len(panes) == 0 {
		return pane{}, cmp.Or[error](err, paneNotFound("none is in the "+in.Corner+" corner"))
	}
	found := slices.MaxFunc(panes, func(a, b tmuxsvc.PaneDetail) int { return cmp.Compare(a.Left+a.Top, b.Left+b.Top) })
	return d.caller(ctx, target.Server).paneOf(found), nil
}

// activePaneIn names a pane, or else a window, which stands for its active pane.
type activePaneIn struct {
	PaneID string `json:"pane_id" desc:"As in %3"`
	windowIn
}

func (in activePaneIn) selector() selector {
	s := in.windowIn.selector()
	s.paneID = in.PaneID
	return s
}

func (in activePaneIn) ref(target resolved) core.Ref {
	if in.PaneID != "" {
		return target.Ref
	}
	return target.activePane()
}

// activePane refers to whichever pane is now active in the target's window.
func (s resolved) activePane() core.Ref { return s.To(s.pane.Window.Target()) }

// splitSize is a number of cells, or a percentage.
type splitSize struct {
	amount  int
	percent bool
}

func (s *splitSize) UnmarshalText(text []byte) (err error) {
	var digits string
	digits, s.percent = strings.CutSuffix(strings.TrimSpace(string(text)), "%")
	s.amount, err = strconv.Atoi(digits)
	if err != nil || s.amount < 1 {
		return errors.New("give a number of cells, or a share as in 30%")
	}
	return nil
}

type splitWindowIn struct {
	activePaneIn
	Direction string    `json:"direction" enum:"above,below,left,right" desc:"Where the new pane goes; below by default"`
	Size      splitSize `json:"size" type:"string,integer" desc:"Cells, or a share as in 30%"`
	Shell     string    `json:"shell" desc:"A command to run in place of a shell; the pane ends with it"`
	spawnIn
}

func (d *libtmux) splitWindow(ctx context.Context, target resolved, in splitWindowIn) (pane, error) {
	start, err := in.start(in.Shell)
	if err != nil {
		return pane{}, err
	}
	spec := tmuxsvc.SplitSpec{Side: sides[in.Direction], Size: in.Size.amount, Percent: in.Size.percent}
	return d.describeStarted(ctx, target.Server)(d.core.Layout.Split(ctx, in.ref(target), spec, start))
}

// describeStarted is [describeAfter] for a pane whose command may already have ended, and the pane with it.
func (d *libtmux) describeStarted(ctx context.Context, server core.Address) func(tmuxsvc.Pane, error) (pane, error) {
	return func(p tmuxsvc.Pane, failure error) (pane, error) {
		if failure == nil {
			dialect.AwaitProgram(ctx, d.core, core.Ref{Server: server, Target: p.ID.Target()})
		}
		record, err := describeAfter(ctx, server, d.pane)(p, failure)
		if failure == nil && tmuxsvc.IsMissing(err) {
			return d.caller(ctx, server).paneOf(tmuxsvc.PaneDetail{Pane: p}), nil
		}
		return record, err
	}
}

type selectPaneIn struct {
	activePaneIn
	Direction tmuxsvc.Direction `json:"direction" enum:"up,down,left,right,last,next,previous" desc:"From the active pane"`
}

func (in selectPaneIn) check() error {
	if in.PaneID == "" && in.Direction == "" {
		return refuse("Provide either pane_id or direction.")
	}
	return nil
}

func (d *libtmux) selectPane(ctx context.Context, target resolved, in selectPaneIn) (pane, error) {
	if in.PaneID != "" {
		in.Direction = ""
	}
	if _, err := d.core.Layout.SelectPane(ctx, in.ref(target), in.Direction); err != nil {
		return pane{}, err
	}
	return d.pane(ctx, target.activePane())
}

type resizePaneIn struct {
	paneIn
	sizeIn
	Zoom *bool `json:"zoom" desc:"Whether it fills its window; not with a size"`
}

func (d *libtmux) resizePane(ctx context.Context, target resolved, in resizePaneIn) (pane, error) {
	switch sized := in.sizeIn != (sizeIn{}); {
	case sized && in.Zoom != nil:
		return pane{}, refuse("Cannot combine zoom with height/width")
	case sized:
		return describeAfter(ctx, target.Server, d.pane)(d.core.Layout.ResizePane(ctx, target.Ref, in.resize()))
	case in.Zoom != nil:
		return describeAfter(ctx, target.Server, d.pane)(d.core.Layout.Zoom(ctx, target.Ref, in.Zoom))
	}
	return d.pane(ctx, target.Ref)
}

type swapPaneIn struct {
	Source string `json:"source_pane_id" required:"true"`
	Target string `json:"target_pane_id" required:"true"`
	socketIn
}

func (in swapPaneIn) selector() selector { return paneIDIn{in.Source, in.socketIn}.selector() }

func (d *libtmux) swapPane(ctx context.Context, source resolved, in swapPaneIn) (pane, error) {
	other, err := d.find(ctx, paneIDIn{in.Target, in.socketIn}.selector())
	if err != nil {
		return pane{}, err
	}
	_, err = d.core.Layout.SwapPanes(ctx, other.Ref, source.Target, true) // this order leaves the source active
	return describeAfter(ctx, source.Server, d.pane)(source.pane, err)
}

type setPaneTitleIn struct {
	Title string `json:"title" required:"true"`
	paneIn
}

func (d *libtmux) setPaneTitle(ctx context.Context, target resolved, in setPaneTitleIn) (pane, error) {
	return describeAfter(ctx, target.Server, d.pane)(d.core.Layout.SetTitle(ctx, target.Ref, in.Title))
}

type respawnPaneIn struct {
	paneIDIn
	Kill  bool   `json:"kill" default:"true" desc:"End its program, if that still runs"`
	Shell string `json:"shell" desc:"A command to run in place of a shell; the pane ends with it"`
	spawnIn
}

func (d *libtmux) respawnPane(ctx context.Context, target resolved, in respawnPaneIn) (pane, error) {
	start, err := in.start(in.Shell)
	if err != nil {
		return pane{}, err
	}
	return d.describeStarted(ctx, target.Server)(d.core.Layout.Respawn(ctx, target.Ref, in.Kill, start))
}

func (d *libtmux) killPane(ctx context.Context, target resolved, in paneIDIn) (string, error) {
	_, err := d.core.Layout.Kill(ctx, target.Ref, tmuxsvc.PaneLevel)
	return "Pane killed: " + in.PaneID, err
}

func (d *libtmux) clearPane(ctx context.Context, target resolved, _ paneIn) (string, error) {
	_, err := d.core.Panes.Clear(ctx, target.Ref, true)
	return fmt.Sprint("Pane cleared: ", target.pane.ID), err
}

type enterCopyModeIn struct {
	paneIn
	ScrollUp int `json:"scroll_up" desc:"Rows to scroll back"`
}

func (d *libtmux) enterCopyMode(ctx context.Context, target resolved, in enterCopyModeIn) (pane, error) {
	return describeAfter(ctx, target.Server, d.pane)(d.core.Panes.EnterCopyMode(ctx, target.Ref, in.ScrollUp))
}

func (d *libtmux) exitCopyMode(ctx context.Context, target resolved, _ paneIn) (pane, error) {
	return describeAfter(ctx, target.Server, d.pane)(d.core.Panes.ExitMode(ctx, target.Ref))
}

type pipePaneIn struct {
	paneIn
	Path   *string `json:"output_path" desc:"Taken literally"`
	Append bool    `json:"append" default:"true" desc:"Keep what the file holds"`
}

func (d *libtmux) pipePane(ctx context.Context, target resolved, in pipePaneIn) (string, error) {
	if in.Path == nil {
		_, err := d.core.Panes.StopPipe(ctx, target.Ref)
		return fmt.Sprint("Piping stopped for pane ", target.pane.ID), err
	} else if strings.TrimSpace(*in.Path) == "" {
		return "", errors.New("output_path must be a non-empty path, or None to stop piping")
	}
	_, err := d.core.Panes.StartPipe(ctx, target.Ref, *in.Path, !in.Append)
	return fmt.Sprintf("Piping pane %s to %s", target.pane.ID, *in.Path), err
}

// allowAnyPath lets pipe_pane write wherever its user can, as the original does.
func allowAnyPath(rules buffers.Rules, _, _ string) buffers.Rules {
	rules.Dir = rules.Roots[0].Path
	rules.Roots = append(rules.Roots, buffers.Root{Path: "/"})
	return rules
}
