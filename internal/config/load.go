package config

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/caarlos0/env/v11"
	"github.com/spf13/pflag"

	"github.com/tmux-mcp/tmux-mcp/sandbox"
)

// Process is how the program was started.
type Process struct {
	// Args begins with the program's name, as os.Args does.
	Args    []string
	Environ []string
	// Dir is the current directory.
	Dir string
	// InImage says that we run in our own image.
	InImage bool
}

// Loader reads the settings of one process. It is not safe for concurrent use.
type Loader struct {
	host    host
	inImage bool
	dialect Dialect
	flags   *pflag.FlagSet
}

// NewLoader picks the dialect: by --dialect, else TMUX_MCP_DIALECT, else the program's name.
func NewLoader(process Process) (*Loader, error) {
	l := &Loader{
		host:    host{env: env.ToMap(process.Environ), dir: process.Dir, links: map[string]bool{}},
		inImage: process.InImage, dialect: Native,
	}
	for name, value := range l.host.env {
		l.host.env[name] = strings.TrimSpace(value)
	}
	d := declared("DIALECT")
	choice := written{place: d.variable, texts: []string{l.host.env[d.variable]}}
	for i, arg := range process.Args {
		if arg == "--" {
			break
		}
		value, isFlag := strings.CutPrefix(arg, "--dialect=")
		if arg == "--dialect" && i+1 < len(process.Args) {
			value, isFlag = process.Args[i+1], true
		}
		if isFlag {
			choice = written{place: "--dialect", texts: []string{value}}
		}
		if name := filepath.Base(arg); i == 0 && slices.Contains(dialectNames(), name) {
			l.dialect = Dialect(name)
		}
	}
	chosen, err := choice.clean(l.host, d.kind)
	if err != nil {
		return nil, err
	}
	if len(chosen) > 0 {
		l.dialect = Dialect(chosen[0])
	}
	l.registerFlags()
	return l, nil
}

// Dialect returns the dialect that NewLoader picked.
func (l *Loader) Dialect() Dialect { return l.dialect }

// Load gives the settings. Its error names the flag, variable or line at fault
// and what that takes. It creates the scratch workspace if one is needed.
func (l *Loader) Load() (*Settings, error) {
	ld := loading{Loader: l, places: map[string]string{}}
	if err := ld.readFile(); err != nil {
		return nil, err
	}
	// Every source is brought to one clean environment, which is then decoded.
	environment := map[string]string{}
	for _, d := range declarations() {
		items, err := ld.resolve(d)
		if err != nil {
			return nil, err
		}
		environment[d.name] = encode(d.kind, items)
	}
	s := &Settings{InImage: l.inImage}
	options := env.Options{Environment: environment, DefaultValueTagName: "-", FuncMap: listDecoders()}
	if err := env.ParseWithOptions(s, options); err != nil {
		return nil, err
	}
	s.Dialect = l.dialect
	for _, step := range []func(*Settings) error{ld.directories, ld.programs, ld.servers, ld.confinement, ld.rules} {
		if err := step(s); err != nil {
			return nil, err
		}
	}
	ld.warnOfUnknownVariables()
	s.Warnings, s.links = ld.warnings, slices.Sorted(maps.Keys(l.host.links))
	return s, nil
}

// loading is the state of one Load.
type loading struct {
	*Loader
	file file
	// places says where each setting that is not at its default was written.
	places   map[string]string
	warnings []string
}

// written is a value as the operator wrote it.
type written struct {
	place string
	// texts has an entry for each use of a flag, or each element of an array.
	texts   []string
	isArray bool
}

