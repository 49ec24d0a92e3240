package tmuxsvc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/spawn"
)

// sizeOption, on a session, holds the size that its windows keep.
const sizeOption = ownOptions + "size"

// Process is what a new pane runs.
type Process struct {
	// Argv is the program and its arguments. tmux gives a single word to the
	// shell, and starts its default command for none.
	Argv []string
	// Dir must exist. It may be relative to [Config.Dir], or start with "~".
	// Empty means the session's directory.
	Dir string
	// Env holds K=V pairs for this process alone.
	Env []string
}

// SessionSpec describes a new session.
type SessionSpec struct {
	// An empty name leaves the choice to tmux.
	Name, WindowName string
	// Width and Height, if set, stay the size of its windows whoever attaches.
	Width, Height int
	// Env holds K=V pairs for all the session's panes, later ones included.
	Env []string
}

// WindowSpec describes a new window.
type WindowSpec struct {
	Name string
	// Select makes it the session's current window.
	Select bool
	// Side puts it to the Left or the Right of the given pane's window. By
	// default it takes Index or, if that is nil, the first free one.
	Side  Direction
	Index *int
}

// SplitSpec describes a new pane, or where a moved one goes.
type SplitSpec struct {
	// Side is where it goes: Left, Right, Up or, by default, Down.
	Side Direction
	// Size is in cells or, with Percent, a share of the pane that is split.
	// Zero is half.
	Size    int
	Percent bool
	// Select makes it the window's active pane.
	Select bool
}

// NewSession creates a detached session, and starts the server if there is none.
func (s *Server) NewSession(ctx context.Context, spec SessionSpec, p Process) (Pane, error) {
	var b batch
	cmd := command{"new-session", "-dEP", "-F", s.panes.text}
	if spec.Name != "" {
		if err := checkSessionName(spec.Name); err != nil {
			return Pane{}, err
		}
		cmd = append(cmd, "-s", b.literal(spec.Name))
	}
	if err := errors.Join(checkName("window name", spec.WindowName), checkEnv(spec.Env), checkEnv(p.Env), checkSize(spec.Width, spec.Height)); err != nil {
		return Pane{}, err
	}
	size := sizeArgs(spec.Width, spec.Height)
	own := p.Env
	p, err := s.firstProcess(ctx, p, spec.Env)
	if err != nil {
		return Pane{}, err
	}
	if cmd, err = s.appendProcess(ctx, &b, append(cmd, size...), p); err != nil {
		return Pane{}, err
	}
	texts, err := s.doOrStart(ctx, b.around(cmd)...)
	if err != nil {
		return Pane{}, err
	}
	pane, err := s.panes.parseOne(b.printed(texts))
	if err != nil {
		return Pane{}, err
	}

	var rest []command
	session := pane.Session.arg()
	for _, pair := range own {
		name, _, _ := strings.Cut(pair, "=")
		rest = append(rest, command{"set-environment", "-u", "-t", session, "--", name})
	}
	for _, pair := range spec.Env {
		name, value, _ := strings.Cut(pair, "=")
		rest = append(rest, command{"set-environment", "-t", session, "--", name, value})
	}
	if len(size) > 0 {
		rest = append(rest, command{"set-option", "-t", session + ":", "--", sizeOption, fmt.Sprintf("%dx%d", spec.Width, spec.Height)})
	}
	return s.finishWindow(ctx, pane, spec.WindowName, size, rest)
}

// firstProcess gives a session's first process the directory and the variables
// that later ones inherit.
func (s *Server) firstProcess(ctx context.Context, p Process, sessionEnv []string) (Process, error) {
	// Left to itself, tmux would use the directory of the session that we are attached to.
	p.Dir = cmp.Or(p.Dir, ".")
	p.Env = slices.Concat(sessionEnv, p.Env)
	if len(p.Env) == 0 {
		return p, nil
	}
	version, err := s.Version(ctx)
	if errors.Is(err, ErrNoServer) {
		version, err = CheckProgram(ctx, s.cfg.Starter, cmp.Or(s.cfg.Program, "tmux"))
	}
	if err != nil || version.atLeast(3, 2) {
		return p, err
	}
	// Before 3.2, new-session has no -e.
	switch len(p.Argv) {
	case 0:
		p.Argv = []string{"sh", "-c", `exec "$SHELL" -l`}
	case 1:
		p.Argv = []string{"sh", "-c", p.Argv[0]}
	}
	p.Argv, p.Env = slices.Concat([]string{"env", "--"}, p.Env, p.Argv), nil
	return p, nil
}

