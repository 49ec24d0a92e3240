package sandbox

import (
	"cmp"
	"maps"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
)

const defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

var (
	harmlessVariables = []string{"LANG", "LANGUAGE", "TZ", "TERM", "COLORTERM", "PATH"}
	proxyVariables    = []string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "all_proxy", "no_proxy"}
	// certificateVariables name files of trusted authorities, which come along.
	certificateVariables = []string{
		"SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS",
		"REQUESTS_CA_BUNDLE", "PIP_CERT", "CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE", "NIX_SSL_CERT_FILE",
	}
)

type environment map[string]string

// baseEnvironment is the part of our environment that every sandbox gets.
func baseEnvironment() environment {
	env := environment{}
	for _, pair := range os.Environ() {
		name, value, _ := strings.Cut(pair, "=")
		if strings.HasPrefix(name, "LC_") || slices.Contains(harmlessVariables, name) || slices.Contains(proxyVariables, name) {
			env[name] = value
		}
	}
	return env
}

func (e environment) set(pairs ...string) environment {
	for _, pair := range pairs {
		if name, value, ok := strings.Cut(pair, "="); ok {
			e[name] = value
		}
	}
	return e
}

func (e environment) list() []string {
	pairs := make([]string, 0, len(e))
	for _, name := range slices.Sorted(maps.Keys(e)) {
		pairs = append(pairs, name+"="+e[name])
	}
	return pairs
}

func (p *plan) finishEnvironment() {
	env := p.env
	env["USER"] = userName()
	env["LOGNAME"] = env["USER"]
	env["LANG"] = cmp.Or(env["LANG"], "C.UTF-8")
	if os.Geteuid() == 0 {
		// tar assumes that root may give files away, and fails when it may not.
		env["TAR_OPTIONS"] = "--no-same-owner"
	}
	if p.Mode == Overlay {
		// Or a mere `git status` would rewrite the index, and leave a change.
		env["GIT_OPTIONAL_LOCKS"] = "0"
	}
	for _, name := range p.PassEnv {
		if value, ok := os.LookupEnv(name); ok {
			env[name] = value
		}
	}
	if p.Network.Isolated {
		for _, name := range proxyVariables {
			delete(env, name)
		}
	}
	if len(p.Network.Allow) > 0 {
		const url, local = "http://" + proxyAddress, "localhost,127.0.0.1,::1"
		env.set("HTTP_PROXY="+url, "HTTPS_PROXY="+url, "NO_PROXY="+local,
			"http_proxy="+url, "https_proxy="+url, "no_proxy="+local, "NODE_USE_ENV_PROXY=1")
	}
	env["HOME"] = p.place.home()
	env["PATH"] = p.support("bin") + string(filepath.ListSeparator) + cmp.Or(env["PATH"], defaultPath)
	// For the home's rc files: /etc/profile resets PATH in a login shell.
	env["SANDBOX_PATH"] = env["PATH"]
	env["SANDBOX_NAME"] = p.Name
}

func userName() string {
	if current, err := user.Current(); err == nil && !strings.ContainsAny(current.Username, ":\n") {
		return current.Username
	}
	return "agent"
}
