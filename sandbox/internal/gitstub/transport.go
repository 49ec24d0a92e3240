package gitstub

import (
	"context"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/gitwire"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/service"
)

func (s stub) ssh(ctx context.Context) error {
	address, program, ok := parseSSH(s.args)
	if !ok {
		return s.execReal()
	}
	session, err := s.openSession(ctx, gitwire.Open{Addresses: []gitwire.Address{address}})
	if err != nil {
		return err
	}
	if !session.hasRoutes() {
		return s.execReal()
	}
	args := []string{session.routes[0].Token, program, os.Getenv("GIT_PROTOCOL")}
	return s.keeper.Call(ctx, gitwire.SSHService, service.Call{Args: args, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr})
}

// parseSSH reads the arguments that git gives ssh, which end in [-p PORT] DESTINATION "PROGRAM 'PATH'".
func parseSSH(args []string) (address gitwire.Address, program string, ok bool) {
	if len(args) < 2 {
		return address, "", false
	}
	options, destination, command := args[:len(args)-2], args[len(args)-2], args[len(args)-1]
	program, quoted, _ := strings.Cut(command, " ")
	if !slices.Contains([]string{gitwire.UploadPack, gitwire.ReceivePack}, program) || len(quoted) < len("''") {
		return address, "", false
	}
	address, ok = gitwire.SSHAddress(destination, strings.NewReplacer(`'\''`, "'", `'\!'`, "!").Replace(quoted[1:len(quoted)-1]))
	if n := len(options); n >= 2 && options[n-2] == "-p" {
		port, _ := strconv.ParseUint(options[n-1], 10, 16)
		address.Port = uint16(port)
	}
	return address, program, ok
}

// remoteHTTP is given a remote's name and its URL.
func (s stub) remoteHTTP(ctx context.Context) error {
	if len(s.args) != 2 {
		return s.execReal()
	}
	address, ok := gitwire.ParseAddress(s.args[1])
	if !ok {
		return s.execReal()
	}
	session, err := s.openSession(ctx, gitwire.Open{Addresses: []gitwire.Address{address}})
	if err != nil {
		return err
	}
	if !session.hasRoutes() {
		return s.execReal()
	}
	return s.runReal(ctx, session, []string{s.args[0], session.routes[0].URL})
}

// lfsWithoutServer are the commands of git-lfs that never connect, or that print where it would.
var lfsWithoutServer = []string{
	"", "version", "--version", "-v", "help", "env", "install", "uninstall", "update", "track", "untrack", "clean", "pointer", "ls-files", "status",
	"post-checkout", "post-commit", "post-merge",
}

// lfs gives git-lfs the gateway as the server of each of the user's remotes.
func (s stub) lfs(ctx context.Context) error {
	if slices.Contains(lfsWithoutServer, append(s.args, "")[0]) {
		return s.execReal()
	}
	config, _ := git(ctx, nil, "config", "--get-regexp", `^(remote\..*\.lfs(push)?url|lfs\..*locksverify)$`) // it fails if there is none
	keys, addresses := lfsRemotes(ctx, string(config))
	if len(keys) == 0 {
		return s.execReal()
	}
	session, err := s.openSession(ctx, gitwire.Open{Addresses: addresses, LFS: true})
	if err != nil {
		return err
	}
	if !session.hasRoutes() {
		return s.execReal()
	}
	var settings []string
	// Left unset, git-lfs would advise a setting for this session's URL.
	verifiesLocks := strconv.FormatBool(!strings.Contains(string(config), "locksverify false"))
	for i, r := range session.routes {
		if server := r.URL + "/info/lfs"; r.URL != "" {
			settings = append(settings, keys[i]+"="+server, "lfs."+server+".locksverify="+verifiesLocks)
		}
	}
	return s.runReal(ctx, session, s.args, settings...)
}

// lfsRemotes returns the keys that choose each remote's git-lfs servers, unless config has them, and the address for each.
func lfsRemotes(ctx context.Context, config string) (keys []string, addresses []gitwire.Address) {
	listing, _ := git(ctx, nil, "remote", "-v") // it fails outside a repository
	for line := range strings.Lines(string(listing)) {
		name, rest, _ := strings.Cut(line, "\t")
		key := "remote." + name + ".lfspushurl"
		url, _, isPush := strings.Cut(rest, " (push)")
		if !isPush {
			key = "remote." + name + ".lfsurl"
			url, _, _ = strings.Cut(rest, " (fetch)")
		}
		if address, ok := gitwire.ParseAddress(url); ok && !slices.Contains(keys, key) && !strings.Contains(config, "remote."+name+".lfs") {
			keys, addresses = append(keys, key), append(addresses, address)
		}
	}
	return keys, addresses
}
