// Package mockapi is an HTTPS API for tests of secrets. It shows what it received, and echoes it in many ways.
package mockapi

import (
	"compress/gzip"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"time"
)

// Certificate is self-signed, and stands for the authority that the user trusts.
type Certificate struct {
	PEM, KeyPEM string
}

// Issuer is the name in each [Certificate].
const Issuer = "mock-authority"

// NewCertificate returns one for these names and addresses.
func NewCertificate(hosts ...string) Certificate {
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: Issuer}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}
	for _, host := range hosts {
		if address := net.ParseIP(host); address != nil {
			template.IPAddresses = append(template.IPAddresses, address)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	// With a new key, these fail only if the system has no randomness.
	der, _ := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	keyDER, _ := x509.MarshalPKCS8PrivateKey(key)
	encode := func(kind string, der []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	return Certificate{encode("CERTIFICATE", der), encode("PRIVATE KEY", keyDER)}
}

// Serve answers with HTTP/1.1 and HTTP/2 until the listener is closed.
func (c Certificate) Serve(listener net.Listener, handler http.Handler) error {
	pair, err := tls.X509KeyPair([]byte(c.PEM), []byte(c.KeyPEM))
	if err != nil {
		return err
	}
	server := &http.Server{Handler: handler, TLSConfig: &tls.Config{Certificates: []tls.Certificate{pair}}, ErrorLog: log.New(io.Discard, "", 0)}
	defer server.Close()
	return server.ServeTLS(listener, "", "")
}

// NewValue returns a secret's value, and a regular expression for it that does not hold it.
func NewValue() (value, pattern string) {
	value = "real-" + rand.Text()
	return value, "rea[l]" + strings.TrimPrefix(value, "real")
}

// Digest is what the path /digest answers to a credential. Unlike an echo, it is not masked.
func Digest(credential string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(credential)))[:16]
}

// Credential returns the password of a Basic login, or else the last word of a header.
func Credential(r *http.Request) string {
	if _, password, ok := r.BasicAuth(); ok {
		return password
	}
	text := r.Header.Get("X-Api-Key") + r.Header.Get("Authorization")
	return text[strings.LastIndexByte(text, ' ')+1:]
}

// Handler returns the API.
func Handler() *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("/digest", func(w http.ResponseWriter, r *http.Request) { fmt.Fprintln(w, Digest(Credential(r))) })
	mux.HandleFunc("/digest/body", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintln(w, Digest(string(body)))
	})
	mux.HandleFunc("/large", func(w http.ResponseWriter, _ *http.Request) {
		piece := make([]byte, 1<<20)
		_, _ = rand.Read(piece)
		for range 64 {
			_, _ = w.Write(piece)
		}
	})
	mux.HandleFunc("/echo/", echo)
	mux.HandleFunc("/lines", func(w http.ResponseWriter, r *http.Request) {
		// Each piece of the request comes back at once.
		control := http.NewResponseController(w)
		_ = control.EnableFullDuplex()
		_ = control.Flush()
		_, _ = io.Copy(flushing{w}, r.Body)
	})
	mux.HandleFunc("/socket", func(w http.ResponseWriter, r *http.Request) {
		if conn, client, err := http.NewResponseController(w).Hijack(); err == nil {
			defer conn.Close()
			fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
			line, _ := client.ReadString('\n')
			fmt.Fprint(conn, Digest(Credential(r)), " ", Credential(r), " ", line)
		}
	})
	return mux
}

type flushing struct{ http.ResponseWriter }

func (f flushing) Write(p []byte) (int, error) {
	defer f.ResponseWriter.(http.Flusher).Flush()
	return f.ResponseWriter.Write(p)
}

// Echoes are the paths below /echo/ that send the credential back.
var Echoes = []string{"json", "header", "name", "hint", "trailer", "gzip", "brotli", "slowly", "malformed"}

func echo(w http.ResponseWriter, r *http.Request) {
	value := Credential(r)
	switch strings.TrimPrefix(r.URL.Path, "/echo/") {
	case "json":
		_ = json.NewEncoder(w).Encode(r.Header)
	case "header":
		http.Redirect(w, r, "/next?token="+value, http.StatusFound)
	case "name":
		w.Header().Set("X-"+value, "1")
	case "hint":
		w.Header().Set("Link", value)
		w.WriteHeader(http.StatusEarlyHints)
	case "trailer":
		w.Header().Set("Trailer", "X-Token")
		fmt.Fprintln(w, "body")
		w.Header().Set("X-Token", value)
	case "gzip":
		w.Header().Set("Content-Encoding", "gzip")
		zipped := gzip.NewWriter(w)
		fmt.Fprintln(zipped, strings.Repeat(value, 2))
		_ = zipped.Close()
	case "brotli": // one uncompressed meta-block, and an empty last one
		w.Header().Set("Content-Encoding", "br")
		header := (len(value)-1)<<4 | 1<<20
		fmt.Fprintf(w, "%s%s\x03", []byte{byte(header), byte(header >> 8), byte(header >> 16)}, value)
	case "slowly":
		for _, char := range []byte(value + "\n") {
			_, _ = flushing{w}.Write([]byte{char})
			time.Sleep(time.Millisecond) // so that the pieces are not joined on the way
		}
	case "malformed":
		w.Header().Set("Content-Encoding", value)
	}
}
