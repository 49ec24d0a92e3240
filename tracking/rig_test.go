package tracking

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/ttyprobe"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
	"github.com/tmux-mcp/tmux-mcp/spawn"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/prompt"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/shell"
)

var (
	allShells   = []string{"bash", "zsh", "fish", "ash", "dash"}
	bourneLike  = []string{"bash", "zsh", "ash", "dash"}
	keyedShells = []string{"bash", "zsh", "fish"}
)

// eachShell runs test for each shell, or in a quick run for two, in parallel and on a rig of its own.
func eachShell(t *testing.T, shells []string, test func(t *testing.T, r *rig)) {
	t.Parallel()
	for _, name := range testenv.Sample(t, 2, shells) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newRig(t, name))
		})
	}
}

// cleanStarter starts processes with nothing of the test's environment.
type cleanStarter struct {
	env   []string
	place spawn.Starter
}

func (s cleanStarter) Start(ctx context.Context, cmd spawn.Command) (spawn.Process, error) {
	cmd.Argv = slices.Concat([]string{"env", "-i"}, s.env, cmd.Env, cmd.Argv)
	return s.place.Start(ctx, cmd)
}

// rig is a tmux server with its own socket, home and state directory.
type rig struct {
	t     testing.TB
	ctx   context.Context
	shell string
	// home is also where panes start.
	dir, home string
	env       []string
	// opts and cfg may be changed until the first call of server.
	opts Options
	cfg  ServerConfig
	srv  *Server
}

