package intercept

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

// authority is a sandbox's certificate authority. Its key is only ever in the keeper's memory.
type authority struct {
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
	pem         string
	// serverKey is the key of every server's certificate.
	serverKey *ecdsa.PrivateKey
}

const day = 24 * time.Hour

func newAuthority() (*authority, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	serverKey, serverErr := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err := errors.Join(err, serverErr); err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		// Unique, since OpenSSL finds an issuer by its name.
		Subject:   pkix.Name{CommonName: "tmux-mcp sandbox " + rand.Text()[:8]},
		NotBefore: time.Now().Add(-day), NotAfter: time.Now().AddDate(10, 0, 0),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	certificate, err := x509.ParseCertificate(der)
	return &authority{certificate, key, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})), serverKey}, err
}

// certificateFor issues a certificate for one host alone, so that no HTTP/2 client reuses the connection for another.
func (a *authority) certificateFor(host string) (*tls.Certificate, error) {
	template := &x509.Certificate{
		Subject:   pkix.Name{Organization: []string{"tmux-mcp"}},
		NotBefore: time.Now().Add(-day), NotAfter: time.Now().Add(30 * day),
		BasicConstraintsValid: true, KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	if address := net.ParseIP(host); address != nil {
		template.IPAddresses = []net.IP{address}
	} else {
		template.DNSNames = []string{host}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, a.certificate, a.serverKey.Public(), a.key)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: a.serverKey}, err
}

// reportDistrust explains a handshake that the client ended with an alert about our certificate.
func (s *Service) reportDistrust(server string, err error) {
	// crypto/tls exports no type for an alert that it has received.
	text := err.Error()
	isAlert := strings.HasPrefix(text, "remote error:") && strings.Contains(text, "certificate")
	// OpenSSL sends its alert unencrypted, which TLS 1.3 cannot read.
	if isAlert || strings.Contains(text, "bad record MAC") {
		s.Report(spec.Blocked{
			Kind: spec.BlockedNetwork, What: "TLS to " + server,
			Why: "The sandbox adds the user's credentials to requests for " + server + ", so it answers with a certificate of its own. " +
				"This program did not trust that: give it the CA file $SSL_CERT_FILE.",
		})
	}
}

// reportUnverified explains a server's bad certificate, since few programs show the body of a 502 reply.
func (s *Service) reportUnverified(server string, err error) {
	if failure, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		s.Report(spec.Blocked{
			Kind: spec.BlockedNetwork, What: "the certificate of " + server,
			Why: fmt.Sprintf("The sandbox sent nothing to %s, whose certificate is not trusted: %.200q. "+
				"If it has a private CA, the user can name that in SSL_CERT_FILE where tmux-mcp starts.", server, failure.Err),
		})
	}
}
