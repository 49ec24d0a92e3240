//go:build !linux

package cgroup

// Remove does nothing where there are no cgroups.
func (Paths) Remove() error { return nil }
