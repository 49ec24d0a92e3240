package home

import (
	"encoding/base64"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/secret"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

// tokenFinder turns each token for an HTTPS registry into a stand-in in the sandbox's
// settings, and a credential for the keeper. The importer leaves any other out.
type tokenFinder struct {
	*draft
	credentials []secret.Credential
	// registryURLs are those that the user's settings name.
	registryURLs []*url.URL
}

// withStandIns is a setting's value whose credentials have been replaced.
type withStandIns string

// MayHaveTokens reports whether [Sync] might find a registry's token. It errs towards true.
func MayHaveTokens(s spec.Spec, etc string) bool {
	im := newImporter(Input{Spec: s, Etc: etc})
	for name, value := range im.user {
		if isSetting(name) && mayHaveToken(name+"="+value) {
			return true
		}
	}
	hasToken := func(path string) bool {
		text, _ := im.read(path)
		return mayHaveToken(string(text))
	}
	return paths.Exists(im.tokens.netrcPath()) || slices.ContainsFunc(im.tokens.cargoCredentialFiles(), paths.Exists) ||
		slices.ContainsFunc(im.settingsFiles(), func(f settingsFile) bool { return slices.ContainsFunc(f.sources, hasToken) })
}

var wholeURL = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)https?://[^\s"',|]+`) })

func mayHaveToken(settings string) bool {
	stripped, _ := secret.Strip(settings)
	return settings != "" && (stripped != settings || secret.InSettings([]byte(settings)))
}

// keepsTokens reports whether the keeper can put tokens into the sandbox's requests.
func (t *tokenFinder) keepsTokens() bool {
	return t.HandOver != nil && !t.Spec.Network.IsNone()
}

// serverOf returns a registry's HOST:PORT, and the directory of its URLs.
func serverOf(registry *url.URL) (server, dir string) {
	return secret.Server(registry.Hostname(), registry.Port()), strings.TrimSuffix(registry.Path, "/") + "/"
}

// addCredential returns the stand-in for a token or, if isLogin, for USER:PASSWORD. ok is false if it cannot have one.
func (t *tokenFinder) addCredential(origin string, registry *url.URL, value string, isLogin bool) (standIn string, ok bool) {
	server, dir := serverOf(registry)
	if !t.keepsTokens() || registry.Scheme != "https" || secret.CheckValue(value) != nil || !isPlainHost(registry) {
		return "", false
	}
	c := secret.Credential{Name: "the token in " + origin, Server: server, Value: value, IsLogin: isLogin, Registries: []string{dir}}
	isSame := func(other secret.Credential) bool {
		return other.Name == c.Name && other.Server == server && other.Value == value
	}
	if i := slices.IndexFunc(t.credentials, isSame); i >= 0 {
		t.credentials[i].Registries = paths.Sorted(append(t.credentials[i].Registries, dir))
		return t.credentials[i].StandIn, true
	}
	c.StandIn = secret.StandIn(origin+" "+server+dir, value)
	if isLogin {
		c.StandIn = "standin:" + secret.StandIn(origin+" "+server+dir, "")
	}
	t.credentials = append(t.credentials, c)
	return c.StandIn, true
}

// isPlainHost is false for a host that the keeper would spell differently, or not accept.
func isPlainHost(registry *url.URL) bool {
	host := strings.ToLower(registry.Hostname())
	return host != "" && strings.Trim(host, "abcdefghijklmnopqrstuvwxyz0123456789-_.:") == ""
}

// namesRegistry reports whether a setting's URLs are those of registries, and not of a proxy, say.
func namesRegistry(path []string) bool {
	name := secret.NormalizeName(path[len(path)-1])
	isUVIndex := name == "url" && slices.Contains(path, "index")
	endings := []string{"registry", "registryserver", "index", "indexurl", "findlinks", "goproxy"}
	return isUVIndex || slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(name, ending) })
}

// withLoginStandIns notes the registries in a setting's value, and puts stand-ins where stripped lacks its logins.
func (t *tokenFinder) withLoginStandIns(value, stripped string, from origin) string {
	for _, text := range wholeURL().FindAllString(value, -1) {
		registry, err := url.Parse(text)
		if err != nil {
			continue
		}
		t.registryURLs = append(t.registryURLs, registry)
		password, _ := registry.User.Password()
		if standIn, ok := t.addCredential(from.name, registry, registry.User.Username()+":"+password, true); ok {
			bare, _ := secret.Strip(text)
			stripped = strings.Replace(stripped, bare, strings.Replace(bare, "://", "://"+standIn+"@", 1), 1)
		}
	}
	return stripped
}

// needsDirectTLS reports whether a tool's settings rule out the keeper, so that its tokens must be left out.
// With a proxy of its own it would bypass the keeper. If it verifies no certificate, the keeper might refuse its registry.
func needsDirectTLS(settings []setting) bool {
	return slices.ContainsFunc(settings, func(s setting) bool {
		switch strings.ToLower(s.path[len(s.path)-1]) {
		case "proxy", "https-proxy", "httpsproxy":
			return strings.Contains(s.text(), ":")
		case "strict-ssl":
			return s.text() == "false"
		case "trusted-host", "allow-insecure-host":
			return true
		}
		return false
	})
}

