package mcpserver

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// maxSocketPath is the longest path of a unix socket that Linux and macOS both accept.
const maxSocketPath = 103

// An Address is where a shared service listens: a unix socket, or a TCP port
// for HTTP.
type Address struct {
	network, address string
}

// ParseAddress reads unix:///path or http://host:port. A bare path is a socket,
// and with no host HTTP listens on loopback.
func ParseAddress(text string) (Address, error) {
	text = strings.TrimSpace(text)
	scheme, rest, hasScheme := strings.Cut(text, "://")
	switch {
	case !hasScheme && text != "" && !strings.Contains(text, ":"):
		return socketAddress(text)
	case strings.EqualFold(scheme, "unix") && rest != "":
		return socketAddress(rest)
	case strings.EqualFold(scheme, "http"):
		return httpAddress(text)
	case strings.EqualFold(scheme, "https"):
		return Address{}, errors.New("tmux-mcp does not speak TLS; listen on http:// behind a proxy that does")
	}
	return Address{}, errors.New("an address is unix:///path/to/socket or http://host:port")
}

func socketAddress(path string) (Address, error) {
	path, err := filepath.Abs(path)
	if err == nil && len(path) > maxSocketPath {
		err = fmt.Errorf("the socket's path has %d bytes and can have %d; choose a shorter one", len(path), maxSocketPath)
	}
	return Address{"unix", path}, err
}

func httpAddress(text string) (Address, error) {
	u, err := url.Parse(text)
	if err != nil || u.User != nil || u.RawQuery != "" {
		return Address{}, errors.New("an HTTP address is http://host:port, with no user or query")
	}
	_, err = strconv.ParseUint(u.Port(), 10, 16)
	if err != nil {
		return Address{}, errors.New("an HTTP address needs a port up to 65535, as in http://127.0.0.1:8080")
	}
	path := strings.TrimSuffix(u.Path, "/")
	if path != "" && path != mcpPath {
		return Address{}, errors.New("the path of an HTTP address is always " + mcpPath)
	}
	host := u.Hostname()
	if host == "" {
		host = "127.0.0.1"
	}
	return Address{"tcp", net.JoinHostPort(host, u.Port())}, nil
}

// AddressOf returns the address of a listener, with the port that it was given.
func AddressOf(l net.Listener) Address {
	return Address{l.Addr().Network(), l.Addr().String()}
}

func (a Address) String() string {
	if a.IsHTTP() {
		return "http://" + a.address + mcpPath
	}
	return "unix://" + a.address
}

// IsHTTP reports whether the address is not that of a unix socket.
func (a Address) IsHTTP() bool { return a.network == "tcp" }

// Socket returns the path of the unix socket, or "".
func (a Address) Socket() string {
	if a.IsHTTP() {
		return ""
	}
	return a.address
}

// Listen opens the address. A socket has mode 0600, and replaces one
// that a killed server left behind.
func (a Address) Listen(ctx context.Context) (net.Listener, error) {
	if a.IsHTTP() {
		return new(net.ListenConfig).Listen(ctx, a.network, a.address)
	}
	if err := os.MkdirAll(filepath.Dir(a.address), 0o700); err != nil {
		return nil, err
	}
	if err := a.removeStale(ctx); err != nil {
		return nil, err
	}
	config := net.ListenConfig{Control: func(_, _ string, c syscall.RawConn) error {
		// On Linux this sets the mode before the file exists. Elsewhere the Chmod below does.
		return c.Control(func(fd uintptr) { _ = syscall.Fchmod(int(fd), 0o600) })
	}}
	l, err := config.Listen(ctx, a.network, a.address)
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(a.address, 0o600); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

func (a Address) removeStale(ctx context.Context) error {
	info, err := os.Lstat(a.address)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case info.Mode().Type() != fs.ModeSocket:
		return fmt.Errorf("%s exists and is not a socket; choose another path", a.address)
	}
	conn, err := a.dial(ctx)
	if err == nil {
		_ = conn.Close()
		return fmt.Errorf("another program listens on %s; stop it or choose another path", a.address)
	}
	if !errors.Is(err, syscall.ECONNREFUSED) {
		return err
	}
	return os.Remove(a.address)
}

func (a Address) dial(ctx context.Context) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, a.network, a.address)
}
