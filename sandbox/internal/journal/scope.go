package journal

// Scope says which changes a sandbox records.
type Scope struct {
	Sandbox string `json:"sandbox"`
	// Workspace is empty if it is read-only.
	Workspace string `json:"workspace"`
	// GitDirs are the workspace's git directories that lie outside it.
	GitDirs []string `json:"git_dirs,omitempty"`
}

// Roots returns the directories in which changes are recorded.
func (s Scope) Roots() []string {
	if s.Workspace == "" {
		return nil
	}
	return append([]string{s.Workspace}, s.GitDirs...)
}
