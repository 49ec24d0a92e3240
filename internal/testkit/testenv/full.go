//go:build full

package testenv

const isFull = true
