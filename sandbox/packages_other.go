//go:build !linux

package sandbox

// InstallCommand returns "": sandboxes need Linux.
func InstallCommand(Spec) string { return "" }
