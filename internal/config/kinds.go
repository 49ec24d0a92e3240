package config

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/shell"
	"mvdan.cc/sh/v3/syntax"

	"github.com/tmux-mcp/tmux-mcp/sandbox"
)

// A kind is a type of value as people write it.
type kind struct {
	// takes completes "it takes ..." in errors and docs, and label stands for the value in --help.
	takes, label string
	// choices are the values, where there are only a few.
	choices []string
	// parse reads a plain value, or one item of a list.
	parse parser
	// list is nil for a plain value.
	list *listSyntax
	// finish, if set, makes a list's value from its items. By default that is a slice of them.
	finish func(items []item) (any, error)

	isSwitch bool // its flag needs no value
	// labelSuffices leaves takes out of --help.
	labelSuffices bool
	// mayHoldSecret keeps what follows "=" out of errors.
	mayHoldSecret bool
}

// A parser gives a value that converts to the type of the setting's field, or
// nil for none.
type parser func(h host, text string) (any, error)

// errForm says no more than that a value is not what its kind takes.
var errForm = errors.New("bad value")

// kinds holds each kind by the name that a takes tag gives it.
var kinds = sync.OnceValue(func() map[string]kind {
	plain := func(label, takes string, parse parser) kind { return kind{takes: takes, label: label, parse: parse} }
	brief := func(label, takes string, parse parser) kind {
		return kind{takes: takes, label: label, parse: parse, labelSuffices: true}
	}
	list := func(takes string, parse parser) kind {
		return kind{takes: takes + ", comma-separated", label: "LIST", parse: parse, list: &commaList}
	}
	variables := list("names of variables", optional(matching(syntax.ValidName)))
	variables.mayHoldSecret = true
	secrets := list("NAME@HOST or NAME@HOST:PORT", optional(parseSecret))
	secrets.mayHoldSecret = true
	network := list("open, none, or any of public, domains, addresses and localhost:PORT", parseDomain)
	network.finish = networkOf
	ports := list("auto, none, or ports", parsePort)
	ports.finish = portsOf
	return map[string]kind{
		"switch": {takes: "1 or 0 (true or false, yes or no, on or off)", label: switchLabel, parse: parseSwitch, isSwitch: true, labelSuffices: true},

		"count":              brief("N", "a whole number above 0", wholeNumber(1)),
		"number":             brief("N", "a whole number", wholeNumber(0)),
		"count or unlimited": brief("N", "a whole number, or unlimited", orUnlimited(wholeNumber(0))),
		"cpus":               brief("N", "a number from 0.01, such as 1.5, or unlimited", orUnlimited(parseCPUs)),
		"size":               brief("SIZE", "a size such as 512k, 16MB or 2GiB", size(1)),
		"size or zero":       brief("SIZE", "a size such as 512m or 2GiB, or 0", size(0)),
		"size or unlimited":  brief("SIZE", "a size from 1MB, such as 512m or 2GiB, or unlimited", orUnlimited(size(1<<20))),
		"memory":             brief("SIZE", "a size from 32MB, such as 512m or 2GiB, or unlimited", orUnlimited(size(32<<20))),
		"duration":           brief("TIME", "a time with its unit, such as 30s or 5m", parseDuration),
		"duration or never":  brief("TIME", "a time with its unit, such as 90m, 12h or 7d, or never", orUnlimited(parseDuration)),

		"dialect":       choice(dialectNames()...),
		"tier":          choice("auto", "namespaces", "landlock", "container", "off"),
		"mode":          choice("rw", "ro", "overlay"),
		"results":       choice("both", "text"),
		"git access":    choice("ask", "push", "fetch", "off"),
		"filter":        choice("off", "allowlist", "denylist"),
		"allow or deny": choice("allow", "deny"),
		"shell type":    choice("bash", "zsh", "fish"),
		"safety":        choice("readonly", "mutating", "destructive"),
		"level":         plain("LEVEL", "debug, info, warn or error", parseLevel),

		"path":        brief("PATH", "a path", notSwitch(parsePath)),
		"path or off": brief("PATH", "a path, or off", optional(parsePath)),
		"directory":   brief("DIR", "a directory", parseDirectory),
		"remote path": brief("PATH", "an absolute path", parseRemotePath),
		"program":     brief("PROGRAM", "a program's name or path", parseProgram),
		"socket":      brief("PATH", "a socket's path", optional(parseSocket)),
		"image":       plain("IMAGE", "a reference, or the path of an OCI layout or a tarball", optional(parseImage)),
		"socket name": plain("NAME", "a name with no /", parseSocketName),
		"destination": plain("HOST", "[user@]host, after any ssh options", optional(parseDestination)),
		"address":     plain("ADDRESS", "unix:///path or http://host:port", optional(parseText)),
		"tools":       plain("TOOLS", "read, standard or full; or allow: or deny: and then tools and @groups, comma-separated", parseText),

		"mounts":       list("directories, files or unix sockets as PATH or PATH:ro", optional(parseMount)),
		"variables":    variables,
		"secrets":      secrets,
		"network":      network,
		"ports":        ports,
		"packages":     {takes: "names of packages, separated by commas or spaces", label: "LIST", parse: optional(parsePackage), list: &nameList},
		"globs":        list("globs", optional(parseGlob)),
		"targets":      list("globs", parseGlob), // a session may be named 0 or off
		"sockets":      list("paths of sockets", optional(parseSocket)),
		"host sockets": list("HOST=SOCKET pairs, where HOST is a glob and SOCKET a path or a name", optional(parseHostSocket)),
		"sessions":     list("session names or ids", parseText),
		"panes":        list("pane ids such as %1", optional(parsePane)),
		"paths":        list("paths", optional(parseText)),
		"origins":      list("origins such as https://app.example.com", optional(parseOrigin)),
		"tool items":   list("tools and @groups", optional(parseToolItem)),
		"words":        {takes: "words, quoted as in a shell", label: "WORDS", parse: parseText, list: &wordList},
		"regexes":      {takes: "a regular expression, or a JSON array of them", label: "REGEX", parse: parseRegex, list: &jsonList},
	}
})

