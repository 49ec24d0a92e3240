package spool

import (
	"crypto/rand"
	"strings"
)

// Key names a pane's spool, and is part of each of its markers. The pane carries it
// as its tag. Its first character is the version of the spool's format.
type Key string

const (
	keyVersion = "1"
	// KeyLength is the length of every key.
	KeyLength = 12
)

// NewKey makes a key, which also says whether we launch the pane's shell.
func NewKey(launched bool) Key {
	origin := "f"
	if launched {
		origin = "l"
	}
	return Key(keyVersion + origin + rand.Text()[:KeyLength-2])
}

// ParseKey checks a tag, which a sandbox can set to anything.
func ParseKey(tag string) (Key, bool) {
	const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789abcdefghijklmnopqrstuvwxyz"
	return Key(tag), len(tag) == KeyLength && strings.HasPrefix(tag, keyVersion) && strings.Trim(tag, alphabet) == ""
}

// Launched reports whether launch.sh runs the pane's shell.
func (k Key) Launched() bool { return k[1] == 'l' }
