package plan

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/packages"
)

// managerDirs hold the lists that `apt-cache search` and `apk search` read.
var managerDirs = []string{"/var/lib/apt", "/var/cache/apt", "/var/cache/apk"}

// addPackageStubs puts our apt, apk and sudo first on PATH.
func (w *stubWriter) addPackageStubs() (err error) {
	config, _ := json.Marshal(w.Packages) // it has only strings
	for _, program := range w.Packages.Stubs() {
		err = errors.Join(err, w.addStub(program, packages.Service, string(config), w.Dirs.Home, program))
	}
	if w.Packages.Method != packages.Installer {
		return err
	}
	for _, dir := range managerDirs {
		if info, err := os.Lstat(dir); err == nil && info.IsDir() {
			w.View.Add(dir, Entry{Access: Read})
		}
	}
	return err
}

// mayShowSecret reports whether one of [System.Secrets] holds nothing, and is better shown. To hide
// a file, Landlock needs a rule for each one beside it, so whatever a package later put
// into /etc would be unreadable.
func (b *builder) mayShowSecret(path string) bool {
	return b.Packages.Method == packages.Installer && !b.Can.Mount && holdsNoSecret(path)
}

func holdsNoSecret(path string) bool {
	if entries, err := os.ReadDir(path); err == nil {
		return len(entries) == 0
	}
	text, err := os.ReadFile(path)
	if err != nil || len(text) == 0 || !strings.Contains(filepath.Base(path), "shadow") {
		return err == nil && len(text) == 0
	}
	return !slices.ContainsFunc(strings.Split(string(text), "\n"), func(line string) bool {
		_, rest, _ := strings.Cut(line, ":")
		hash, _, _ := strings.Cut(rest, ":")
		return strings.Trim(hash, "!*x") != ""
	})
}

// WithAccount returns the text of a passwd file with the sandbox's user in place of any with its name or uid.
func (p *Plan) WithAccount(passwd []byte) []byte {
	text, own := []byte(p.account), strings.Split(p.account, ":")
	for line := range strings.Lines(string(passwd)) {
		if fields := strings.Split(line, ":"); len(fields) > 2 && fields[0] != own[0] && fields[2] != own[2] {
			text = append(text, line...)
		}
	}
	return text
}

// HasPasswdInLayer reports whether /etc/passwd is a file in the image's layer, to
// which packages can add users. Otherwise it is mounted.
func (p *Plan) HasPasswdInLayer() bool {
	return p.Packages.Method == packages.Layer && p.Packages.Manager != ""
}