// switchLabel is the type for which pflag shows no value in --help.
const switchLabel = "bool"

// choice is one of a few words. If off is among them, so is every word for it.
func choice(words ...string) kind {
	last := len(words) - 1
	parse := func(_ host, text string) (any, error) {
		if isOff(text) {
			text = "off"
		}
		if !isOneOf(text, words...) {
			return nil, errForm
		}
		return strings.ToLower(text), nil
	}
	return kind{takes: strings.Join(words[:last], ", ") + " or " + words[last], label: "NAME", choices: words, parse: parse}
}

// A listSyntax is a way to write a list as one text.
type listSyntax struct {
	split func(h host, text string) ([]string, error)
	join  func(items []string) (string, error)
	// verbatim keeps the spaces and quotes around items.
	verbatim bool
}

var (
	commaList = listSyntax{split: splitCommas, join: joinCommas}
	nameList  = listSyntax{split: splitNames, join: joinCommas}
	wordList  = listSyntax{split: host.words, join: joinWords, verbatim: true}
	// jsonList is for items that may hold commas.
	jsonList = listSyntax{split: splitJSON, join: joinJSON, verbatim: true}
)

func (k kind) isVerbatim() bool { return k.list != nil && k.list.verbatim }

func splitCommas(_ host, text string) ([]string, error) {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == '\n' }), nil
}

func splitNames(_ host, text string) ([]string, error) {
	return strings.Fields(strings.ReplaceAll(text, ",", " ")), nil
}

func parsePackage(_ host, text string) (any, error) { return text, sandbox.CheckPackageName(text) }

func joinCommas(items []string) (string, error) {
	if len(items) == 0 {
		return ",", nil // a blank value would count as not set
	}
	return strings.Join(items, ","), nil
}

func (h host) words(text string) ([]string, error) {
	return shell.Fields(text, func(name string) string { return h.env[name] })
}

func joinWords(items []string) (_ string, err error) {
	quoted := slices.Clone(items)
	for i := 0; i < len(items) && err == nil; i++ {
		quoted[i], err = syntax.Quote(items[i], syntax.LangBash)
	}
	return strings.Join(quoted, " "), err
}

func splitJSON(_ host, text string) ([]string, error) {
	if !strings.HasPrefix(strings.Join(strings.Fields(text), ""), `["`) {
		return []string{text}, nil
	}
	var items []string
	err := json.Unmarshal([]byte(text), &items)
	return items, err
}

func joinJSON(items []string) (string, error) {
	if len(items) == 0 {
		return "", nil // "[]" would be read as a pattern
	}
	text, err := json.Marshal(items)
	return string(text), err
}
