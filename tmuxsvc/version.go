package tmuxsvc

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/spawn"
)

// Version is a tmux release, such as 3.3a.
type Version struct {
	text         string
	major, minor int
}

func (v Version) String() string { return v.text }

func (v Version) atLeast(major, minor int) bool {
	return cmp.Or(cmp.Compare(v.major, major), cmp.Compare(v.minor, minor)) >= 0
}

// escapedDollar is what tmux 3.4 prints for the start of a "$name".
var escapedDollar = regexp.MustCompile(`\\(\$[A-Za-z_{])`)

// unescapeDollars removes, in place, the backslash that tmux 3.4 prints before a "$".
func (v Version) unescapeDollars(cmds []command, texts []string) {
	if v.major != 3 || v.minor != 4 {
		return
	}
	for i, text := range texts {
		if cmds[i][0] != "capture-pane" && strings.Contains(text, `\$`) {
			texts[i] = escapedDollar.ReplaceAllString(text, "$1")
		}
	}
}

// parseVersion reads "3.3a" or "next-3.7", and refuses releases before 3.0.
// Builds with no release number ("master", "openbsd-7.5") count as recent.
func parseVersion(text string) (Version, error) {
	v := Version{text: strings.TrimPrefix(strings.TrimSpace(text), "tmux ")}
	if _, err := fmt.Sscanf(strings.TrimPrefix(v.text, "next-"), "%d.%d", &v.major, &v.minor); err != nil {
		v.major, v.minor = 3, 5
	}
	if !v.atLeast(3, 0) {
		return v, fmt.Errorf("tmux %s is too old: install tmux 3.0 or newer", v)
	}
	return v, nil
}

// CheckProgram runs program -V, and fails unless it is a tmux that we can drive.
func CheckProgram(ctx context.Context, starter spawn.Starter, program string) (Version, error) {
	var out strings.Builder
	if err := spawn.Run(ctx, starter, []string{program, "-V"}, nil, &out); err != nil {
		return Version{}, fmt.Errorf("cannot run tmux (%w): install tmux 3.0 or newer", err)
	}
	if !strings.HasPrefix(out.String(), "tmux ") {
		return Version{}, fmt.Errorf("%s is not tmux: install tmux 3.0 or newer", program)
	}
	return parseVersion(out.String())
}
