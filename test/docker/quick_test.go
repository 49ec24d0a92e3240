//go:build !full && linux

package docker

// repeats is how often a test does what might leak.
const repeats = 20
