//go:build !full

package testenv

const isFull = false
