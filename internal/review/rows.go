package review

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/cmdlog"
	"github.com/tmux-mcp/tmux-mcp/internal/term/termtext"
	"github.com/tmux-mcp/tmux-mcp/sandbox"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

// row is one line of the timeline: a command from its start to its end, or another event.
type row struct {
	cmdlog.Entry
	Anchor string
	// Day is set on the first row of each.
	Day string
	// Open rows show their details from the start.
	Open bool
	// Changes sums up what it did to the workspace.
	Changes      string
	Notes        []string
	Output, Diff []span
}

// withUnloggedEdits adds the changes that are in a journal and not in the log: those
// that were still going on when their sandbox stopped, or are now.
func (h *History) withUnloggedEdits(entries []cmdlog.Entry) []cmdlog.Entry {
	logged, first := map[string]bool{}, map[sandboxKey]cmdlog.Entry{}
	for _, e := range slices.Backward(entries) {
		logged[e.CommandID], first[sandboxKey{e.Workspace, e.Sandbox}] = true, e
	}
	for _, e := range first {
		changes := h.Changes(e)
		if changes == nil {
			continue
		}
		edits, _ := changes.Edits() // each row of a journal that cannot be read says so
		for _, edit := range edits {
			if !logged[edit.ID] && edit.Time.After(e.Time) {
				entries = append(entries, cmdlog.Entry{
					Time: edit.Time, Event: cmdlog.Change, Workspace: e.Workspace, Sandbox: e.Sandbox, CommandID: edit.ID, Kind: edit.Origin,
				})
			}
		}
	}
	slices.SortStableFunc(entries, func(a, b cmdlog.Entry) int { return a.Time.Compare(b.Time) })
	return entries
}

// rowsOf joins the entries that share a command's id. Hosts that were reached have a table instead.
func rowsOf(entries []cmdlog.Entry) (rows []*row) {
	byID := map[string]*row{}
	for _, e := range entries {
		r := byID[e.CommandID]
		switch {
		case e.Event == cmdlog.Reach:
			continue
		case r != nil && e.Event == cmdlog.Change:
		case r != nil && e.Event.OfCommand():
			e.Time, e.Dir = r.Time, cmp.Or(r.Dir, e.Dir)
			r.Entry = e
		default:
			r = &row{Entry: e}
			rows = append(rows, r)
			if hasDetails(e) {
				byID[e.CommandID] = r
			}
		}
		if e.Event == cmdlog.Change {
			r.Changes = e.Text
		}
	}
	return rows
}

func hasDetails(e cmdlog.Entry) bool {
	return e.CommandID != "" && (e.Event.OfCommand() || e.Event == cmdlog.Change || e.Event == cmdlog.Undo)
}

func (r *row) isCommand() bool { return r.Event.OfCommand() }

// Limits on the bytes of output and diffs in a page.
const (
	pageBudget = 16 << 20
	minShare   = 1 << 10
	maxShare   = 128 << 10
	// maxSpans bounds the elements, which cost a browser the most. Past it, older output has no colours.
	maxSpans = 100_000
	// openFailures of the latest failures are shown open.
	openFailures = 3
)

// addDetails goes from the newest row to the oldest. Most rows need little, so each may take
// several times its share of what is left, and a failure more still.
func (h *History) addDetails(rows []*row) {
	left, spans, failures := pageBudget, 0, 0
	for i, r := range slices.Backward(rows) {
		r.Anchor = fmt.Sprint("e", i)
		if day := dayOf(r); i == 0 || day != dayOf(rows[i-1]) {
			r.Day = day
		}
		if !hasDetails(r.Entry) {
			continue
		}
		share, spanLimit := 4*left/(i+1), maxSpans
		if r.Event == cmdlog.Fail {
			share, spanLimit, failures = 8*share, 2*maxSpans, failures+1
			r.Open = failures <= openFailures
		}
		share = max(min(share, maxShare, left), minShare)
		if r.isCommand() {
			h.addOutput(r, share, spans < spanLimit)
		}
		h.addDiff(r, share)
		spans += len(r.Output) + len(r.Diff)
		for _, s := range slices.Concat(r.Output, r.Diff) {
			const markup = 24
			left -= len(s.Text) + len(s.Style) + markup
		}
	}
}

func dayOf(r *row) string { return r.Time.Local().Format("Monday 2 January 2006") }

func (h *History) addOutput(r *row, limit int, inColor bool) {
	cmd, err := h.Command(tracking.ID(r.CommandID))
	if errors.Is(err, tracking.ErrUnknown) {
		r.Notes = append(r.Notes, "Its output is no longer kept.")
		return
	}
	var excerpt tracking.Excerpt
	if err == nil {
		excerpt, err = h.excerpt(cmd.ID, limit)
	}
	if err != nil {
		r.Notes = append(r.Notes, "Its output cannot be read: "+err.Error())
		return
	}
	var raw []byte
	if inColor {
		raw = h.tracker.Styled(cmd.ID)
	}
	r.Output, r.Notes = colorize(excerpt.Text, raw), Remarks(cmd)
	r.Sandbox = cmp.Or(r.Sandbox, cmd.Server) // the first release did not log it
	if excerpt.Truncated {
		r.Notes = append(r.Notes, "The output is shortened; tmux-mcp log "+r.CommandID+" has all of it.")
	}
}

