package native

import (
	"context"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
)

// withReport adds the HTML report, for a CI job that has the service's socket and not its files.
// It is in no list of resources, since it is far too long for a model.
func (n native) withReport(all mcpserver.Resources) mcpserver.Resources {
	all.Templates = append(all.Templates, mcpserver.Resource{
		URI: "tmux://report", Name: "Report", Description: "A web page of all that ran, to save for a person. Too long for a model.", MIME: "text/html",
		Needs: []policy.Tool{
			{Name: "read", Groups: policy.Results, ReadOnly: true, Profile: policy.ProfileRead},
			{Name: "show", Groups: policy.Inspect, ReadOnly: true, Profile: policy.ProfileRead},
		},
		Read: func(ctx context.Context, _ mcpserver.Variables) (string, error) {
			var page strings.Builder
			err := n.core.Sandboxes.Report(ctx, &page)
			return page.String(), err
		},
	})
	return all
}
