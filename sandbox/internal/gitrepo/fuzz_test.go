package gitrepo

import (
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

// Whatever we accept, git reads alike or refuses, and what we write of it reads back.
func FuzzParseConfig(f *testing.F) {
	testenv.Need(f, "git")
	f.Add("\ufeff[core]\r\n\tbare\r\n[remote \"a\\\"b\"] url = \"x y\" z\\\n\\t ; comment\n")
	f.Add("[A.b]k=\\b#\n[a \"\"]k-1 =\n[.]k")
	// Git before 2.45 turns each blank within a value into a space.
	spaced := strings.NewReplacer(`\t`, " ", `\r`, " ").Replace
	f.Fuzz(func(t *testing.T, text string) {
		ours, err := ParseConfig([]byte(text))
		if err != nil {
			return
		}
		if again, err := ParseConfig(FormatConfig(ours)); err != nil || !slices.Equal(again, ours) {
			t.Fatalf("%q reads back as %q, %v", ours, again, err)
		}
		if gits, err := askGit(text); err == nil && spaced(fmt.Sprintf("%q", gits)) != spaced(fmt.Sprintf("%q", ours)) {
			t.Fatalf("we read %q, and git reads %q", ours, gits)
		}
	})
}

// indexWith returns an index of one entry, whose stat data and hash are zero.
func indexWith(version uint32, name string) []byte {
	data := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32([]byte("DIRC"), version), 1)
	data = binary.BigEndian.AppendUint16(append(data, make([]byte, 40+sha1.Size)...), uint16(len(name)))
	if version == 4 {
		data = append(data, 0)
	}
	return append(append(data, name...), make([]byte, 8)...)
}

func FuzzIndex(f *testing.F) {
	for _, version := range []uint32{2, 4} {
		if entries := (index{}); !entries.add(indexWith(version, "dir/a"), sha1.Size) || len(entries) != 1 {
			f.Fatalf("the seed of version %d is not valid", version)
		}
		f.Add(indexWith(version, "dir/a"))
		f.Add(indexWith(version, "dir/../../a"))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, hashSize := range []int{sha1.Size, sha256.Size} {
			entries := index{}
			isValid := entries.add(data, hashSize)
			for name, entry := range entries {
				if !isValid || !filepath.IsLocal(name) || len(entry.hash) != hashSize {
					t.Fatalf("valid: %v, with the entry %q: %+v", isValid, name, entry)
				}
			}
		}
	})
}
