package journal

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Display returns a path as one short line of text.
func Display(path string) string {
	const maxLength = 80
	isUnusual := func(r rune) bool { return !strconv.IsPrint(r) || r == utf8.RuneError || r == '"' }
	if strings.ContainsFunc(path, isUnusual) {
		path = strconv.Quote(path)
	}
	if runes := []rune(path); len(runes) > maxLength {
		path = string(runes[:maxLength/4]) + "..." + string(runes[len(runes)-maxLength*3/4+3:])
	}
	return path
}

// List names the first few of some paths, each as show has it, and counts the rest.
func List(paths []string, show func(path string) string) string {
	const limit = 10
	var names []string
	for _, path := range paths[:min(len(paths), limit)] {
		names = append(names, show(path))
	}
	if len(paths) > limit {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(paths)-limit)
	}
	return strings.Join(names, ", ")
}
