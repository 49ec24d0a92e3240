// Package shell is the protocol between tracking and a shell: the hooks that are
// loaded into it, the input that hands it a command, the markers that the hooks
// print, and the state that those markers add up to. It does no I/O.
package shell

import "embed"

// Scripts holds the hooks, and launch.sh, which starts a shell with them.
//
//go:embed scripts/*
var Scripts embed.FS