// clean gives the value's items, of which a plain value has one. It gives nil
// for a blank value, which counts as not set, but not for an empty list.
func (w written) clean(h host, k kind) ([]string, error) {
	items, err := w.items(h, k)
	if items == nil || err != nil {
		return nil, err
	}
	cleaned := []string{}
	for _, item := range items {
		if !k.verbatim {
			if item = strings.TrimSpace(item); item == "" {
				continue
			}
		}
		if first, _, joined := strings.Cut(item, "\r"); joined && !k.verbatim {
			return nil, w.invalid(k, first, errors.New("a carriage return and more text follow it"))
		}
		if strings.ContainsRune(item, 0) {
			return nil, w.invalid(k, item, errForm)
		}
		value, err := k.clean(h, item)
		if err != nil {
			return nil, w.invalid(k, item, err)
		}
		if value != "" || k.verbatim {
			cleaned = append(cleaned, value)
		}
	}
	return cleaned, nil
}

func (w written) items(h host, k kind) ([]string, error) {
	switch {
	case w.isArray && k.split == nil:
		return nil, fmt.Errorf("%s: it takes %s, not a list", w.place, k.takes)
	case w.isArray:
		return append([]string{}, w.texts...), nil
	}
	var items []string
	for _, text := range w.texts {
		if strings.TrimSpace(text) == "" {
			continue
		}
		if !k.verbatim {
			text = withoutQuotes(text)
		}
		if k.split == nil {
			items = []string{text} // The last use of a flag wins.
			continue
		}
		more, err := k.split(h, strings.Trim(text, "\r\n"))
		if err != nil {
			return nil, w.invalid(k, text, err)
		}
		items = append(append([]string{}, items...), more...)
	}
	return items, nil
}

// withoutQuotes drops the quotes round a value, which Docker's --env-file leaves
// in. A glob with them would match nothing, and so protect nothing.
func withoutQuotes(text string) string {
	text = strings.TrimSpace(text)
	if n := len(text); n >= 2 && strings.IndexByte(`"'`, text[0]) >= 0 && strings.IndexByte(text[1:], text[0]) == n-2 {
		return text[1 : n-1]
	}
	return text
}

func (w written) invalid(k kind, text string, cause error) error {
	// What follows "=" may be a secret, given where only its name belongs.
	if name, _, ok := strings.Cut(text, "="); ok && k.takes == kinds()["variables"].takes {
		text = name + "=..."
	}
	if errors.Is(cause, errForm) {
		return fmt.Errorf("%s: %q is not valid; it takes %s", w.place, text, k.takes)
	}
	return fmt.Errorf("%s: %q is not valid (%w); it takes %s", w.place, text, cause, k.takes)
}

func (ld *loading) readFile() error {
	path, err := ld.resolve(declared("CONFIG"))
	if err != nil || len(path) == 0 {
		return err
	}
	if ld.file, err = readFile(path[0]); err != nil {
		return fmt.Errorf("%s: %w", ld.places["CONFIG"], err)
	}
	for _, a := range aliases(ld.dialect) {
		if w, ok := ld.file[a.name]; ok && a.source == fromFile && a.setting == "" {
			if _, err := w.clean(ld.host, kind{takes: "a whole number", clean: cleanUnused}); err != nil {
				return err
			}
		}
	}
	return nil
}

func cleanUnused(_ host, text string) (string, error) {
	if strings.Trim(text, "0123456789") != "" {
		return "", errForm
	}
	return text, nil
}

// resolve gives a setting's clean value. A bad value is an error even where a
// stronger source hides it.
func (ld *loading) resolve(d declaration) ([]string, error) {
	var value []string
	order, union := precedence(ld.dialect, d.name)
	for _, from := range order {
		for _, way := range ld.waysIn(d, from) {
			w, err := ld.lookUp(way)
			if err != nil {
				return nil, err
			}
			items, err := w.clean(ld.host, d.kind)
			switch {
			case err != nil:
				return nil, err
			case items != nil && value == nil:
				value, ld.places[d.name] = items, w.place
			case union:
				value = append(value, items...)
			}
		}
	}
	if value != nil {
		return value, nil
	}
	return written{place: "the default of " + d.name, texts: []string{ld.fallback(d)}}.clean(ld.host, d.kind)
}

