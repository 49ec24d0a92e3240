package guard

import (
	"regexp"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/gitrepo"
)

// No spelling makes a setting that is known to run a program count as harmless.
func FuzzHarmlessSetting(f *testing.F) {
	f.Add("[user] name = a\n[CORE] FsMonitor = x\n[color \"core\"]pager=x\n[core.x]bare")
	f.Add("[remote \"o\"]\nurl = ext::x\npushurl = ssh://[::1]/a\n[submodule.a]update = \"!x\"\n[branch \"b\"]remote=-x")
	runsProgram := regexp.MustCompile(`(?s)^(core\.(fsmonitor|pager|editor|sshcommand|hookspath|gitproxy|askpass)|(alias|include|includeif|filter|credential|pager|gpg)\.[^=]*` +
		`|remote\.[^=]*\.(uploadpack|receivepack|vcs|proxy))=|^(remote|submodule)\.[^=]*\.(url|pushurl)=([a-z0-9]+::|-)|^submodule\.[^=]*\.update=!`)
	f.Fuzz(func(t *testing.T, text string) {
		settings, _ := gitrepo.ParseConfig([]byte(text))
		for _, s := range settings {
			key := strings.ReplaceAll(s.Key, "=", "_")
			if runsProgram.MatchString(key+"="+s.Value) && isHarmlessSetting(s) {
				t.Fatalf("%q counts as harmless", s)
			}
		}
	})
}