// NewWindow creates a window in the session of the given pane.
func (s *Server) NewWindow(ctx context.Context, beside Pane, spec WindowSpec, p Process) (Pane, error) {
	if err := checkName("window name", spec.Name); err != nil {
		return Pane{}, err
	}
	cmd := command{"new-window", "-P", "-F", s.sizedPanes()}
	switch spec.Side {
	case "":
		cmd = append(cmd, "-t", indexArg(beside.Session, *cmp.Or(spec.Index, new(-1))))
	case Right:
		cmd = append(cmd, "-a", "-t", beside.windowArg())
	case Left:
		if err := s.requireVersion(ctx, 3, 2, "put a window before another"); err != nil {
			return Pane{}, err
		}
		cmd = append(cmd, "-b", "-t", beside.windowArg())
	default:
		return Pane{}, fmt.Errorf("a window can go left or right of another, not %s", spec.Side)
	}
	if !spec.Select {
		cmd = append(cmd, "-d")
	}
	printed, err := s.spawn(ctx, cmd, p)
	if err != nil {
		return Pane{}, err
	}
	return s.finishSizedWindow(ctx, printed, spec.Name)
}

// sizedPanes is the format of a pane, followed by its session's size.
func (s *Server) sizedPanes() string { return s.panes.text + "#{" + sizeOption + "}" }

// finishSizedWindow is finishWindow for a pane printed with [Server.sizedPanes].
func (s *Server) finishSizedWindow(ctx context.Context, printed, name string) (Pane, error) {
	end := strings.LastIndex(printed, separator) + len(separator)
	pane, err := s.panes.parseOne(printed[:min(end, len(printed))])
	if err != nil {
		return Pane{}, err
	}
	var width, height int
	_, _ = fmt.Sscanf(printed[end:], "%dx%d", &width, &height) // most sessions have no size
	return s.finishWindow(ctx, pane, name, sizeArgs(width, height), nil)
}

// finishWindow names and sizes a new window, and runs cmds. The -n of the
// commands that create one is a format in some releases and text in others.
func (s *Server) finishWindow(ctx context.Context, pane Pane, name string, size []string, cmds []command) (Pane, error) {
	if name != "" {
		cmds = append(cmds, renameWindow(pane.Window, name)...)
	}
	if len(size) > 0 {
		cmds = append(cmds, append(command{"resize-window", "-t", pane.Window.arg()}, size...))
	}
	if len(cmds) == 0 {
		return pane, nil
	}
	return s.reread(ctx, pane, s.run(ctx, cmds...))
}

// reread returns a new pane as it is now. If its program has already ended, it
// returns the pane as it was, and drops the failure that this may have caused.
func (s *Server) reread(ctx context.Context, pane Pane, failure error) (Pane, error) {
	now, err := s.Resolve(ctx, Target(pane.arg()))
	if IsMissing(err) {
		return pane, nil
	}
	return now, cmp.Or(failure, err)
}

// Split creates a pane beside another.
func (s *Server) Split(ctx context.Context, beside Pane, spec SplitSpec, p Process) (Pane, error) {
	flags, err := spec.flags(beside)
	if err != nil {
		return Pane{}, err
	}
	printed, err := s.spawn(ctx, append(command{"split-window", "-P", "-F", s.panes.text, "-t", beside.arg()}, flags...), p)
	if err != nil {
		return Pane{}, err
	}
	return s.panes.parseOne(printed)
}

func (spec SplitSpec) flags(beside Pane) ([]string, error) {
	flags, whole := "-v", beside.Height
	switch spec.Side {
	case "", Down:
	case Up:
		flags = "-vb"
	case Right:
		flags, whole = "-h", beside.Width
	case Left:
		flags, whole = "-hb", beside.Width
	default:
		return nil, fmt.Errorf("a pane can go left, right, up or down of another, not %s", spec.Side)
	}
	if !spec.Select {
		flags += "d"
	}
	if spec.Size <= 0 {
		return []string{flags}, nil
	}
	cells := spec.Size
	if spec.Percent {
		// No one spelling of a percentage works in every release.
		cells = max(whole*spec.Size/100, 1)
	}
	return []string{flags, "-l", strconv.Itoa(cells)}, nil
}

