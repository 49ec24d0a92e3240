package buffers

import (
	"bufio"
	"cmp"
	"context"
	_ "embed"
	"errors"
	"io"
	"io/fs"
	"path"
	"strconv"
	"syscall"

	"github.com/tmux-mcp/tmux-mcp/spawn"
)

//go:embed remote.sh
var remoteScript string

// Remote returns the files that rules allow on the machine where starter starts
// processes, which needs only a POSIX shell and its tools. Relative roots start
// where those processes do: over ssh, at home.
//
// A shell cannot open a file without following links. So a file that is swapped
// for a link in mid-call is caught after opening, and for certain only where
// there is a /proc; one swapped for a FIFO holds the call until its context ends.
func Remote(starter spawn.Starter, rules Rules) Files { return remote{starter, rules.withDefaults()} }

type remote struct {
	starter spawn.Starter
	rules   Rules
}

func (r remote) Load(ctx context.Context, path string, w io.Writer) error {
	s, err := r.begin(ctx, "load", path)
	if err == nil {
		err = s.end(ctx, r.rules.copy(ctx, w, s.out))
	}
	return pathError("load", path, err)
}

func (r remote) Save(ctx context.Context, path string, src io.Reader) error {
	s, err := r.begin(ctx, "save", path)
	if err == nil {
		if err = r.rules.copy(ctx, s.proc.Stdin, src); err == nil {
			_, err = io.WriteString(s.proc.Stdin, s.token)
		}
		err = s.end(ctx, err)
	}
	return pathError("save", path, err)
}

func (r remote) Append(ctx context.Context, path string) (io.WriteCloser, error) {
	s, err := r.begin(ctx, "append", path)
	if err != nil {
		return nil, pathError("append to", path, err)
	}
	s.detach()
	return writeCloser{r.rules.limit(context.WithoutCancel(ctx), s.proc.Stdin), s}, nil
}

// scriptRun is one run of the script.
type scriptRun struct {
	rules Rules
	op    string
	token string
	proc  *spawn.Piped
	out   *bufio.Reader
	// detach stops the context from killing the script.
	detach func() bool
}

// begin runs the script up to the point where the file's bytes flow.
func (r remote) begin(ctx context.Context, op, name string) (*scriptRun, error) {
	if err := r.rules.checkName(name); err != nil {
		return nil, err
	}
	write, token := op != "load", tempName()
	argv := []string{
		"sh", "-c", remoteScript, "sh", op, name,
		strconv.FormatInt(r.rules.MaxBytes, 10), token, strconv.FormatBool(write && r.rules.CreateDir),
	}
	r.rules.mapDirs(func(dir string) string {
		argv = append(argv, dir)
		return dir
	})
	proc, err := spawn.Open(ctx, r.starter, spawn.Command{Argv: argv})
	if err != nil {
		return nil, err
	}
	s := &scriptRun{
		rules: r.rules, op: op, token: token, proc: proc,
		out: bufio.NewReaderSize(proc, 64<<10), detach: context.AfterFunc(ctx, proc.Kill),
	}
	if err := s.negotiate(write); err != nil {
		return nil, s.end(ctx, err)
	}
	return s, nil
}

// negotiate applies the rules to the paths that the script reports.
func (s *scriptRun) negotiate(write bool) (err error) {
	field := func(string) string {
		text, readErr := s.out.ReadSlice(0)
		if err = cmp.Or(err, readErr); err != nil {
			return ""
		}
		return string(text[:len(text)-1])
	}
	field("") // whatever the login shell's start-up files printed
	resolved := s.rules.mapDirs(field)
	file := field("")
	if err != nil {
		return err
	}
	if _, err := resolved.checkPath(path.Clean(file), write); err != nil {
		return err
	}
	if _, err := io.WriteString(s.proc.Stdin, "\n"); err != nil {
		return err
	}
	field("") // the file is open
	return err
}

func (s *scriptRun) Close() error { return s.end(context.Background(), nil) }

// end waits for the script, and returns the first cause of failure.
func (s *scriptRun) end(ctx context.Context, err error) error {
	defer s.detach()
	scriptQuit := errors.Is(err, io.EOF) || errors.Is(err, syscall.EPIPE)
	_ = s.proc.Stdin.Close()
	// A save is not killed: it exits by itself, after removing its temporary file.
	if err != nil && !scriptQuit && s.op != "save" {
		s.proc.Kill()
	}
	exit := s.explain(s.proc.Wait())
	switch {
	case err == nil && exit == nil:
		return nil
	case scriptQuit:
		return cmp.Or(ctx.Err(), exit, err)
	}
	return cmp.Or(ctx.Err(), err, exit)
}

func (s *scriptRun) explain(err error) error {
	if exit, ok := errors.AsType[*spawn.ExitError](err); ok {
		switch exit.Code {
		case 65:
			return fs.ErrNotExist
		case 66:
			return ErrNotRegular
		case 67:
			return errChanged
		case 68:
			return s.rules.tooLarge()
		case 69:
			return errLinkLoop
		case 70:
			return fs.ErrPermission
		}
	}
	return err
}
