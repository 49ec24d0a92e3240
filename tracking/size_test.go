package tracking

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"unicode/utf8"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/spool"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/store"
)

func numbers(n int) string {
	var lines strings.Builder
	for i := range n {
		fmt.Fprintln(&lines, i+1)
	}
	return lines.String()
}

func (p *term) output(id ID) *Output {
	p.t.Helper()
	out, err := p.srv.tracker.Output(id)
	must(p.t, err)
	p.t.Cleanup(func() { _ = out.Close() })
	return out
}

// paged reads a whole output in pages.
func (p *term) paged(id ID, size int) string {
	p.t.Helper()
	var all strings.Builder
	out := p.output(id)
	for at := int64(0); at < out.Size(); {
		page, next, err := out.Page(at, size)
		must(p.t, err)
		if !utf8.ValidString(page) || next <= at {
			p.t.Fatalf("the page at %d is %q, and leads to %d", at, page, next)
		}
		all.WriteString(page)
		at = next
	}
	return all.String()
}

// wide is a line that tmux gets through quickly, and manyWide a command whose
// output is more than a segment of a spool.
var (
	wide      = strings.Repeat("0123456789", 9) + "\n"
	wideLines = spool.SegmentBytes/len(wide) + 20_000
	manyWide  = fmt.Sprintf("yes %s | head -n %d", wide[:len(wide)-1], wideLines)
)

// awaitOutput waits until a command has ended or printed size bytes, for as long
// as its output grows: on a slow machine all of it can outlast our patience.
func (p *term) awaitOutput(id ID, size int64) {
	p.t.Helper()
	for seen, ended := int64(0), false; seen < size && !ended; {
		before := seen
		p.await("more output", func() bool {
			cmd, err := p.srv.Wait(p.ctx, id, WaitOptions{Timeout: firstSamplePause})
			must(p.t, err)
			out, err := p.srv.tracker.Output(id)
			must(p.t, err)
			defer out.Close()
			seen, ended = out.Size(), cmd.Status.Final()
			return seen > before || ended
		})
	}
}

func (p *term) checkWide(id ID, before string) {
	p.t.Helper()
	p.awaitOutput(id, math.MaxInt64)
	if got := p.wait(id); got.code() != 0 {
		p.fail(got, "code 0")
	}
	if got, want := p.paged(id, 1<<20), before+strings.Repeat(wide, wideLines); got != want {
		p.t.Errorf("got %d bytes, and want %d", len(got), len(want))
	}
}

func TestLargeOutput(t *testing.T) {
	t.Parallel()
	p := newRig(t, "bash").launch()
	want := numbers(50_000)
	id := p.expect("seq 50000", 0, want).ID
	excerpt, err := p.output(id).Excerpt(16 << 10)
	must(t, err)
	head, rest, _ := strings.Cut(excerpt.Text, "[... ")
	omitted, tail, _ := strings.Cut(rest, " bytes omitted ...]\n")
	if !excerpt.Truncated || len(excerpt.Text) > 16<<10 || head != want[:excerpt.Next] || !strings.HasSuffix(want, "\n"+tail) ||
		omitted != fmt.Sprint(len(want)-len(head)-len(tail)) {
		t.Errorf("the excerpt has %d + %d bytes, omits %s and goes on at %d", len(head), len(tail), omitted, excerpt.Next)
	}
	if p.paged(id, 4999) != want {
		t.Error("the pages are not the output")
	}
}

func TestOutputAcrossSegmentsAndRestarts(t *testing.T) {
	t.Parallel()
	p := newRig(t, "bash").launch()
	id := p.submit(manyWide)
	for _, size := range []int64{1 << 20, checkpointBytes + 1<<20} {
		p.awaitOutput(id, size)
		p = p.restart()
	}
	p.checkWide(id, "")
	p.usable()
	p.restart().usable()
}

func TestOddOutput(t *testing.T) {
	t.Parallel()
	p := newRig(t, "bash").launch()
	p.expect(`head -c 1000000 /dev/zero | tr '\0' x`, 0, strings.Repeat("x", 1e6))
	for pad := range 4 {
		want := strings.Repeat("a", pad) + strings.Repeat("😀", 6000)
		id := p.expect(fmt.Sprintf("printf %%s %q; printf '😀%%.0s' {1..6000}", want[:pad]), 0, want).ID
		excerpt, err := p.output(id).Excerpt(16 << 10)
		if err != nil || !excerpt.Truncated || strings.ContainsRune(excerpt.Text, utf8.RuneError) || p.paged(id, 1001) != want {
			t.Errorf("behind %d bytes, an emoji was split (%v)", pad, err)
		}
	}
}

func TestBinaryOutput(t *testing.T) {
	eachShell(t, allShells, func(_ *testing.T, r *rig) {
		noise := make([]byte, 200_000)
		_, _ = seeded(1).Read(noise)
		// tmux answers these queries, and the answers arrive as if typed.
		r.write("noise", string(noise)+"\x1b\\\x1b[c\x1b[6n\x1b[>c\x1b[?1049h\x1bPopen")
		p := r.launch()
		if got := p.run("cat noise; sh -c 'exit 3'"); got.code() != 3 || strings.Contains(got.output, "\x00") {
			p.fail(got, "code 3")
		}
		p.usable()
	})
}

