package native_test

import (
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
)

func TestALineIsNeverCutShort(t *testing.T) {
	a := start(t)
	long, longest := strings.Repeat("x", 10_000), strings.Repeat("y", 4095)
	a.Fails("send", args{"text": "cat >got\n" + long, "enter": true}, "nothing was typed", "a call of its own")
	a.OK("send", args{"text": "echo " + long + " >edited", "enter": true}) // a line editor takes any length

	cat := e2e.Call[command](a, "run", args{"command": "cat >got"})
	a.OK("buffer", args{"action": "set", "name": "long", "text": "short\n" + long})
	a.Fails("send", args{"text": long, "enter": true}, "nothing was typed", "10000 bytes", "4095")
	a.Fails("send", args{"text": long, "paste": true}, "nothing was typed")
	a.Fails("buffer", args{"action": "paste", "name": "long"}, "nothing was typed")
	a.OK("send", args{"text": longest[:1000]})
	a.OK("send", args{"text": longest[1000:]})
	a.Fails("send", args{"text": "z"}, "nothing was typed", "4096 bytes")
	a.OK("send", args{"keys": []string{"Enter", "z", "Enter", "C-d"}})
	a.wait(cat.ID, 0)
	e2e.Equal(t, "what cat got", a.env.Read("got"), longest+"\nz\n")
	e2e.Equal(t, "what the shell got", a.env.Read("edited"), long+"\n")
}
