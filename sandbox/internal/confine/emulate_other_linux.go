//go:build !amd64

package confine

// oldChownCalls do not exist on newer architectures.
var oldChownCalls []uint32