func TestMiddleIsDroppedPastTheCap(t *testing.T) {
	t.Parallel()
	r := newRig(t, "bash")
	const limit = 100_000
	r.opts.MaxOutputBytes = limit
	p := r.launch()
	all := numbers(100_000)
	got := p.run("seq 100000")
	if want := all[:limit/2] + store.Omission(int64(len(all)-limit), "dropped") + all[len(all)-limit/2:]; p.paged(got.ID, 7000) != want {
		p.fail(got, "its two ends")
	}
	info, err := os.Stat(p.stored(got.ID, ".out"))
	must(t, err)
	if used := info.Sys().(*syscall.Stat_t).Blocks * 512; used > limit*3/2 {
		t.Errorf("%d bytes on disk", used)
	}
}

func TestReadFrom(t *testing.T) {
	t.Parallel()
	p := newRig(t, "bash").launch()
	p.expect("PS1=; echo old", 0, "old\n")
	at, _ := p.srv.Position(p.info())
	other := p.launch().info()
	p.run("seq 3000")
	text, err := at.MarshalText()
	must(t, err)
	p = p.restart()
	must(t, at.UnmarshalText(text))
	var all string
	for more := true; more; {
		chunk, err := p.srv.ReadFrom(p.ctx, p.info(), at, 1000)
		must(t, err)
		all, at, more = all+chunk.Text, chunk.Next, chunk.More
	}
	if want := " seq 3000\n" + numbers(3000); all != want {
		t.Errorf("read %.100q, of %d bytes; want %d", all, len(all), len(want))
	}
	if _, err := p.srv.ReadFrom(p.ctx, other, at, 1000); err == nil {
		t.Error("another pane took the cursor")
	}
}

func TestStream(t *testing.T) {
	t.Parallel()
	p := newRig(t, "bash").launch()
	var raw strings.Builder
	cmd, err := p.srv.Stream(p.ctx, p.submit(`printf '\033[1ma\n'; seq 20000; (exit 3)`), &raw)
	if want := strings.ReplaceAll("\x1b[1ma\n"+numbers(20_000), "\n", "\r\n"); p.result(cmd, err).code() != 3 || raw.String() != want {
		t.Errorf("streamed %.60q, of %d bytes; want %d", raw.String(), raw.Len(), len(want))
	}
}

func TestObserveAndMonitor(t *testing.T) {
	t.Parallel()
	r := newRig(t, "bash")
	var mu sync.Mutex
	seen := map[ID]string{}
	r.opts.Observe = func(cmd Command) {
		mu.Lock()
		defer mu.Unlock()
		seen[cmd.ID] += string(cmd.Status) + " "
	}
	r.cfg.Monitor = func(ID, int) func(Status) Observed {
		return func(Status) Observed { return Observed{Limit: "memory", Explanation: []string{"killed"}} }
	}
	p := r.launch()
	first := p.start(gated)
	second := p.submit("true")
	r.open()
	if got := p.wait(second); got.Limit != "memory" || len(got.Explanation) != 1 || got.Behind != first {
		t.Errorf("got %+v", got)
	}
	p.srv.Close()
	if seen[second] != "queued running completed " {
		t.Errorf("observed %q", seen[second])
	}
}

func TestSpoolsOfClosedPanesAreSwept(t *testing.T) {
	t.Parallel()
	r := newRig(t, "bash")
	p, gone := r.launch(), r.launch()
	gone.usable()
	key := gone.info().Tag
	r.tmux("kill-pane", "-t", gone.id.String())
	p = p.restart()
	p.usable()
	testenv.Eventually(t, "its files to go", func() bool {
		spools, _ := filepath.Glob(filepath.Join(p.srv.privateDir, spoolsDir, key+"*"))
		queues, _ := filepath.Glob(filepath.Join(p.srv.privateDir, key+"*"))
		return len(spools)+len(queues) == 0
	})
	p.usable()
}

func TestFullDisk(t *testing.T) {
	t.Parallel()
	r := newRig(t, "bash")
	state := r.opts.StateDir
	must(t, os.Mkdir(state, 0o700))
	if out, err := exec.Command("mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", state).CombinedOutput(); err != nil {
		testenv.Skip(t, "cannot mount a tmpfs: %s", out)
	}
	t.Cleanup(func() { _ = exec.Command("umount", "-l", state).Run() })
	ballast := filepath.Join(state, "ballast")
	must(t, os.WriteFile(ballast, make([]byte, 600<<10), 0o600))

	p := r.launch()
	p.usable()
	if got := p.run("seq 200000"); got.Status != Lost || !strings.Contains(got.Reason, "no space") {
		p.fail(got, "lost for want of space")
	}
	if _, err := p.srv.Submit(p.ctx, p.info(), Request{Text: "touch made"}); err == nil || !strings.Contains(err.Error(), "no space") {
		t.Errorf("on a full disk, got %v", err)
	}
	must(t, os.Remove(ballast))
	p.awaitScreen("\n200000")
	p.expect("test -e made", 1, "")
}
