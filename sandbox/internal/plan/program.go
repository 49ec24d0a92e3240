package plan

import (
	"bytes"
	"debug/elf"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/secret"
)

// maxScript is how much of a script is searched for paths and credentials.
const maxScript = 64 << 10

var codeExtensions = []string{".sh", ".bash", ".zsh", ".py", ".js", ".cjs", ".mjs", ".rb", ".pl", ".pm", ".awk", ".jar", ".so"}

func isProgram(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

// addProgram shows a program, the links that lead to it and what it loads. It
// reads the program and never runs it.
func (t *toolFinder) addProgram(path string) {
	if isProgram(path) {
		t.addCode(path)
	}
}

func (t *toolFinder) addCode(path string) {
	resolved := t.resolver.Resolve(path)
	file := resolved.Real
	if t.controls(resolved) || t.isDistributed(file) || t.examined[file] {
		t.addLinksTo(path)
		return
	}
	t.examined[file] = true
	if t.isPrivate(file) {
		t.omit(path, "it lies among private files, at "+file, "install it elsewhere")
		return
	}
	packaged := t.addInstallationOnce(filepath.Dir(file))
	head := readHead(file)
	isELF := bytes.HasPrefix(head, []byte(elf.ELFMAG))
	// A version manager's shims are hundreds of copies of one script.
	script := filepath.Dir(file) + "\x00" + string(head)
	if t.scannedScripts[script] {
		t.showIfSafe(path)
		return
	}
	if !isELF && !packaged && secret.In(head) {
		t.secrets = append(t.secrets, file)
		t.omit(path, "it has a credential written in it", "have it read the credential from a variable, or add "+file+":ro to TMUX_MCP_MOUNTS")
		return
	}
	t.showIfSafe(path)
	if isELF {
		t.addLibraries(file)
		return
	}
	t.scannedScripts[script] = true
	if line, ok := bytes.CutPrefix(head, []byte("#!")); ok {
		line, _, _ = bytes.Cut(line, []byte("\n"))
		for word := range strings.FieldsSeq(string(line)) {
			if filepath.IsAbs(word) {
				t.addProgram(word)
			}
		}
	}
	if !packaged {
		t.addMentioned(filepath.Dir(file), string(head))
	}
}

// readHead reads the start of a script, or the magic number of a compiled program.
func readHead(file string) []byte {
	head, _ := paths.ReadRegular(os.OpenFile, file, int64(len(elf.ELFMAG)))
	if string(head) != elf.ELFMAG {
		head, _ = paths.ReadRegular(os.OpenFile, file, maxScript)
	}
	return head
}

func (t *toolFinder) addInstallationOnce(dir string) (packaged bool) {
	packaged, known := t.installations[dir]
	if !known {
		t.installations[dir] = true // until it is known, in case of a cycle
		packaged = t.addInstallation(dir)
		t.installations[dir] = packaged
	}
	return packaged
}

// addMentioned shows the programs and code that a script in dir names by path, as
// a shim does, and the files beside it that it names at all.
func (t *toolFinder) addMentioned(dir, script string) {
	words := map[string]bool{}
	for token := range strings.FieldsFuncSeq(script, func(r rune) bool { return r <= ' ' || strings.ContainsRune("\"'`()=;:,<>|&", r) }) {
		for word := range strings.SplitSeq(token, "/") {
			words[word] = true
		}
		for _, path := range t.candidatePaths(token, dir) {
			isCode := slices.Contains(codeExtensions, filepath.Ext(path)) && paths.Exists(path) && !paths.IsDir(path)
			runs := isCode || isProgram(path)
			if name := filepath.Base(path); runs && name[0] != '.' && !secret.FileName(name) {
				t.addCode(path)
			}
		}
	}
	if t.isPrivate(dir) {
		return
	}
	for _, entry := range t.list(dir) {
		name := entry.Name()
		isCode := slices.Contains(codeExtensions, filepath.Ext(name))
		imported := isCode && words[strings.TrimSuffix(name, filepath.Ext(name))]
		if words[name] || imported {
			t.addSibling(filepath.Join(dir, name), isCode)
		}
	}
}

func (t *toolFinder) list(dir string) []os.DirEntry {
	entries, known := t.listings[dir]
	if !known {
		entries, _ = os.ReadDir(dir)
		t.listings[dir] = entries
	}
	return entries
}

// candidatePaths returns the paths that a word of a script in dir may stand for.
func (t *toolFinder) candidatePaths(word, dir string) []string {
	first, rest, isPath := strings.Cut(word, "/")
	switch {
	case !isPath || rest == "" || strings.ContainsAny(rest, "$*"):
		return nil
	case slices.Contains([]string{"~", "$HOME", "${HOME}"}, first):
		return []string{t.home + "/" + rest}
	case first == "": // absolute, or what follows $(dirname "$0")
		return []string{word, dir + word}
	}
	if strings.Contains(first, "$") {
		word = rest
	}
	return []string{dir + "/" + word}
}

// addSibling shows something that a script beside it names, unless it may be a secret.
func (t *toolFinder) addSibling(path string, isCode bool) {
	name := filepath.Base(path)
	switch {
	case name[0] == '.' || secret.FileName(name):
	case isCode || isProgram(path):
		t.addCode(path)
	case secret.Name(strings.TrimSuffix(name, filepath.Ext(name))):
	case paths.IsDir(path):
		// Any word of a script may also be a directory's name.
		if paths.Exists(path+"/__init__.py") || slices.Contains(codeParts, name) || slices.Contains(stores, name) {
			t.showIfSafe(path)
		}
	case filepath.Ext(name) != "":
		text, err := paths.ReadRegular(os.OpenFile, path, maxScript)
		if err == nil && !secret.InSettings(text) {
			t.showIfSafe(path)
		}
	}
}

// addLibraries shows the loader and the libraries of a compiled program that lie outside the system.
func (t *toolFinder) addLibraries(file string) {
	program, err := elf.Open(file)
	if err != nil {
		return
	}
	defer program.Close()
	for _, segment := range program.Progs {
		if segment.Type == elf.PT_INTERP {
			loader, _ := io.ReadAll(io.LimitReader(segment.Open(), 4096))
			t.addProgram(string(bytes.TrimRight(loader, "\x00")))
		}
	}
	runPath, _ := program.DynString(elf.DT_RUNPATH)
	rPath, _ := program.DynString(elf.DT_RPATH)
	needed, _ := program.DynString(elf.DT_NEEDED)
	origin := strings.NewReplacer("$ORIGIN", filepath.Dir(file), "${ORIGIN}", filepath.Dir(file))
	for _, dir := range filepath.SplitList(strings.Join(slices.Concat(runPath, rPath, []string{t.user["LD_LIBRARY_PATH"]}), ":")) {
		for _, name := range needed {
			if library := origin.Replace(dir) + "/" + name; filepath.IsAbs(library) && paths.Exists(library) {
				t.addCode(library)
			}
		}
	}
}
