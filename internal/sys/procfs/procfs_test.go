package procfs

import (
	"fmt"
	"slices"
	"testing"
)

func FuzzParseStat(f *testing.F) {
	for _, name := range []string{"sh", "tmux: server", "a) Z 1 1 1 0 (", "", "\n"} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		parseStat([]byte(name))
		got, ok := parseStat(fmt.Appendf(nil, "12 (%s) S 3 4 5 34816 -1 4194560", name))
		want := Process{PID: 12, Parent: 3, Group: 4, Session: 5, Foreground: -1, Name: name, State: 'S', Terminal: 34816}
		if !ok || got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	})
}

func TestDescendants(t *testing.T) {
	table := Table{{PID: 4, Parent: 3}, {PID: 3, Parent: 2}, {PID: 2, Parent: 1}, {PID: 5, Parent: 1}}
	if got, want := table.Descendants(2), (Table{table[1], table[0]}); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestForegroundOf(t *testing.T) {
	table := Table{
		{PID: 10, Parent: 1, Group: 10, Session: 10, Foreground: 11, Interactive: true},
		{PID: 11, Parent: 10, Group: 11, Session: 10, Foreground: 11},
		{PID: 12, Parent: 11, Group: 12, Session: 12, Foreground: -1}, // detached by the foreground job
		{PID: 13, Parent: 10, Group: 13, Session: 10, Foreground: 11},
		{PID: 20, Parent: 1, Group: 20, Session: 20, Foreground: 20, Interactive: true},
		{PID: 21, Parent: 20, Group: 21, Session: 20, Foreground: 20},
	}
	for i, want := range []int{0, 10, 10, 0, 20, 0} {
		if got := table.ForegroundOf(table[i]); got != want {
			t.Errorf("process %d gave %d, want %d", table[i].PID, got, want)
		}
	}
}
