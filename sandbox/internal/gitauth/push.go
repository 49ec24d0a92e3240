package gitauth

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/gitwire"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/request"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

// refusedByUs is what git prints beside each ref of a push that we stopped.
const refusedByUs = "stopped by the sandbox"

// checkPushable refuses a remote to which no answer of the user's would allow a push.
func (r *route) checkPushable() error {
	var why string
	switch {
	case r.service.Spec.Git == spec.GitFetch:
		why = "TMUX_MCP_GIT is fetch, which only the user can change."
	case !r.remote.takesPushes:
		why = "The user's git fetches from there, and is not set to push there."
	default:
		return nil
	}
	b := r.blocked(why)
	r.service.Requests.Log.Add(b)
	return errors.New(b.Why)
}

func (r *route) blocked(why string) spec.Blocked {
	what := r.remote.String()
	return spec.Blocked{Kind: spec.BlockedPush, What: what, Why: "The sandbox stopped a push to " + what + ". " + why, Pane: r.call.Pane}
}

// checkPush decides on a push's updates and options.
func (r *route) checkPush(push gitwire.Push) error {
	var destructive, ordinary []string
	for _, option := range push.Options {
		// On Gitea and Forgejo, repo.private=false makes the repository public.
		if strings.HasPrefix(option, "repo.") {
			destructive = append(destructive, fmt.Sprintf("rewrite the repository's setting %.200q", option))
		}
	}
	for _, u := range push.Updates {
		switch {
		case u.New.IsZero():
			destructive = append(destructive, fmt.Sprintf("delete %s (%s)", u.Ref, u.Old))
		case u.Old.IsZero():
			ordinary = append(ordinary, fmt.Sprintf("create %s (%s)", u.Ref, u.New))
		case !strings.HasPrefix(u.Ref, "refs/tags/") && r.isFastForward(u):
			ordinary = append(ordinary, fmt.Sprintf("fast-forward %s (%s..%s)", u.Ref, u.Old, u.New))
		default:
			destructive = append(destructive, fmt.Sprintf("rewrite %s (%s to %s)", u.Ref, u.Old, u.New))
		}
	}
	if len(push.Updates) == 0 {
		return nil
	}
	return r.checkChange(shorten(append(destructive, ordinary...), len(destructive)), len(destructive) > 0)
}

// checkChange decides on any change to the remote. One that loses something is allowed only as it is, and once.
func (r *route) checkChange(detail []string, isDestructive bool) error {
	if err := r.checkPushable(); err != nil {
		return err
	}
	subject := request.Subject{Kind: request.Push, What: r.remote.String(), Detail: detail, Once: isDestructive}
	needsNoAnswer := r.service.Spec.Git == spec.GitPush && !isDestructive
	if needsNoAnswer || r.service.Requests.Allows(subject) {
		return nil
	}
	why := "The user must allow it first."
	if isDestructive {
		why = "It deletes or rewrites a ref or a setting, which the user must allow each time."
	}
	b := r.service.Requests.Stop(r.blocked(why), subject)
	return fmt.Errorf("%s The request is %s", b.Why, b.RequestID)
}

// shorten bounds a request's lines, of which the first few lose something. A digest binds the answer to those left out.
func shorten(lines []string, destructive int) []string {
	const maxLines = 20
	if len(lines) <= maxLines {
		return lines
	}
	digest := sha256.Sum256([]byte(strings.Join(lines, "\n")))
	rest := fmt.Sprintf("and %d more, of which %d delete or rewrite (%x)", len(lines)-maxLines, max(0, destructive-maxLines), digest[:16])
	return append(lines[:maxLines], rest)
}
