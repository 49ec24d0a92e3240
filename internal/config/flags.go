package config

import (
	"cmp"
	"strings"

	"github.com/spf13/pflag"
)

// flagValue keeps what a flag was given. Load checks it, as it does every source.
type flagValue struct {
	label string
	given []string
}

func (v *flagValue) Set(text string) error {
	v.given = append(v.given, text)
	return nil
}

func (v *flagValue) String() string { return strings.Join(v.given, ",") }
func (v *flagValue) Type() string   { return v.label }

// Flags returns the dialect's flags, for the command line to parse before Load.
func (l *Loader) Flags() *pflag.FlagSet { return l.flags }

// Choices gives the values of each flag that takes one of a few, for completion.
func (l *Loader) Choices() map[string][]string {
	choices := map[string][]string{}
	for _, d := range declarations() {
		if d.flag != "" && d.kind.choices != nil {
			choices[d.flag] = d.kind.choices
		}
	}
	return choices
}

func (l *Loader) registerFlags() {
	l.flags = pflag.NewFlagSet("settings", pflag.ContinueOnError)
	l.flags.SortFlags = false
	add := func(name string, k kind, usage string) {
		if l.flags.Lookup(name) != nil {
			return
		}
		flag := l.flags.VarPF(&flagValue{label: k.label}, name, shorthands[l.dialect][name], usage)
		if k.isSwitch {
			flag.NoOptDefVal = "true"
		}
	}
	for _, a := range aliases(l.dialect) {
		switch {
		case a.source != fromFlag:
		case a.constant != "":
			add(a.name, kinds()["switch"], a.note)
		default:
			d := declared(a.setting)
			add(a.name, d.kind, cmp.Or(a.note, l.usage(d)))
		}
	}
	for _, d := range declarations() {
		if d.flag != "" {
			add(d.flag, d.kind, l.usage(d))
		}
	}
}

func (l *Loader) usage(d declaration) string {
	usage := d.help
	if !d.kind.labelSuffices {
		usage += ". Takes " + d.kind.takes
	}
	if fallback := cmp.Or(l.fallback(d), d.unset); fallback != "" {
		usage += " (default: " + fallback + ")"
	}
	return usage
}

func (l *Loader) flagValues(name string) []string {
	if flag := l.flags.Lookup(name); flag != nil {
		if value, ok := flag.Value.(*flagValue); ok {
			return value.given
		}
	}
	return nil
}
