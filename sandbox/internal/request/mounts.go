package request

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

// ParseMount reads PATH, PATH:ro or PATH:rw. The path must be absolute.
func ParseMount(text string) (m spec.Mount, err error) {
	m = spec.SplitMount(text)
	if !filepath.IsAbs(m.Path) {
		return m, fmt.Errorf("%.200q is not an absolute path", m.Path)
	}
	return m, nil
}

// Mounts returns the paths that the user has allowed a normalized spec, for its Granted. It leaves
// out one that is gone, that now leads elsewhere, or that the spec's settings rule out or already give.
func (s Store) Mounts(to spec.Spec) []spec.Mount {
	to.Granted = nil
	// Sorted, so that PATH comes before PATH:ro.
	for _, text := range paths.Sorted(s.Granted(Path)) {
		m, err := ParseMount(text)
		isGiven := func(root spec.Mount) bool { return root.Path == m.Path && (m.ReadOnly || !root.ReadOnly) }
		if err != nil || slices.ContainsFunc(to.Roots(), isGiven) {
			continue
		}
		if with, err := to.Grant(m); err == nil {
			to = with
		}
	}
	return to.Granted
}

// CarryOver returns a function that gives the sandbox's next start the answers that it has now.
func (s Store) CarryOver() (restore func() error) {
	answers, _ := s.untilStop.read() // the user is asked again
	return func() error {
		if len(answers) == 0 {
			return nil
		}
		return s.untilStop.create(func([]Answer) ([]Answer, error) { return answers, nil })
	}
}