func (h *History) excerpt(id tracking.ID, limit int) (tracking.Excerpt, error) {
	out, err := h.tracker.Output(id)
	if err != nil {
		return tracking.Excerpt{}, err
	}
	defer out.Close()
	return out.Excerpt(limit)
}

// Remarks returns what a person should know of a command beside its output and exit code.
func Remarks(cmd tracking.Command) (notes []string) {
	if cmd.Reason != "" {
		notes = append(notes, fmt.Sprintf("It was %s: %s", cmd.Status, cmd.Reason))
	}
	if cmd.Limit != "" {
		notes = append(notes, "It hit the sandbox's "+cmd.Limit+" limit.")
	}
	for _, b := range cmd.Blocked {
		notes = append(notes, fmt.Sprintf("Refused (%s): %s", b.Kind, b.What))
	}
	return slices.Concat(notes, cmd.Explanation, cmd.Notes)
}

func (h *History) addDiff(r *row, limit int) {
	changes := h.Changes(r.Entry)
	if changes == nil {
		return
	}
	var diff strings.Builder
	result, err := changes.Diff(&diff, sandbox.DiffOptions{CommandID: r.CommandID, Limit: limit})
	switch {
	case err == nil:
		r.Changes, r.Diff, r.Notes = result.Headline, diffSpans(diff.String()), append(r.Notes, result.Notes...)
	case r.Changes == "":
	case errors.Is(err, sandbox.ErrNoChanges):
		r.Notes = append(r.Notes, "Its diff is no longer kept.")
	default:
		r.Notes = append(r.Notes, "Its diff cannot be read: "+err.Error())
	}
	if result.Truncated {
		r.Notes = append(r.Notes, "The diff is shortened; tmux-mcp log "+r.CommandID+" has all of it.")
	}
}

// The methods below are for the template.

// Clock is the time of day.
func (r *row) Clock() string { return r.Time.Local().Format(time.TimeOnly) }

// Class names the row's styles, and the filters that keep it.
func (r *row) Class() string {
	class := strings.ToLower(string(r.Event))
	if r.Changes != "" {
		class += " changed"
	}
	return class
}

var badges = map[cmdlog.Event]string{
	cmdlog.Run: "no end", cmdlog.Fail: "lost", cmdlog.Cancel: "cancelled", cmdlog.Send: "typed", cmdlog.Change: "changed",
	cmdlog.Undo: "undo", cmdlog.Block: "refused", cmdlog.Allow: "allowed", cmdlog.Deny: "denied",
}

// Badge is the outcome, in a word or two.
func (r *row) Badge() string {
	if r.ExitCode != nil && r.Event != cmdlog.Cancel {
		return fmt.Sprint("exit ", *r.ExitCode)
	}
	return cmp.Or(badges[r.Event], string(r.Event))
}

var origins = map[string]string{"typed": "by a typed line", "background": "by a background job", "direct": "from outside any pane", "undo": "by an undo"}

// Full is the command, or the text of another event.
func (r *row) Full() string {
	if r.Event == cmdlog.Change {
		return cmp.Or(origins[r.Kind], r.Text)
	}
	return cmp.Or(r.Command, r.Text)
}

const maxLine = 300

// Line is the start of [row.Full], on one line.
func (r *row) Line() string {
	return strings.ReplaceAll(termtext.Head(r.Full(), maxLine), "\n", " ↵ ")
}

// IsLong reports whether [row.Line] does not show it as it is.
func (r *row) IsLong() bool { return r.Line() != r.Full() }

// Took is empty for what has no duration.
func (r *row) Took() string {
	if !r.Event.EndsCommand() {
		return ""
	}
	return brief(r.Elapsed)
}

// Bar is the duration as a percentage, on a logarithmic scale from 10 ms to about 15 minutes.
func (r *row) Bar() int { return int(min(max(20*math.Log10(r.Elapsed.Seconds()*100), 2), 100)) }

// Facts says where it happened, and for whom.
func (r *row) Facts() string {
	var facts []string
	for _, fact := range [][2]string{
		{"", r.CommandID}, {"", r.Kind}, {"request ", r.RequestID}, {"client ", r.Client}, {"sandbox ", r.Sandbox}, {"pane ", r.Pane}, {"in ", r.Dir},
	} {
		if fact[1] != "" {
			facts = append(facts, fact[0]+fact[1])
		}
	}
	return strings.Join(facts, " · ")
}