func newRig(t testing.TB, shell string) *rig {
	testenv.Need(t, "tmux")
	dir, err := filepath.EvalSymlinks(testenv.ShortDir(t))
	must(t, err)
	r := &rig{t: t, ctx: t.Context(), shell: shell, dir: dir, home: filepath.Join(dir, "home")}
	r.env = []string{"HOME=" + r.home, "PATH=" + os.Getenv("PATH") + ":" + dir, "LANG=C.UTF-8", "SHELL=/bin/sh"}
	r.opts = Options{StateDir: filepath.Join(dir, "state")}
	r.cfg = ServerConfig{
		Name: "test", Starter: cleanStarter{r.env, spawn.Local{}}, ProcDir: "/proc",
		Tmux: tmuxsvc.Config{Socket: filepath.Join(dir, "tmux"), ConfigFile: os.DevNull, Dir: r.home},
	}
	r.write(".zshrc", "")
	r.write(".zshenv", "skip_global_compinit=1\n")
	// Without this fish reads every manual page in the background.
	r.write(".local/share/fish/generated_completions/none", "")
	r.write(".cache/fish/generated_completions/none", "")
	t.Cleanup(r.stop)
	return r
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// stop ends tmux and its panes' processes, so that none goes on writing files.
// One that was just being started may have missed the hangup.
func (r *rig) stop() {
	_ = exec.Command("tmux", "-S", r.cfg.Tmux.Socket, "kill-server").Run()
	testenv.Eventually(r.t, "the rig's processes to end", func() bool {
		pids := r.processes()
		for _, pid := range pids {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
		return len(pids) == 0
	})
}

// processes finds what was started in the rig's panes.
func (r *rig) processes() (pids []int) {
	environs, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, path := range environs {
		env, _ := os.ReadFile(path)
		pid, err := strconv.Atoi(filepath.Base(filepath.Dir(path)))
		if err == nil && strings.Contains(string(env), "TMUX="+r.cfg.Tmux.Socket+",") {
			pids = append(pids, pid)
		}
	}
	return pids
}

// write makes a file in the home directory.
func (r *rig) write(name, content string) {
	r.t.Helper()
	path := filepath.Join(r.home, name)
	must(r.t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(r.t, os.WriteFile(path, []byte(content), 0o700))
}

func (r *rig) read(name string) string {
	content, _ := os.ReadFile(filepath.Join(r.home, name))
	return string(content)
}

// rc writes the shell's start-up file.
func (r *rig) rc(content string) {
	name := map[string]string{"bash": ".bashrc", "zsh": ".zshrc", "fish": ".config/fish/config.fish"}[r.shell]
	if name == "" {
		name = ".shrc"
		r.cfg.Starter = cleanStarter{append(slices.Clip(r.env), "ENV="+filepath.Join(r.home, name)), spawn.Local{}}
	}
	r.write(name, content+"\n")
}

// pick chooses the text for the rig's shell.
func (r *rig) pick(bourne, fish string) string {
	if r.shell == "fish" {
		return fish
	}
	return bourne
}

func (r *rig) shellPath(name string) string {
	if name != "ash" {
		return testenv.Need(r.t, name)
	}
	link := filepath.Join(r.dir, name)
	_ = os.Symlink(testenv.Need(r.t, "busybox"), link)
	return link
}

// process stands for another run of this program on the same state.
func (r *rig) process() *Server {
	tracker, err := New(r.opts)
	must(r.t, err)
	r.t.Cleanup(tracker.Close)
	return tracker.Server(r.cfg)
}

func (r *rig) server() *Server {
	if r.srv == nil {
		r.srv = r.process()
	}
	return r.srv
}

// tmux runs a tmux command, as a person would.
func (r *rig) tmux(args ...string) string {
	r.t.Helper()
	out, err := exec.Command("tmux", append([]string{"-u", "-S", r.cfg.Tmux.Socket}, args...)...).CombinedOutput()
	if err != nil {
		r.t.Fatalf("tmux %q: %v: %s", args, err, out)
	}
	return string(out)
}

// term is a pane, as one process sees it.
type term struct {
	*rig
	srv *Server
	id  tmuxsvc.PaneID
}

func (r *rig) newSession(argv []string) (tmuxsvc.Pane, error) {
	return r.server().Tmux().NewSession(r.ctx, tmuxsvc.SessionSpec{Width: 100, Height: 30}, tmuxsvc.Process{Argv: argv})
}

// launch starts a pane with hooks.
func (r *rig) launch() *term {
	r.t.Helper()
	info, err := r.server().Launch(r.ctx, Program{Shell: r.shellPath(r.shell)}, r.newSession)
	must(r.t, err)
	return &term{r, r.server(), info.ID}
}

// foreign starts a pane as a person would.
func (r *rig) foreign() *term {
	r.t.Helper()
	info, err := r.newSession([]string{r.shellPath(r.shell), "-i"})
	must(r.t, err)
	return &term{r, r.server(), info.ID}
}

// restart is the same pane after this program has ended and started again.
func (p *term) restart() *term {
	p.srv.tracker.Close()
	return p.elsewhere()
}

// elsewhere is the same pane, seen from another process.
func (p *term) elsewhere() *term { return &term{p.rig, p.process(), p.id} }

// in is the same pane, reporting to a subtest.
func (p *term) in(t *testing.T) *term {
	r := *p.rig
	r.t = t
	return &term{&r, p.srv, p.id}
}

func (p *term) info() tmuxsvc.Pane {
	p.t.Helper()
	info, err := p.srv.Tmux().Resolve(p.ctx, p.id.Target())
	must(p.t, err)
	return info
}

func (p *term) spoolDir() string { return filepath.Join(p.srv.privateDir, spoolsDir, p.info().Tag) }

// stored is the path of a command's record or output.
func (r *rig) stored(id ID, suffix string) string {
	return filepath.Join(r.opts.StateDir, "commands", string(id)+suffix)
}

// modesStall reports a tmux in which copy-mode stops the pane, so that
// delivering anything first has to end it.
func (p *term) modesStall() bool {
	version, err := p.srv.Tmux().Version(p.ctx)
	must(p.t, err)
	return version.String() < "3.2"
}

func (p *term) screen() string {
	screen, err := p.srv.Tmux().Capture(p.ctx, p.id.Target(), tmuxsvc.CaptureOptions{Join: true})
	if err != nil {
		return err.Error()
	}
	return strings.TrimRight(screen.Text, "\n ")
}

// await is [testenv.Eventually], with the evidence if it fails.
func (p *term) await(what string, cond func() bool) {
	p.t.Helper()
	met := false
	defer func() {
		if !met {
			p.t.Log(p.evidence())
		}
	}()
	testenv.Eventually(p.t, what, cond)
	met = true
}

func (p *term) awaitScreen(text string) {
	p.t.Helper()
	p.await("the screen to show "+text, func() bool { return strings.Contains(p.screen(), text) })
}

// awaitReader waits until a program waits for the terminal, where that can be seen.
func (p *term) awaitReader() {
	p.t.Helper()
	p.await("a program to read", func() bool {
		fg, err := ttyprobe.Probe("/proc", p.info().PID)
		return err == nil && fg.Input != ttyprobe.Busy
	})
}

// awaitEditor waits until the shell reads at its next prompt. A command is over
// before that, and keys typed in between are echoed and edited by the terminal.
func (p *term) awaitEditor() {
	p.t.Helper()
	pane := p.srv.cachedPane(p.info().Tag)
	p.await("the next prompt", func() bool { return pane.atPrompt(new(pane.snapshot(""))) })
	p.awaitReader()
}

// answer types raw input, and waits until it has been taken and more is wanted.
// Settling alone gives up on a program that is slow to react.
func (p *term) answer(text string) {
	p.t.Helper()
	p.send(text)
	pane := p.srv.cachedPane(p.info().Tag)
	p.await("the input to be taken", func() bool { return pane.sample(p.ctx).waiting >= prompt.Listening })
}

// evidence is what a failure is best understood by.
func (p *term) evidence() string {
	var raw []byte
	if info, err := p.srv.Tmux().Resolve(p.ctx, p.id.Target()); err == nil {
		raw, _ = os.ReadFile(filepath.Join(p.srv.privateDir, spoolsDir, info.Tag, "0"))
		raw = []byte(strings.ReplaceAll(string(raw), "7770;"+info.Tag+";", ""))
	}
	return "screen:\n" + p.screen() + "\nspool: " + strconv.Quote(string(raw[max(0, len(raw)-1200):]))
}

func (p *term) submit(text string) ID {
	p.t.Helper()
	cmd, err := p.srv.Submit(p.ctx, p.info(), Request{Text: text, SuppressHistory: true})
	if err != nil {
		p.t.Fatalf("submit %.200q: %v\n%s", text, err, p.evidence())
	}
	return cmd.ID
}

// result is a command with its whole output.
type result struct {
	Command
	output string
}

func (r result) code() int {
	if r.ExitCode == nil {
		return -1
	}
	return *r.ExitCode
}

func (r result) noted(text string) bool { return strings.Contains(strings.Join(r.Notes, "\n"), text) }

func (p *term) result(cmd Command, err error) result {
	p.t.Helper()
	must(p.t, err)
	out, err := p.srv.tracker.Output(cmd.ID)
	must(p.t, err)
	defer out.Close()
	text, _, err := out.Page(0, 4<<20)
	must(p.t, err)
	return result{cmd, text}
}

func (p *term) wait(id ID) result {
	p.t.Helper()
	return p.result(p.srv.Wait(p.ctx, id, WaitOptions{Timeout: testenv.Patience}))
}

func (p *term) run(text string) result {
	p.t.Helper()
	return p.wait(p.submit(text))
}

func (p *term) fail(got result, want string) {
	p.t.Helper()
	p.t.Fatalf("%.200q: %s, code %d, output %.600q, reason %q, notes %q\nwant %.600s\n%s",
		got.Text, got.Status, got.code(), got.output, got.Reason, got.Notes, want, p.evidence())
}

func (p *term) check(got result, code int, output string) result {
	p.t.Helper()
	if got.Status != Completed || got.code() != code || got.output != output {
		p.fail(got, "code "+strconv.Itoa(code)+", output "+strconv.Quote(output))
	}
	return got
}

// expect runs a command that must complete with just this code and output.
func (p *term) expect(text string, code int, output string) result {
	p.t.Helper()
	return p.check(p.run(text), code, output)
}

// usable checks that the pane takes another command.
func (p *term) usable() {
	p.t.Helper()
	p.expect("echo usable", 0, "usable\n")
}

// prompted waits until a command waits for input.
func (p *term) prompted(id ID) result {
	p.t.Helper()
	got := p.result(p.srv.Wait(p.ctx, id, WaitOptions{Timeout: testenv.Patience, UntilInput: true}))
	if got.Status != WaitingForInput {
		p.fail(got, "waiting for input")
	}
	return got
}

// start submits a command that prints "started" first, and waits for that.
func (p *term) start(text string) ID {
	p.t.Helper()
	id := p.submit(text)
	p.await("the command to start", func() bool {
		got := p.result(p.srv.Wait(p.ctx, id, WaitOptions{}))
		started := strings.Contains(got.output, "started\n")
		if !started && got.Status.Final() {
			p.fail(got, "it to start")
		}
		return started
	})
	return id
}

// gated is a command that runs until open is called.
const gated = `sh -c 'echo started; until [ -e ~/gate ]; do sleep 0.02; done; rm ~/gate; echo ended; exit 7'`

func (r *rig) open() { r.write("gate", "") }

// send types raw input, and waits for the screen to settle.
func (p *term) send(text string) {
	p.t.Helper()
	typing := Typing{Text: text, Interrupt: text == shell.Interrupt, Settle: true}
	must(p.t, p.srv.Input(p.ctx, p.info(), typing, func() error { return p.srv.Tmux().Deliver(p.ctx, p.id, text) }))
}
