package store

// Changes is what a command did to a sandbox's workspace.
type Changes struct {
	Created  int `json:"created"`
	Modified int `json:"modified"`
	Deleted  int `json:"deleted"`
	// Files is a few short lines.
	Files []string `json:"files,omitempty"`
	// Irreversible says that not all of it can be undone.
	Irreversible bool `json:"irreversible,omitempty"`
}
