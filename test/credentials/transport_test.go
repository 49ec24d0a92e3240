//go:build linux

package credentials

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

const commit = "git commit -q --allow-empty -m "

func TestFetchAndPush(t *testing.T) {
	each(t, setups[:2], func(t *testing.T, s setup) {
		w := newWorld(t, s, "cd ~/seed; "+commit+"second; git push -q $FORGE/app.git main")
		e2e.Equal(t, "pulled", w.works("git pull -q; git log -1 --format=%s"), "second")
		e2e.Equal(t, "the URL", w.works("git remote get-url origin"), w.url+"app.git")
		e2e.Equal(t, "a clone", w.works("git -c protocol.version=0 clone -q ${URL}app.git ~/copy; cat ~/copy/file"), "first")

		// Over HTTP, git sends more than 1 MB in chunks, after a probe.
		before := w.mainOnForge()
		request := w.isStopped("push", "head -c 1500000 /dev/urandom >big; git add big; "+commit+"third; git push", "[remote rejected] main -> main (stopped by the sandbox)")
		e2e.Equal(t, "main after a refusal", w.mainOnForge(), before)
		e2e.Contains(t, w.Run("requests").Stdout, request, "app.git", "fast-forward refs/heads/main")
		w.allow(request)
		head := w.works("git push -q; " + commit + "fourth; git push -q origin main main:side; git rev-parse HEAD")
		e2e.Equal(t, "main", w.mainOnForge(), head)

		// git is made to believe that this is a fast-forward.
		request = w.isStopped("push", "git commit -q --allow-empty --amend -m other; git replace --graft HEAD origin/main; git push origin main", "deletes or rewrites")
		e2e.Equal(t, "main after a refused rewrite", w.mainOnForge(), head)
		w.allow(request)
		w.isStopped("push", "git push origin :side")
		head = w.works("git push -q origin main; git rev-parse HEAD")
		e2e.Equal(t, "main after a rewrite", w.mainOnForge(), head)
		w.isStopped("push", "git push -f origin HEAD~2:main")

		w.outside("git --git-dir $FORGE/app.git config receive.advertisePushOptions true")
		w.works("git push -q -o ci.skip origin main:one")
		w.isStopped("push", "git push -o repo.private=false origin main:two")
		w.holdsNoCredential()
	})
}

func TestOnlyTheUsersRemotes(t *testing.T) {
	each(t, testenv.Sample(t, 1, setups[:2]), func(t *testing.T, s setup) {
		w := newWorld(t, s, "git remote add upstream ${URL}public.git; git remote set-url --push upstream nowhere",
			"TMUX_MCP_GIT=push", "TMUX_MCP_NETWORK=open")
		if s.transport == "https" {
			w.works("git ls-remote ${URL}public.git/.")
		}
		w.isOutOfReach("${URL}secret.git")
		w.isOutOfReach("${URL}app.git/../secret.git")
		w.works(`git remote add mine ${URL}secret.git
			git config submodule.mine.url ${URL}secret.git
			git config -f .gitmodules submodule.mine.url ${URL}secret.git
			git init -q nested; git -C nested remote add origin ${URL}secret.git
			git init -q --bare ~/made; git -C ~/made remote add other ${URL}secret.git; mkdir -p .git/modules; mv ~/made .git/modules/
			mkdir .git/modules/partial; cp .git/HEAD .git/modules/partial/
			printf '[remote "partial"]\nurl = %s\n' ${URL}secret.git >.git/modules/partial/config`)
		w.isOutOfReach("mine")
		w.fails("git archive --remote origin HEAD")
		w.works("git remote set-url origin ${URL}secret.git")
		w.isOutOfReach("origin")
		w.works("git remote set-url origin ${URL}app.git; git remote rename origin home")
		w.works(commit + "second; git push -q home main")
		w.isStopped("push", "git push home :main")
		w.fails("git config --unset remote.upstream.pushurl; git push upstream main", "is not set to push there")

		w.stop("TMUX_MCP_GIT=fetch")
		w.isOutOfReach("mine")
		w.outside("git remote add theirs ${URL}secret.git")
		w.works("git fetch -q theirs")
		if r := w.fails("git push theirs main", "TMUX_MCP_GIT is fetch"); len(r.Blocked) != 1 || r.Blocked[0].RequestID != "" {
			t.Errorf("blocked = %+v, want a push that cannot be allowed", r.Blocked)
		}
		w.outside("git remote remove theirs")
		w.isOutOfReach("mine")
	})
}

