package config

import (
	"encoding/json"
	"errors"
	"math"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/docker/go-units"
	"mvdan.cc/sh/v3/shell"
	"mvdan.cc/sh/v3/syntax"

	"github.com/tmux-mcp/tmux-mcp/internal/policy"
)

// kind is a type of value as people write it.
type kind struct {
	// takes completes "it takes ...", and label stands for the value in --help.
	takes, label string
	// clean checks one value or list item, and gives the form that the env package decodes.
	clean cleaner
	// split is set for a list, and divides text into its items.
	split func(h host, text string) ([]string, error)
	// choices are the values, where there are only a few.
	choices []string
	// verbatim keeps the spaces round a list's items.
	verbatim bool
}

type cleaner func(h host, text string) (string, error)

// errForm says no more than that a value is not what its kind takes.
var errForm = errors.New("bad value")

const switchLabel = "bool"

var kinds = sync.OnceValue(func() map[string]kind {
	one := func(label, takes string, clean cleaner) kind { return kind{takes: takes, label: label, clean: clean} }
	list := func(takes string, clean cleaner) kind {
		return kind{takes: takes + ", comma-separated", label: "LIST", clean: clean, split: splitCommas}
	}
	return map[string]kind{
		"switch":             one(switchLabel, "1 or 0 (true or false, yes or no, on or off)", cleanSwitch),
		"count":              one("N", "a whole number above 0", wholeNumber(1)),
		"number":             one("N", "a whole number", wholeNumber(0)),
		"count or unlimited": one("N", "a whole number, or unlimited", orZero(wholeNumber(0))),
		"cpus":               one("N", "a number from 0.01, such as 1.5, or unlimited", orZero(cleanCPUs)),
		"size":               one("SIZE", "a size such as 512k, 16MB or 2GiB", size(1)),
		"size or unlimited":  one("SIZE", "a size from 1MB, such as 512m or 2GiB, or unlimited", orZero(size(1<<20))),
		"memory":             one("SIZE", "a size from 32MB, such as 512m or 2GiB, or unlimited", orZero(size(32<<20))),
		"duration":           one("TIME", "a time with its unit, such as 30s or 5m", cleanDuration),
		"duration or never":  one("TIME", "a time with its unit, such as 90m, 12h or 7d, or never", orZero(cleanDuration)),

		"dialect":       choice(dialectNames()...),
		"tier":          choice("auto", "namespaces", "landlock", "container", "off"),
		"mode":          choice("rw", "ro", "overlay"),
		"filter":        choice("off", "allowlist", "denylist"),
		"allow or deny": choice("allow", "deny"),
		"shell type":    choice("bash", "zsh", "fish"),
		"safety":        choice("readonly", "mutating", "destructive"),
		"level":         one("LEVEL", "debug, info, warn or error", cleanLevel),

		"path":        one("PATH", "a path", orNone(host.absolute)),
		"path or off": one("PATH", "a path, or off", cleanLogPath),
		"directory":   one("DIR", "a directory", host.directory),
		"remote path": one("PATH", "an absolute path", check(path.IsAbs)),
		"program":     one("PROGRAM", "a program's name or path", cleanProgram),
		"image":       one("IMAGE", "a reference, or the path of an OCI layout or a tarball", orNone(cleanImage)),
		"socket":      one("PATH", "a socket's path", orNone(cleanSocket)),
		"socket name": one("NAME", "a name with no /", check(func(name string) bool { return !strings.Contains(name, "/") })),
		"destination": one("HOST", "[user@]host, after any ssh options", orNone(cleanDestination)),
		"address":     one("ADDRESS", "unix:///path or http://host:port", orNone(asIs)),
		"tools":       one("TOOLS", "read, standard or full; or allow: or deny: and then tools and @groups, comma-separated", asIs),

		"mounts":       list("directories, files or unix sockets as PATH or PATH:ro", orNone(cleanMount)),
		"variables":    list("names of variables", orNone(cleanVariable)),
		"network":      list("open, none, or the allowed domains", cleanDomain),
		"globs":        list("globs", cleanGlob),
		"sockets":      list("paths of sockets", cleanSocket),
		"host sockets": list("HOST=SOCKET pairs, where HOST is a glob and SOCKET a path or a name", orNone(cleanHostSocket)),
		"sessions":     list("session names or ids", asIs),
		"panes":        list("pane ids such as %1", cleanPane),
		"paths":        list("paths", asIs),
		"origins":      list("origins such as https://app.example.com", orNone(cleanOrigin)),
		"tool items":   list("tools and @groups", cleanToolItem),
		"words":        {takes: "words, quoted as in a shell", label: "WORDS", clean: asIs, split: host.words, verbatim: true},
		"regexes":      {takes: "a regular expression, or a JSON array of them", label: "REGEX", clean: cleanRegex, split: splitJSON, verbatim: true},
	}
})

