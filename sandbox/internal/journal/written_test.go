package journal

import (
	"testing"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
)

func TestWrittenFilesNeverDisplaceAnEarlierVersion(t *testing.T) {
	s := &Store{Journal: Journal{Dir: t.TempDir()}, Max: 1000}
	first, second := s.Entry("cmd_1", time.Unix(1, 0)), s.Entry("cmd_2", time.Unix(2, 0))
	pack, err := s.CreatePack(first, Copy{In: Pack, Rebuildable: true})
	if err != nil {
		t.Fatal(err)
	}
	defer pack.Close()
	if err := pack.Truncate(500); err != nil {
		t.Fatal(err)
	}
	has := func() [3]bool {
		return [3]bool{paths.Exists(pack.Name()), paths.Exists(first.file(writtenSuffix)), paths.Exists(second.file(writtenSuffix))}
	}
	s.KeepWritten(first, make(Written, 100))
	s.KeepWritten(second, make(Written, 450))
	if got := has(); got != [3]bool{true, true, false} {
		t.Fatalf("the pack and the two written files exist: %v", got)
	}
	if granted := s.Reserve(second, 450, 450, false); granted != 450 || has() != [3]bool{true, false, false} {
		t.Errorf("granted %d, and the pack and the two written files exist: %v", granted, has())
	}
}
