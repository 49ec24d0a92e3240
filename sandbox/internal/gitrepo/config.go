package gitrepo

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/secret"
)

// MaxConfig is the size of the largest configuration file that is read.
const MaxConfig = 1 << 20

// Setting is one line of git's configuration.
type Setting struct {
	// Key is section.name or section.subsection.name. Only the subsection keeps its case.
	Key string
	// Value is "true" for a key that has none.
	Value string
}

// Split returns the parts of the key.
func (s Setting) Split() (section, subsection, name string) {
	section, rest, _ := strings.Cut(s.Key, ".")
	last := strings.LastIndexByte(rest, '.')
	return section, rest[:max(last, 0)], rest[last+1:]
}

// general returns the key without its subsection.
func (s Setting) general() string {
	section, _, name := s.Split()
	return section + "." + name
}

// Includes reports whether the value is the path of more configuration.
func (s Setting) Includes() bool { return s.Key == "include.path" || s.general() == "includeif.path" }

// NamesFile reports whether the value is the path of a file or directory that git reads.
func (s Setting) NamesFile() bool {
	return slices.Contains([]string{
		"core.excludesfile", "core.attributesfile", "core.hookspath", "commit.template", "init.templatedir", "mailmap.file",
		"blame.ignorerevsfile", "diff.orderfile", "format.signaturefile", "fsck.skiplist", "gpg.allowedsignersfile",
		"gpg.revocationfile", "http.sslcainfo", "http.sslcapath", "http.proxysslcainfo",
	}, s.general())
}

// WithoutCredentials returns the setting with its credentials removed. ok is false if the
// whole setting must be dropped.
func (s Setting) WithoutCredentials() (_ Setting, ok bool) {
	section, _, name := s.Split()
	freeNames := []string{"alias", "color", "pretty", "trailer", "pager"}
	secretName := !slices.Contains(freeNames, section) && secret.Setting(name, s.Value)
	// In a file whose lines end in a lone CR, all that follows the first key is its value.
	holdsMoreLines := strings.Contains(s.Value, "\r") && secret.InSettings([]byte(s.Value))
	if section == "credential" || secretName || holdsMoreLines {
		return Setting{}, false
	}
	key, keyOK := secret.Strip(s.Key)
	value, valueOK := secret.Strip(s.Value)
	return Setting{key, value}, keyOK && valueOK
}

// IsTrue reads one of git's booleans. What git would not take for false, such as if-asked, is true.
func IsTrue(value string) bool {
	value = strings.ToLower(value)
	if number, err := strconv.ParseInt(strings.TrimRight(value, "kmg"), 0, 64); err == nil {
		return number != 0
	}
	return !slices.Contains([]string{"", "false", "no", "off"}, value)
}

// ReadConfig returns the settings in a file. It returns none for a broken one, which git itself will report.
func ReadConfig(file string) []Setting {
	text, err := paths.ReadRegular(os.OpenFile, file, MaxConfig)
	if err != nil {
		return nil
	}
	settings, _ := ParseConfig(text)
	return settings
}

// FormatConfig is the reverse of [ParseConfig].
func FormatConfig(settings []Setting) []byte {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace
	var text bytes.Buffer
	previous := ""
	for _, s := range settings {
		section, subsection, name := s.Split()
		header := fmt.Sprintf("[%s]\n", section)
		if strings.Count(s.Key, ".") > 1 {
			header = fmt.Sprintf("[%s \"%s\"]\n", section, escape(subsection))
		}
		if header != previous {
			text.WriteString(header)
		}
		previous = header
		fmt.Fprintf(&text, "\t%s = \"%s\"\n", name, escape(s.Value))
	}
	return text.Bytes()
}
