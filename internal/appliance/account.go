package appliance

import (
	"fmt"
	"strconv"
	"strings"
)

// DefaultUID is the user, and the group, that the image names in advance: under
// a read-only root no other can be added.
const DefaultUID = 1000

// WithUser returns the text of /etc/passwd with an entry for uid, added at the
// end unless there is one.
func WithUser(passwd string, uid, gid int) string {
	return withEntry(passwd, uid, fmt.Sprintf("%d::%s:/bin/sh", gid, Home))
}

// WithGroup is [WithUser] for /etc/group.
func WithGroup(group string, gid int) string { return withEntry(group, gid, "") }

func withEntry(database string, id int, rest string) string {
	if findEntry(database, id) != nil {
		return database
	}
	if database != "" && !strings.HasSuffix(database, "\n") {
		database += "\n"
	}
	name := "agent"
	if strings.Contains("\n"+database, "\n"+name+":") {
		name += strconv.Itoa(id)
	}
	return fmt.Sprintf("%s%s:x:%d:%s\n", database, name, id, rest)
}

// findEntry returns the fields of id's line. Both databases keep the id third.
func findEntry(database string, id int) []string {
	for line := range strings.Lines(database) {
		if fields := strings.Split(strings.TrimSpace(line), ":"); len(fields) > 2 && fields[2] == strconv.Itoa(id) {
			return fields
		}
	}
	return nil
}
