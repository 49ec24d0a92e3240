package packages

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Method is how a sandbox's packages are installed.
type Method string

// The methods.
const (
	// OwnRoot is this machine's root, on which nothing is installed. A sandbox of an earlier release has it too.
	OwnRoot Method = ""
	// Layer installs inside the sandbox, into its layer over an image.
	Layer Method = "layer"
	// Installer has the root installer of our container do it.
	Installer Method = "installer"
	// NoInstaller is our container where that cannot run.
	NoInstaller Method = "no-installer"
)

// Service is the name of the stubs' service. A stub's arguments are a [Config] as JSON,
// the sandbox's home and a command line. The keeper's is a [Request] as JSON.
const Service = "packages"

// PrepareProgram is the stub that installs [Config.Wanted] and the remembered packages.
const PrepareProgram = ".prepare-packages"

// Config says how a sandbox installs packages.
type Config struct {
	Method  Method  `json:"method,omitempty"`
	Manager Manager `json:"manager,omitempty"`
	// Problem says why the method is [NoInstaller], and completes "because ...".
	Problem string `json:"problem,omitempty"`
	// Wanted are installed before the first command. With Forbidden, no others are.
	Wanted    []string `json:"wanted,omitempty"`
	Forbidden bool     `json:"forbidden,omitempty"`
}

// Stubs returns the programs that the sandbox gets in place of the system's.
func (c Config) Stubs() []string {
	hasManager := c.Manager != "" && c.Method != OwnRoot
	if !hasManager && c.Method != Layer {
		return nil
	}
	return append(c.Manager.Programs(), "sudo", PrepareProgram)
}

const homeAdvice = "Install into the home instead, with the language's own installer (npm -g, pip --user, pipx, go install, cargo install) " +
	"or a user-level package manager (micromamba, mise)"

// Unavailable says why nothing can be installed, and what works instead. It is nil if packages can be.
func (c Config) Unavailable() error {
	var why, ask string
	switch {
	case c.Method == OwnRoot:
		why = "System packages cannot be installed on this machine's own root"
		ask = "set TMUX_MCP_IMAGE (such as debian), under which they can"
	case c.Manager == "" && c.Method == Layer:
		why, ask = "This image has neither apt nor apk", "set TMUX_MCP_IMAGE to one that has"
	case c.Manager == "":
		why, ask = "This image has neither apt nor apk", "build it from the Dockerfile, or with `tmux-mcp image --base`"
	case c.Method == NoInstaller:
		why = "This container cannot install packages, because " + c.Problem
		ask = "start it as root with a writable root; or to set TMUX_MCP_IMAGE=self in the namespaces tier, as compose.yaml does; " +
			"or to build an image with `RUN " + c.Manager.InstallCommand() + " NAME`"
	default:
		return nil
	}
	return fmt.Errorf("%s. %s, or ask the user to %s", why, homeAdvice, ask)
}

// refusal says why the agent cannot install, or is nil if it can.
func (c Config) refusal() error {
	if err := c.Unavailable(); err != nil || !c.Forbidden {
		return err
	}
	return errors.New("The user has turned off installing system packages (TMUX_MCP_INSTALL=0). " + //nolint:staticcheck // it is shown as a note
		homeAdvice + ", or ask the user to add the package to TMUX_MCP_PACKAGES")
}

// Permit checks a request against TMUX_MCP_INSTALL.
func (c Config) Permit(r Request) error {
	isWanted := r.Action == Install && len(without(r.Names, c.Wanted)) == 0
	if c.Forbidden && !isWanted {
		return c.refusal()
	}
	return r.Check()
}

// CanInstall reports whether the agent can install system packages.
func (c Config) CanInstall() bool { return c.refusal() == nil }

// Managers are the system package managers that an agent may try.
var Managers = []string{"apt-get", "apt", "apk", "dnf", "yum", "zypper", "pacman"}

// Advice says how to get a missing program here, or with "" any package.
func (c Config) Advice(program string) string {
	if err := c.refusal(); err != nil {
		return err.Error() + "."
	}
	switch name := c.Manager.packageOf(program); {
	case program == "" || slices.Contains(Managers, program):
		return fmt.Sprintf("Install system packages with `%s NAME`.", c.Manager.InstallCommand())
	case name != "":
		return fmt.Sprintf("Install it with `%s %s`.", c.Manager.InstallCommand(), name)
	case c.Manager == Apk:
		return fmt.Sprintf("If a package has it, `apk add cmd:%s` installs it.", program)
	}
	return fmt.Sprintf("If a package has it, `apt-get install -y NAME` installs it; try the name %s, or `apt-cache search`.", program)
}

// commonPrograms lists programs, then their packages in apt and in apk.
const commonPrograms = `
	cc,gcc,g++,c++,ld   build-essential   build-base
	make                make              make
	pkg-config          pkg-config        pkgconf
	python3             python3           python3
	python              python-is-python3 python3
	pip,pip3            python3-pip       py3-pip
	node                nodejs            nodejs
	npm,npx             npm               npm
	go,gofmt            golang-go         go
	cargo,rustc         cargo             cargo
	java,javac          default-jdk       openjdk21-jdk
	rg                  ripgrep           ripgrep
	ps,top,pgrep,pkill  procps            procps-ng
	ssh,scp             openssh-client    openssh-client
	psql                postgresql-client postgresql-client
	xz                  xz-utils          xz`

func (m Manager) packageOf(program string) string {
	for line := range strings.Lines(commonPrograms) {
		if fields := strings.Fields(line); len(fields) > 0 && strings.Contains(","+fields[0]+",", ","+program+",") {
			return map[Manager]string{Apt: fields[1], Apk: fields[2]}[m]
		}
	}
	return ""
}
