package netstat

import (
	"slices"
	"testing"
)

func TestAbstractNames(t *testing.T) {
	const stream, datagram = 1, 2
	row := func(kind, state, inode, name string) string {
		return "0000000000000000: 00000002 00000000 00010000 " + kind + " " + state + " " + inode + " " + name + "\n"
	}
	table := "Num RefCount Protocol Flags Type St Inode Path\n" +
		row("0001", "01", "10", "@a") + row("0001", "03", "11", "@a") + row("0001", "02", "0", "@a") + row("0002", "03", "12", "@a") +
		row("0001", "01", "13", "@b @a") + row("0001", "01", "14", "@two\nlines") + row("0001", "01", "15", "@a@@")
	for _, c := range []struct {
		name string
		kind int
		want []Inode
	}{
		{"\x00a", stream, []Inode{10}},
		{"\x00a", datagram, []Inode{12}},
		{"\x00b @a", stream, []Inode{13}},
		{"\x00two\nlines", stream, []Inode{14}},
		{"\x00a\x00\x00", stream, []Inode{15}},
		{"\x00b", stream, nil},
	} {
		if got := parseAbstract(table, c.name, c.kind); !slices.Equal(got, c.want) {
			t.Errorf("%q of type %d = %v, want %v", c.name, c.kind, got, c.want)
		}
	}
}