func splitCommas(_ host, text string) ([]string, error) {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == '\n' }), nil
}

// splitJSON is for items that may hold commas themselves.
func splitJSON(_ host, text string) ([]string, error) {
	if !strings.HasPrefix(strings.Join(strings.Fields(text), ""), `["`) {
		return []string{text}, nil
	}
	var items []string
	err := json.Unmarshal([]byte(text), &items)
	return items, err
}

func (h host) words(text string) ([]string, error) {
	return shell.Fields(text, func(name string) string { return h.env[name] })
}

func asIs(_ host, text string) (string, error) { return text, nil }

func check(ok func(string) bool) cleaner {
	return func(_ host, text string) (string, error) {
		if !ok(text) {
			return "", errForm
		}
		return text, nil
	}
}

func isOneOf(text string, words ...string) bool { return slices.Contains(words, strings.ToLower(text)) }

func choice(words ...string) kind {
	last := len(words) - 1
	return kind{
		takes:   strings.Join(words[:last], ", ") + " or " + words[last],
		label:   "NAME",
		choices: words,
		clean: func(_ host, text string) (string, error) {
			if !isOneOf(text, words...) {
				return "", errForm
			}
			return strings.ToLower(text), nil
		},
	}
}

// orNone takes the word that the docs give for no value.
func orNone(clean cleaner) cleaner {
	return func(h host, text string) (string, error) {
		if isOneOf(text, "none") {
			return "", nil
		}
		return clean(h, text)
	}
}

func orZero(clean cleaner) cleaner {
	return func(h host, text string) (string, error) {
		if isOneOf(text, "unlimited", "never", "none", "off", "0") {
			return "0", nil
		}
		return clean(h, text)
	}
}

func cleanSwitch(_ host, text string) (string, error) {
	switch {
	case isOneOf(text, "1", "true", "yes", "on"):
		return "true", nil
	case isOneOf(text, "0", "false", "no", "off"):
		return "false", nil
	}
	return "", errForm
}

func wholeNumber(least int64) cleaner {
	return func(_ host, text string) (string, error) {
		n, err := strconv.ParseInt(text, 10, 32)
		if err != nil || n < least {
			return "", errForm
		}
		return strconv.FormatInt(n, 10), nil
	}
}

func cleanCPUs(_ host, text string) (string, error) {
	if n, err := strconv.ParseFloat(text, 64); err != nil || !(n >= 0.01 && n <= 1e6) {
		return "", errForm
	}
	return text, nil
}

// size reads units as powers of 1024, as Docker does.
func size(least int64) cleaner {
	return func(_ host, text string) (string, error) {
		text = strings.ToLower(text)
		if strings.HasSuffix(text, "i") { // Kubernetes writes 2Gi.
			text += "b"
		}
		n, err := units.RAMInBytes(text)
		if err != nil || n < least || n == math.MaxInt64 {
			return "", errForm
		}
		return strconv.FormatInt(n, 10), nil
	}
}

func cleanDuration(_ host, text string) (string, error) {
	text = strings.ToLower(strings.ReplaceAll(text, " ", ""))
	scale := time.Duration(1)
	if days, ok := strings.CutSuffix(text, "d"); ok && strings.Trim(days, "0123456789.") == "" {
		text, scale = days+"h", 24
	}
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 || d > math.MaxInt64/scale {
		return "", errForm
	}
	return (d * scale).String(), nil
}

