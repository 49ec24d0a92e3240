package tmuxsvc

import (
	"bytes"
	"errors"
	"strings"
)

// block is what one command printed between its %begin line and its %end or %error line, which tmux calls guards.
type block struct {
	text   string
	failed bool
	// late is a line that followed the block. An asynchronous command such as
	// save-buffer reports its failure there, without stopping the batch.
	late string
}

// parseBlocks finds the answers to n commands in raw, which is everything that
// tmux wrote up to our closing nonce. It skips notifications, and the blocks of
// hooks, whose flag differs from ours.
//
// tmux does not escape what a command prints, so a pane can imitate a guard.
// The real closing guard is the last one, which is why a command that prints a
// pane's text must be the last of its batch.
func parseBlocks(raw []byte, n int, flag byte) []block {
	blocks := make([]block, 0, n)
	for len(raw) > 0 && len(blocks) < n {
		var line []byte
		line, raw, _ = bytes.Cut(raw, []byte("\n"))
		guard, ok := bytes.CutPrefix(line, []byte("%begin "))
		if !ok || len(guard) == 0 {
			continue
		}
		ours := guard[len(guard)-1] == flag
		b, rest, ok := cutBlock(raw, guard, ours && len(blocks) == n-1)
		if !ok {
			break
		}
		raw = rest
		if ours {
			b.late = lateLine(rest)
			blocks = append(blocks, b)
		}
	}
	return blocks
}

// lateLine is the first line before the next block that is no notification.
func lateLine(raw []byte) string {
	for line := range bytes.Lines(raw) {
		if bytes.HasPrefix(line, []byte("%begin ")) {
			break
		} else if line[0] != '%' {
			return string(line)
		}
	}
	return ""
}

// cutBlock cuts raw at the first, or the last, line that closes guard.
func cutBlock(raw, guard []byte, last bool) (b block, rest []byte, found bool) {
	end, at := 0, 0
	for line := range bytes.Lines(raw) {
		if word, ok := closingWord(line, guard); ok {
			end, b.failed, rest, found = at, word == "%error", raw[at+len(line):], true
			if !last {
				break
			}
		}
		at += len(line)
	}
	if !found && last {
		return cutUnterminated(raw, guard)
	}
	b.text = string(raw[:end])
	return b, rest, found
}

// cutUnterminated cuts a block whose text runs into its closing guard. Before 3.2,
// tmux prints no newline after a joined capture that ends on a wrapped row.
func cutUnterminated(raw, guard []byte) (b block, rest []byte, found bool) {
	closing := "%end " + string(guard) + "\n"
	end := bytes.LastIndex(raw, []byte(closing))
	if end < 0 {
		return block{}, nil, false
	}
	return block{text: string(raw[:end]) + "\n"}, raw[end+len(closing):], true
}

func closingWord(line, guard []byte) (string, bool) {
	if line[0] != '%' {
		return "", false
	}
	word, rest, _ := bytes.Cut(bytes.TrimSuffix(line, []byte("\n")), []byte(" "))
	if !bytes.Equal(rest, guard) {
		return "", false
	}
	return string(word), string(word) == "%end" || string(word) == "%error"
}

// serverLeft reports whether raw ends with the client saying that its server is gone.
func serverLeft(raw []byte) bool {
	lines := bytes.TrimSuffix(raw, []byte("\n"))
	reason, ok := bytes.CutPrefix(lines[bytes.LastIndexByte(lines, '\n')+1:], []byte("%exit "))
	return ok && errors.Is(&Error{Message: string(reason)}, ErrNoServer)
}

// outputs returns each block's text, or the first failure.
func outputs(blocks []block) ([]string, error) {
	texts := make([]string, len(blocks))
	for i, b := range blocks {
		if b.failed {
			return texts[:i], &Error{Message: strings.TrimSpace(b.text)}
		}
		texts[i] = b.text
	}
	return texts, nil
}