// Respawn restarts a pane's program. Without kill the old one must have ended.
func (s *Server) Respawn(ctx context.Context, pane Pane, kill bool, p Process) (Pane, error) {
	cmd := command{"respawn-pane", "-t", pane.ID.arg()}
	if kill {
		cmd = append(cmd, "-k")
	}
	if _, err := s.spawn(ctx, cmd, p); err != nil {
		return Pane{}, err
	}
	return s.reread(ctx, pane, nil)
}

// spawn runs a command that starts a process, and returns what it printed.
func (s *Server) spawn(ctx context.Context, cmd command, p Process) (string, error) {
	var b batch
	cmd, err := s.appendProcess(ctx, &b, cmd, p)
	if err != nil {
		return "", err
	}
	texts, err := s.do(ctx, b.around(cmd)...)
	if err != nil {
		return "", err
	}
	return b.printed(texts), nil
}

func (s *Server) appendProcess(ctx context.Context, b *batch, cmd command, p Process) (command, error) {
	if err := checkEnv(p.Env); err != nil {
		return nil, err
	}
	for _, pair := range p.Env {
		cmd = append(cmd, "-e", pair)
	}
	if p.Dir != "" {
		dir, err := s.directory(ctx, p.Dir)
		if err != nil {
			return nil, err
		}
		cmd = append(cmd, "-c", b.literal(dir))
	}
	return append(append(cmd, "--"), p.Argv...), nil
}

// directory makes dir absolute, and checks that it can be entered: tmux would
// silently start the pane elsewhere.
func (s *Server) directory(ctx context.Context, dir string) (string, error) {
	const enter = `case $1 in "~" | "~/"*) set -- "$HOME${1#?}" ;; /*) ;; *) set -- "./$1" ;; esac; cd "$1" && pwd`
	home := dir == "~" || strings.HasPrefix(dir, "~/")
	if !home && !path.IsAbs(dir) {
		dir = path.Join(s.cfg.Dir, dir)
	}
	if dir == s.cfg.Dir {
		return dir, nil
	}
	var out strings.Builder
	err := spawn.Run(ctx, s.cfg.Starter, []string{"sh", "-c", enter, "sh", dir}, nil, &out)
	if status, failed := errors.AsType[*spawn.ExitError](err); failed && status.Code <= 2 {
		return "", fmt.Errorf("start directory %q does not exist or cannot be entered; create it first", dir)
	}
	return strings.TrimSuffix(out.String(), "\n"), err
}

// checkEnv never shows a value, which may be a secret.
func checkEnv(pairs []string) error {
	// Linux's MAX_ARG_STRLEN less the NUL, and half of its usual ARG_MAX.
	const maxVariable, maxTotal = 128<<10 - 1, 1 << 20
	total := 0
	for i, pair := range pairs {
		name, _, ok := strings.Cut(pair, "=")
		total += len(pair)
		switch {
		case !ok || name == "":
			return fmt.Errorf("environment entry %d is not of the form NAME=value", i+1)
		case len(pair) > maxVariable:
			return fmt.Errorf("variable %.60s has %d bytes, and no process could start with one over %d: put the value in a file", name, len(pair), maxVariable)
		case total > maxTotal:
			return fmt.Errorf("the environment is too large: with over %d bytes, new panes might not start; put long values in files", maxTotal)
		}
	}
	return nil
}

func checkSize(width, height int) error {
	const maxSide = 10_000 // tmux's own
	if min(width, height) < 0 || max(width, height) > maxSide {
		return fmt.Errorf("a width or a height must be between 1 and %d", maxSide)
	}
	return nil
}

func sizeArgs(width, height int) (args []string) {
	if width > 0 {
		args = append(args, "-x", strconv.Itoa(width))
	}
	if height > 0 {
		args = append(args, "-y", strconv.Itoa(height))
	}
	return args
}

// requireVersion fails if the running tmux is older than a feature.
func (s *Server) requireVersion(ctx context.Context, major, minor int, what string) error {
	version, err := s.Version(ctx)
	if err == nil && !version.atLeast(major, minor) {
		return fmt.Errorf("tmux %s cannot %s: that takes tmux %d.%d", version, what, major, minor)
	}
	return err
}
