package intercept

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/secret"
)

// errNotRegistry means that a request only reads, and not from the token's registry. It is
// sent without the token: a netrc file makes programs offer one to all of a host.
var errNotRegistry = errors.New("the request is not for the registry")

// checkUse says why a request may not have a credential's value.
func checkUse(r *http.Request, c secret.Credential) error {
	path := r.URL.Path
	isRead := (r.Method == http.MethodGet || r.Method == http.MethodHead) && !overridesMethod(r)
	isAudit := r.Method == http.MethodPost && !overridesMethod(r) && isBelow(path, c.Registries, "-/npm/v1/security/")
	switch {
	case mentions(r, "git-receive-pack"):
		return fmt.Errorf("%s is never used for git push, which TMUX_MCP_GIT governs", c.Name)
	case c.IsNamed():
		return nil
	case mentions(r, "git-upload-pack"):
		return errNotRegistry
	case isAudit && isPlainPath(path):
		return nil
	case !isRead:
		return fmt.Errorf("%s is only for downloads, so the user must publish outside the sandbox", c.Name)
	case !isPlainPath(path), containsAny(path, accountPaths):
		return errNotRegistry
	case isBelow(path+"/", c.Registries, ""), isPackageFile(path):
		return nil
	}
	return errNotRegistry
}

// mentions reports whether a word is anywhere that a server may route by, however it is spelt.
func mentions(r *http.Request, word string) bool {
	text := r.URL.Path + "?" + r.URL.RawQuery + " " + strings.Join(r.Header.Values("Content-Type"), " ")
	return strings.Contains(strings.ToLower(unescapeAll(text)), word)
}

// unescapeAll decodes each valid percent escape, and unlike package url does not give up at an invalid one.
func unescapeAll(text string) string {
	var decoded strings.Builder
	for i := 0; i < len(text); i++ {
		if text[i] == '%' && i+3 <= len(text) {
			if char, err := url.PathUnescape(text[i : i+3]); err == nil {
				decoded.WriteString(char)
				i += 2
				continue
			}
		}
		decoded.WriteByte(text[i])
	}
	return decoded.String()
}

// overridesMethod reports whether a request asks to be taken for another method, as some frameworks allow.
func overridesMethod(r *http.Request) bool {
	for name := range r.Header {
		if strings.Contains(strings.ToLower(name), "method") {
			return true
		}
	}
	return strings.Contains(strings.ToLower(unescapeAll(r.URL.RawQuery)), "_method")
}

// isPlainPath is false for a decoded path that a server might resolve to another.
func isPlainPath(path string) bool {
	isDots := func(segment string) bool { return segment == "." || segment == ".." }
	return !strings.ContainsAny(path, `;\%?#`) && !strings.Contains(path, "//") && !slices.ContainsFunc(strings.Split(path, "/"), isDots)
}

func isBelow(path string, dirs []string, subdir string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return strings.HasPrefix(path, dir+subdir) })
}

// accountPaths are where an npm registry shows the account and its other tokens.
var accountPaths = []string{"/-/npm/v1/tokens", "/-/npm/v1/user", "/-/user/"}

func containsAny(text string, parts []string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(strings.ToLower(text), part) })
}

// isPackageFile recognises what an index links to, which many servers keep at another path than the index.
func isPackageFile(path string) bool {
	endings := []string{".tgz", ".whl", ".whl.metadata", ".tar.gz", ".tar.gz.metadata", ".zip", ".crate", "/download"}
	return slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(path, ending) })
}
