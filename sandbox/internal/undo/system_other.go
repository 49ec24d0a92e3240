//go:build !linux

package undo

import "errors"

// Only Linux has sandboxes, and so only there is anything to undo.

func renameToNew(int, string, int, string) error { return errors.ErrUnsupported }

func makeNode(int, string, uint32) error { return errors.ErrUnsupported }
