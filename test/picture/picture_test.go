// Package picture_test reads a screen as an image through the built binary.
package picture_test

import (
	"bytes"
	"image"
	"image/color"
	"image/png"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
)

func TestReadGivesAPicture(t *testing.T) {
	t.Parallel()
	const columns, rows = 40, 10
	s := e2e.NewEnv(t).Start()
	s.OK("create", e2e.Args{"kind": "session", "name": "small", "width": columns, "height": rows})
	s.OK("run", e2e.Args{"target": "small", "command": `printf '\033[H\033[2J\033[48;2;10;20;30m%-40s\033[m\n' selected`})
	result := s.OK("read", e2e.Args{"target": "small", "format": "image"})
	e2e.Contains(t, result.Text, "selected")
	block, ok := result.Content[len(result.Content)-1].(*mcp.ImageContent)
	if !ok || block.MIMEType != "image/png" {
		t.Fatalf("the content is %+v", result.Content)
	}
	picture, err := png.Decode(bytes.NewReader(block.Data))
	if err != nil {
		t.Fatal(err)
	}
	size := picture.Bounds().Max
	if size != image.Pt(columns*9, rows*18) {
		t.Errorf("the picture is %v", size)
	}
	if end := picture.At(size.X-1, 0); end != (color.RGBA{10, 20, 30, 0xff}) {
		t.Errorf("the end of the highlighted row is %v", end)
	}
	s.OK("arrange", e2e.Args{"target": "small", "action": "resize", "width": 1000})
	s.Fails("read", e2e.Args{"target": "small", "format": "image"}, "read it as text")
}
