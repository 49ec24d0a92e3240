//go:build full && linux

package docker

const repeats = 200
