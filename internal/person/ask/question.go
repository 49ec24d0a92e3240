package ask

import (
	"io/fs"
	"os"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/term/termtext"
	"github.com/tmux-mcp/tmux-mcp/sandbox"
)

// Choice is a person's answer to a [Question].
type Choice string

// The choices.
const (
	Allow       Choice = "allow"
	AllowAlways Choice = "always"
	Deny        Choice = "deny"
	DenyAlways  Choice = "never"
)

// Status returns the status that the choice gives a request.
func (c Choice) Status() sandbox.RequestStatus {
	if c == Allow || c == AllowAlways {
		return sandbox.Allowed
	}
	return sandbox.Denied
}

// IsForAlways reports whether the choice outlasts the sandbox.
func (c Choice) IsForAlways() bool { return c == AllowAlways || c == DenyAlways }

// Option is a choice with its label.
type Option struct {
	Choice Choice
	Label  string
}

// Question is a request as a person is shown it. Each text is one line with no control
// or invisible characters, so that nothing the sandbox chose can pass for our words.
type Question struct {
	ID sandbox.RequestID
	// Title says what is asked, and Effect what allowing it means.
	Title, Effect string
	// Detail has what we know of the attempt, and Reason what the agent says.
	Detail  []string
	Reason  string
	Options []Option
}

// QuestionOf returns the question for a request.
func QuestionOf(r sandbox.Request) Question {
	q := Question{ID: r.ID, Reason: termtext.Printable(r.Reason)}
	for _, line := range r.Detail {
		q.Detail = append(q.Detail, termtext.Printable(strings.ReplaceAll(line, "\t", "    ")))
	}
	what := termtext.Printable(r.What)
	switch r.Kind {
	case sandbox.NetworkRequest:
		q.Title, q.Effect = "Let the sandbox connect to "+what+"?", "Any program in it could send data there."
		if r.What == sandbox.Public {
			q.Title = "Let the sandbox connect to the whole internet?"
		}
	case sandbox.FileRequest:
		q.Title = "Let the sandbox change " + quote(what) + "?"
		q.Effect = "Your machine runs or obeys this file, outside the sandbox. The sandbox could put anything into it."
	case sandbox.PathRequest:
		q.Title, q.Effect = describePath(r.What)
	case sandbox.PushRequest:
		q.Title, q.Effect = "Let the sandbox push to "+what+"?", "It uses your credentials. This covers later pushes there too, unless they delete or rewrite something."
	}
	q.Options = []Option{{Allow, "Allow until the sandbox stops"}, {AllowAlways, "Always allow in this workspace"}, {Deny, "Deny"}}
	if r.Once {
		q.Effect, q.Options = "It uses your credentials, and covers this one attempt.", []Option{{Allow, "Allow once"}, {Deny, "Deny"}}
	}
	return q
}

func describePath(mount string) (title, effect string) {
	path, readOnly := strings.CutSuffix(mount, ":ro")
	name := quote(termtext.Printable(path))
	info, err := os.Stat(path)
	switch {
	case err == nil && info.Mode().Type() == fs.ModeSocket:
		return "Let the sandbox connect to the socket " + name + "?", "The program that listens there runs outside the sandbox, and would act for it."
	case readOnly:
		return "Let the sandbox read " + name + "?", "It could read all that is there, keys and tokens included."
	}
	return "Let the sandbox read and write " + name + "?", "It could read, change and delete all that is there."
}

// quote shows where a path ends, if it could be read as more words.
func quote(path string) string {
	if strings.ContainsAny(path, ` "`) {
		return `"` + strings.ReplaceAll(path, `"`, `\"`) + `"`
	}
	return path
}

// DetailPrefix starts each line of a detail, which may quote the sandbox.
const DetailPrefix = "  | "

// ReasonLine returns the line with the agent's reason, or "" if it gave none.
func (q Question) ReasonLine() string {
	if q.Reason == "" {
		return ""
	}
	return "The agent says (unchecked): " + q.Reason
}

// Text returns the question as lines. The agent's words come last.
func (q Question) Text() string {
	lines := []string{q.Title, q.Effect}
	for _, line := range q.Detail {
		lines = append(lines, DetailPrefix+line)
	}
	if q.Reason != "" {
		lines = append(lines, "", q.ReasonLine())
	}
	return strings.Join(lines, "\n")
}
