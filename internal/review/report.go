package review

import (
	"bufio"
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"html/template"
	"io"
	"path/filepath"
	"slices"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/cmdlog"
	"github.com/tmux-mcp/tmux-mcp/internal/sys/version"
	"github.com/tmux-mcp/tmux-mcp/internal/term/termtext"
)

// The page has no script, and its policy forbids any, as it does every request. So it
// also works where a CI system serves artifacts under a strict policy of its own.
var (
	//go:embed report.html
	pageTemplate string
	//go:embed report.css
	styleSheet string
)

const (
	// maxRows keeps the page quick to open. The oldest rows go first.
	maxRows = 20_000
	// rowsPerBlock rows are laid out together, and only once they are scrolled to.
	rowsPerBlock = 100
)

// page is what the template shows.
type page struct {
	Title, Workspace, Start, End, Footer string
	Style                                template.CSS
	Notes                                []string
	Totals                               totals
	Activity                             []bucket
	Reached, Refused                     []tally
	Blocks                               [][]*row
}

type totals struct {
	Commands, Failed, Changed int
	Running                   string
}

// WriteReport writes one HTML page of all that happened in a scope. It needs no other file.
func (h *History) WriteReport(w io.Writer, scope Scope) error {
	entries, _, err := h.Entries(scope)
	if err != nil {
		return err
	}
	p := page{
		Title: cmp.Or(scope.Sandbox, filepath.Base(scope.Workspace)), Workspace: scope.Workspace,
		Style:  template.CSS(styleSheet),
		Footer: fmt.Sprintf("Written by tmux-mcp %s at %s", version.String(), time.Now().Format(time.DateTime+" MST")),
	}
	if len(entries) > 0 {
		p.Workspace = cmp.Or(p.Workspace, entries[len(entries)-1].Workspace)
	} else if scope.Workspace == "" {
		return fmt.Errorf("the log has nothing of a sandbox named %q; `tmux-mcp log --all` shows them all", scope.Sandbox)
	}
	if note := h.settings.LogFiles().DroppedNote(); note != "" {
		p.Notes = append(p.Notes, "The log is not whole: "+note+".")
	}
	p.Reached, p.Refused = tallyOf(entries, cmdlog.Reach), tallyOf(entries, cmdlog.Block)
	rows := rowsOf(h.withUnloggedEdits(entries))
	if extra := len(rows) - maxRows; extra > 0 {
		rows = rows[extra:]
		p.Notes = append(p.Notes, fmt.Sprintf("The oldest %d events are left out of the timeline; tmux-mcp log has them.", extra))
	}
	h.addDetails(rows)
	p.summarize(rows)

	html, err := template.New("report").Funcs(template.FuncMap{"visible": termtext.Visible}).Parse(pageTemplate)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(w, 64<<10)
	return errors.Join(html.Execute(out, p), out.Flush())
}

func (p *page) summarize(rows []*row) {
	if len(rows) == 0 {
		return
	}
	var running time.Duration
	for _, r := range rows {
		if r.isCommand() {
			p.Totals.Commands++
			running += r.Elapsed
		}
		if r.Event == cmdlog.Fail {
			p.Totals.Failed++
		}
		if r.Changes != "" {
			p.Totals.Changed++
		}
	}
	first, last := rows[0].Time, rows[len(rows)-1].Time
	p.Totals.Running = brief(running)
	p.Start, p.End = first.Local().Format(time.DateTime), last.Local().Format(time.DateTime+" MST")
	p.Activity = activityOf(rows)
	p.Blocks = slices.Collect(slices.Chunk(rows, rowsPerBlock))
}

// tally is a host or a path, and the first time that it was logged.
type tally struct{ Kind, What, First string }

func tallyOf(entries []cmdlog.Entry, event cmdlog.Event) (all []tally) {
	const limit = 2000
	seen := map[string]bool{}
	for _, e := range entries {
		if e.Event == event && !seen[e.Text] {
			seen[e.Text] = true
			all = append(all, tally{e.Kind, termtext.Head(e.Text, maxLine), e.Time.Local().Format(time.TimeOnly)})
		}
	}
	if more := len(all) - limit; more > 0 {
		all = append(all[:limit], tally{Kind: cmdlog.KindOverflow, What: fmt.Sprintf("and %d more, which tmux-mcp log has", more)})
	}
	return all
}

// bucket is one bar of the chart of activity. Heights are percentages.
type bucket struct {
	// Anchor is that of its first failure, or else of its first row.
	Anchor, Title string
	Good, Bad     int
}

func activityOf(rows []*row) []bucket {
	const count = 96
	start := rows[0].Time
	width := rows[len(rows)-1].Time.Sub(start)/count + 1
	buckets, tallest := make([]bucket, count), 0
	for _, r := range rows {
		b := &buckets[r.Time.Sub(start)/width]
		isBad := r.Event == cmdlog.Fail || r.Event == cmdlog.Block
		if isFirstBad := isBad && b.Bad == 0; isFirstBad || b.Anchor == "" {
			b.Anchor, b.Title = r.Anchor, r.Clock()
		}
		if isBad {
			b.Bad++
		} else {
			b.Good++
		}
		tallest = max(tallest, b.Good+b.Bad)
	}
	height := func(n int) int { return min(n, 1) * max(90*n/tallest, 8) }
	for i := range buckets {
		b := &buckets[i]
		b.Title = fmt.Sprintf("%s: %d events, %d failed or refused", b.Title, b.Good+b.Bad, b.Bad)
		b.Good, b.Bad = height(b.Good), height(b.Bad)
	}
	return buckets
}

func brief(d time.Duration) string {
	switch {
	case d < time.Second:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	case d < time.Minute:
		return fmt.Sprintf("%.1f s", d.Seconds())
	case d < time.Hour:
		return fmt.Sprintf("%d min %d s", d/time.Minute, d%time.Minute/time.Second)
	}
	return fmt.Sprintf("%d h %d min", d/time.Hour, d%time.Hour/time.Minute)
}