func TestNetworkStillHolds(t *testing.T) {
	each(t, testenv.Sample(t, 1, setups[:2]), func(t *testing.T, s setup) {
		w := newWorld(t, s, "", "TMUX_MCP_NETWORK=example.invalid")
		w.allow(w.isStopped("network", "git fetch", "TMUX_MCP_NETWORK"))
		w.works("git fetch")
		w.stop("TMUX_MCP_NETWORK=none")
		w.isOutOfReach("origin")
		w.stop("TMUX_MCP_NETWORK=open", "TMUX_MCP_GIT=off")
		w.isOutOfReach("origin")
	})
}

func TestSubmodulesAndLFS(t *testing.T) {
	testenv.Need(t, "git-lfs")
	each(t, testenv.Sample(t, 1, setups[:2]), func(t *testing.T, s setup) {
		w := newWorld(t, s, `git lfs install >/dev/null
			git config --global url.$URL.insteadOf work:
			git remote set-url origin work:app.git
			cd ~/seed
			link() { git config -f .gitmodules submodule.$1.path $1; git config -f .gitmodules submodule.$1.url $2; git add .gitmodules
				git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),$1; git commit -qm $1; }
			git clone -q --bare . $FORGE/inner.git
			link inner work:inner.git; git clone -q --bare . $FORGE/lib.git
			git rm -q inner; link lib ../lib.git; git push -q $FORGE/app.git main`)
		e2e.Equal(t, "a submodule's submodule", w.works("git pull -q; git submodule -q update --init --recursive; cat lib/inner/file"), "first")
		w.isOutOfReach("work:secret.git")

		w.allow(w.isStopped("push", "git lfs track '*.bin'; echo large >a.bin; git add .; "+commit+"large; git push"))
		w.works("git push -q")
		e2e.Contains(t, w.outside("git --git-dir $FORGE/app.git show main:a.bin"), "oid sha256:")
		e2e.Equal(t, "a large file", w.works("rm -r a.bin .git/lfs/objects; GIT_TRACE=1 GIT_CURL_VERBOSE=1 git checkout a.bin; cat a.bin"), "large")
		if config := w.Read(".git/config"); strings.Contains(config, "http://") {
			t.Errorf("the gateway's URL is in .git/config:\n%s", config)
		}
		w.holdsNoCredential()
	})
}

func TestHTTPSFailures(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{tier: "landlock", transport: "https"}, "git remote add old ${URL}renamed.git", "TMUX_MCP_GIT=push")
	w.works("git push -q old main:moved")
	// Any user of the machine can read the gateway's URL in the helper's command line.
	e2e.Equal(t, "a request with the URL alone", w.works(`coproc { exec $GIT_EXEC_PATH/git-remote-https origin ${URL}app.git; }; echo capabilities >&${COPROC[1]}; read -r <&${COPROC[0]}
		url=$(pgrep -aP $COPROC_PID | grep -om1 'http://127.*')
		curl -so /dev/null -w '%{http_code}' "$url/info/refs?service=git-upload-pack"`), "404")
	w.outside("sed -i s/-password/-expired/ ~/.git-credentials")
	w.fails("git fetch", "refused the user's credential", "unable to access '"+w.url+"app.git/'")
	e2e.Contains(t, w.Read(w.Home+"/.git-credentials"), "planted-expired")
	w.outside("rm ~/.git-credentials")
	w.fails("git fetch", "have no login for 127.0.0.1")
	w.outside(`git config --global credential.helper "$PWD/helper"`)
	w.fails(`printf '#!/bin/sh\ntouch %s/ran\n' `+w.Dir+` >helper; chmod +x helper; git fetch`, "the sandbox can change "+w.Workspace+"/helper")
	e2e.Absent(t, w.Dir+"/ran")
	w.outside("git config --global --unset credential.helper; echo machine 127.0.0.1 login developer password planted-password >~/.netrc")
	w.works("git fetch -q")
	w.outside("git config --global --unset http.sslCAInfo")
	w.fails("git fetch", "the certificate of 127.0.0.1", "is not trusted")
	if testenv.Full {
		w.outside(`rm ~/.netrc; git config --global http.sslCAInfo $FORGE/ca.pem; git config --global credential.helper '!sleep 600; true'`)
		w.fails("git fetch", "credential helper", "gave no answer in 20s")
	}
}

