package tracking

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/termtext"
	"github.com/tmux-mcp/tmux-mcp/internal/ttyprobe"
)

const (
	// checkpointBytes is how much of the spool a process that takes over may
	// have to read again.
	checkpointBytes = 8 << 20
	// resendAfter is how long a shell may show no sign of a command before we
	// look into it.
	resendAfter = 500 * time.Millisecond

	interruptedStatus = 130
	syntaxErrorStatus = 2
)

// collector turns a running command's part of the spool into its output.
type collector struct {
	job     *job
	rec     record
	file    outputFile
	cleaner *termtext.Cleaner
	// at is how far the spool has been read; zero until the output has begun.
	at, checkpoint int64
	pending        []byte
	notes          []string
}

// collect follows a running command to its end.
func (s *Server) collect(j *job, rec record, m monitor) {
	c := &collector{job: j, rec: rec, file: outputFile{path: s.tracker.store.outputPath(j.id), limit: rec.OutputCap}}
	defer c.file.close()
	defer j.pane.hold()()
	c.cleaner = termtext.NewCleaner(&c.file, rec.Width, rec.Height)
	end, ok := s.watch(c)
	if !ok {
		return
	}
	if m != nil {
		var notes []string
		end.Limit, notes = m()
		c.notes = append(c.notes, notes...)
	}
	if c.file.err != nil {
		c.notes = append(c.notes, fmt.Sprintf("The output is incomplete, because it could not be stored: %v.", c.file.err))
	}
	if len(c.notes) > 0 {
		end.Notes = slices.Concat(rec.Notes, c.notes)
	}
	s.conclude(j, end)
	if c.at/segmentBytes > rec.SentAt/segmentBytes {
		c.trim()
	}
	s.tracker.finished(j.id, c.file.settled)
}

// watch reads the spool until it shows how the command ended. It reports false
// if the server is closed first.
func (s *Server) watch(c *collector) (record, bool) {
	j, p := c.job, c.job.pane
	unseen := time.NewTimer(resendAfter)
	defer unseen.Stop()
	for resent := false; ; {
		v := p.look(j.id)
		if err := c.advance(&v); err != nil {
			return lost(fmt.Sprintf("the pane's output cannot be read: %v", err)), true
		}
		switch {
		case v.span.outcome != unfinished:
			return c.finish(&v), true
		case v.brokenAt >= c.rec.SentAt || v.failure != "":
			c.flush(nil)
			return lost(p.whyEnded(j.ctx, &v)), j.ctx.Err() == nil
		case v.shell.phase == continuing && v.shell.command == j.id:
			return s.abandonLine(c), true
		}
		c.pending = c.cleaner.Pending(c.pending[:0])
		c.file.show(c.pending)
		j.noteStored(v.scanned)
		j.settle()
		select {
		case <-v.grown:
		case <-j.ctx.Done():
			return record{}, false
		case <-unseen.C:
			if v.hasSpan || c.at != 0 {
				continue
			}
			if end, over := s.resend(j, &resent); over {
				return end, j.ctx.Err() == nil
			}
			unseen.Reset(resendAfter)
		}
	}
}

// resend handles a command that the shell shows no sign of: the key was
// swallowed or unbound, or a process ended between recording and sending. Fresh
// hooks answer through the spool, so if the command is still not there by then,
// it never ran.
func (s *Server) resend(j *job, resent *bool) (end record, over bool) {
	p := j.pane
	if p.mirror != nil && p.mirror.catchUp(j.ctx) != nil {
		return record{}, false
	}
	a := p.activity(j.ctx)
	switch v := p.look(j.id); {
	case a.prompt == notAShell || v.hasSpan:
		return record{}, false
	case a.fg.Input == ttyprobe.Unknown && v.quietFor() < drainLimit:
		return record{}, false // it may only be slow, and the command would then read our hooks
	case j.reload().CancelAsked:
		return record{Command: Command{Status: Cancelled}}, true
	case *resent:
		return lost("the shell did not take the command"), true
	}
	before := p.look("").shell.token
	if err := p.adopt(j.ctx, a); err != nil {
		return lost(err.Error()), !p.look(j.id).hasSpan
	}
	v, _ := p.await(j.ctx, j.id, resendAfter, func(v *view) bool { return v.hasSpan || v.shell.phase == ready })
	if !v.hasSpan && v.shell.token != before && v.shell.token != "" {
		*resent = true
		s.send(j, &v.shell)
	}
	return record{}, false
}

// abandonLine ends a line that looked whole to us and unfinished to the shell.
func (s *Server) abandonLine(c *collector) record {
	_ = c.job.pane.input(c.job.ctx, interrupt)
	c.notes = append(c.notes, "Syntax error: the shell found the command unfinished, and ran none of it.")
	return record{Command: Command{Status: Completed, ExitCode: new(syntaxErrorStatus)}}
}

// advance reads the command's output as far as v shows it.
func (c *collector) advance(v *view) error {
	if c.at == 0 && !c.begin(v) {
		return nil
	}
	end := v.span.outputEnd(v.scanned)
	if v.span.outcome == unfinished && v.brokenAt >= c.rec.SentAt {
		end = v.brokenAt
	}
	_, err := c.job.pane.spool.copyRange(c.at, end, c.take)
	return err
}

