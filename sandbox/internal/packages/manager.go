// Package packages installs system packages for a sandbox, with apt or apk.
//
// Stubs named apt, apt-get, apk and sudo come first on the sandbox's PATH. Under an
// image's root they run the real program inside the sandbox, where root is only
// emulated. In our own container they pass package names to the keeper, which passes
// them to package installer. [Config] says which applies.
package packages

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
)

// Manager is a package manager, by its program's name. The zero value is none.
type Manager string

// The managers.
const (
	Apt Manager = "apt-get"
	Apk Manager = "apk"
)

// systemPath is where the managers are looked for, and the PATH of the root installer.
const systemPath = "/usr/sbin:/usr/bin:/sbin:/bin"

// Databases returns the files that list installed packages, relative to a root.
// Where /lib is a link, apk's is under /usr.
func Databases() []string {
	return []string{Apt.database(), Apk.database(), "usr/" + Apk.database()}
}

func (m Manager) database() string {
	if m == Apk {
		return "lib/apk/db/installed"
	}
	return "var/lib/dpkg/status"
}

// Detect returns the manager of the system under root.
func Detect(root string) Manager {
	for _, m := range []Manager{Apk, Apt} {
		if findProgram(root, string(m)) != "" && paths.Exists(inRoot(root, m.database())) {
			return m
		}
	}
	return ""
}

func inRoot(root, path string) string {
	if root == "/" {
		return filepath.Join(root, path)
	}
	joined, _ := securejoin.SecureJoin(root, path) // it is empty after an error
	return joined
}

// findProgram returns the path of a system program under root, or "".
func findProgram(root, name string) string {
	for _, dir := range filepath.SplitList(systemPath) {
		if path := filepath.Join(dir, name); paths.Exists(inRoot(root, path)) {
			return path
		}
	}
	return ""
}

// Programs returns the names by which the manager is run.
func (m Manager) Programs() []string {
	return map[Manager][]string{Apt: {"apt-get", "apt"}, Apk: {"apk"}}[m]
}

// InstallCommand is what to type before a package's name.
func (m Manager) InstallCommand() string {
	if m == Apk {
		return "apk add"
	}
	return "apt-get install -y"
}

// Installed returns the names of this system's packages, and the names that they provide.
func (m Manager) Installed() []string {
	const maxDatabase = 256 << 20
	text, _ := paths.ReadRegular(os.OpenFile, "/"+m.database(), maxDatabase)
	return m.parseDatabase(string(text))
}

// Missing returns those of names that are not installed on this system.
func (m Manager) Missing(names []string) []string { return without(names, m.Installed()) }

func (m Manager) parseDatabase(text string) (names []string) {
	for stanza := range strings.SplitSeq(text, "\n\n") {
		field := func(name string) string {
			_, rest, _ := strings.Cut("\n"+stanza, "\n"+name+":")
			value, _, _ := strings.Cut(rest, "\n")
			return value
		}
		var entries []string
		switch {
		case m == Apk:
			entries = strings.Fields(field("P") + " " + field("p"))
		case strings.HasSuffix(field("Status"), " installed"):
			entries = strings.Split(field("Package")+","+field("Provides"), ",")
		}
		for _, entry := range entries {
			// A version may follow: "name=1.0" or "name (= 1.0)".
			if words := strings.FieldsFunc(entry, func(r rune) bool { return r == ' ' || r == '=' }); len(words) > 0 {
				names = append(names, words[0])
			}
		}
	}
	return names
}

func without(names, unwanted []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(unwanted, name) })
}
