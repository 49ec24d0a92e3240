package native

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

type bufferIn struct {
	Action string `json:"action" required:"true" enum:"set,append,rename,delete,paste,load,save"`
	Name   string `json:"name" alias:"buffer"`
	Text   string `json:"text"`
	To     string `json:"to" alias:"new_name" desc:"The new name"`
	Path   string `json:"path"`
	targetIn
}

type bufferOut struct {
	Name string `json:"name"`
	Size *int64 `json:"size,omitempty"`
}

func (n native) bufferTool() mcpserver.Tool {
	return mcpserver.Tool{
		Name:        "buffer",
		Description: "Change a paste buffer, paste it into a pane, or load or save it as a file.",
		Policy:      policy.Tool{Groups: policy.BufferWrite | policy.Interactive},
		Hints:       mcpserver.Destructive | mcpserver.OpenWorld, // paste types into a pane
		Handler:     mcpserver.Typed(n.buffer),
	}
}

func (n native) buffer(ctx context.Context, in bufferIn) (_ bufferOut, err error) {
	sized := func(size int64, err error) (bufferOut, error) { return bufferOut{in.Name, &size}, err }
	needsPath := in.Action == "load" || in.Action == "save"
	switch {
	case needsPath && in.Path == "":
		return bufferOut{}, fmt.Errorf("%s needs path", in.Action)
	case in.Action == "paste" && in.Text != "" && in.Name != "":
		return bufferOut{}, errors.New("paste takes a buffer's name or text, but not both")
	case in.Action == "paste" && in.Text != "":
		return bufferOut{}, n.paste(ctx, in.ref(), tmuxsvc.Pasted, in.Text)
	case in.Name == "":
		in.Name, err = n.unnamedBuffer(ctx, in)
		if err != nil {
			return bufferOut{}, err
		}
	}
	switch in.Action {
	case "set":
		return sized(n.core.Buffers.Set(ctx, in.Server, in.Name, in.Text))
	case "append":
		return sized(n.core.Buffers.Append(ctx, in.Server, in.Name, in.Text))
	case "load":
		return sized(n.core.Buffers.Load(ctx, in.Server, in.Name, in.Path))
	case "save":
		return sized(n.core.Buffers.Save(ctx, in.Server, in.Name, in.Path))
	case "delete":
		return bufferOut{Name: in.Name}, n.core.Buffers.Delete(ctx, in.Server, in.Name)
	case "rename":
		to := cmp.Or(in.To, in.Text)
		if to == "" {
			return bufferOut{}, errors.New("rename needs to, the new name")
		}
		return bufferOut{Name: to}, n.core.Buffers.Rename(ctx, in.Server, in.Name, to)
	}
	return bufferOut{Name: in.Name}, n.paste(ctx, in.ref(), tmuxsvc.PastedBuffer, in.Name)
}

func (n native) paste(ctx context.Context, ref core.Ref, kind tmuxsvc.StrokeKind, text string) error {
	_, err := n.core.Panes.Send(ctx, ref, core.Input{Strokes: []tmuxsvc.Stroke{{Kind: kind, Text: text, Bracket: true}}})
	return err
}

// unnamedBuffer chooses as tmux would: a new buffer to fill, and otherwise the
// newest. That may be a person's, so rename and delete need a name.
func (n native) unnamedBuffer(ctx context.Context, in bufferIn) (string, error) {
	fresh := "buffer-" + strings.ToLower(rand.Text()[:6])
	switch in.Action {
	case "set", "load":
		return fresh, nil
	case "rename", "delete":
		return "", fmt.Errorf("%s needs name; list with kind buffers shows those that there are", in.Action)
	}
	all, err := core.OrNone(n.core.Buffers.List(ctx, in.Server))
	switch {
	case len(all) > 0:
		return all[0].Name, nil
	case err == nil && in.Action != "append":
		err = fmt.Errorf("there is no buffer to %s; set or load one first", in.Action)
	}
	return fresh, err
}
