package core

import (
	"fmt"
	"slices"
	"strings"
)

// noHistory holds the variables that keep bash, zsh and fish from writing a history file.
var noHistory = []string{"HISTFILE=", "fish_history=", "fish_private_mode=1"}

// withoutHistory adds the history controls to a caller's variables. Its error
// never holds a value, which may be a secret.
func withoutHistory(env []string) ([]string, error) {
	var merged, controls []string
	for _, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		control := slices.IndexFunc(noHistory, func(ours string) bool { return strings.HasPrefix(ours, name+"=") })
		switch {
		case name == "HISTCONTROL":
			controls = strings.FieldsFunc(value, func(r rune) bool { return r == ':' })
		case control < 0:
			merged = append(merged, pair)
		case pair != noHistory[control]:
			required := "an empty string"
			if strings.HasSuffix(noHistory[control], "=1") {
				required = "'1'"
			}
			return nil, fmt.Errorf("environment variable %s conflicts with suppress_persistent_history=True; omit it or set it to %s", name, required)
		}
	}
	if !slices.Contains(controls, "ignorespace") && !slices.Contains(controls, "ignoreboth") {
		controls = append(controls, "ignorespace")
	}
	return slices.Concat(merged, noHistory, []string{"HISTCONTROL=" + strings.Join(controls, ":")}), nil
}
