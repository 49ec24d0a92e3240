package changes

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

// textSide adds what is read of it to read.
func textSide(text string, read *int) side {
	return side{true, 0o644, int64(len(text)), func() (io.ReadCloser, error) {
		*read += len(text)
		return io.NopCloser(strings.NewReader(text)), nil
	}}
}

func numbered(prefix string, lines int) string {
	var text strings.Builder
	for i := range lines {
		fmt.Fprintln(&text, prefix, i)
	}
	return text.String()
}

// applyHunks is strict about line numbers, where git and patch would search.
func applyHunks(before, patch string) (string, error) {
	old := slices.Collect(strings.Lines(before))
	var result []string
	used := 0
	_, hunks, _ := strings.Cut(patch, "+++ b/f\n")
	lines := slices.Collect(strings.Lines(hunks))
	for i, line := range lines {
		if i+1 < len(lines) && lines[i+1][0] == '\\' {
			line = strings.TrimSuffix(line, "\n")
		}
		var oldStart, oldLines, newStart, newLines int
		switch line[0] {
		case '@':
			if _, err := fmt.Sscanf(line, "@@ -%d,%d +%d,%d @@", &oldStart, &oldLines, &newStart, &newLines); err != nil {
				return "", err
			}
			start := oldStart - min(oldLines, 1)
			if result, used = append(result, old[used:start]...), start; len(result) != newStart-min(newLines, 1) {
				return "", fmt.Errorf("%q comes after %d lines", line, len(result))
			}
		case ' ', '-':
			if used++; old[used-1] != line[1:] {
				return "", fmt.Errorf("line %d is not %q", used, line)
			}
		}
		if line[0] == ' ' || line[0] == '+' {
			result = append(result, line[1:])
		}
	}
	return strings.Join(append(result, old[used:]...), ""), nil
}

func TestAPatchTurnsOneVersionIntoTheOther(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		piece := rapid.SampledFrom([]string{"", "\n", "x", "x\n", "@@ -1,1 +1,1 @@\n", numbered("a", 3), numbered("b", 90), strings.Repeat("\n", 300), strings.Repeat("y", 600)})
		text := func(name string) string { return strings.Join(rapid.SliceOfN(piece, 0, 4).Draw(t, name), "") }
		start, end := text("start"), text("end")
		before, after := start+text("before")+end, start+text("after")+end
		p, err := file{"f", textSide(before, new(int)), textSide(after, new(int))}.patch()
		if err != nil {
			t.Fatal(err)
		}
		if got, err := applyHunks(before, string(p.text)); err != nil || got != after {
			t.Fatalf("%v, with the patch\n%s", err, p.text)
		}
	})
}

func TestALimitBoundsWhatIsWrittenAndRead(t *testing.T) {
	const limit = 4 << 10
	large := numbered("old", 100_000)
	for name, after := range map[string]string{"rewritten": numbered("new", 100_000), "one line": strings.Replace(large, "old 500\n", "", 1)} {
		var diff Diff
		var read int
		for i := range 400 {
			diff.files = append(diff.files, file{fmt.Sprint("f", i), textSide(large, &read), textSide(after, &read)})
		}
		var out strings.Builder
		truncated, err := diff.Write(&out, limit)
		if err != nil || !truncated || out.Len() > limit || read > 10*len(large) {
			t.Errorf("%s: wrote %d bytes and read %d; truncated: %v, error: %v", name, out.Len(), read, truncated, err)
		}
		if text := out.String(); !strings.HasPrefix(text, "# 400 modified\n") || !strings.HasSuffix(text, " more files are left out\n") {
			t.Errorf("%s:\n%s", name, text)
		}
	}
}

func TestALongPatchHidesNoOther(t *testing.T) {
	diff := Diff{files: []file{{"lock", side{}, textSide(numbered("n", 20_000), new(int))}, {"main", side{}, textSide("wanted\n", new(int))}}}
	var out strings.Builder
	truncated, err := diff.Write(&out, 64<<10)
	if text := out.String(); err != nil || !truncated || !strings.Contains(text, " more lines are left out\ndiff --git a/main") || !strings.HasSuffix(text, "+wanted\n") {
		t.Errorf("truncated: %v, error: %v, and it ends in\n%s", truncated, err, text[len(text)-300:])
	}
}

// BenchmarkLargeFiles shows what a limit saves on 40 files of 2 MB that were rewritten.
func BenchmarkLargeFiles(b *testing.B) {
	before, after := numbered("old", 200_000), numbered("new", 200_000)
	diff := Diff{files: slices.Repeat([]file{{"f", textSide(before, new(int)), textSide(after, new(int))}}, 40)}
	for _, limit := range []int{64 << 10, 0} {
		b.Run(fmt.Sprint("limit=", limit), func(b *testing.B) {
			for b.Loop() {
				if _, err := diff.Write(io.Discard, limit); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
