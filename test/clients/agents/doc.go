// Package agents starts real coding agents from the entries that `tmux-mcp config`
// prints, against a mock model. `.ci/full agents` installs them and runs its tests.
package agents