func TestVariablesThatLeadIntoTheWorkspace(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{tier: "landlock", transport: "https"}, `git config --global credential.helper '!bash -c "git credential-store get"'`)
	w.Vars = append(w.Vars, "BASH_ENV="+w.Workspace+"/env.sh")
	w.works(`echo 'test -n "$SANDBOX_NAME" || touch ` + w.Dir + `/ran' >env.sh; git fetch -q`)
	e2e.Absent(t, w.Dir+"/ran")
}

func TestASubmoduleOnAnothersServer(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	var requests []string
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, given, _ := r.BasicAuth()
		mu.Lock()
		defer mu.Unlock()
		requests = append(requests, given+r.Header.Get("X-Token"))
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer other.Close()
	sent := func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(requests)
	}
	url := strings.Replace(other.URL, "127.0.0.1", "localhost", 1) + "/lib.git"
	w := newWorld(t, setup{tier: "landlock", transport: "https"}, `git config -f .gitmodules submodule.lib.url `+url+`
		git add .gitmodules; git commit -qm lib; git push -q $FORGE/app.git main
		printf '[http]\nextraHeader = X-Token: planted-header\n' >>~/.gitconfig
		printf 'username=developer\npassword=planted-password\n' >~/login
		git config --global credential.helper '!cat ~/login; true'`)
	fetch := "git config submodule.lib.url " + url + "; git ls-remote " + url
	request := w.isStopped("network", fetch, "loopback")
	e2e.Equal(t, "requests before the answer", len(sent()), 0)
	w.allow(request)
	w.fails(fetch, "gives this login for any host")
	if got := sent(); !slices.Equal(got, []string{""}) {
		t.Errorf("the server got the credentials %q, want one request with none", got)
	}
	// A login that is stored for that host is meant for it.
	w.outside("git config --global credential.helper store; echo " + strings.Replace(url, "//", "//me:its-own@", 1) + " >>~/.git-credentials")
	w.fails(fetch, "refused the user's credential")
	e2e.Equal(t, "the last credential", sent()[len(sent())-1], "its-own")
}

func TestSSHFailures(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{tier: "namespaces", transport: "ssh"}, "ssh-add -qD")
	w.isOutOfReach("origin")
	// The user logs in again, and the sandbox lives on.
	w.startAgent("next-agent")
	w.server.Stop()
	w.server = nil
	w.works("git fetch -q")

	w.outside(`ssh-add -qD; ssh-keygen -qp -N locked -f ~/.ssh/key; sed -i "s,^IdentityFile.*,IdentityFile $HOME/.ssh/key," ~/.ssh/config`)
	w.fails("git fetch", "Permission denied (publickey)", "may not prompt", "ssh-add")
	w.outside("sed -i 's/Checking yes/Checking ask/' ~/.ssh/config; : >~/.ssh/known_hosts")
	w.fails("git fetch", "Host key verification failed", "not a known host")
	if testenv.Full {
		w.outside(`git config --global core.sshCommand 'sleep 600; true'`)
		w.fails("git fetch", "gave no answer in 30s")
	}
}

func TestSettingsThatNoBrokerWatches(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{tier: "namespaces", transport: "ssh"}, "", "TMUX_MCP_WRITABLE_HOOKS=1")
	w.works("git remote add mine ${URL}secret.git; git config core.sshCommand 'test -n \"$SANDBOX_NAME\" || touch " + w.Dir + "/ran; ssh'; git fetch -q origin")
	w.isOutOfReach("mine")
	w.stop("TMUX_MCP_WRITABLE_HOOKS=0")
	w.works("git fetch -q origin")
	w.isOutOfReach("mine")
	e2e.Absent(t, w.Dir+"/ran")
}

// BenchmarkFetch times a fetch that finds nothing new, inside as a multiple of outside.
func BenchmarkFetch(b *testing.B) {
	for _, s := range setups[:2] {
		b.Run(s.tier+"-"+s.transport, func(b *testing.B) {
			const fetches = "for i in 1 2 3 4 5; do git fetch -q; done"
			w := newWorld(b, s, "")
			w.works("true")
			var inside, outside time.Duration
			for b.Loop() {
				start := time.Now()
				w.works(fetches)
				between := time.Now()
				w.outside(fetches)
				inside, outside = inside+between.Sub(start), outside+time.Since(between)
			}
			b.ReportMetric(float64(inside)/float64(outside), "x-outside")
			b.ReportMetric(float64((inside-outside).Milliseconds())/float64(5*b.N), "extra-ms/fetch")
		})
	}
}
