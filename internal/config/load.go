package config

import (
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/spf13/pflag"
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
		host:    host{env: map[string]string{}, dir: process.Dir, links: map[string]bool{}},
		inImage: process.InImage, dialect: Native,
	}
	for _, pair := range process.Environ {
		if name, value, ok := strings.Cut(pair, "="); ok {
			l.host.env[name] = strings.TrimSpace(value)
		}
	}
	d := declared("DIALECT")
	choice := rawValue{origin: d.variable, texts: []string{l.host.env[d.variable]}}
	for i, arg := range process.Args {
		if arg == "--" {
			break
		}
		value, isFlag := strings.CutPrefix(arg, "--dialect=")
		if arg == "--dialect" && i+1 < len(process.Args) {
			value, isFlag = process.Args[i+1], true
		}
		if isFlag {
			choice = rawValue{origin: "--dialect", texts: []string{value}}
		}
		if i == 0 && slices.Contains(dialectNames(), filepath.Base(arg)) {
			l.dialect = Dialect(filepath.Base(arg))
		}
	}
	chosen, err := choice.parse(l.host, d.kind)
	if err != nil {
		return nil, err
	}
	if len(chosen) > 0 {
		l.dialect = Dialect(chosen[0].value.(string))
	}
	l.registerFlags()
	return l, nil
}

// Dialect returns the dialect that NewLoader picked.
func (l *Loader) Dialect() Dialect { return l.dialect }

// Load gives the settings. Its error names the flag, variable or line at fault
// and what that takes. It creates the scratch workspace if one is needed.
func (l *Loader) Load() (*Settings, error) {
	ld := loading{Loader: l, origins: map[string]string{}}
	if err := ld.readFile(); err != nil {
		return nil, err
	}
	s := &Settings{InImage: l.inImage}
	for _, d := range declarations() {
		items, err := ld.resolve(d)
		if err != nil {
			return nil, err
		}
		if err := d.kind.store(reflect.ValueOf(s).Elem().FieldByIndex(d.field), items); err != nil {
			return nil, fmt.Errorf("%s: %w", ld.origins[d.name], err)
		}
	}
	s.Dialect = l.dialect
	for _, step := range []func(*Settings) error{ld.directories, ld.programs, ld.servers, ld.confinement, ld.rules} {
		if err := step(s); err != nil {
			return nil, err
		}
	}
	ld.warnOfUnknownVariables()
	s.given = slices.Collect(maps.Keys(ld.origins))
	s.Warnings, s.links = ld.warnings, slices.Sorted(maps.Keys(l.host.links))
	return s, nil
}

// WasGiven reports whether a flag, a variable or the file set a setting, which is named by its variable.
func (s *Settings) WasGiven(variable string) bool {
	return slices.Contains(s.given, strings.TrimPrefix(variable, "TMUX_MCP_"))
}

// loading is the state of one Load.
type loading struct {
	*Loader
	file file
	// origins says where each setting that is not at its default was written.
	origins  map[string]string
	warnings []string
}

func (ld *loading) readFile() error {
	path, err := ld.resolve(declared("CONFIG"))
	if err != nil || len(path) == 0 {
		return err
	}
	ld.file, err = readFile(path[0].value.(string))
	if err != nil {
		return fmt.Errorf("%s: %w", ld.origins["CONFIG"], err)
	}
	ignored := kind{takes: "a whole number", parse: matching(func(text string) bool { return strings.Trim(text, "0123456789") == "" })}
	for _, a := range aliases(ld.dialect) {
		if a.source == fromFile && a.setting == "" {
			if _, err := ld.file[a.name].parse(ld.host, ignored); err != nil {
				return err
			}
		}
	}
	return nil
}

// resolve gives a setting's items, from its strongest source or its default. A
// bad value is an error even where a stronger source overrides it.
func (ld *loading) resolve(d declaration) ([]item, error) {
	var value []item
	order, union := precedence(ld.dialect, d.name)
	for _, from := range order {
		for _, name := range ld.names(d, from) {
			raw, err := ld.lookUp(name)
			if err != nil {
				return nil, err
			}
			items, err := raw.parse(ld.host, d.kind)
			switch {
			case err != nil:
				return nil, err
			case items != nil && value == nil:
				value, ld.origins[d.name] = items, raw.origin
			case union:
				value = append(value, items...)
			}
		}
	}
	if value != nil {
		return value, nil
	}
	return rawValue{origin: "the default of " + d.name, texts: []string{ld.fallback(d)}}.parse(ld.host, d.kind)
}

// names lists a setting's names in one source: its own, then its aliases.
func (ld *loading) names(d declaration, from source) []alias {
	var names []alias
	own := [...]string{fromFlag: d.flag, fromEnv: d.variable, fromFile: d.key}[from]
	for _, a := range allAliases {
		if a.setting == d.name && a.source == from && a.appliesTo(ld.dialect) {
			names = append(names, a)
			if a.name == own {
				own = ""
			}
		}
	}
	if own != "" {
		names = slices.Insert(names, 0, alias{source: from, name: own})
	}
	return names
}

func (ld *loading) lookUp(a alias) (rawValue, error) {
	var raw rawValue
	switch a.source {
	case fromFlag:
		raw = rawValue{origin: "--" + a.name, texts: ld.flagValues(a.name)}
		raw.isArray = a.word && len(raw.texts) > 0
	case fromEnv:
		if text, ok := ld.host.env[a.name]; ok {
			raw = rawValue{origin: a.name, texts: []string{text}}
		}
	case fromFile:
		raw = ld.file[a.name]
	}
	if len(raw.texts) == 0 || raw.isArray {
		return raw, nil
	}
	last := strings.TrimSpace(raw.texts[len(raw.texts)-1])
	switch {
	case a.constant != "" && isOff(last):
		raw.texts = nil
	case a.constant != "":
		raw.texts = []string{a.constant}
	case a.convert != nil:
		text, err := a.convert(last, func(problem string) { ld.warn("%s: %s", raw.origin, problem) })
		if err != nil {
			return raw, fmt.Errorf("%s: %w", raw.origin, err)
		}
		raw.texts = []string{text}
	}
	return raw, nil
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
