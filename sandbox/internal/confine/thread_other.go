//go:build !linux

package confine

// HideMemory does nothing where there are no sandboxes.
func HideMemory() {}
