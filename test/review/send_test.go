//go:build linux

package review_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/cmdlog"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

func TestWhatIsTypedAtAPromptIsLogged(t *testing.T) {
	t.Parallel()
	for _, shell := range testenv.QuickOrFull([]string{"bash"}, []string{"bash", "zsh", "fish", "dash"}) {
		t.Run(shell, func(t *testing.T) {
			t.Parallel()
			a := start(t, e2e.NewEnv(t, "SHELL="+testenv.Need(t, shell)))
			a.run("touch gone.txt", 0)
			wrapped := "echo " + strings.Repeat("abcdefghi ", 50) + "end"
			a.OK("send", args{"text": "rm gone.txt"})
			a.OK("send", args{"keys": []string{"Enter"}})
			a.OK("send", args{"text": wrapped + "\n"})
			a.OK("send", args{"text": "clear", "enter": true})
			testenv.Eventually(t, "four entries", func() bool { return len(a.logged(cmdlog.Send)) == 4 })
			e2e.Equal(t, "the input", a.texts(cmdlog.Send), []string{"rm gone.txt", "<Enter>", wrapped + "<Enter>", "clear<Enter>"})
		})
	}
}

func TestWhatIsTypedWithEchoOffIsNeverLogged(t *testing.T) {
	t.Parallel()
	const secret = "hunter2"
	asText := args{"text": secret, "enter": true}
	// Each prints the secret afterwards, if it can be told from an echo.
	for name, c := range map[string]struct {
		prompt string
		input  args
	}{
		"a line":     {`read -s -p 'Pass''word: ' p; echo "$p"`, asText},
		"key by key": {`read -s -n 99 -p 'Pass''word: ' p; echo "$p"`, args{"keys": append(strings.Split(secret, ""), "Enter")}},
		"as through ssh": {`python3 -c "import os, select, tty
tty.setraw(0); os.write(1, b'Pass' b'word: ')
while select.select([0], [], []) and os.read(0, 1) != b'\r': os.write(1, b'*')"`, asText},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := start(t, e2e.NewEnv(t))
			asking := e2e.Call[command](a, "run", args{"command": c.prompt, "timeout": 0})
			a.OK("wait", args{"pattern": "Password:"})
			a.OK("send", c.input)
			a.OK("wait", args{"command_id": asking.ID})
			testenv.Eventually(t, "the entry", func() bool { return slices.Equal(a.texts(cmdlog.Send), []string{"<not echoed><Enter>"}) })
			lacks(t, a.env.Read(a.env.State+"/events.log")+a.env.Read(a.env.State+"/commands.log"), secret)
		})
	}
}
