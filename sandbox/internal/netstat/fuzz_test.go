package netstat

import (
	"slices"
	"strings"
	"testing"
)

// The sandbox chooses its abstract names, which the kernel prints unescaped. Each must still find its own socket.
func FuzzAbstractName(f *testing.F) {
	f.Add("a", "b")
	f.Add("two\nlines", "x @two\nlines")
	f.Add("a\x00", "\n0: 0 0 0 0001 01 7 @a@")
	row := func(inode, name string) string {
		return "0000000000000000: 00000002 00000000 00010000 0001 01 " + inode + " @" + strings.ReplaceAll(name, "\x00", "@") + "\n"
	}
	f.Fuzz(func(t *testing.T, name, other string) {
		table := "Num RefCount Protocol Flags Type St Inode Path\n" + row("11", other) + row("10", name)
		if found := parseAbstract(table, "\x00"+name, 1); !slices.Contains(found, 10) {
			t.Fatalf("found %v", found)
		}
	})
}
