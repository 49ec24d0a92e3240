package request

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/rogpeppe/go-internal/diff"
)

// These bound a change's description, which has to fit a question.
const (
	maxDetailLines = 40
	maxDetailLine  = 300
	maxCompared    = 256 << 10
)

// DescribeChange returns the [Subject.Detail] of a change to a file's content. It says so where it leaves something out.
func DescribeChange(before, after []byte) (lines []string) {
	if max(len(before), len(after)) > maxCompared || bytes.IndexByte(before, 0) >= 0 || bytes.IndexByte(after, 0) >= 0 {
		return []string{fmt.Sprintf("The change cannot be shown: the file would have %d bytes.", len(after))}
	}
	const headerLines = 3
	all := strings.Split(strings.TrimSuffix(string(diff.Diff("a", before, "b", after)), "\n"), "\n")
	all = all[min(headerLines, len(all)):]
	for _, line := range all[:min(len(all), maxDetailLines)] {
		if len(line) > maxDetailLine {
			line = fmt.Sprintf("%s [%d more bytes are not shown]", line[:maxDetailLine], len(line)-maxDetailLine)
		}
		lines = append(lines, strings.ToValidUTF8(line, "\uFFFD"))
	}
	if len(all) > maxDetailLines {
		lines = append(lines, fmt.Sprintf("[%d more lines are not shown]", len(all)-maxDetailLines))
	}
	return lines
}
