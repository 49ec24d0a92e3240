package buffers

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/spawn"
)

// DefaultMaxBytes is the size limit of a file when [Rules] sets none.
const DefaultMaxBytes = 256 << 20

// maxLinks bounds the symbolic links that one path may go through.
const maxLinks = 40

// Reasons for a refusal. A missing file or directory is [fs.ErrNotExist]. Each
// comes wrapped in an [*fs.PathError] that holds the path as it was given.
var (
	ErrOutside    = errors.New("is not under allowed buffer paths")
	ErrReadOnly   = errors.New("is in a read-only directory")
	ErrNotRegular = errors.New("is not a regular file")
	ErrTooLarge   = errors.New("is larger than the limit")
	ErrAbsolute   = errors.New("must be relative")
	ErrDotDot     = errors.New("must not contain '..'")

	errChanged  = errors.New("was replaced while it was being opened; try again")
	errDangling = fmt.Errorf("is a link to nothing: %w", fs.ErrNotExist)
	errLinkLoop = errors.New("goes through too many symbolic links")
)

// Files reads and writes regular files within some directories. Symbolic links
// are followed, and the rules apply to where they lead.
type Files interface {
	// Load copies a file to w. After an error, w may hold a part of it.
	Load(ctx context.Context, path string, w io.Writer) error
	// Save creates or replaces a file with what r holds. The file keeps its
	// permissions, and stays as it was if anything fails. Its directory must exist.
	Save(ctx context.Context, path string, r io.Reader) error
	// Append opens a file to add to its end, and creates it if need be. The
	// context bounds the opening, and the size limit what is added.
	Append(ctx context.Context, path string) (io.WriteCloser, error)
}

// Root is a directory that [Files] may use.
type Root struct {
	// Path is the name that callers know the directory by. With Open, it must
	// be absolute.
	Path string
	// ReadOnly refuses writing. Where roots nest, the innermost decides.
	ReadOnly bool
	// Open opens the directory as a sandbox sees it. Nil means the directory at
	// Path. [Remote] ignores it.
	Open func() (*os.Root, error)
}

// Rules say which files are allowed. The zero value allows none.
type Rules struct {
	Roots []Root
	// Dir is where relative paths start. Empty means the first root.
	Dir string
	// Allowed, unless it is nil, narrows the roots to these directories.
	Allowed []string
	// MaxBytes limits a file's size. Zero means [DefaultMaxBytes].
	MaxBytes int64
	// RelativeOnly refuses every absolute path, and NoDotDot every path with a
	// ".." in it, even one that leads to an allowed file.
	RelativeOnly, NoDotDot bool
	// CreateDir makes Dir, private to its owner, when a file is first written.
	// It does not apply to a sandbox's roots.
	CreateDir bool
	// Writer, unless it is nil, starts the processes that write for [Local], so that
	// whatever confines those confines a write too.
	Writer spawn.Starter
}

func (r Rules) withDefaults() Rules {
	r.Roots, r.Allowed = slices.Clone(r.Roots), slices.Clone(r.Allowed)
	r.MaxBytes = cmp.Or(r.MaxBytes, DefaultMaxBytes)
	if r.Dir == "" && len(r.Roots) > 0 {
		r.Dir = r.Roots[0].Path
	}
	return r
}

// mapDirs returns the rules with rename applied to every directory: Dir, then the
// roots, then the allowed ones.
func (r Rules) mapDirs(rename func(string) string) Rules {
	r = r.withDefaults()
	r.Dir = rename(r.Dir)
	for i := range r.Roots {
		r.Roots[i].Path = rename(r.Roots[i].Path)
	}
	for i := range r.Allowed {
		r.Allowed[i] = rename(r.Allowed[i])
	}
	return r
}

// checkName checks a path as it was given.
func (r Rules) checkName(name string) error {
	switch {
	case name == "" || strings.ContainsRune(name, 0):
		return fs.ErrInvalid
	case r.RelativeOnly && path.IsAbs(name):
		return ErrAbsolute
	case r.NoDotDot && slices.Contains(strings.Split(name, "/"), ".."):
		return ErrDotDot
	case strings.HasSuffix(name, "/"):
		return ErrNotRegular
	}
	return nil
}

// checkPath checks a path that has no links in it, and returns its root.
func (r Rules) checkPath(file string, write bool) (Root, error) {
	root, ok := r.rootOf(file)
	inside := func(dir string) bool { return paths.Within(file, dir) }
	switch {
	case !ok:
		dirs := make([]string, len(r.Roots))
		for i, root := range r.Roots {
			dirs[i] = root.Path
		}
		return root, outside(dirs)
	case r.Allowed != nil && !slices.ContainsFunc(r.Allowed, inside):
		return root, outside(r.Allowed)
	case write && root.ReadOnly:
		return root, fmt.Errorf("%w (%s)", ErrReadOnly, root.Path)
	}
	return root, nil
}

func outside(dirs []string) error {
	return fmt.Errorf("%w (%s)", ErrOutside, cmp.Or(strings.Join(dirs, ", "), "there are none"))
}

// rootOf returns the innermost root that holds file.
func (r Rules) rootOf(file string) (found Root, ok bool) {
	for _, root := range r.Roots {
		wins := len(root.Path) > len(found.Path) || root.Path == found.Path && root.ReadOnly
		if wins && paths.Within(file, root.Path) {
			found, ok = root, true
		}
	}
	return found, ok
}

func (r Rules) tooLarge() error { return fmt.Errorf("%w of %d bytes", ErrTooLarge, r.MaxBytes) }

// copy copies src to dst within the size limit, until ctx ends.
func (r Rules) copy(ctx context.Context, dst io.Writer, src io.Reader) error {
	_, err := io.Copy(r.limit(ctx, dst), src)
	return err
}

func (r Rules) limit(ctx context.Context, w io.Writer) io.Writer {
	room := r.MaxBytes
	return writerFunc(func(p []byte) (int, error) {
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		room -= int64(len(p))
		if room < 0 {
			return 0, r.tooLarge()
		}
		return w.Write(p)
	})
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

type writeCloser struct {
	io.Writer
	io.Closer
}

func tempName() string { return ".tmux-mcp-" + rand.Text() }

// pathError wraps err with the caller's path, and hides the resolved one.
func pathError(op, name string, err error) error {
	if err == nil {
		return nil
	}
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	return &fs.PathError{Op: op, Path: name, Err: err}
}
