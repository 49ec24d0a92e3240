package home

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/secret"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

// Handover is what the keeper needs to put credentials into the sandbox's requests.
type Handover struct {
	// Credentials replace those that it has. A named one with no value keeps the one that it had.
	Credentials []secret.Credential `json:"credentials,omitempty"`
	// Roots are the PEM certificates that the user trusts.
	Roots string `json:"roots,omitempty"`
}

// Receipt is the keeper's answer to a [Handover].
type Receipt struct {
	// StandIns has a variable for each named secret that has a value.
	StandIns spec.Env `json:"stand_ins,omitempty"`
	// Authority is the PEM certificate that the sandbox must trust.
	Authority string `json:"authority,omitempty"`
}

// WhyNoSecret starts the [spec.Omission.Why] of a named secret that has no usable value.
const WhyNoSecret = "TMUX_MCP_SECRETS names it, but "

// ContainerSecrets is where Compose and Swarm mount secrets.
const ContainerSecrets = "/run/secrets"

// addSecrets gives the keeper the named secrets and the registries' tokens, and the sandbox what it needs to use them.
func (im *importer) addSecrets() error {
	credentials, problems := im.tokens.credentials, map[string]error{}
	for _, s := range im.Spec.Secrets {
		value, err := im.secretValue(s.Name)
		problems[s.Name] = err
		credentials = append(credentials, secret.Credential{Name: s.Name, Server: s.Server, StandIn: secret.StandIn(s.Name, value), Value: value})
	}
	// Running shells name the bundle of certificates, so it stays after the last credential has gone.
	im.HadCredentials = len(credentials) > 0 || im.Last.HadCredentials
	if im.HandOver == nil || !im.HadCredentials {
		return nil
	}
	roots, inWorkspace := im.trust.certificates()
	receipt, err := im.HandOver(Handover{credentials, roots})
	if err != nil {
		return err
	}
	for _, name := range im.Spec.Secrets.Names() {
		if receipt.StandIns[name] == "" {
			im.omit(name, fmt.Sprint(WhyNoSecret, problems[name]), "set "+name+" or "+name+"_FILE where tmux-mcp starts")
		}
	}
	maps.Copy(im.Variables, receipt.StandIns)
	im.trust.addBundle(roots + inWorkspace + receipt.Authority)
	return nil
}

// secretValue reads a named secret from its variable, or else from a file.
func (im *importer) secretValue(name string) (value string, err error) {
	if value = strings.TrimSpace(im.user[name]); value == "" {
		value, err = im.readSecretFile(name)
	}
	if err = cmp.Or(err, secret.CheckValue(value)); err != nil {
		return "", err
	}
	return value, nil
}

func (im *importer) readSecretFile(name string) (string, error) {
	path := im.user[name+"_FILE"]
	for _, file := range []string{name, strings.ToLower(name)} {
		if mounted := filepath.Join(ContainerSecrets, file); path == "" && im.Spec.InImage && paths.Exists(mounted) {
			path = mounted
		}
	}
	if path == "" {
		return "", errors.New("it is not set")
	}
	text, err := im.read(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", fmt.Errorf("%s_FILE is not the absolute path of a file", name)
	case errors.Is(err, errControlled), im.View.Shows(paths.Real(path)):
		return "", fmt.Errorf("the sandbox can reach its file %s", path)
	}
	return strings.TrimSpace(strings.TrimPrefix(string(text), "\ufeff")), err
}
