package home

import (
	"cmp"
	"net"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
)

var urlPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)https?://[^\s/"',|?#]+`) })

// addRegistries notes the servers in the URLs of one setting.
func (im *importer) addRegistries(value string) {
	if !strings.Contains(value, "://") {
		return
	}
	for _, match := range urlPattern().FindAllString(value, -1) {
		parsed, err := url.Parse(match)
		if err != nil || parsed.Hostname() == "" {
			continue
		}
		port := cmp.Or(parsed.Port(), map[string]string{"http": "80", "https": "443"}[parsed.Scheme])
		if server := net.JoinHostPort(parsed.Hostname(), port); !slices.Contains(im.Registries, server) {
			im.Registries = append(im.Registries, server)
		}
	}
}

// addOtherRegistries covers the settings that the sandbox gets as they are, which the import does not read.
func (im *importer) addOtherRegistries() {
	for _, name := range im.Spec.PassEnv {
		if isSetting(name) {
			im.addRegistries(im.user[name])
		}
	}
	for _, name := range []string{"xdg/pip/pip.conf", "pip.conf", "uv/uv.toml"} {
		text, _ := im.read(filepath.Join(im.Etc, name))
		for line := range strings.Lines(string(text)) {
			setting, _, _ := strings.Cut(line, "#")
			im.addRegistries(setting)
		}
	}
}
