// Package secret recognises credentials in the user's settings and scripts, so
// that the rest can be shown to a sandbox. It goes by names and by well-known
// forms, and so cannot find a secret under a name that does not suggest one.
package secret

import (
	"bytes"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// lazy compiles a pattern at first use, which keeps it out of every process's start-up.
func lazy(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// tokenPrefixes are the public beginnings by which clients tell kinds of token apart, each before any that it extends.
var tokenPrefixes = []string{
	"github_pat_", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "glpat-", "npm_", "pypi-", "hf_", "xoxa-", "xoxb-", "xoxp-", "xapp-",
	"sk-ant-oat01-", "sk-ant-api03-", "sk-proj-", "sk-", "sk_live_", "sk_test_", "AKIA",
}

var (
	nameParts = []string{
		"token", "passw", "passphrase", "secret", "credential", "apikey", "accesskey", "privatekey", "authorization",
		"authident", "oauth", "cookie", "extraheader", "httpheader", "username", "clientcert", "sslcert", "askpass",
	}
	nameEndings = []string{"auth", "key", "keyfile", "keyfilepath", "pass", "pwd", "otp", "login"}

	userInfo   = lazy(`(?i)\b([a-z][a-z0-9+.-]*://)([^/\s"']+)@`)
	queryParam = lazy(`(?i)([?&])[\w-]*(token|key|secret|sig|signature|password|auth)=[^&\s"']*&?`)
	settingKey = lazy(`([\w-]+)["']?[ \t]*[=:]`)
	literal    = lazy(`\b(` + strings.Join(tokenPrefixes, "|") + `)[\w-]*\d[\w-]{12,}` +
		`|(?i:authorization:\s*\w+|bearer)\s+[\w.=+/-]{8,}` +
		`|(TOKEN|SECRET|PASSWORD|API_?KEY|ACCESS_KEY)(_[A-Z]+)?\s*=\s*["']?\w[\w=+/-]{7,}(["'\s;]|$)` +
		`|(--|\b)(token|password)=["']?\w[\w=+/-]{7,}(["'\s;]|$)` +
		`|PRIVATE KEY-----`)
	// hints are the lower-case texts of which each match of literal or userInfo has one, unless it has a token's prefix.
	hints = []string{"authorization", "bearer", "token", "secret", "password", "key", "@"}
)

// NormalizeName returns a setting's name in lower case and without separators, which tools spell in many ways.
func NormalizeName(name string) string { return withoutSeparators.Replace(strings.ToLower(name)) }

var withoutSeparators = strings.NewReplacer("_", "", "-", "")

// Name reports whether a setting or variable of this name holds a credential.
func Name(name string) bool {
	name = NormalizeName(name)
	return slices.ContainsFunc(nameParts, func(part string) bool { return strings.Contains(name, part) }) ||
		slices.ContainsFunc(nameEndings, func(ending string) bool { return strings.HasSuffix(name, ending) })
}

// Setting reports whether a setting of this name and value is a credential.
func Setting(name, value string) bool {
	isSwitch := slices.Contains([]string{"", "true", "false", "yes", "no", "on", "off", "0", "1"}, strings.ToLower(value))
	return !isSwitch && Name(name)
}

// FileName reports whether files of this name usually hold credentials.
func FileName(path string) bool {
	name := strings.ToLower(filepath.Base(path))
	return strings.HasPrefix(name, ".env") || strings.HasPrefix(name, "id_") ||
		slices.Contains([]string{".env", ".pem", ".key", ".p12", ".netrc", ".npmrc"}, filepath.Ext(name)) ||
		strings.HasPrefix(name, "secret") || strings.HasPrefix(name, "credentials")
}

// Strip removes the credentials from each URL in a value. It keeps a user name
// for ssh and the like, where that is not a token. If the value still holds a
// credential, ok is false.
func Strip(value string) (stripped string, ok bool) {
	if strings.Contains(value, "://") {
		value = userInfo().ReplaceAllStringFunc(value, func(match string) string {
			parts := userInfo().FindStringSubmatch(match)
			if isCredential(parts[1], parts[2]) {
				return parts[1]
			}
			return match
		})
		value = queryParam().ReplaceAllString(value, "$1")
	}
	return value, !In([]byte(value))
}

func isCredential(scheme, user string) bool {
	return strings.Contains(user, ":") || strings.Contains(strings.ToLower(scheme), "http")
}

// In reports whether a text has a credential written out in it.
func In(text []byte) bool {
	// Few lines have a hint, and the patterns are slow.
	for line := range bytes.Lines(text) {
		if !containsAny(line, tokenPrefixes) && !containsAny(bytes.ToLower(line), hints) {
			continue
		}
		if literal().Match(line) || hasPasswordInURL(line) {
			return true
		}
	}
	return false
}

func containsAny(text []byte, parts []string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return bytes.Contains(text, []byte(part)) })
}

// InSettings is [In] for a file of settings in any format. It also counts a key with the name of a secret.
func InSettings(text []byte) bool {
	for _, match := range settingKey().FindAllSubmatch(text, -1) {
		if Name(string(match[1])) {
			return true
		}
	}
	return In(text)
}

// hasPasswordInURL does not count one that a script takes from a variable.
func hasPasswordInURL(line []byte) bool {
	return slices.ContainsFunc(userInfo().FindAllSubmatch(line, -1), func(parts [][]byte) bool {
		return bytes.ContainsRune(parts[2], ':') && !bytes.ContainsAny(parts[2], "${%<")
	})
}
