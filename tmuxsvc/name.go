package tmuxsvc

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxName is well within the size limit of a tmux command.
const maxName = 1024

// nameEscape matches what tmux stores in a name for a backslash, a dollar and a
// byte of a character that it does not know. Whether it escapes at all depends
// on the release and on the kind of name, so a name that looks escaped is refused.
var nameEscape = regexp.MustCompile(`\\([\\$]|[23][0-7][0-7])`)

func unescapeName(stored string) string {
	if !strings.Contains(stored, `\`) {
		return stored
	}
	name := nameEscape.ReplaceAllStringFunc(stored, func(escape string) string {
		if c, err := strconv.ParseUint(escape[1:], 8, 8); err == nil {
			return string([]byte{byte(c)})
		}
		return escape[1:]
	})
	if !utf8.ValidString(name) {
		return stored
	}
	return name
}

// checkName refuses a name or title that tmux would not give back as it is.
func checkName(what, name string) error {
	switch {
	case len(name) > maxName:
		return fmt.Errorf("a %s can be at most %d bytes long", what, maxName)
	case !utf8.ValidString(name):
		return fmt.Errorf("%s %q is not valid UTF-8", what, name)
	case strings.ContainsFunc(name, unicode.IsControl):
		return fmt.Errorf("%s %q holds a tab, a newline or another control character, which tmux would rewrite", what, name)
	case nameEscape.MatchString(name):
		return fmt.Errorf("%s %q holds %s, which tmux would rewrite; leave out the backslash", what, name, nameEscape.FindString(name))
	}
	return nil
}

func checkSessionName(name string) error {
	_, notPane := ParsePaneID(name)
	_, notWindow := ParseWindowID(name)
	_, notSession := ParseSessionID(name)
	switch {
	case name == "":
		return errors.New("a session name cannot be empty")
	case strings.ContainsAny(name, ".:"):
		return fmt.Errorf("session name %q holds '.' or ':', which tmux would rewrite; use '-' or '_'", name)
	case notPane == nil || notWindow == nil || notSession == nil:
		return fmt.Errorf("session name %q would be taken for an id; choose another", name)
	}
	return checkName("session name", name)
}
