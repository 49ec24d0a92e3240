package config

import (
	"errors"
	"log/slog"
	"math"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/docker/go-units"

	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/sandbox"
)

func isOneOf(text string, words ...string) bool { return slices.Contains(words, strings.ToLower(text)) }

// isOff and isOn know the words that every setting reads alike.
func isOff(text string) bool { return isOneOf(text, "off", "0", "false", "no", "none") }
func isOn(text string) bool  { return isOneOf(text, "on", "1", "true", "yes") }

func parseSwitch(_ host, text string) (any, error) {
	if !isOn(text) && !isOff(text) {
		return nil, errForm
	}
	return isOn(text), nil
}

// notSwitch refuses the words for on and off, which would be taken for names.
func notSwitch(parse parser) parser {
	return func(h host, text string) (any, error) {
		if isOn(text) || isOff(text) {
			return nil, errForm
		}
		return parse(h, text)
	}
}

// optional is notSwitch, except that off means no value.
func optional(parse parser) parser {
	return func(h host, text string) (any, error) {
		if isOff(text) {
			return nil, nil
		}
		return notSwitch(parse)(h, text)
	}
}

// orUnlimited leaves a limit that is off at zero.
func orUnlimited(parse parser) parser {
	return func(h host, text string) (any, error) {
		if isOff(text) || isOneOf(text, "unlimited", "never") {
			return nil, nil
		}
		return parse(h, text)
	}
}

func parseText(_ host, text string) (any, error) { return text, nil }

func matching(valid func(string) bool) parser {
	return func(_ host, text string) (any, error) {
		if !valid(text) {
			return nil, errForm
		}
		return text, nil
	}
}

func wholeNumber(least int64) parser {
	return func(_ host, text string) (any, error) {
		n, err := strconv.ParseInt(text, 10, 32)
		if err != nil || n < least {
			return nil, errForm
		}
		return n, nil
	}
}

func parseCPUs(_ host, text string) (any, error) {
	n, err := strconv.ParseFloat(text, 64)
	inRange := n >= 0.01 && n <= 1e6 // false for NaN
	if err != nil || !inRange {
		return nil, errForm
	}
	return n, nil
}

// size reads units as powers of 1024, as Docker does.
func size(least int64) parser {
	return func(_ host, text string) (any, error) {
		text = strings.ToLower(text)
		if strings.HasSuffix(text, "i") { // Kubernetes writes 2Gi.
			text += "b"
		}
		n, err := units.RAMInBytes(text)
		if err != nil || n < least || n == math.MaxInt64 {
			return nil, errForm
		}
		return n, nil
	}
}

// parseDuration adds days to the units of [time.ParseDuration].
func parseDuration(_ host, text string) (any, error) {
	text = strings.ToLower(strings.ReplaceAll(text, " ", ""))
	scale := time.Duration(1)
	if days, ok := strings.CutSuffix(text, "d"); ok && strings.Trim(days, "0123456789.") == "" {
		text, scale = days+"h", 24
	}
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 || d > math.MaxInt64/scale {
		return nil, errForm
	}
	return d * scale, nil
}

// parseLevel also takes the names of Rust's and Python's log levels.
func parseLevel(_ host, text string) (any, error) {
	switch {
	case isOneOf(text, "debug", "trace"):
		return slog.LevelDebug, nil
	case isOneOf(text, "info"):
		return slog.LevelInfo, nil
	case isOneOf(text, "warn", "warning"):
		return slog.LevelWarn, nil
	case isOneOf(text, "error", "critical"), isOff(text):
		return slog.LevelError, nil
	}
	return nil, errForm
}

func parsePath(h host, text string) (any, error)       { return h.absolute(text) }
func parseDirectory(h host, text string) (any, error)  { return h.directory(text) }
func parseRemotePath(h host, text string) (any, error) { return matching(path.IsAbs)(h, text) }

func parseProgram(h host, text string) (any, error) {
	if strings.Contains(text, "/") {
		return h.absolute(text)
	}
	return text, nil
}

func parseImage(h host, text string) (any, error) {
	if strings.IndexAny(text, "~./") == 0 {
		return h.absolute(text)
	}
	return text, nil
}

// parseSocket leaves the path as it is, since it may be on another host.
func parseSocket(_ host, text string) (any, error) { return strings.TrimPrefix(text, "unix://"), nil }

