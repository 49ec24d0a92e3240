//go:build linux

package soak_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

// usage is what could leak. Records counts the files of finished commands, and
// Kilobytes the rest of the state directory.
type usage struct{ Descriptors, Ptys, Processes, Zombies, Records, Kilobytes int }

func (u usage) within(earlier usage) bool {
	const filesForEachRecord = 2
	earlier.Processes += 2 // the other clients may have connected again since tmux was last killed
	return u.Descriptors <= earlier.Descriptors+4 && u.Ptys <= earlier.Ptys && u.Processes <= earlier.Processes && u.Zombies == 0 &&
		u.Records <= keptRecords*filesForEachRecord*3/2 && u.Kilobytes <= earlier.Kilobytes+32<<10
}

// The sandbox has a /proc and a /dev/pts of its own.
const census = `set -- /dev/pts/[0-9]*; echo $#; set -- /proc/[0-9]*; echo $#; cat /proc/[0-9]*/stat 2>/dev/null | grep -c ') Z '`

// settle ends every session but a new default one, and returns the usage once it is good enough or never will be.
func (c *client) settle(good func(usage) bool) (u usage) {
	all, _ := c.call("list", args{})
	_, _ = c.call("create", args{"kind": "session", "name": "keep"}) // so that tmux, and what it leaks, stays
	for _, pane := range all.Panes {
		if pane.Session != "keep" {
			_, _ = c.call("kill", args{"kind": "session", "target": pane.Session})
		}
	}
	for round, deadline := 0, time.Now().Add(testenv.Patience); ; round++ {
		// What is kept for panes that have gone is swept as new ones are opened.
		_, _ = c.call("create", args{"kind": "session", "name": "passing"})
		_, _ = c.call("kill", args{"kind": "session", "target": "passing"})
		r, err := c.call("run", args{"command": census})
		if err == nil {
			_, err = fmt.Sscan(r.Output, &u.Ptys, &u.Processes, &u.Zombies)
		}
		if err != nil {
			c.t.Fatalf("the census gave %+v: %v", r, err)
		}
		descriptors, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", c.server.Pid()))
		u.Descriptors = len(descriptors)
		u.Records, u.Kilobytes = onDisk(c.env.State)
		if round > 0 && good(u) || time.Now().After(deadline) {
			return u
		}
	}
}

func onDisk(state string) (records, kilobytes int) {
	_ = filepath.WalkDir(state, func(path string, entry fs.DirEntry, err error) error {
		var stat syscall.Stat_t
		switch {
		case err != nil || entry.IsDir():
		case strings.HasPrefix(path, filepath.Join(state, "commands")):
			records++
		case syscall.Lstat(path, &stat) == nil:
			kilobytes += int(stat.Blocks / 2)
		}
		return nil // what vanishes meanwhile takes no room
	})
	return records, kilobytes
}

var ourGoroutine = regexp.MustCompile(`(?m)^created by github.com/tmux-mcp/`)

// goroutines ends the client's process to count the goroutines that our code started.
func (c *client) goroutines() int {
	c.server.Signal(syscall.SIGQUIT)
	c.server.Wait()
	dump := c.server.Stderr()
	return len(ourGoroutine.FindAllString(dump, -1)) + strings.Count(dump, "\ncreated by sync.")
}
