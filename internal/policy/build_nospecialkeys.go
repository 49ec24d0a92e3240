//go:build nospecialkeys && !norawinput

package policy

const notBuilt = SpecialKeys
