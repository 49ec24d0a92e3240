package keeper

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker/query"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/packages"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/packages/installer"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/plan"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/service"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

// PackageConfig chooses how a sandbox installs packages.
func PackageConfig(s spec.Spec) packages.Config {
	c := packages.Config{Wanted: s.Packages, Forbidden: s.NoInstall}
	switch {
	case s.Image.Root != "":
		c.Method, c.Manager = packages.Layer, packages.Detect(s.Image.Root)
	case s.InImage:
		c.Method, c.Manager, c.Problem = packages.Installer, packages.Detect("/"), installer.Problem(s)
		if c.Problem != "" {
			c.Method = packages.NoInstaller
		}
	}
	return c
}

// packageService passes a sandbox's requests to the container's installer, and
// judges that one's connections as it does the sandbox's own.
func packageService(p *plan.Plan, answer func(query.Query) query.Verdict) service.Handler {
	return service.Handler{Run: func(ctx context.Context, call *service.Call) error {
		job := installer.Job{Network: p.Spec.Network, ProxyEnv: p.ProxyEnv, Excluded: slices.Concat(p.Spec.WritableRoots(), p.Spec.Hidden)}
		if p.Packages.Method != packages.Installer || len(call.Args) != 1 || json.Unmarshal([]byte(call.Args[0]), &job.Request) != nil {
			return errors.New("this is not a request for the container's installer")
		}
		if err := p.Packages.Permit(job.Request); err != nil {
			return err
		}
		return installer.Run(ctx, job, call.Stdout, call.Stderr, func(q query.Query) query.Verdict {
			if q.Destination == nil {
				return query.Verdict{}
			}
			q.Destination.Pane = call.Pane
			return answer(query.Query{Destination: q.Destination})
		})
	}}
}
