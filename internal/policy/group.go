package policy

import (
	"maps"
	"math/bits"
	"slices"
	"strings"
)

// Group is a set of kinds of operation. Each core operation belongs to one of
// the constants; they combine with |.
type Group uint32

// The groups of operations that only read.
const (
	Socket      Group = 1 << iota // derive a socket's path
	List                          // list or describe servers, sessions, windows, panes and clients
	ListBuffers                   // list buffers
	Results                       // list, wait for, read or search tracked commands
	Capture                       // read, search or wait on a pane's text
	BufferRead                    // read or search a buffer
	Inspect                       // show options, environment, hooks, formats and workspace changes
)

// The groups of operations that change something.
const (
	Execute     Group = Inspect << (iota + 1) // run or cancel a command; give a pane a start command
	RawMode                                   // run a command untracked
	BufferWrite                               // set, append, rename, delete, load or save a buffer; pipe a pane to a file
	Create                                    // create a session or a window
	Split                                     // create a pane
	Rename                                    // rename a session, window or pane
	Move                                      // focus, resize, zoom, lay out, swap, move, join, break, synchronize, switch, copy mode
	Kill                                      // kill a pane, window, session or server; detach a client
	Interactive                               // type or paste text, bytes or a buffer
	SpecialKeys                               // press a key that is not a character
	Options                                   // set an option or an environment variable
	Reset                                     // clear or respawn a pane
	Sandbox                                   // create or stop a sandbox
	Handoff                                   // hand a pane to the person; show a message
	Signal                                    // signal or wait on a tmux channel
	Ask                                       // ask the person to allow something that the sandbox stops
)

// Sets of groups.
const (
	All      = Ask<<1 - 1
	Reading  = Execute - 1
	RawInput = Interactive | SpecialKeys
)

// namedGroups gives the meaning of each @name in a tool filter.
var namedGroups = map[string]Group{
	"@all":          All,
	"@read":         Reading,
	"@socket":       Socket,
	"@list":         List | ListBuffers,
	"@execute":      Execute | RawMode | Results,
	"@capture":      Capture,
	"@buffer-read":  BufferRead | ListBuffers,
	"@buffer-write": BufferWrite,
	"@create":       Create,
	"@split":        Split,
	"@rename":       Rename,
	"@move":         Move,
	"@kill":         Kill,
	"@interactive":  Interactive,
	"@special-keys": SpecialKeys,
	"@raw-input":    RawInput,
	"@options":      Options | Inspect,
	"@reset":        Reset,
	"@sandbox":      Sandbox,
	"@handoff":      Handoff,
	"@signal":       Signal,
	"@ask":          Ask,
}

func groupNames() []string { return slices.Sorted(maps.Keys(namedGroups)) }

// String gives the narrowest @name of each group in the set.
func (g Group) String() string {
	var names []string
	for one := Group(1); one <= All; one <<= 1 {
		if g&one == 0 {
			continue
		}
		narrowest := "@all"
		for _, name := range groupNames() {
			if set := namedGroups[name]; set&one != 0 && set.size() < namedGroups[narrowest].size() {
				narrowest = name
			}
		}
		names = append(names, narrowest)
	}
	return strings.Join(slices.Compact(names), ", ")
}

func (g Group) size() int { return bits.OnesCount32(uint32(g)) }
