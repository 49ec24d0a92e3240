package spec

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// WithoutPaths returns a copy that names no absolute path for which isUnsafe holds. A program loads
// code through many variables, such as LD_LIBRARY_PATH, PYTHONPATH and NODE_OPTIONS, and direnv
// often points those into the workspace. A search path loses such entries, and any other variable goes.
func (e Env) WithoutPaths(isUnsafe func(path string) bool) Env {
	namesUnsafe := func(text string) bool {
		words := strings.FieldsFunc(text, func(r rune) bool { return r <= ' ' || strings.ContainsRune(`;,="'`, r) })
		return slices.ContainsFunc(append(words, text), func(word string) bool {
			// An option may be joined to its value, as in -I/lib.
			if slash := strings.IndexByte(word, '/'); slash > 0 && word[0] == '-' {
				word = word[slash:]
			}
			return filepath.IsAbs(word) && isUnsafe(word)
		})
	}
	safe := maps.Clone(e)
	for name, value := range e {
		entries := filepath.SplitList(value)
		kept := slices.DeleteFunc(slices.Clone(entries), namesUnsafe)
		switch {
		case len(kept) == len(entries):
		case len(kept) > 0 && strings.HasSuffix(name, "PATH"):
			safe[name] = strings.Join(kept, ":")
		default:
			delete(safe, name)
		}
	}
	return safe
}
