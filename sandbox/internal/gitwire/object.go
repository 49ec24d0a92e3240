package gitwire

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
)

// IsFastForward reports whether some commit objects prove that u.New descends from u.Old. They
// may come from anybody: each is known by its hash, which covers its parents.
func (u Update) IsFastForward(commits [][]byte) bool {
	parents := map[ObjectID][]ObjectID{}
	for _, commit := range commits {
		parents[commitID(commit, len(u.New))] = parentsOf(commit)
	}
	for queue := []ObjectID{u.New}; len(queue) > 0; queue = queue[1:] {
		id := queue[0]
		if id == u.Old {
			return true
		}
		queue = append(queue, parents[id]...)
		delete(parents, id)
	}
	return false
}

func commitID(commit []byte, digits int) ObjectID {
	hash := sha256.New()
	if digits == 2*sha1.Size {
		hash = sha1.New()
	}
	fmt.Fprintf(hash, "commit %d\x00%s", len(commit), commit)
	return ObjectID(fmt.Sprintf("%x", hash.Sum(nil)))
}

// parentsOf reads only the lines right after the tree's, as git does.
func parentsOf(commit []byte) (parents []ObjectID) {
	tree, rest, _ := bytes.Cut(commit, []byte("\n"))
	if !hasID(string(tree), "tree ") {
		return nil
	}
	for line := range bytes.Lines(rest) {
		text := strings.TrimSuffix(string(line), "\n")
		if !hasID(text, "parent ") {
			break
		}
		parents = append(parents, ObjectID(text[len("parent "):]))
	}
	return parents
}

func hasID(line, prefix string) bool {
	id, ok := strings.CutPrefix(line, prefix)
	return ok && ObjectID(id).IsValid()
}

// IsCommitOrTag reports whether data has the header of a commit or a tag object.
func IsCommitOrTag(data []byte) bool {
	header, _, ended := strings.Cut(string(data), "\n\n")
	lines := strings.Split(header, "\n")
	follow := func(lines []string, prefixes ...string) bool {
		return len(lines) >= len(prefixes) && slices.EqualFunc(lines[:len(prefixes)], prefixes, strings.HasPrefix)
	}
	switch {
	case !ended || strings.Contains(header, "\x00"):
		return false
	case hasID(lines[0], "tree "):
		return follow(lines[1+len(parentsOf(data)):], "author ", "committer ")
	}
	return hasID(lines[0], "object ") && follow(lines[1:], "type ", "tag ", "tagger ")
}
