//go:build !norawinput && !nospecialkeys

package policy

const notBuilt Group = 0
