package plan

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/gitrepo"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/guard"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

// planFor makes a plan for a machine that consists of the given files, which are
// all executable. A text that starts with "->" is a link's target.
func planFor(t *testing.T, path string, files map[string]string) (p *Plan, root string) {
	t.Helper()
	root = paths.Real(t.TempDir())
	files["work/file"] = ""
	for name, text := range files {
		name = filepath.Join(root, name)
		err := os.MkdirAll(filepath.Dir(name), 0o755)
		if target, isLink := strings.CutPrefix(text, "->"); isLink && err == nil {
			err = os.Symlink(target, name)
		} else if err == nil {
			err = os.WriteFile(name, []byte(strings.ReplaceAll(text, "~", root+"/home")), 0o755)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	state := root + "/state"
	p, err := New(t.Context(), Input{
		Spec: spec.Spec{
			Name: "box", StateDir: state, Workspace: root + "/work", Mode: spec.ReadWrite,
			Environ: []string{"HOME=" + root + "/home", "PATH=" + strings.ReplaceAll(path, "~", root+"/home")},
		},
		Dirs: Dirs{
			Home: state + "/home", Shared: state + "/shared", Tmp: state + "/tmp", Sockets: state + "/sockets", Support: state + "/support",
			Caches: state + "/caches", History: gitrepo.History(state + "/history"),
		},
		Can:    Abilities{Mount: true, Hide: true},
		System: System{Dirs: []string{root + "/etc"}, Secrets: []string{root + "/etc/shadow", root + "/etc/ssh/*_key"}, Etc: root + "/etc"},
	})
	if err != nil {
		t.Fatal(err)
	}
	return p, root
}

func TestWhatIsVisible(t *testing.T) {
	for name, c := range map[string]struct {
		path          string
		shown, hidden map[string]string
	}{
		"the system's secrets": {
			"",
			map[string]string{"etc/hosts": "", "etc/ssh/host_key.pub": "", "etc/gitconfig": "[core]\n"},
			map[string]string{"etc/shadow": "", "etc/ssh/host_key": "", "etc/npmrc": "_authToken=x"},
		},
		"variables in settings above the workspace": {
			"",
			map[string]string{".tool-versions": "", "home/mise.toml": "[tools]\nenvsubst = '1'\n"},
			map[string]string{"mise.toml": "[env]\nDB = 'x'", ".mise.toml": "env.DB = 'x'", ".cargo/config.toml": "[ env.DB ]\nvalue = 'x'"},
		},
		"a link into an installation": {
			"~/bin",
			map[string]string{"home/bin/t": "->../opt/t/bin/t", "home/opt/t/bin/t": "", "home/opt/t/lib/code": ""},
			map[string]string{"home/opt/t/notes": "", "home/opt/other/lib/code": ""},
		},
		"a link into the home itself": {
			"~/bin", map[string]string{"home/bin/t": "->../t", "home/t": ""}, map[string]string{"home/letter": "", "home/share/letter": ""},
		},
		"a link among the keys": {"~/bin", map[string]string{"home/bin/t": "->../.ssh/t"}, map[string]string{"home/.ssh/t": ""}},
		"what a script names": {
			"~/bin",
			map[string]string{"home/bin/t": "#!~/sh/bin/sh\n. ~/code/lib.sh ~/.profile ~/letter.txt/x", "home/sh/bin/sh": "", "home/code/lib.sh": ""},
			map[string]string{"home/.profile": "", "home/code/other.sh": ""},
		},
		"a script with a token": {"~/bin", map[string]string{"home/bin/t": ""}, map[string]string{"home/bin/u": "TOKEN=abcdef123456"}},
		"a version manager": {
			"~/.xenv/shims",
			map[string]string{"home/.xenv/shims/x": "", "home/.xenv/versions/1/bin/x": "", "home/.xenv/version": ""},
			map[string]string{"home/.xenv/cache/download": ""},
		},
		"a token inside an installation": {
			"~/.nvm/versions/node/v1/bin",
			map[string]string{"home/.nvm/versions/node/v1/bin/node": "", "home/.nvm/versions/node/v2/bin/node": ""},
			map[string]string{"home/.nvm/versions/node/v1/etc/npmrc": "_authToken=x"},
		},
		"a manager from the table": {
			"~/.cargo/bin",
			map[string]string{"home/.cargo/bin/rustup": "", "home/.rustup/toolchains/a": ""},
			map[string]string{"home/.cargo/credentials.toml": ""},
		},
		"a link that the sandbox planted": {
			"~/bin", map[string]string{"home/bin/t": "->../../work/t", "work/t": "->../home/private/t"}, map[string]string{"home/private/t": ""},
		},
	} {
		t.Run(name, func(t *testing.T) {
			all := maps.Clone(c.shown)
			maps.Copy(all, c.hidden)
			p, root := planFor(t, c.path, all)
			for file := range all {
				_, hidden := c.hidden[file]
				if p.View.Shows(root+"/"+file) == hidden {
					t.Errorf("%s: shown is %t", file, hidden)
				}
				if p.View.Writes(root+"/"+file) != strings.HasPrefix(file, "work/") {
					t.Errorf("%s: only the workspace should be writable", file)
				}
			}
		})
	}
}

func TestSSHIncludesAreTheUsersOwnCopies(t *testing.T) {
	p, root := planFor(t, "", map[string]string{"etc/ssh/ssh_config": "  INCLUDE=\"config.d/*.conf\"\r\n", "etc/ssh/config.d/systemd.conf": "Host *\n"})
	source := p.View.SourceOf(root + "/etc/ssh/config.d/systemd.conf")
	if text, _ := os.ReadFile(source); !paths.Within(source, p.Dirs.Support) || string(text) != "Host *\n" {
		t.Errorf("the included file is %s, with %q", source, text)
	}
}

func TestTablesAreDocumented(t *testing.T) {
	var managers []string
	for _, m := range Managers {
		managers = append(managers, "~/"+m.Dir)
	}
	for page, names := range map[string][]string{"guarded.md": guard.Table, "inside.md": append(managers, gitrepo.Dependencies...)} {
		text, err := os.ReadFile("../../../docs/" + page)
		for _, name := range names {
			if !strings.Contains(string(text), "`"+name+"`") {
				t.Errorf("docs/%s lacks %s (%v)", page, name, err)
			}
		}
	}
}
