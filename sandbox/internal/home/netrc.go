package home

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
)

func (t *tokenFinder) netrcPath() string { return t.userPath("NETRC", ".netrc") }

// addNetrc gives the sandbox a netrc file, which Go, pip and uv read. It has only the hosts of
// the registries in the user's settings, since the user's own may have logins for anything.
func (t *tokenFinder) addNetrc() {
	if len(t.registryURLs) == 0 || t.View.Shows(paths.Real(t.netrcPath())) {
		return
	}
	text, _ := t.read(t.netrcPath())
	var lines []string
	for _, entry := range parseNetrc(string(text)) {
		for _, registry := range t.registryURLs {
			if !strings.EqualFold(entry.machine, registry.Hostname()) && !strings.EqualFold(entry.machine, registry.Host) {
				continue
			}
			standIn, ok := t.addCredential(t.netrcPath(), registry, entry.login+":"+entry.password, true)
			user, password, _ := strings.Cut(standIn, ":")
			if line := fmt.Sprintf("machine %s login %s password %s\n", entry.machine, user, password); ok && !slices.Contains(lines, line) {
				lines = append(lines, line)
			}
		}
	}
	if lines != nil {
		t.files[".netrc"] = file{Text: []byte(strings.Join(lines, "")), Private: true}
	}
}

type netrcEntry struct{ machine, login, password string }

// parseNetrc returns the entries that name a machine.
func parseNetrc(text string) (entries []netrcEntry) {
	var keyword string
	inMacro := false
	for line := range strings.Lines(text) {
		words := netrcWords(line)
		if inMacro {
			inMacro = len(words) > 0
			continue
		}
		for _, word := range words {
			if keyword == "" && strings.HasPrefix(word, "#") {
				break
			}
			switch last := len(entries) - 1; {
			case keyword == "" && word == "default":
				entries = append(entries, netrcEntry{})
			case keyword == "":
				keyword = word
				continue
			case keyword == "machine":
				entries = append(entries, netrcEntry{machine: word})
			case keyword == "macdef":
				inMacro = true
			case keyword == "login" && last >= 0:
				entries[last].login = word
			case keyword == "password" && last >= 0:
				entries[last].password = word
			}
			keyword = ""
		}
	}
	return slices.DeleteFunc(entries, func(e netrcEntry) bool { return e.machine == "" })
}

// netrcWords splits a line at spaces, except within a word that starts with a double quote.
func netrcWords(line string) (words []string) {
	for line = strings.TrimSpace(line); line != ""; line = strings.TrimSpace(line) {
		if line[0] != '"' {
			word := strings.Fields(line)[0]
			words, line = append(words, word), line[len(word):]
			continue
		}
		var word []byte
		i := 1
		for ; i < len(line) && line[i] != '"'; i++ {
			if line[i] == '\\' && i+1 < len(line) {
				i++
			}
			word = append(word, line[i])
		}
		words, line = append(words, string(word)), line[min(i+1, len(line)):]
	}
	return words
}

// NetrcLogin returns what git would take from a netrc file for a host, and for a user unless that is empty.
func NetrcLogin(text, host, user string) (name, password string) {
	for _, entry := range parseNetrc(text) {
		if strings.EqualFold(entry.machine, host) && cmp.Or(user, entry.login) == entry.login {
			return entry.login, entry.password
		}
	}
	return "", ""
}
