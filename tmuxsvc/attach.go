package tmuxsvc

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Invocation is a tmux command line, as a person typed it.
type Invocation struct {
	// Attach says that the command is attach-session, and the other two that it
	// has -r and -t.
	Attach, ReadOnly, Targeted bool

	// The arguments are cut after the command's name.
	head, tail []string
}

// ParseInvocation reads the arguments of tmux. With no command, they attach.
func ParseInvocation(args []string) Invocation {
	const attach = "attach-session"
	flags, n := leadingFlags(args, "cfLST")
	if n == len(args) && !strings.ContainsAny(flags, "cDhV") {
		args = append(slices.Clone(args), attach)
	}
	// tmux accepts any prefix of a command's name.
	if n == len(args) || args[n] == "" || args[n] != attach[:min(len(args[n]), len(attach))] {
		return Invocation{head: args}
	}
	flags, _ = leadingFlags(args[n+1:], "cft")
	return Invocation{
		Attach: true, ReadOnly: strings.Contains(flags, "r"), Targeted: strings.Contains(flags, "t"),
		head: args[:n+1], tail: args[n+1:],
	}
}

// Attachment is the Invocation that attaches.
func Attachment(readOnly bool) Invocation {
	if readOnly {
		return ParseInvocation([]string{"attach-session", "-r"})
	}
	return ParseInvocation(nil)
}

// leadingFlags returns the flag letters that args start with, as getopt reads
// them, and how many arguments they take up.
func leadingFlags(args []string, withValue string) (letters string, n int) {
	for ; n < len(args) && len(args[n]) > 1 && args[n][0] == '-'; n++ {
		word := args[n][1:]
		if word == "-" {
			return letters, n + 1
		}
		if i := strings.IndexAny(word, withValue); i == len(word)-1 {
			n++
		} else if i >= 0 {
			word = word[:i+1]
		}
		letters += word
	}
	return letters, min(n, len(args))
}

// ClientOptions add to an [Invocation] what its arguments do not say.
type ClientOptions struct {
	// Session is the one to attach to, unless the arguments name another.
	Session    SessionID
	TrueColour bool
	// IgnoreSize keeps new windows from taking the client's size, for as long as
	// [Server.PinSizes] is being called.
	IgnoreSize bool
}

// ClientArgv returns the command line that runs inv against this server.
func (s *Server) ClientArgv(ctx context.Context, inv Invocation, opts ClientOptions) ([]string, error) {
	version, err := s.Version(ctx)
	if err != nil {
		return nil, err
	}
	argv := s.cfg.clientArgv()
	if version.atLeast(3, 2) {
		argv = append(argv, "-N")
		if opts.TrueColour {
			argv = append(argv, "-T", "RGB")
		}
	}
	argv = append(argv, inv.head...)
	if inv.Attach {
		// Without -E, the session would lose the variables that this client lacks.
		argv = append(argv, "-E")
		if !inv.Targeted && !opts.Session.IsZero() {
			argv = append(argv, "-t", opts.Session.arg())
		}
		if opts.IgnoreSize && version.atLeast(3, 2) {
			argv = append(argv, "-f", "ignore-size")
		}
	}
	return append(argv, inv.tail...), nil
}

// Viewer is a [Client] and the pane that its keys go to.
type Viewer struct {
	Client
	Pane PaneID
}

// Viewers is [Server.Clients] with each one's pane.
func (s *Server) Viewers(ctx context.Context) ([]Viewer, error) {
	viewers, err := list(ctx, s, newFormat(append(embed(clientFormat(), func(v *Viewer) *Client { return &v.Client }),
		idField("pane_id", func(v *Viewer) *PaneID { return &v.Pane }))...), "list-clients")
	return slices.DeleteFunc(viewers, func(v Viewer) bool { return v.control }), err
}

// Started is when the server started, to the second.
func (s *Server) Started(ctx context.Context) (time.Time, error) {
	f := newFormat(timeField("start_time", func(t *time.Time) *time.Time { return t }))
	texts, err := s.query(ctx, command{"display-message", "-p", f.text})
	if err != nil {
		return time.Time{}, err
	}
	return f.parseOne(texts[0])
}

// PinSizes has every window keep the size that it has, whoever attaches.
func (s *Server) PinSizes(ctx context.Context) error {
	type sizing struct {
		id            WindowID
		width, height int
		rule          string
	}
	windows, err := list(ctx, s, newFormat(
		idField("window_id", func(w *sizing) *WindowID { return &w.id }),
		intField("window_width", func(w *sizing) *int { return &w.width }),
		intField("window_height", func(w *sizing) *int { return &w.height }),
		textField("window-size", func(w *sizing) *string { return &w.rule }),
	), "list-windows", "-a")
	if err != nil {
		return err
	}
	var cmds []command
	if version, _ := s.Version(ctx); version.atLeast(3, 2) {
		// tmux honours ignore-size only while some client lacks it. Ours has no size to impose.
		cmds = append(cmds, command{"refresh-client", "-f", "!ignore-size"})
	}
	// Each window is set by itself: with window-size set globally, tmux 3.3 crashes on the next new window.
	for _, w := range windows {
		if w.rule != "manual" {
			cmds = append(cmds, append(command{"resize-window", "-t", w.id.arg()}, sizeArgs(w.width, w.height)...))
		}
	}
	if len(cmds) == 0 {
		return nil
	}
	return s.run(ctx, cmds...)
}

// Scroll moves a pane's view up its history, or down it for negative rows. The
// view is live again once it reaches the bottom.
func (s *Server) Scroll(ctx context.Context, pane Pane, rows int) error {
	step := func(name string, rows int) command {
		return command{"send-keys", "-X", "-N", strconv.Itoa(rows), "-t", pane.ID.arg(), name}
	}
	switch {
	case rows > 0:
		return s.run(ctx, command{"copy-mode", "-e", "-t", pane.ID.arg()}, step("scroll-up", rows))
	case pane.InMode:
		return s.run(ctx, step("scroll-down", -rows))
	}
	return nil
}

// NextSession shows a client the session after its own.
func (s *Server) NextSession(ctx context.Context, client Client) error {
	sessions, err := s.Sessions(ctx)
	if err != nil || len(sessions) == 0 {
		return err
	}
	at := slices.IndexFunc(sessions, func(s Session) bool { return s.ID == client.Session })
	return s.Switch(ctx, client, sessions[(at+1)%len(sessions)].ID)
}

// Focus makes a pane its window's active one, and that its session's current window.
func (s *Server) Focus(ctx context.Context, pane Pane) error {
	return s.run(ctx, command{"select-window", "-t", pane.windowArg()}, command{"select-pane", "-t", pane.arg()})
}

// InSession is the target that names this pane for as long as it stays in a
// session of the same name.
func (p Pane) InSession() Target {
	return Target(p.SessionName + ":" + p.Window.text + "." + p.ID.text)
}
