//go:build !linux

package appliance

// Enter does nothing here: the image is Linux.
func Enter(func(uid int) error) error { return nil }
