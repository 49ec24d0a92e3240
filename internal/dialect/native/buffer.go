package native

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/internal/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

type bufferIn struct {
	Action string `json:"action" required:"true" enum:"set,append,rename,delete,paste,load,save"`
	Name   string `json:"name"`
	Text   string `json:"text"`
	To     string `json:"to" desc:"The new name"`
	Path   string `json:"path" desc:"A file in the workspace or a mount"`
	targetIn
}

type bufferOut struct {
	Name string `json:"name"`
	Size *int64 `json:"size,omitempty"`
}

func (n native) bufferTool() mcpserver.Tool {
	return mcpserver.Tool{
		Name:        "buffer",
		Description: "Change a paste buffer, paste it into a pane, or load or save it as a file. read and search look into one.",
		Policy:      policy.Tool{Groups: policy.BufferWrite | policy.Interactive},
		Hints:       mcpserver.Destructive,
		Handler:     mcpserver.Typed(n.buffer),
	}
}

func (n native) buffer(ctx context.Context, in bufferIn) (bufferOut, error) {
	sized := func(size int64, err error) (bufferOut, error) { return bufferOut{in.Name, &size}, err }
	switch {
	case in.Name == "":
		return bufferOut{}, fmt.Errorf("%s needs name; list with kind buffers shows those that there are", in.Action)
	case in.Path == "" && (in.Action == "load" || in.Action == "save"):
		return bufferOut{}, fmt.Errorf("%s needs path", in.Action)
	}
	switch in.Action {
	case "set":
		return sized(n.core.SetBuffer(ctx, in.Server, in.Name, in.Text))
	case "append":
		return sized(n.core.AppendBuffer(ctx, in.Server, in.Name, in.Text))
	case "load":
		return sized(n.core.LoadBuffer(ctx, in.Server, in.Name, in.Path))
	case "save":
		return sized(n.core.SaveBuffer(ctx, in.Server, in.Name, in.Path))
	case "delete":
		return bufferOut{Name: in.Name}, n.core.DeleteBuffer(ctx, in.Server, in.Name)
	case "rename":
		to := cmp.Or(in.To, in.Text)
		if to == "" {
			return bufferOut{}, errors.New("rename needs to, the new name")
		}
		return bufferOut{Name: to}, n.core.RenameBuffer(ctx, in.Server, in.Name, to)
	}
	_, err := n.core.Send(ctx, in.ref(), core.Input{Strokes: []tmuxsvc.Stroke{{Kind: tmuxsvc.PastedBuffer, Text: in.Name, Bracket: true}}})
	return bufferOut{Name: in.Name}, err
}
