package gitauth

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/shellquote"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/gitwire"
)

const (
	lfsMediaType = "application/vnd.git-lfs+json"
	// maxActions bounds the transfers that a session remembers. The oldest goes first.
	maxActions = 10000
)

// lfsOperation is the name of a batch's operation, and of an action.
type lfsOperation string

const (
	lfsDownload lfsOperation = "download"
	lfsUpload   lfsOperation = "upload"
	lfsVerify   lfsOperation = "verify"
)

// lfsAction says where to send a request. Its URL and headers are credentials, so the sandbox gets only a number for it.
type lfsAction struct {
	Href      string            `json:"href"`
	Header    map[string]string `json:"header,omitempty"`
	ExpiresIn int               `json:"expires_in,omitempty"`
	ExpiresAt string            `json:"expires_at,omitempty"`

	operation lfsOperation
	// obtained is when ssh gave it.
	obtained time.Time
}

// lfsBatch is both a batch's request and its response. Other fields are dropped, so we and the server read the same.
type lfsBatch struct {
	Operation lfsOperation `json:"operation,omitempty"`
	Transfers []string     `json:"transfers,omitempty"`
	Ref       *lfsRef      `json:"ref,omitempty"`
	Objects   []lfsObject  `json:"objects"`
}

type lfsRef struct {
	Name string `json:"name"`
}

type lfsObject struct {
	OID           gitwire.ObjectID           `json:"oid"`
	Size          int64                      `json:"size"`
	Authenticated bool                       `json:"authenticated,omitempty"`
	Actions       map[lfsOperation]lfsAction `json:"actions,omitempty"`
	Error         json.RawMessage            `json:"error,omitempty"`
}

type lfsState struct {
	mu sync.Mutex
	// servers has what git-lfs-authenticate gave for each operation.
	servers map[lfsOperation]lfsAction
	actions map[int]lfsAction
	last    int
}

func (r *route) serveLFS(w http.ResponseWriter, req *http.Request, path string) error {
	if number, ok := strings.CutPrefix(path, "actions/"); ok {
		return r.serveAction(w, req, number)
	}
	body, err := readRequest(req)
	if err != nil {
		return err
	}
	out := outgoing{method: req.Method, path: "/" + path, body: body}
	operation := lfsUpload
	switch endpoint := req.Method + " " + path; {
	case endpoint == "POST objects/batch":
		return r.serveBatch(w, req, out)
	case endpoint == "POST locks/verify":
	case endpoint == "GET locks":
		query := req.URL.Query()
		maps.DeleteFunc(query, func(name string, _ []string) bool { return !slices.Contains(lockQueries, name) })
		operation, out.path = lfsDownload, "/locks?"+query.Encode()
	case endpoint == "POST locks":
		err = r.checkChange([]string{"lock a file with git-lfs"}, false)
	case req.Method == http.MethodPost && isUnlock(path):
		out.body, err = r.checkUnlock(path, body)
	default:
		err = errNotGit
	}
	if err != nil {
		return err
	}
	response, err := r.toLFS(req.Context(), operation, out)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	// git-lfs would note a server without locks in .git/config, under this session's URL.
	hasNoLocks := response.StatusCode == http.StatusNotFound || response.StatusCode == http.StatusNotImplemented
	if path == "locks/verify" && hasNoLocks {
		writeLFS(w, struct{}{})
		return nil
	}
	relay(w, response)
	return nil
}

var lockQueries = []string{"path", "id", "cursor", "limit", "refspec"}

func isUnlock(path string) bool {
	parts := strings.Split(path, "/")
	isOdd := func(r rune) bool { return !strings.ContainsRune("abcdefghijklmnopqrstuvwxyz0123456789-_", r) }
	return len(parts) == 3 && parts[0] == "locks" && parts[2] == "unlock" && parts[1] != "" && !strings.ContainsFunc(strings.ToLower(parts[1]), isOdd)
}

// checkUnlock returns the body to send. Breaking somebody else's lock is asked each time.
func (r *route) checkUnlock(path string, body []byte) ([]byte, error) {
	var unlock struct {
		Force bool    `json:"force"`
		Ref   *lfsRef `json:"ref,omitempty"`
	}
	if err := json.Unmarshal(body, &unlock); err != nil {
		return nil, err
	}
	if err := r.checkChange([]string{fmt.Sprintf("git-lfs: %s, force=%v", path, unlock.Force)}, unlock.Force); err != nil {
		return nil, err
	}
	return json.Marshal(unlock)
}

func writeLFS(w http.ResponseWriter, message any) {
	w.Header().Set("Content-Type", lfsMediaType)
	_ = json.NewEncoder(w).Encode(message) // git-lfs may have gone
}

