package appliance

import (
	"os"

	"github.com/gofrs/flock"
)

// The image leaves both files writable by all, which is the only way for a
// container started with --user to add its account. That grants nothing to the
// server's descendants, which no_new_privs keeps from using su.
const (
	passwdFile = "/etc/passwd"
	groupFile  = "/etc/group"
)

type identity struct{ uid, gid int }

// ensureAccount names the user and its group, and returns the user's home,
// which is valid even with an error.
func ensureAccount(user identity) (home string, err error) {
	// A group with no name only makes "id" print a warning.
	_, _ = extend(groupFile, func(text string) string { return WithGroup(text, user.gid) })
	passwd, err := extend(passwdFile, func(text string) string { return WithUser(text, user.uid, user.gid) })
	const homeField = 5
	if fields := findEntry(passwd, user.uid); len(fields) > homeField {
		return fields[homeField], err
	}
	return Home, err
}

// extend appends to a file whatever grow adds to its text, and returns the result.
func extend(path string, grow func(string) string) (string, error) {
	if lock := flock.New(path, flock.SetFlag(os.O_RDONLY)); lock.Lock() == nil {
		defer lock.Close()
	}
	before, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	after := grow(string(before))
	if len(after) == len(before) {
		return after, nil
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return "", err
	}
	defer file.Close()
	_, err = file.WriteString(after[len(before):])
	return after, err
}
