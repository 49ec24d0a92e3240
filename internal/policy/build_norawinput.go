//go:build norawinput

package policy

const notBuilt = RawInput