// waysIn lists a setting's names in one source: its own, then its aliases.
func (ld *loading) waysIn(d declaration, from source) []alias {
	var ways []alias
	own := [...]string{fromFlag: d.flag, fromEnv: d.variable, fromFile: d.key}[from]
	for _, a := range allAliases {
		if a.setting == d.name && a.source == from && (a.dialect == "" || a.dialect == ld.dialect) {
			if ways = append(ways, a); a.name == own {
				own = ""
			}
		}
	}
	if own != "" {
		ways = slices.Insert(ways, 0, alias{source: from, name: own})
	}
	return ways
}

func (ld *loading) lookUp(way alias) (written, error) {
	var w written
	switch way.source {
	case fromFlag:
		w = written{place: "--" + way.name, texts: ld.flagValues(way.name)}
		w.isArray = way.word && len(w.texts) > 0
	case fromEnv:
		if text, ok := ld.host.env[way.name]; ok {
			w = written{place: way.name, texts: []string{text}}
		}
	case fromFile:
		w = ld.file[way.name]
	}
	if len(w.texts) == 0 || w.isArray {
		return w, nil
	}
	last := strings.TrimSpace(w.texts[len(w.texts)-1])
	switch {
	case way.constant != "":
		if w.texts = nil; !isOneOf(last, "0", "false") {
			w.texts = []string{way.constant}
		}
	case way.convert != nil:
		text, err := way.convert(last, func(problem string) { ld.warn("%s: %s", w.place, problem) })
		if err != nil {
			return w, fmt.Errorf("%s: %w", w.place, err)
		}
		w.texts = []string{text}
	}
	return w, nil
}

func (ld *loading) warn(format string, args ...any) {
	ld.warnings = append(ld.warnings, fmt.Sprintf(format, args...))
}

// warnOfUnknownVariables catches a misspelt restriction, which would otherwise not apply.
func (ld *loading) warnOfUnknownVariables() {
	for _, name := range slices.Sorted(maps.Keys(ld.host.env)) {
		if !strings.HasPrefix(strings.ToUpper(name), envPrefix) || isKubernetesLink(name, ld.host.env[name]) {
			continue
		}
		known := slices.ContainsFunc(declarations(), func(d declaration) bool { return d.variable == name }) ||
			slices.ContainsFunc(aliases(ld.dialect), func(a alias) bool { return a.name == name })
		if !known {
			ld.warn("%s is not a setting of this dialect and has no effect; see --help", name)
		}
	}
}

// isKubernetesLink recognises the variables that a Service named tmux-mcp adds to every pod.
func isKubernetesLink(name, value string) bool {
	return strings.Contains(name, "_SERVICE_") || strings.Contains(name, "_PORT_") || strings.HasPrefix(value, "tcp://")
}

// encode joins a list with NUL, which no item holds, and marks the
// list's start so that an empty one is still set.
func encode(k kind, items []string) string {
	if k.split == nil || items == nil {
		return strings.Join(items, "")
	}
	return strings.Join(slices.Concat([]string{"["}, items), "\x00")
}

func decodeList(text string) []string { return strings.Split(text, "\x00")[1:] }

func listDecoders() map[reflect.Type]env.ParserFunc {
	return map[reflect.Type]env.ParserFunc{
		reflect.TypeFor[[]string](): func(text string) (any, error) { return decodeList(text), nil },
		reflect.TypeFor[[]sandbox.Mount](): func(text string) (any, error) {
			var mounts []sandbox.Mount
			for _, item := range decodeList(text) {
				path := item[:len(item)-len(readOnlySuffix)]
				mounts = append(mounts, sandbox.Mount{Path: path, ReadOnly: strings.HasSuffix(item, readOnlySuffix)})
			}
			return mounts, nil
		},
		reflect.TypeFor[sandbox.Network](): func(text string) (any, error) {
			return network(decodeList(text)), nil
		},
	}
}
