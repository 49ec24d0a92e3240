package plan

import (
	"encoding/json"
	"errors"
	"os"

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
