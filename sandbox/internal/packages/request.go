package packages

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Action is a change to the installed packages.
type Action string

// The actions. Each is also apt's word for it.
const (
	Install    Action = "install"
	Remove     Action = "remove"
	Purge      Action = "purge"
	Update     Action = "update"
	Autoremove Action = "autoremove"
	Clean      Action = "clean"
)

// actions maps each verb that changes the system to its action, which is empty if no [Request] can express it.
var actions = map[Manager]map[string]Action{
	Apt: {
		"install": Install, "remove": Remove, "purge": Purge, "update": Update, "autoremove": Autoremove, "clean": Clean, "autoclean": Clean,
		"reinstall": "", "upgrade": "", "dist-upgrade": "", "full-upgrade": "", "build-dep": "", "satisfy": "", "autopurge": "", "edit-sources": "",
	},
	Apk: {"add": Install, "del": Remove, "update": Update, "upgrade": "", "fix": "", "cache": ""},
}

// Supports reports whether the manager has a verb for an action.
func (m Manager) Supports(a Action) bool {
	return slices.Contains(slices.Collect(maps.Values(actions[m])), a)
}

// Request is all that a sandbox can ask of the root installer.
type Request struct {
	Action       Action   `json:"action"`
	Names        []string `json:"names,omitempty"`
	NoRecommends bool     `json:"no_recommends,omitempty"`
	// Refresh updates the lists of packages first.
	Refresh bool `json:"refresh,omitempty"`
	// Quiet counts the -q flags.
	Quiet int `json:"quiet,omitempty"`
}

const maxNames = 500

// apk also has names such as cmd:make and so:libz.so.1. apt would remove a name that ends in a hyphen.
var nameSyntax = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:(?:cmd|so|pc):)?[A-Za-z0-9](?:[A-Za-z0-9+._-]{0,126}[A-Za-z0-9+_])?$`)
})

// CheckName refuses anything that a manager could take for a file, an option, a version or a source.
func CheckName(name string) error {
	isFile := strings.Contains(name, ".apk") ||
		slices.ContainsFunc([]string{".deb", ".ddeb", ".udeb", ".dsc", ".changes"}, func(suffix string) bool { return strings.HasSuffix(name, suffix) })
	if isFile || !nameSyntax().MatchString(name) {
		return fmt.Errorf("%.100q is not a package's name", name)
	}
	return nil
}

// Check refuses a request that [Manager.Parse] would not have made.
func (r Request) Check() error {
	switch {
	case !slices.Contains([]Action{Install, Remove, Purge, Update, Autoremove, Clean}, r.Action):
		return fmt.Errorf("%.100q is not an action", r.Action)
	case len(r.Names) > maxNames:
		return fmt.Errorf("at most %d packages can be named", maxNames)
	case r.Action == Update || r.Action == Clean:
		if len(r.Names) > 0 {
			return fmt.Errorf("%s takes no names", r.Action)
		}
	case len(r.Names) == 0 && r.Action != Autoremove:
		return errors.New("no package is named")
	}
	for _, name := range r.Names {
		if err := CheckName(name); err != nil {
			return err
		}
	}
	return nil
}

// CheckRemoval refuses a removal that would take away one of the original packages. installed are those that are there now.
func (r Request) CheckRemoval(original, installed []string) error {
	for _, name := range r.Names {
		switch {
		case slices.Contains(original, name):
			return fmt.Errorf("%s is part of the image; only packages that were installed since can be removed", name)
		// To apt, NAME+ means to install NAME, and to remove whatever conflicts with it.
		case strings.HasSuffix(name, "+") && !slices.Contains(installed, name):
			return fmt.Errorf("%s is not installed", name)
		}
	}
	return nil
}

// optionsWithValue take the next word, which is then no verb.
var optionsWithValue = []string{
	"-o", "--option", "-c", "--config-file", "-t", "--target-release", "--virtual", "-X", "--repository", "-p", "--root",
	"--repositories-file", "--keys-dir", "--cache-dir", "--arch", "--wait", "--timeout",
}

func verbOf(args []string) string {
	for i := 0; i < len(args); i++ {
		switch {
		case slices.Contains(optionsWithValue, args[i]):
			i++
		case !strings.HasPrefix(args[i], "-"):
			return args[i]
		}
	}
	return ""
}

// Changes reports whether the manager would change the system if it were run with args.
func (m Manager) Changes(args []string) bool {
	_, changes := actions[m][verbOf(args)]
	onlyAsks := slices.ContainsFunc(args, func(arg string) bool {
		return slices.Contains([]string{"-s", "--simulate", "--dry-run", "-h", "--help"}, arg)
	})
	return changes && !onlyAsks
}

// ignoredOptions ask for what the installer does anyway, or for nothing that matters.
var ignoredOptions = []string{
	"--", "-y", "--yes", "--assume-yes", "--no-install-suggests", "--install-recommends", "-m", "--fix-missing", "--purge",
	"--auto-remove", "--autoremove", "--no-cache", "--no-progress", "--progress", "--no-interactive", "-v", "--verbose",
}

// Parse turns the manager's arguments into a request, and refuses whatever that cannot express.
func (m Manager) Parse(args []string) (r Request, _ error) {
	var words []string
	for _, arg := range splitShortOptions(args) {
		switch {
		case !strings.HasPrefix(arg, "-"):
			words = append(words, arg)
		case arg == "-q", arg == "--quiet", arg == "-q=1", arg == "--quiet=1":
			r.Quiet++
		case arg == "-q=2", arg == "--quiet=2":
			r.Quiet += 2
		case arg == "--no-install-recommends":
			r.NoRecommends = true
		case arg == "-U", arg == "--update", arg == "--update-cache":
			r.Refresh = true
		case !slices.Contains(ignoredOptions, arg):
			return r, fmt.Errorf("the option %.100q is not available", arg)
		}
	}
	if len(words) == 0 || actions[m][words[0]] == "" {
		return r, fmt.Errorf("%s %.100s is not available", m, verbOf(args))
	}
	r.Action, r.Names = actions[m][words[0]], words[1:]
	if r.Action == Remove && m == Apt && slices.Contains(args, "--purge") {
		r.Action = Purge
	}
	return r, r.Check()
}

// splitShortOptions turns -yqq into -y -q -q.
func splitShortOptions(args []string) (split []string) {
	for _, arg := range args {
		letters, isOption := strings.CutPrefix(arg, "-")
		if !isOption || letters == "" || strings.Trim(letters, "yqmUv") != "" {
			split = append(split, arg)
			continue
		}
		for _, letter := range letters {
			split = append(split, "-"+string(letter))
		}
	}
	return split
}

// arguments returns the manager's arguments for a request that has been checked.
func (m Manager) arguments(r Request) []string {
	quiet := slices.Repeat([]string{"-q"}, min(max(r.Quiet, 0), 2))
	if m == Apk {
		verb := map[Action]string{Install: "add", Update: "update", Remove: "del"}[r.Action]
		return slices.Concat([]string{verb, "--no-progress"}, quiet, []string{"--"}, r.Names)
	}
	// Without Pattern-Only, an unknown name with a dot or a plus would be a regular expression.
	args := append([]string{string(r.Action), "-y", "-o", "APT::Cmd::Pattern-Only=true"}, quiet...)
	if r.Action == Install {
		args = append(args, "--no-remove") // a conflict must not take away what the system needs
	}
	if r.NoRecommends {
		args = append(args, "--no-install-recommends")
	}
	return slices.Concat(args, []string{"--"}, r.Names)
}
