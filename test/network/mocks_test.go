//go:build linux

package network_test

import (
	"bufio"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"golang.org/x/net/dns/dnsmessage"
)

// zone maps names to addresses. A name below one of them has the same.
var zone = map[string][]string{
	"listed.test": {public}, "unlisted.test": {otherPublic}, "dual.test": {public, public6}, "mixed.test": {private, public},
	"lan.test": {private}, "loop.test": {"127.0.0.1"}, "mirror.test": {mirror}, "pypi.org": {mirror},
}

// queried has the names that the nameserver was asked for, and proxied the hosts that a proxy was.
var queried, proxied sync.Map

func has(set *sync.Map, key string) bool {
	_, ok := set.Load(key)
	return ok
}

func startNameserver() error {
	conn, err := net.ListenPacket("udp", nameserver+":53")
	if err == nil {
		go answerDatagrams(conn, answerQuery)
	}
	return err
}

func answerQuery(query []byte) []byte {
	var m dnsmessage.Message
	if m.Unpack(query) != nil || len(m.Questions) != 1 {
		return nil
	}
	question := m.Questions[0]
	name := strings.TrimSuffix(question.Name.String(), ".")
	queried.Store(name, true)
	_, parent, _ := strings.Cut(name, ".")
	addresses := slices.Concat(zone[name], zone[parent])
	m.Response, m.RecursionAvailable, m.Additionals = true, true, nil
	if len(addresses) == 0 {
		m.RCode = dnsmessage.RCodeNameError
	}
	header := dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET}
	for _, text := range addresses {
		switch address := netip.MustParseAddr(text); {
		case address.Is4() && question.Type == dnsmessage.TypeA:
			m.Answers = append(m.Answers, dnsmessage.Resource{Header: header, Body: &dnsmessage.AResource{A: address.As4()}})
		case address.Is6() && question.Type == dnsmessage.TypeAAAA:
			m.Answers = append(m.Answers, dnsmessage.Resource{Header: header, Body: &dnsmessage.AAAAResource{AAAA: address.As16()}})
		}
	}
	packed, _ := m.Pack()
	return packed
}

const proxyUser, proxyPassword = "me", "hunter2"

// The proxies want that login, and answer each request themselves.
var proxyURLs = map[string]string{
	"http":   "http://" + proxyUser + ":" + proxyPassword + "@" + proxyHost + ":3128",
	"socks5": "socks5://" + proxyUser + ":" + proxyPassword + "@" + proxyHost + ":1080",
}

const proxyGreeting = "hello by proxy"

func startProxies() error {
	return errors.Join(listenAndServe(proxyHost+":3128", serveHTTPProxy), listenAndServe(proxyHost+":1080", serveSOCKS))
}

func answerAsOrigin(conn net.Conn, host string) {
	proxied.Store(host, true)
	fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%s", len(proxyGreeting), proxyGreeting)
}

func serveHTTPProxy(conn net.Conn) {
	reader := bufio.NewReader(conn)
	request, err := http.ReadRequest(reader)
	if err != nil {
		return
	}
	if request.Header.Get("Proxy-Authorization") != "Basic "+base64.StdEncoding.EncodeToString([]byte(proxyUser+":"+proxyPassword)) {
		fmt.Fprint(conn, "HTTP/1.1 407 Login needed\r\nConnection: close\r\n\r\n")
		return
	}
	if request.Method == http.MethodConnect {
		fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\n")
		_, _ = http.ReadRequest(reader)
	}
	answerAsOrigin(conn, request.URL.Hostname())
}

// serveSOCKS speaks RFC 1928 and 1929, for a destination that is given by name.
func serveSOCKS(conn net.Conn) {
	reader := bufio.NewReader(conn)
	counted := func(skip int) string {
		_, _ = reader.Discard(skip)
		size, _ := reader.ReadByte()
		text := make([]byte, size)
		_, _ = io.ReadFull(reader, text)
		return string(text)
	}
	counted(1)
	_, _ = conn.Write([]byte{5, 2})
	if counted(1) != proxyUser || counted(0) != proxyPassword {
		return
	}
	_, _ = conn.Write([]byte{1, 0})
	host := counted(4)
	_ = binary.Read(reader, binary.BigEndian, new(uint16))
	_, _ = conn.Write([]byte{5, 0, 0, 1, 0, 0, 0, 0, 0, 0})
	_, _ = http.ReadRequest(reader)
	answerAsOrigin(conn, host)
}