func cleanLevel(_ host, text string) (string, error) {
	switch {
	case isOneOf(text, "debug", "info", "warn", "error"):
		return text, nil
	case isOneOf(text, "trace"):
		return "debug", nil
	case isOneOf(text, "warning"):
		return "warn", nil
	case isOneOf(text, "critical", "off"):
		return "error", nil
	}
	return "", errForm
}

const logOff = "off"

func cleanLogPath(h host, text string) (string, error) {
	if isOneOf(text, logOff, "none", "false", "no", "0") {
		return logOff, nil
	}
	return h.absolute(text)
}

func cleanProgram(h host, text string) (string, error) {
	if strings.Contains(text, "/") {
		return h.absolute(text)
	}
	return text, nil
}

func cleanImage(h host, text string) (string, error) {
	if strings.IndexAny(text, "~./") == 0 {
		return h.absolute(text)
	}
	return text, nil
}

// cleanSocket leaves the path as it is, since it may be on another host.
func cleanSocket(_ host, text string) (string, error) {
	return strings.TrimPrefix(text, "unix://"), nil
}

func cleanDestination(h host, text string) (string, error) {
	words, err := h.words(text)
	if err != nil {
		return "", err
	}
	if len(words) == 0 || words[len(words)-1] == "" || strings.HasPrefix(words[len(words)-1], "-") {
		return "", errors.New("the host must come last, and may not begin with '-'")
	}
	return text, nil
}

const readOnlySuffix = ":ro"

func cleanMount(h host, text string) (string, error) {
	suffix := ":rw"
	if at := strings.LastIndexByte(text, ':'); at >= 0 {
		if mode := strings.TrimSpace(text[at+1:]); isOneOf(mode, "ro", "rw") {
			text, suffix = strings.TrimSpace(text[:at]), ":"+strings.ToLower(mode)
		}
	}
	path, err := h.existing(text)
	if errors.Is(err, os.ErrNotExist) && strings.Contains(text, ":/") {
		return "", errors.New("a mount has the same path inside as outside, so give one path")
	}
	return path + suffix, err
}

func cleanVariable(_ host, text string) (string, error) {
	if !syntax.ValidName(text) {
		return "", errForm
	}
	return text, nil
}

func cleanDomain(_ host, text string) (string, error) {
	if strings.Contains(text, "://") || strings.ContainsAny(text, " \t;") ||
		isOneOf(text, "on", "off", "true", "false", "yes", "no", "0", "1", "all", "host") {
		return "", errForm
	}
	return strings.ToLower(text), nil
}

func cleanGlob(_ host, text string) (string, error) {
	_, err := policy.ParseGlob(text)
	return text, err
}

func cleanHostSocket(h host, text string) (string, error) {
	hosts, socket, _ := strings.Cut(text, "=")
	hosts, socket = strings.TrimSpace(hosts), strings.TrimSpace(socket)
	if hosts == "" || socket == "" {
		return "", errForm
	}
	_, err := cleanGlob(h, hosts)
	return hosts + "=" + socket, err
}

func cleanPane(_ host, text string) (string, error) {
	digits, ok := strings.CutPrefix(text, "%")
	if _, err := strconv.ParseUint(digits, 10, 32); !ok || err != nil {
		return "", errForm
	}
	return text, nil
}

func cleanOrigin(_ host, text string) (string, error) {
	text = strings.ToLower(strings.TrimSuffix(text, "/"))
	if u, err := url.Parse(text); err != nil || u.Host == "" || u.Scheme+"://"+u.Host != text {
		return "", errForm
	}
	return text, nil
}

func cleanToolItem(_ host, text string) (string, error) {
	_, err := policy.NewToolFilter(false, []string{text}, "")
	return text, err
}

func cleanRegex(_ host, text string) (string, error) {
	_, err := regexp.Compile(text)
	return text, err
}

// isWithin reports whether path is dir or lies under it.
func isWithin(path, dir string) bool {
	rel, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(rel)
}
