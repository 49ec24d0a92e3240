package tracking

// IsShell reports whether a program, by the name that tmux gives it, is a shell that can be tracked.
func IsShell(program string) bool {
	_, known := shellFamilies[programName([]string{program})]
	return known
}