// parseSocketName takes 0 and 1 for names, since people number their servers.
func parseSocketName(h host, text string) (any, error) {
	if isOneOf(text, "0", "1") {
		return text, nil
	}
	return optional(matching(func(name string) bool { return !strings.Contains(name, "/") }))(h, text)
}

// A Destination is the value of TMUX_MCP_SSH: a host, after ssh options for that host alone.
type Destination struct {
	Host    string
	Options []string
}

func parseDestination(h host, text string) (any, error) {
	words, err := h.words(text)
	if err != nil {
		return nil, err
	}
	last := len(words) - 1
	if last < 0 || words[last] == "" || strings.HasPrefix(words[last], "-") {
		return nil, errors.New("the host must come last, and may not begin with '-'")
	}
	return Destination{Host: strings.TrimPrefix(words[last], "ssh://"), Options: words[:last]}, nil
}

func parseMount(h host, text string) (any, error) {
	mount := sandbox.SplitMount(text)
	given := mount.Path
	var err error
	mount.Path, err = h.existing(given)
	if errors.Is(err, os.ErrNotExist) && strings.Contains(given, ":/") {
		return nil, errors.New("a mount has the same path inside as outside, so give one path")
	}
	return mount, err
}

// parseDomain refuses "on", which could mean the network or its filter.
func parseDomain(_ host, text string) (any, error) {
	if isOff(text) {
		return "none", nil
	}
	if strings.Contains(text, "://") || strings.ContainsAny(text, " \t;") || isOn(text) || isOneOf(text, "all", "host") {
		return nil, errForm
	}
	return strings.ToLower(text), nil
}

func networkOf(items []item) (any, error) {
	var domains []string
	for _, it := range items {
		domains = append(domains, it.value.(string))
	}
	switch {
	case slices.Equal(domains, []string{"open"}):
		return sandbox.Network{}, nil
	case slices.Equal(domains, []string{"none"}):
		return sandbox.Network{Isolated: true}, nil
	case slices.Contains(domains, "open") || slices.Contains(domains, "none"):
		return nil, errors.New("open and none cannot be part of a list")
	}
	return sandbox.Network{Isolated: true, Allow: domains}, nil
}

// parsePort gives a set of ports, so that auto and none are items too.
func parsePort(_ host, text string) (any, error) {
	if isOff(text) || isOneOf(text, "auto") {
		return sandbox.Ports{All: !isOff(text)}, nil
	}
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || isOn(text) || port == 0 {
		return nil, errForm
	}
	return sandbox.Ports{List: []uint16{uint16(port)}}, nil
}

func portsOf(items []item) (any, error) {
	all := &sandbox.Ports{}
	for _, it := range items {
		ports := it.value.(sandbox.Ports)
		if ports.List == nil && len(items) > 1 {
			return nil, errors.New("auto and none cannot be part of a list")
		}
		all.All, all.List = ports.All, append(all.List, ports.List...)
	}
	return all, nil
}

func parseGlob(_ host, text string) (any, error)  { return policy.ParseGlob(text) }
func parseRegex(_ host, text string) (any, error) { return regexp.Compile(text) }

func parseHostSocket(_ host, text string) (any, error) {
	hosts, socket, _ := strings.Cut(text, "=")
	hosts, socket = strings.TrimSpace(hosts), strings.TrimSpace(socket)
	if hosts == "" || socket == "" {
		return nil, errForm
	}
	glob, err := policy.ParseGlob(hosts)
	return policy.HostSocket{Hosts: glob, Socket: socket}, err
}

func parsePane(_ host, text string) (any, error) {
	digits, ok := strings.CutPrefix(text, "%")
	_, err := strconv.ParseUint(digits, 10, 32)
	if !ok || err != nil {
		return nil, errForm
	}
	return text, nil
}

func parseOrigin(_ host, text string) (any, error) {
	text = strings.ToLower(strings.TrimSuffix(text, "/"))
	u, err := url.Parse(text)
	if err != nil || u.Host == "" || u.Scheme+"://"+u.Host != text {
		return nil, errForm
	}
	return text, nil
}

func parseToolItem(_ host, text string) (any, error) {
	_, err := policy.NewToolFilter(false, []string{text}, "")
	return text, err
}
