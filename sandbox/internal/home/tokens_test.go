package home

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

// emptyView shows nothing of the machine.
type emptyView struct{}

func (emptyView) Shows(string) bool           { return false }
func (emptyView) Writes(string) bool          { return false }
func (emptyView) Reaches(paths.Resolved) bool { return false }
func (emptyView) Shown() []string             { return nil }

// syncWith syncs a home with one file, and returns what the keeper and the sandbox get.
func syncWith(t *testing.T, name, text string, variables ...string) (in Input, keeper, inside string) {
	t.Helper()
	userHome := t.TempDir()
	path := filepath.Join(userHome, name)
	if os.MkdirAll(filepath.Dir(path), 0o700) != nil || os.WriteFile(path, []byte(text), 0o600) != nil {
		t.Fatal("cannot write ", path)
	}
	in = Input{
		Spec: spec.Spec{Workspace: t.TempDir(), Environ: append(variables, "HOME="+userHome)},
		View: emptyView{}, Dir: t.TempDir(), Manifest: filepath.Join(t.TempDir(), "home.json"), Etc: t.TempDir(),
		HandOver: func(h Handover) (Receipt, error) {
			for _, c := range h.Credentials {
				keeper += fmt.Sprintf("%s%s=%s;", c.Server, c.Registries, c.Value)
			}
			return Receipt{}, nil
		},
	}
	result, err := Sync(in)
	if err != nil {
		t.Fatal(err)
	}
	inside = fmt.Sprint(result)
	_ = filepath.WalkDir(in.Dir, func(path string, _ fs.DirEntry, _ error) error {
		data, _ := os.ReadFile(path)
		inside += string(data)
		return nil
	})
	return in, keeper, inside
}

func TestWhichTokensGetStandIns(t *testing.T) {
	const pip, goProxy = ".config/pip/pip.conf", "GOPROXY=https://r.test:8443/go,https://r.test:8443/more|direct"
	for _, c := range []struct{ file, text, variable, want string }{
		{".npmrc", "//R.test/a/:_authToken = \"planted\" ; old\r\n", "", "r.test:443[/a/]=planted;"},
		{".npmrc", "//r.test:8443/a:_authToken=${T}", "T=planted", "r.test:8443[/a/]=planted;"},
		{".npmrc", "//r.test/:_authToken=${UNSET}", "", ""},
		{".npmrc", "_authToken=planted", "", ""},
		{".npmrc", "registry=http://r.test/\n//r.test/:_authToken=planted", "", ""},
		{".npmrc", "https-proxy=http://me:planted@p.test:3128\n//r.test/:_authToken=planted", "", ""},
		{".npmrc", "strict-ssl=false\n//r.test/:_authToken=planted", "", ""},
		{".npmrc", "//r.test/?token=planted:_authToken=another", "", ""},
		{pip, "[global]\nextra-index-url =\n  https://me:planted%40@r.test/simple\n  http://me:planted@plain.test/", "", "r.test:443[/simple/]=me:planted@;"},
		{pip, "[global]\nextra-index-url = https://planted@r.test/s https://me:planted,planted@comma.test/", "", "r.test:443[/s/]=planted:;"},
		{pip, "[global]\nindex-url = https://me:planted@r.test/s\ntrusted-host = r.test", "", ""},
		{".config/uv/uv.toml", "publish-url = 'https://me:planted@up.test/'\n[[index]]\nurl = 'https://me:planted@r.test/s'", "", "r.test:443[/s/]=me:planted;"},
		{".netrc", "machine r.test login me password planted\ndefault login me password planted", goProxy, "r.test:8443[/go/ /more/]=me:planted;"},
		{".netrc", "machine api.test login me password planted", goProxy, ""},
		{".cargo/credentials.toml", "[registries.a]\ntoken = 'planted'", "CARGO_REGISTRIES_A_INDEX=sparse+https://r.test/i/", "r.test:443[/i/]=planted;"},
		{".cargo/credentials.toml", "[registries.a]\ntoken = 'planted'", "CARGO_REGISTRIES_A_INDEX=https://r.test/index.git", ""},
	} {
		in, keeper, inside := syncWith(t, c.file, c.text, c.variable)
		if keeper != c.want || strings.Contains(inside, "planted") {
			t.Errorf("for %q the keeper has %q, want %q, and the sandbox has:\n%s", c.text, keeper, c.want, inside)
		}
		if c.want != "" && !MayHaveTokens(in.Spec, in.Etc) {
			t.Errorf("MayHaveTokens misses %q", c.text)
		}
	}
}

func TestWithNoTokensNothingIsAdded(t *testing.T) {
	in, _, inside := syncWith(t, ".npmrc", "registry=https://r.test/\nfund=false")
	if strings.Contains(inside, "SSL_CERT_FILE") || MayHaveTokens(in.Spec, in.Etc) {
		t.Errorf("the sandbox has:\n%s", inside)
	}
}
