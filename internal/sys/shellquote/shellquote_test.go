package shellquote_test

import (
	"os/exec"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/shellquote"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

func TestEveryShellReadsTheWordsBack(t *testing.T) {
	word := rapid.StringOfN(rapid.RuneFrom([]rune("ab1 \t\n'\"\\$`!#%&()*+,-./:;<=>?@[]^{|}~é")), 0, 6, -1)
	for _, shell := range [][]string{{"dash"}, {"bash"}, {"zsh", "-f"}, {"fish", "--no-config"}} {
		t.Run(shell[0], func(t *testing.T) {
			t.Parallel()
			program, home := testenv.Need(t, shell[0]), t.TempDir()
			testenv.Property(t, func(t *rapid.T) {
				words := append(rapid.SliceOfN(word, 0, 20).Draw(t, "words"), "%self", "=sh", "")
				cmd := exec.Command(program, append(shell[1:len(shell):len(shell)], "-c", `printf '%s\0' `+shellquote.Line(words...))...)
				cmd.Env = []string{"LANG=C.UTF-8", "HOME=" + home}
				if out, err := cmd.Output(); err != nil || string(out) != strings.Join(words, "\x00")+"\x00" {
					t.Fatalf("got %q, %v", out, err)
				}
			})
		})
	}
}
