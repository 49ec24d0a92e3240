package packages

import (
	"errors"
	"fmt"
	"strings"
)

// sudoCall is a command line of sudo.
type sudoCall struct {
	// user is empty for root.
	user string
	env  []string
	// shell runs argv through a shell, or starts one if argv is empty.
	shell bool
	// argv is empty, with no shell, for a call that only checks or resets the password.
	argv []string
}

// sudoFlags maps the long flags that take no value to their letters.
var sudoFlags = map[string]string{
	"--preserve-env": "E", "--set-home": "H", "--non-interactive": "n", "--stdin": "S", "--askpass": "A",
	"--reset-timestamp": "k", "--remove-timestamp": "K", "--validate": "v", "--login": "i", "--shell": "s",
}

// parseSudo also takes in a leading `env NAME=VALUE`.
func parseSudo(args []string) (c sudoCall, err error) {
	if len(args) == 0 {
		return c, errors.New("usage: sudo [-EHn] [-u USER] [NAME=VALUE...] COMMAND")
	}
	for len(args) > 0 && strings.HasPrefix(args[0], "-") {
		option := args[0]
		if args = args[1:]; option == "--" {
			break
		}
		if args, err = c.applyOption(option, args); err != nil {
			return c, err
		}
	}
	for ; len(args) > 0; args = args[1:] {
		startsEnv := args[0] == "env" && len(args) > 2 && isAssignment(args[1])
		if isAssignment(args[0]) {
			c.env = append(c.env, args[0])
		} else if !startsEnv {
			break
		}
	}
	if c.user == "root" || c.user == "#0" {
		c.user = ""
	}
	c.argv = args
	return c, nil
}

// applyOption returns the arguments that are left once the option has taken its value.
func (c *sudoCall) applyOption(option string, rest []string) ([]string, error) {
	letters := option[1:]
	if name, value, _ := strings.Cut(option, "="); name == "--user" {
		letters = "u" + value
	} else if letter, known := sudoFlags[name]; known {
		letters = letter
	}
	letters, user, namesUser := strings.Cut(letters, "u")
	if strings.Trim(letters, "EHnSAkKvis") != "" {
		return nil, fmt.Errorf("the option %.100q is not available", option)
	}
	c.shell = c.shell || strings.ContainsAny(letters, "is")
	switch {
	case !namesUser:
	case user != "":
		c.user = user
	case len(rest) == 0:
		return nil, errors.New("-u needs a user")
	default:
		c.user, rest = rest[0], rest[1:]
	}
	return rest, nil
}

func isAssignment(word string) bool {
	name, _, ok := strings.Cut(word, "=")
	return ok && name != "" && !strings.ContainsAny(name, "/- ")
}

// isCosmetic reports whether an assignment only changes how a manager asks and
// prints. The root installer ignores those, and refuses the others.
func isCosmetic(assignment string) bool {
	for _, prefix := range []string{"DEBIAN_FRONTEND=", "DEBIAN_PRIORITY=", "DEBCONF_NO", "NEEDRESTART_", "APT_LISTCHANGES_FRONTEND=", "TZ=", "TERM=", "LANG=", "LC_"} {
		if strings.HasPrefix(assignment, prefix) {
			return true
		}
	}
	return false
}
