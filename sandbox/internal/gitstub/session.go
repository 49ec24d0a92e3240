package gitstub

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/gitwire"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/service"
)

// session lasts until it is closed, or this process exits or runs another program.
type session struct {
	addresses []gitwire.Address
	// routes has one for each address.
	routes []gitwire.Route
	// close returns once the keeper's last message has been printed.
	close func()
}

func (s stub) openSession(ctx context.Context, open gitwire.Open) (*session, error) {
	open.Dir, _ = os.Getwd()
	// git sets this for the commands that fetch a submodule.
	open.Submodule = os.Getenv("GIT_PROTOCOL_FROM_USER") == "0"
	request, err := json.Marshal(open)
	if err != nil {
		return nil, err
	}
	fromKeeper, keeperOut := io.Pipe()
	keeperIn, toKeeper := io.Pipe()
	go func() {
		call := service.Call{Args: []string{string(request)}, Stdin: keeperIn, Stdout: keeperOut, Stderr: os.Stderr}
		keeperOut.CloseWithError(s.keeper.Call(ctx, gitwire.SessionService, call))
	}()
	opened, messages := &session{addresses: open.Addresses}, json.NewDecoder(fromKeeper)
	if err := messages.Decode(&opened.routes); err != nil {
		return nil, err
	}
	ended := make(chan struct{})
	opened.close = func() {
		_ = toKeeper.Close()
		<-ended
	}
	go func() {
		defer close(ended)
		for u := (gitwire.Update{}); messages.Decode(&u) == nil; {
			_ = json.NewEncoder(toKeeper).Encode(commitsBetween(ctx, u))
		}
	}()
	return opened, nil
}

func (s *session) hasRoutes() bool {
	return slices.ContainsFunc(s.routes, func(r gitwire.Route) bool { return r.Token != "" })
}

// commitsBetween returns the commits that lead from u.New down to u.Old. If git fails, there is no proof.
func commitsBetween(ctx context.Context, u gitwire.Update) (commits [][]byte) {
	ids, _ := git(ctx, nil, "--no-replace-objects", "rev-list", "--ancestry-path", string(u.Old)+".."+string(u.New), "--")
	if len(ids) == 0 {
		return nil
	}
	batch, _ := git(ctx, ids, "--no-replace-objects", "cat-file", "--batch=%(objectsize)")
	for len(batch) > 0 {
		line, rest, _ := bytes.Cut(batch, []byte("\n"))
		size, err := strconv.Atoi(string(line))
		if err != nil || size < 0 || size >= len(rest) {
			break
		}
		commits, batch = append(commits, rest[:size]), rest[size+len("\n"):]
	}
	return commits
}

func git(ctx context.Context, input []byte, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Stdin = bytes.NewReader(input)
	return cmd.Output()
}

// withRealURLs returns a writer that puts each remote's URL in the place of the gateway's.
func (s *session) withRealURLs(to io.Writer) io.Writer {
	var pairs []string
	for i, r := range s.routes {
		if r.URL != "" {
			pairs = append(pairs, r.URL, s.addresses[i].String())
		}
	}
	return replacingWriter{to, strings.NewReplacer(pairs...)}
}

type replacingWriter struct {
	to       io.Writer
	replacer *strings.Replacer
}

func (w replacingWriter) Write(data []byte) (int, error) {
	_, err := w.replacer.WriteString(w.to, string(data))
	return len(data), err
}
