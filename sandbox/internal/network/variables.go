package network

import (
	"cmp"
	"context"
	"crypto/rand"
	"net"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpproxy"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

var (
	proxyURLVariables = []string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy"}
	// ProxyVariables are those that choose a proxy.
	ProxyVariables = append([]string{"NO_PROXY", "no_proxy"}, proxyURLVariables...)
)

// ProxyEnv returns the sandbox's [ProxyVariables].
func (p *Policy) ProxyEnv() spec.Env { return p.proxyEnv }

// startProxy starts our proxy if the user has one that the sandbox must not use directly.
func (p *Policy) startProxy(ctx context.Context) error {
	p.proxyEnv = spec.Env{}
	if p.Network.IsNone() {
		return nil
	}
	for _, name := range ProxyVariables {
		if value, ok := p.User[name]; ok {
			p.proxyEnv[name] = value
		}
	}
	set := slices.DeleteFunc(slices.Clone(proxyURLVariables), func(name string) bool { return p.User[name] == "" })
	hasLogin := slices.ContainsFunc(set, func(name string) bool { return strings.Contains(p.User[name], "@") })
	isNeeded := p.Network.Isolated || hasLogin || p.MayDivert
	if len(set) == 0 || !isNeeded {
		return nil
	}
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: ipv4Loopback.AsSlice()})
	if err != nil {
		return err
	}
	p.proxyAddress = listener.Addr().(*net.TCPAddr).AddrPort()
	own := url.URL{Scheme: "http", User: url.UserPassword(proxyUser, rand.Text()), Host: p.proxyAddress.String()}
	for _, name := range set {
		p.proxyEnv[name] = own.String()
	}
	// The proxy would refuse the sandbox's own servers.
	if direct := p.userVariable("NO_PROXY"); direct != "*" {
		direct = strings.TrimPrefix(direct+",localhost,127.0.0.1,::1", ",")
		p.proxyEnv.Set("NO_PROXY="+direct, "no_proxy="+direct)
	}
	if p.Network.FiltersNames() {
		p.proxyEnv["NODE_USE_ENV_PROXY"] = "1"
	}
	server := p.newProxy()
	server.authorization = basicAuthorization(own.User)
	go server.serve(ctx, listener)
	return nil
}

func (p *Policy) newProxy() *proxy {
	return &proxy{policy: p, upstream: p.userProxy(), dial: (&net.Dialer{Timeout: connectTimeout}).DialContext}
}

func (p *Policy) userVariable(name string) string {
	return cmp.Or(p.User[strings.ToLower(name)], p.User[name])
}

func (p *Policy) userProxy() func(*url.URL) (*url.URL, error) {
	all := p.userVariable("ALL_PROXY")
	return (&httpproxy.Config{
		HTTPProxy:  cmp.Or(p.userVariable("HTTP_PROXY"), all),
		HTTPSProxy: cmp.Or(p.userVariable("HTTPS_PROXY"), all),
		NoProxy:    p.userVariable("NO_PROXY"),
	}).ProxyFunc()
}
