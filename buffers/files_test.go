package buffers_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/iotest"
	"time"

	"github.com/tmux-mcp/tmux-mcp/buffers"
	"github.com/tmux-mcp/tmux-mcp/internal/host/ssh"
	"github.com/tmux-mcp/tmux-mcp/internal/host/ssh/sshtest"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
	"github.com/tmux-mcp/tmux-mcp/spawn"
)

func must(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func write(path, text string) error {
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644))
}

func holds(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); string(got) != want || err != nil {
		t.Errorf("%s holds %.40q, %v; want %.40q", path, got, err, want)
	}
}

func temporaries(dir string) []string {
	names, _ := filepath.Glob(dir + "/.tmux-mcp-*")
	return names
}

func overSSH(t *testing.T) (*sshtest.Server, *ssh.Client) {
	server := sshtest.Start(t, sshtest.Config{})
	client, err := ssh.New(ssh.Target{Destination: server.Destination, Options: server.Options})
	must(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return server, client
}

type opener func(buffers.Rules) buffers.Files

func sandboxed(rules buffers.Rules) buffers.Files {
	for i, root := range rules.Roots {
		rules.Roots[i].Open = func() (*os.Root, error) { return os.OpenRoot(root.Path) }
	}
	return buffers.Local(rules)
}

// everywhere runs a test on each kind of Files, in a new directory.
func everywhere(t *testing.T, test func(t *testing.T, dir string, open opener)) {
	t.Parallel()
	for name, place := range map[string]func(*testing.T) opener{
		"local":   func(*testing.T) opener { return buffers.Local },
		"sandbox": func(*testing.T) opener { return sandboxed },
		"ssh": func(t *testing.T) opener {
			_, client := overSSH(t)
			return func(rules buffers.Rules) buffers.Files { return buffers.Remote(client, rules) }
		},
		"busybox": func(t *testing.T) opener {
			tools := t.TempDir()
			for tool := range strings.FieldsSeq("sh cat chmod dd ls mkdir mv readlink rm sed tail wc") {
				must(t, os.Symlink(testenv.Need(t, "busybox"), tools+"/"+tool))
			}
			return func(rules buffers.Rules) buffers.Files { return buffers.Remote(onlyTools(tools), rules) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir, err := filepath.EvalSymlinks(t.TempDir())
			must(t, err, write(dir+"/ws/file", "old"), write(dir+"/ws-secret/file", "secret"))
			test(t, dir, place(t))
		})
	}
}

// onlyTools starts processes with one directory as their PATH.
type onlyTools string

func (dir onlyTools) Start(ctx context.Context, cmd spawn.Command) (spawn.Process, error) {
	cmd.Argv[0], cmd.Env = filepath.Join(string(dir), cmd.Argv[0]), []string{"PATH=" + string(dir)}
	return spawn.Local{}.Start(ctx, cmd)
}

func load(t *testing.T, files buffers.Files, path string) (string, error) {
	var text bytes.Buffer
	err := files.Load(t.Context(), path, &text)
	return text.String(), err
}

func appendTo(t *testing.T, files buffers.Files, path, text string) error {
	w, err := files.Append(t.Context(), path)
	if err != nil {
		return err
	}
	_, err = io.WriteString(w, text)
	return errors.Join(err, w.Close())
}

func TestRoundTrip(t *testing.T) {
	everywhere(t, func(t *testing.T, dir string, open opener) {
		files := open(buffers.Rules{Roots: []buffers.Root{{Path: dir + "/ws"}, {Path: dir + "/mount"}}})
		must(t, write(dir+"/mount/file", "old"), os.Chmod(dir+"/mount/file", 0o751), os.Mkdir(dir+"/ws/-", 0o755),
			os.Symlink(dir+"/mount/file", dir+"/ws/link"))
		for path, text := range map[string]string{
			"-n": "", "-/../-/it's $a *\n": "\x00\xff\r\n", dir + "/ws/big": strings.Repeat("0123456\n", 1<<17), "link": "new",
		} {
			must(t, files.Save(t.Context(), path, strings.NewReader(text)), appendTo(t, files, path, "+"))
			if got, err := load(t, files, path); got != text+"+" || err != nil {
				t.Errorf("%q holds %.40q, %v", path, got, err)
			}
		}
		holds(t, dir+"/mount/file", "new+")
		if info, _ := os.Stat(dir + "/mount/file"); info.Mode() != 0o751 {
			t.Errorf("the mode became %v", info.Mode())
		}
		must(t, appendTo(t, files, "fresh", "a"))
		holds(t, dir+"/ws/fresh", "a")
	})
}

func TestRefusals(t *testing.T) {
	everywhere(t, func(t *testing.T, dir string, open opener) {
		ws := dir + "/ws"
		must(t, write(ws+"/ro/file", "old"), syscall.Mkfifo(ws+"/fifo", 0o600),
			os.Symlink("../ws-secret", ws+"/up"), os.Symlink(dir+"/ws-secret/file", ws+"/out"),
			os.Symlink("../ws-secret/made", ws+"/plant"), os.Symlink("nothing", ws+"/dangling"),
			os.Symlink("ro/file", ws+"/to-ro"), os.Symlink("loop", ws+"/loop"))
		files := open(buffers.Rules{Roots: []buffers.Root{{Path: ws}, {Path: ws + "/ro", ReadOnly: true}}})
		for path, want := range map[string]error{
			"../ws-secret/file": buffers.ErrOutside, dir + "/ws-secret/file": buffers.ErrOutside,
			"up/file": buffers.ErrOutside, "out": buffers.ErrOutside, "plant": buffers.ErrOutside,
			"fifo": buffers.ErrNotRegular, ".": buffers.ErrNotRegular, "file/": buffers.ErrNotRegular,
			"no/such": fs.ErrNotExist, "dangling": fs.ErrNotExist, "": fs.ErrInvalid,
			"ro/file": buffers.ErrReadOnly, "to-ro": buffers.ErrReadOnly,
		} {
			_, loadErr := load(t, files, path)
			saveErr, appendErr := files.Save(t.Context(), path, strings.NewReader("x")), appendTo(t, files, path, "x")
			wantLoad := want
			if errors.Is(want, buffers.ErrReadOnly) {
				wantLoad = nil
			}
			if !errors.Is(loadErr, wantLoad) || !errors.Is(saveErr, want) || !errors.Is(appendErr, want) {
				t.Errorf("%q: got %v; %v; %v; want %v", path, loadErr, saveErr, appendErr, want)
			}
		}
		if _, err := load(t, files, "loop"); err == nil || !strings.Contains(err.Error(), "too many") {
			t.Errorf("a loop gave %v", err)
		}
		holds(t, dir+"/ws-secret/file", "secret")
		holds(t, ws+"/ro/file", "old")
	})
}

func TestNarrowerRules(t *testing.T) {
	everywhere(t, func(t *testing.T, dir string, open opener) {
		must(t, write(dir+"/ws/out/file", "old"))
		roots := []buffers.Root{{Path: dir + "/ws"}}
		for _, tt := range []struct {
			rules buffers.Rules
			path  string
			want  error
		}{
			{buffers.Rules{Roots: roots, Allowed: []string{dir + "/ws/out"}}, "out/file", nil},
			{buffers.Rules{Roots: roots, Allowed: []string{dir + "/ws/out"}}, "file", buffers.ErrOutside},
			{buffers.Rules{Roots: roots, Allowed: []string{dir}}, "../ws-secret/file", buffers.ErrOutside},
			{buffers.Rules{Roots: roots, Allowed: []string{}}, "file", buffers.ErrOutside},
			{buffers.Rules{Roots: roots, Dir: dir}, "ws/file", nil},
			{buffers.Rules{Roots: roots, RelativeOnly: true}, dir + "/ws/file", buffers.ErrAbsolute},
			{buffers.Rules{Roots: roots, NoDotDot: true}, "out/../file", buffers.ErrDotDot},
			{buffers.Rules{Roots: roots, MaxBytes: 3}, "file", nil},
			{buffers.Rules{Roots: roots, MaxBytes: 2}, "file", buffers.ErrTooLarge},
			{buffers.Rules{}, dir + "/ws/file", buffers.ErrOutside},
		} {
			if _, err := load(t, open(tt.rules), tt.path); !errors.Is(err, tt.want) {
				t.Errorf("%+v: got %v", tt, err)
			}
		}
	})
}

func TestFailedSaveKeepsTheOldFile(t *testing.T) {
	everywhere(t, func(t *testing.T, dir string, open opener) {
		files := open(buffers.Rules{Roots: []buffers.Root{{Path: dir + "/ws"}}, MaxBytes: 10})
		for want, source := range map[error]io.Reader{
			buffers.ErrTooLarge: strings.NewReader("more than ten bytes"),
			io.ErrNoProgress:    io.MultiReader(strings.NewReader("half"), iotest.ErrReader(io.ErrNoProgress)),
		} {
			if err := files.Save(t.Context(), "file", source); !errors.Is(err, want) {
				t.Errorf("got %v, want %v", err, want)
			}
			holds(t, dir+"/ws/file", "old")
			if left := temporaries(dir + "/ws"); left != nil {
				t.Errorf("left %v", left)
			}
		}
	})
}

func TestDroppedConnectionKeepsTheOldFile(t *testing.T) {
	t.Parallel()
	server, client := overSSH(t)
	files := buffers.Remote(client, buffers.Rules{Roots: []buffers.Root{{Path: "box"}}, CreateDir: true})
	must(t, files.Save(t.Context(), "file", strings.NewReader("old")))

	source, feed := io.Pipe()
	done := make(chan error)
	go func() { done <- files.Save(t.Context(), "file", source) }()
	_, _ = io.WriteString(feed, "half")
	server.Drop()
	testenv.Eventually(t, "the temporary file to go", func() bool { return temporaries(server.Home+"/box") == nil })
	must(t, feed.Close())
	if err := <-done; !errors.As(err, new(*ssh.ConnectError)) {
		t.Errorf("got %v", err)
	}
	holds(t, server.Home+"/box/file", "old")
}

func TestSeesWhatTheSandboxSees(t *testing.T) {
	dir := t.TempDir()
	must(t, write(dir+"/file", "inside"), os.Symlink("/seen/as/file", dir+"/link"), os.Symlink(".", dir+"/out"))
	rules := buffers.Rules{Roots: []buffers.Root{{Path: "/seen/as", Open: func() (*os.Root, error) { return os.OpenRoot(dir) }}}}
	if got, err := load(t, buffers.Local(rules), "link"); got != "inside" {
		t.Errorf("got %q, %v", got, err)
	}
	rules.Allowed = []string{"/seen/as/out"}
	if _, err := load(t, buffers.Local(rules), "out/file"); !errors.Is(err, buffers.ErrOutside) {
		t.Errorf("a link in the place of an allowed directory gave %v", err)
	}
}

func TestSwapsDuringACall(t *testing.T) {
	everywhere(t, func(t *testing.T, dir string, open opener) {
		ws := dir + "/ws"
		must(t, write(ws+"/open/sub/file", "old"), write(ws+"/closed/file", "secret"),
			os.Symlink("../closed", ws+"/open/sub.a"), os.Symlink("../../ws-secret", ws+"/open/sub.b"),
			write(ws+"/open/file", "old"), os.Symlink("../closed/file", ws+"/open/file.a"),
			os.Symlink("../../ws-secret/file", ws+"/open/file.b"))
		files := open(buffers.Rules{Roots: []buffers.Root{{Path: ws}}, Allowed: []string{ws + "/open"}})

		ctx, stop := context.WithTimeout(t.Context(), 300*time.Millisecond)
		defer stop()
		var swapper sync.WaitGroup
		defer swapper.Wait()
		swapper.Go(func() {
			for ctx.Err() == nil {
				for _, other := range []string{"sub.a", "file.a", "sub.b", "file.b"} {
					name, other := ws+"/open/"+other[:len(other)-2], ws+"/open/"+other
					_, _, _ = os.Rename(name, ws+"/open/spare"), os.Rename(other, name), os.Rename(ws+"/open/spare", other)
				}
			}
		})
		for ctx.Err() == nil {
			for _, path := range []string{"open/sub/file", "open/file"} {
				if got, _ := load(t, files, path); strings.Contains(got, "secret") {
					t.Errorf("%s led outside", path)
				}
				_ = appendTo(t, files, path, "x")
			}
			_ = files.Save(t.Context(), "open/sub/file", strings.NewReader("x"))
		}
		holds(t, ws+"/closed/file", "secret")
		holds(t, dir+"/ws-secret/file", "secret")
	})
}