// begin finds where the output starts, if that is known yet.
func (c *collector) begin(v *view) bool {
	from := c.rec.Checkpoint
	switch {
	case from.Spool != 0:
	case v.span.start != 0:
		from.Spool = v.span.start
	case v.oldest > c.rec.SentAt:
		// The ring has dropped the start, so keep what an earlier process stored.
		c.file.resume(0)
		from = checkpoint{Spool: c.rec.SentAt, Output: c.file.length}
	case v.span.outcome != unfinished:
		// The shell never started it, but may have said why.
		from.Spool = cmp.Or(v.span.accepted, c.rec.SentAt)
	default:
		return false
	}
	c.at, c.checkpoint = from.Spool, from.Spool
	c.file.resume(from.Output)
	return true
}

// take cleans the next piece of the spool. Failures to store are kept in c.file.
func (c *collector) take(data []byte, skipped int64) error {
	if skipped > 0 {
		_ = c.cleaner.Flush()
		_, _ = c.file.Write([]byte(omission(skipped, "dropped")))
		c.notes = append(c.notes, fmt.Sprintf("%d bytes of the middle were dropped: they were printed faster than, or while not, being read.", skipped))
	}
	c.at += skipped
	if line := bytes.LastIndexByte(data, '\n') + 1; c.at-c.checkpoint > checkpointBytes && line > 0 && !c.cleaner.AltScreen() {
		_, _ = c.cleaner.Write(data[:line])
		_ = c.cleaner.Flush()
		c.at, data = c.at+int64(line), data[line:]
		c.checkpoint = c.at
		if _, err := c.job.update(record{Checkpoint: checkpoint{Spool: c.at, Output: c.file.settled}}); err == nil {
			c.trim()
		}
	}
	_, _ = c.cleaner.Write(data)
	c.at += int64(len(data))
	return nil
}

// trim drops the part of the spool that is long since stored, unless another
// reader may need it.
func (c *collector) trim() {
	if p := c.job.pane; c.file.err == nil && p.holders() == 1 {
		p.spool.trim(c.at - segmentBytes/2)
	}
}

// flush stores the last of the output, after trim has had its say on it.
func (c *collector) flush(trim func(string) string) string {
	text := string(c.cleaner.Pending(c.pending[:0]))
	if trim != nil {
		text = trim(text)
	}
	_, _ = c.file.Write([]byte(text))
	c.file.show(nil)
	return text
}

// finish completes the output, and says how the command ended.
func (c *collector) finish(v *view) record {
	sp := v.span
	tail := c.flush(func(text string) string { return c.withoutShellsWords(text, sp, v.oldest) })
	end := record{Command: Command{Status: Completed, ExitCode: &sp.status, Cwd: sp.cwd}}
	switch sp.outcome {
	case orphaned:
		return lost("the shell that ran the command ended without reporting on it")
	case restarted:
		c.notes = append(c.notes, "The command ended the shell. A new one is in the same pane and directory, "+
			"but the old one's variables, functions and options are lost.")
	case replaced:
		c.notes = append(c.notes, "The command replaced the shell, so variables that were not exported are lost.")
	}
	if sp.astray {
		c.notes = append(c.notes, "Output may be missing, because the shell's own is redirected. `exec >/dev/tty 2>&1` undoes that.")
	}
	if v.brokenAt >= c.rec.SentAt && v.brokenAt < sp.end {
		c.notes = append(c.notes, "Some output may be missing: the pane's pipe-pane was closed for a while.")
	}
	echoed := strings.Contains(tail, "^C")
	if sp.status == 0 && !echoed {
		return end
	}
	asked := c.job.reload().CancelAsked
	if sp.status == 0 && v.shell.family == fish && strings.HasSuffix(tail, "^C") && (asked || v.typed.interrupt) {
		sp.status = interruptedStatus // fish gives a loop of builtins the status of the last
	}
	if asked || sp.status == interruptedStatus && (echoed || v.typed.interrupt) {
		end.Status = Cancelled
	}
	return end
}

// withoutShellsWords drops what the shell, and not the command, printed.
func (c *collector) withoutShellsWords(text string, sp span, oldest int64) string {
	if sp.start == 0 && c.rec.Checkpoint.Spool == 0 && oldest <= c.rec.SentAt {
		command, _, _ := strings.Cut(strings.TrimSpace(c.rec.Text), "\n")
		if echo, rest, _ := strings.Cut(text, "\n"); strings.Contains(echo, termtext.Head(command, 10)) {
			text = rest
		}
	}
	switch {
	case sp.trailer == exitTrailer:
		// The exit builtin says so, and set -e says nothing.
		for _, word := range []string{"exit\n", "logout\n"} {
			if before, ok := strings.CutSuffix(text, word); ok && (before == "" || strings.HasSuffix(before, "\n") || mentions(c.rec.Text, "exit", "logout")) {
				return before
			}
		}
	case sp.trailer == promptTrailer:
		c.notes = append(c.notes, "The shell's hooks did not report the command's end, so the output's last line may be wrong.")
		// fish marks an open line, and pads it to the edge. The Ctrl-C was its hooks'.
		if i := strings.LastIndex(text, "⏎    "); i >= 0 {
			return strings.TrimSuffix(text[:i], "^C")
		}
		return text[:strings.LastIndexByte(text, '\n')+1]
	case sp.outcome == replaced:
		// The new shell's first prompt, and our hooks being typed at it.
		if i := strings.LastIndex(text, "__tm_base"); i >= 0 {
			text = text[:strings.LastIndexByte(text[:i], '\n')+1]
		}
	}
	return text
}
