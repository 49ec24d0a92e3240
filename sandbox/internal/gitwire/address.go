// Package gitwire reads what git sends and is sent: remotes' URLs, a push's commands, and commit
// and tag objects. It also has the messages between git's stubs and the keeper. It does no I/O of its own.
package gitwire

import (
	"cmp"
	"net"
	"net/url"
	"path"
	"strconv"
	"strings"
)

// Scheme is how a remote is reached.
type Scheme string

// The schemes that can need credentials.
const (
	SSH   Scheme = "ssh"
	HTTP  Scheme = "http"
	HTTPS Scheme = "https"
)

// Address is a remote's URL, in parts.
type Address struct {
	Scheme   Scheme `json:"scheme"`
	User     string `json:"user,omitempty"`
	Password string `json:"-"`
	Host     string `json:"host"`
	// Port is zero unless the URL has one.
	Port uint16 `json:"port,omitempty"`
	// Path is not escaped. For ssh it is what the server's command is given.
	Path string `json:"path"`
}

// ParseAddress reads an ssh, scp-like or HTTP URL as git does. ok is false for any other kind.
func ParseAddress(text string) (a Address, ok bool) {
	scheme, rest, hasScheme := strings.Cut(text, "://")
	switch {
	case !hasScheme:
		return parseSCP(text)
	case scheme == string(HTTP), scheme == string(HTTPS):
		return parseHTTP(text)
	case scheme != string(SSH) && scheme != "git+ssh" && scheme != "ssh+git":
		return a, false
	}
	if decoded, err := url.PathUnescape(rest); err == nil {
		rest = decoded
	}
	authority, repository, _ := strings.Cut(rest, "/")
	if !strings.HasPrefix(repository, "~") {
		repository = "/" + repository
	}
	return SSHAddress(authority, repository)
}

func parseSCP(text string) (Address, bool) {
	authority, repository, found := strings.Cut(text, ":")
	if end := strings.Index(text, "]:"); end > 0 && strings.Contains(authority, "[") {
		authority, repository = strings.NewReplacer("[", "", "]", "").Replace(text[:end]), text[end+len("]:"):]
	}
	namesHelper := strings.HasPrefix(repository, ":")
	if !found || namesHelper || strings.Contains(authority, "/") {
		return Address{}, false
	}
	if strings.HasPrefix(repository, "/~") {
		repository = repository[1:]
	}
	return SSHAddress(authority, repository)
}

// SSHAddress returns the address of a repository on [USER@]HOST[:PORT].
func SSHAddress(authority, repository string) (Address, bool) {
	a := Address{Scheme: SSH, Host: authority, Path: repository}
	if at := strings.LastIndexByte(authority, '@'); at >= 0 {
		a.User, a.Host = authority[:at], authority[at+1:]
	}
	var port string
	if host, given, err := net.SplitHostPort(a.Host); err == nil {
		a.Host, port = host, given
	}
	a.Host = strings.Trim(a.Host, "[]")
	return a.withPort(port)
}

func parseHTTP(text string) (Address, bool) {
	u, err := url.Parse(text)
	if err != nil || u.RawQuery != "" {
		return Address{}, false
	}
	a := Address{Scheme: Scheme(u.Scheme), User: u.User.Username(), Host: u.Hostname(), Path: u.Path}
	a.Password, _ = u.User.Password()
	return a.withPort(u.Port())
}

func (a Address) withPort(text string) (Address, bool) {
	port, err := strconv.ParseUint(cmp.Or(text, "0"), 10, 16)
	a.Port = uint16(port)
	return a, err == nil && a.isPlain()
}

// isPlain refuses what ssh, or a shell that its configuration starts, could take for more than a name.
func (a Address) isPlain() bool {
	isOdd := func(r rune) bool { return r <= ' ' || r == 0x7f || strings.ContainsRune("'\"`$;&|<>(){}\\*?!#", r) }
	isOption := strings.HasPrefix(a.Destination(), "-") || strings.HasPrefix(a.Host, "-") || strings.HasPrefix(a.Path, "-")
	hasOddUser := a.Scheme == SSH && strings.ContainsFunc(a.User, isOdd)
	hasControl := strings.ContainsFunc(a.User+a.Path, func(r rune) bool { return r < ' ' })
	return a.Host != "" && !isOption && !hasOddUser && !hasControl && !strings.ContainsFunc(a.Host, isOdd)
}

// Destination returns [USER@]HOST, for ssh.
func (a Address) Destination() string {
	if a.User == "" {
		return a.Host
	}
	return a.User + "@" + a.Host
}

// PortOrDefault returns the port, or else the scheme's.
func (a Address) PortOrDefault() uint16 {
	return cmp.Or(a.Port, map[Scheme]uint16{SSH: 22, HTTP: 80, HTTPS: 443}[a.Scheme])
}

func (a Address) hostPort() string {
	joined := net.JoinHostPort(a.Host, strconv.Itoa(int(a.Port)))
	return strings.TrimSuffix(joined, ":0")
}

// String returns the URL without an HTTP login, which may be a token.
func (a Address) String() string {
	a.Password = ""
	if a.Scheme != SSH {
		a.User = ""
	}
	return a.WithLogin()
}

// WithLogin returns the whole URL.
func (a Address) WithLogin() string {
	u := url.URL{Scheme: string(a.Scheme), Host: a.hostPort(), Path: a.Path}
	switch {
	case a.Scheme == SSH && !strings.HasPrefix(a.Path, "/"):
		if a.Port == 0 && !strings.Contains(a.Host, ":") {
			return a.Destination() + ":" + a.Path
		}
		return "[" + strings.TrimSuffix(a.Destination()+":"+strconv.Itoa(int(a.Port)), ":0") + "]:" + a.Path
	case a.Password != "":
		u.User = url.UserPassword(a.User, a.Password)
	case a.User != "":
		u.User = url.User(a.User)
	}
	return u.String()
}

// SameRepository reports whether two addresses name one repository. An HTTP login, a final slash and ".git" do not matter.
func (a Address) SameRepository(other Address) bool {
	repository := func(a Address) string { return strings.TrimSuffix(strings.TrimRight(a.Path, "/"), ".git") }
	sameUser := a.Scheme != SSH || a.User == other.User
	sameServer := a.Scheme == other.Scheme && strings.EqualFold(a.Host, other.Host) && a.PortOrDefault() == other.PortOrDefault()
	return sameServer && sameUser && repository(a) == repository(other)
}

// Relative resolves a submodule's URL that starts with "./" or "../". ok is false for any other.
func (a Address) Relative(text string) (_ Address, ok bool) {
	a.Path = path.Join(a.Path, text)
	isRelative := strings.HasPrefix(text, "./") || strings.HasPrefix(text, "../")
	return a, isRelative && a.isPlain()
}

// Quote quotes a word as git does, which is the only form that git-shell and GIT_CONFIG_PARAMETERS take.
func Quote(word string) string {
	return "'" + strings.NewReplacer("'", `'\''`, "!", `'\!'`).Replace(word) + "'"
}
