package packages

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/procfs"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/confine"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/service"
)

// stub runs inside the sandbox, with no more rights than its caller. Its checks
// give clear errors; the keeper and the root installer make their own.
type stub struct {
	Config
	keeper service.Client
	home   string
}

// RunStub is each of [Config.Stubs]. [Service] describes its arguments.
func RunStub(keeper service.Client, args []string) error {
	s := stub{keeper: keeper}
	if len(args) < 3 || json.Unmarshal([]byte(args[0]), &s.Config) != nil {
		return errors.New("the stub's arguments are damaged")
	}
	s.home = args[1]
	runtime.LockOSThread() // root is emulated for one thread and its children
	switch program, args := args[2], args[3:]; program {
	case PrepareProgram:
		return s.prepare()
	case "sudo":
		return s.sudo(args)
	default:
		return s.manage(program, args)
	}
}

func (s stub) manage(program string, args []string) error {
	if !s.Manager.Changes(args) {
		return s.query(program, args)
	}
	if err := s.refusal(); err != nil {
		return err
	}
	request, err := s.Manager.Parse(args)
	switch {
	case s.Method == Layer:
		if err := s.inLayer(func(ctx context.Context, system System) error { return system.RunAsTyped(ctx, program, args) }); err != nil {
			return err
		}
		if err != nil {
			return nil //nolint:nilerr // it is in the layer, and only cannot be remembered by name
		}
	case err != nil:
		return fmt.Errorf("%w: in this container, packages come from its own repositories, by name only (`%s NAME`)", err, s.Manager.InstallCommand())
	default:
		if err := s.apply(request); err != nil {
			return err
		}
	}
	if err := s.Manager.remember(s.home, request); err != nil {
		fmt.Fprintln(os.Stderr, "tmux-mcp: cannot remember the packages for the next start:", err)
	}
	return nil
}

// query runs the real program as the ordinary user.
func (s stub) query(program string, args []string) error {
	argv := []string{cmp.Or(findProgram("/", program), "/usr/bin/"+program)}
	// apk opens the root directory, which the landlock tier cannot allow without letting every directory be listed.
	if _, err := os.ReadDir("/"); err != nil && s.Manager == Apk {
		root := filepath.Join(filepath.Dir(Apk.ListFile(s.home)), "apk-root")
		_ = os.MkdirAll(root, 0o700) // apk reports a root that is missing
		for _, dir := range []string{"/etc", "/lib", "/usr", "/var"} {
			_ = os.Symlink(dir, root+dir) // it may exist
		}
		argv = append(argv, "--root", root)
	}
	return execute(append(argv, args...))
}

func (s stub) apply(r Request) error {
	if s.Method == Layer {
		return s.inLayer(func(ctx context.Context, system System) error { return system.Apply(ctx, r) })
	}
	encoded, _ := json.Marshal(r) // it has only strings and numbers
	return s.keeper.Call(context.Background(), Service, service.Call{Args: []string{string(encoded)}, Stdout: os.Stdout, Stderr: os.Stderr})
}

// inLayer makes a change as emulated root. It outlives Ctrl-C, to repair what that interrupts.
func (s stub) inLayer(change func(context.Context, System) error) error {
	if err := errors.Join(becomeRoot(), confine.BecomeSubreaper()); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	env := append([]string{"DEBIAN_FRONTEND=noninteractive"}, os.Environ()...) // the last value counts
	err := change(ctx, System{Manager: s.Manager, Env: env, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, KillLeftovers: KillDescendants})
	if ctx.Err() != nil {
		return service.ExitError(128 + syscall.SIGINT)
	}
	return ExitCode(err)
}

// KillDescendants kills what this process has started, and does not reap it.
func KillDescendants() {
	for _, p := range procfs.All().Descendants(os.Getpid()) {
		_ = syscall.Kill(p.PID, syscall.SIGKILL)
	}
}

// ExitCode turns the failure of a manager, which has said why, into a [service.ExitError].
func ExitCode(err error) error {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() > 0 {
		return service.ExitError(exit.ExitCode())
	}
	return err
}

func becomeRoot() error {
	if os.Geteuid() != 0 {
		// git trusts this user's repositories when it runs as root.
		_ = os.Setenv("SUDO_UID", strconv.Itoa(os.Geteuid()))
		_ = os.Setenv("SUDO_GID", strconv.Itoa(os.Getegid()))
		_ = os.Setenv("SUDO_USER", os.Getenv("USER"))
	}
	// dpkg refuses to run unless it finds the programs in /sbin.
	_ = os.Setenv("PATH", os.Getenv("PATH")+":"+systemPath)
	// For `sudo dpkg -i`: its defaults, and unsafe-io as in aptOptions.
	_ = os.Setenv("DPKG_FORCE", cmp.Or(os.Getenv("DPKG_FORCE"), "downgrade,security-mac")+",unsafe-io")
	return confine.EmulateRoot()
}

func execute(argv []string) error {
	path, err := exec.LookPath(argv[0])
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: command not found\n", argv[0])
		return service.ExitError(127)
	}
	return fmt.Errorf("%s: %w", argv[0], syscall.Exec(path, argv, os.Environ()))
}

// prepare installs the wanted and the remembered packages that are missing.
func (s stub) prepare() error {
	var remembered []string
	if !s.Forbidden {
		remembered = without(s.Manager.remembered(s.home), s.Wanted)
	}
	install := func(names ...string) error {
		if names = s.Manager.Missing(names); len(names) == 0 {
			return nil
		}
		fmt.Println("installing", strings.Join(names, " "))
		return s.apply(Request{Action: Install, Names: names, Quiet: 1})
	}
	wantedErr, rememberedErr := install(s.Wanted...), install(remembered...)
	// One package that the repository has dropped must not cost the others.
	if rememberedErr != nil && len(remembered) > 1 && s.apply(Request{Action: Update, Quiet: 2}) == nil {
		rememberedErr = nil
		for _, name := range remembered {
			rememberedErr = cmp.Or(install(name), rememberedErr)
		}
	}
	if wantedErr != nil {
		fmt.Println("Missing, and in TMUX_MCP_PACKAGES:", strings.Join(s.Manager.Missing(s.Wanted), " "))
	}
	if rememberedErr != nil {
		fmt.Printf("Missing, and installed before, as %s says: %s\n", s.Manager.ListFile(s.home), strings.Join(s.Manager.Missing(remembered), " "))
	}
	return cmp.Or(wantedErr, rememberedErr)
}