func (r *route) serveBatch(w http.ResponseWriter, req *http.Request, out outgoing) error {
	var asked, answer lfsBatch
	err := json.Unmarshal(out.body, &asked)
	hasBadID := slices.ContainsFunc(asked.Objects, func(o lfsObject) bool { return !o.OID.IsValid() })
	switch {
	case err != nil || hasBadID:
		return errors.New("the git-lfs batch is not valid")
	case asked.Operation == lfsUpload:
		err = r.checkChange([]string{"upload files with git-lfs, ahead of a push"}, false)
	case asked.Operation != lfsDownload:
		err = errNotGit
	}
	if err != nil {
		return err
	}
	asked.Transfers = []string{"basic"}
	out.body, _ = json.Marshal(asked) // it has just been decoded
	response, err := r.toLFS(req.Context(), asked.Operation, out)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		relay(w, response)
		return nil
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, maxRequest)).Decode(&answer); err != nil {
		return fmt.Errorf("read the git-lfs server's answer: %w", err)
	}
	for i, object := range answer.Objects {
		answer.Objects[i].Authenticated = true
		for name, action := range object.Actions {
			if action.operation = name; (name == lfsDownload) != (asked.Operation == lfsDownload) {
				delete(object.Actions, name)
				continue
			}
			href := r.url + "/info/lfs/actions/" + strconv.Itoa(r.lfs.add(action))
			object.Actions[name] = lfsAction{Href: href, ExpiresIn: action.ExpiresIn, ExpiresAt: action.ExpiresAt}
		}
	}
	writeLFS(w, answer)
	return nil
}

func (s *lfsState) add(action lfsAction) (number int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.actions == nil {
		s.actions = map[int]lfsAction{}
	}
	s.last++
	s.actions[s.last] = action
	delete(s.actions, s.last-maxActions)
	return s.last
}

func (a lfsAction) headers() http.Header {
	header := http.Header{"User-Agent": {"git-lfs/3 (tmux-mcp)"}}
	for name, value := range a.Header {
		header.Set(name, value)
	}
	return header
}

// serveAction makes a transfer that a batch has named.
func (r *route) serveAction(w http.ResponseWriter, req *http.Request, number string) (err error) {
	n, _ := strconv.Atoi(number)
	r.lfs.mu.Lock()
	action := r.lfs.actions[n]
	r.lfs.mu.Unlock()
	out := outgoing{header: action.headers()}
	switch action.operation {
	case lfsDownload:
		out.method = http.MethodGet
	case lfsUpload:
		out.method, out.stream, out.length = http.MethodPut, req.Body, req.ContentLength
		out.header.Set("Content-Type", cmp.Or(out.header.Get("Content-Type"), "application/octet-stream"))
	case lfsVerify:
		out.method = http.MethodPost
		out.header.Set("Content-Type", lfsMediaType)
		out.header.Set("Accept", lfsMediaType)
		out.body, err = readRequest(req)
	}
	if err != nil || req.Method != out.method {
		return cmp.Or(err, errNotGit)
	}
	response, err := r.http.do(req.Context(), action.Href, out)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	// An object store's error quotes the signed request.
	if response.StatusCode >= http.StatusMultipleChoices {
		w.WriteHeader(response.StatusCode)
		return nil
	}
	relay(w, response)
	return nil
}

// toLFS makes a request of the remote's git-lfs server.
func (r *route) toLFS(ctx context.Context, operation lfsOperation, out outgoing) (*http.Response, error) {
	server, err := r.lfsServer(ctx, operation)
	if err != nil {
		return nil, err
	}
	out.header = server.headers()
	out.header.Set("Content-Type", lfsMediaType)
	out.header.Set("Accept", lfsMediaType)
	return r.http.do(ctx, strings.TrimRight(server.Href, "/")+out.path, out)
}

func (r *route) lfsServer(ctx context.Context, operation lfsOperation) (server lfsAction, err error) {
	if r.remote.Scheme != gitwire.SSH {
		return lfsAction{Href: strings.TrimSuffix(strings.TrimRight(r.remote.String(), "/"), ".git") + ".git/info/lfs"}, nil
	}
	r.lfs.mu.Lock()
	defer r.lfs.mu.Unlock()
	const maxAge = 30 * time.Second // within any token's life
	if server = r.lfs.servers[operation]; time.Since(server.obtained) < maxAge {
		return server, nil
	}
	ssh, err := r.sshTo(ctx, r.remote)
	if err != nil {
		return server, err
	}
	command := shellquote.Line("git-lfs-authenticate", r.remote.Path, string(operation))
	answer, err := r.remote.user.output(ctx, nil, "/bin/sh", append(ssh.args(), command)...)
	if server = (lfsAction{obtained: time.Now()}); err == nil && json.Unmarshal([]byte(answer), &server) != nil {
		err = errors.New("its answer is not JSON")
	}
	if err != nil {
		return server, fmt.Errorf("run git-lfs-authenticate on %s: %w", r.remote.Host, err)
	}
	if r.lfs.servers == nil {
		r.lfs.servers = map[lfsOperation]lfsAction{}
		if r.remote.user.hasServer(r.remote.Address) {
			host, _ := ssh.server(ctx)
			r.http.setSSHHost(host)
		}
	}
	r.lfs.servers[operation] = server
	return server, nil
}