// text returns a value that is a string, without quotes.
func (s setting) text() string {
	text, _ := s.value.(string)
	return strings.Trim(text, `"'`)
}

var variableReference = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$\{\w+\??\}`) })

// expand replaces ${NAME}, as npm does. It gives "" if a variable is unset, or is one that the sandbox has itself.
func (t *tokenFinder) expand(text string) string {
	if !strings.Contains(text, "${") {
		return text
	}
	isComplete := true
	text = variableReference().ReplaceAllStringFunc(text, func(reference string) string {
		value := t.user[strings.Trim(reference, "${?}")]
		isComplete = isComplete && value != "" && !t.isPassedVariable(reference)
		return value
	})
	if !isComplete {
		return ""
	}
	return text
}

// withNpmStandIns replaces the settings of the form //HOST/PATH/:_authToken, _auth, and _password with username.
func (t *tokenFinder) withNpmStandIns(settings []setting, from origin) (kept []setting) {
	values := map[string]string{}
	var plainHTTP []string
	for _, s := range settings {
		values[s.path[1]] = t.expand(s.text())
		if registry, err := url.Parse(s.text()); err == nil && registry.Scheme == "http" {
			plainHTTP = append(plainHTTP, registry.Host)
		}
	}
	var replaced []string
	for _, s := range settings {
		key := s.path[1]
		colon := strings.LastIndexByte(key, ':')
		registry, err := url.Parse("https:" + key[:max(colon, 0)])
		if err != nil || !strings.HasPrefix(key, "//") || !isBare(registry) || slices.Contains(plainHTTP, registry.Host) {
			kept = append(kept, s)
			continue
		}
		prefix := key[:colon+1]
		decoded, _ := base64.StdEncoding.DecodeString(values[key])
		login := string(decoded)
		switch name := key[colon+1:]; {
		case name == "_authToken":
			if standIn, ok := t.addCredential(from.name, registry, values[key], false); ok {
				s.value = withStandIns(standIn)
			}
		case name == "_password" && login != "" && values[prefix+"username"] != "":
			login = values[prefix+"username"] + ":" + login
			fallthrough
		case name == "_auth" && strings.Contains(login, ":"):
			if standIn, ok := t.addCredential(from.name, registry, login, true); ok {
				s = setting{[]string{s.path[0], prefix + "_auth"}, withStandIns(base64.StdEncoding.EncodeToString([]byte(standIn)))}
				replaced = append(replaced, prefix+"username")
			}
		}
		kept = append(kept, s)
	}
	return slices.DeleteFunc(kept, func(s setting) bool { return slices.Contains(replaced, s.path[1]) })
}

func (t *tokenFinder) cargoCredentialFiles() []string {
	dir := t.userPath("CARGO_HOME", ".cargo")
	return []string{dir + "/credentials.toml", dir + "/credentials"}
}

// addCargoTokens covers the registries with a sparse index. The token for crates.io is only for publishing.
func (t *tokenFinder) addCargoTokens() {
	if !slices.ContainsFunc(t.registryURLs, func(u *url.URL) bool { return u.Scheme == "https" }) {
		return
	}
	// Each setting is keyed by the variable that would override it.
	values, origins := spec.Env{}, spec.Env{}
	dir := t.userPath("CARGO_HOME", ".cargo")
	for _, path := range append([]string{dir + "/config.toml", dir + "/config"}, t.cargoCredentialFiles()...) {
		text, _ := t.read(path)
		settings, _ := tomlFormat.syntax().parse(text)
		if needsDirectTLS(settings) {
			return
		}
		for _, s := range settings {
			variable := "CARGO_" + strings.ToUpper(strings.ReplaceAll(strings.Join(s.path, "_"), "-", "_"))
			values[variable], origins[variable] = s.text(), path
		}
	}
	for name, value := range t.user {
		if strings.HasPrefix(name, "CARGO_REGISTRIES_") {
			values[name], origins[name] = value, name
		}
	}
	for name, value := range values {
		prefix, isIndex := strings.CutSuffix(name, "_INDEX")
		address, isSparse := strings.CutPrefix(value, "sparse+")
		registry, err := url.Parse(address)
		token := prefix + "_TOKEN"
		if !isIndex || !isSparse || err != nil || t.isPassedVariable("${"+token+"}") {
			continue
		}
		if standIn, ok := t.addCredential(origins[token], registry, values[token], false); ok {
			t.Variables.Set(token+"="+standIn, prefix+"_CREDENTIAL_PROVIDER=cargo:token")
			t.Omissions = slices.DeleteFunc(t.Omissions, func(o spec.Omission) bool { return strings.HasPrefix(o.What, token+" ") })
		}
	}
}

// isBare reports whether a URL has no place for a credential.
func isBare(u *url.URL) bool { return u.User == nil && u.RawQuery == "" }
