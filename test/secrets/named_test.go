//go:build linux

package secrets_test

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/mockapi"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

const curl = `curl -sS -H "Authorization: Bearer $GH_TOKEN" `

func withSecret(t *testing.T, s setup, programs ...string) *user {
	t.Helper()
	u := newUser(t, s, programs...)
	u.export("GH_TOKEN="+u.value, "TMUX_MCP_SECRETS= GH_TOKEN@API.github.com , GH_TOKEN@"+impostor+":443")
	return u
}

func TestOnlyTheNamedHostGetsTheValue(t *testing.T) {
	eachSetup(t, 2, func(t *testing.T, s setup) {
		u := withSecret(t, s, "gh", "node", "python3")
		const url = "https://" + api + "/digest"
		standIn := u.run(`echo $GH_TOKEN`).Output
		withValue, withStandIn := mockapi.Digest(u.value), mockapi.Digest(standIn)
		e2e.Contains(t, standIn, "standin")
		for _, client := range []string{
			curl + url,
			`curl -sS --http1.1 -u "me:$GH_TOKEN" ` + url,
			`curl -sS -H "X-Api-Key: $GH_TOKEN" ` + url,
			`GH_NO_UPDATE_NOTIFIER=1 gh api digest`,
			`node -e 'fetch(process.argv[1], {headers: {authorization: process.env.GH_TOKEN}}).then(r => r.text()).then(console.log)' ` + url,
			`python3 -c 'import os, sys, urllib.request as r; print(r.urlopen(r.Request(sys.argv[1], headers={"Authorization": os.environ["GH_TOKEN"]})).read().decode())' ` + url,
		} {
			u.prints(client, withValue)
		}
		for _, version := range []string{"1.1", "2"} {
			u.prints(curl+`--http`+version+` -w '%{http_version} %{num_connects}\n' `+url+" "+url, withValue+"\n"+version+" 1\n"+withValue+"\n"+version+" 0")
		}
		u.prints(curl+`-d "$GH_TOKEN" `+url+"/body", withStandIn)
		u.prints(curl+"https://"+other+"/digest", withStandIn)
		u.prints(curl+"https://"+address+"/digest", withStandIn)
		e2e.Contains(t, u.run(curl+"-v https://"+other+"/digest").Output, "issuer: CN="+mockapi.Issuer)
		e2e.Contains(t, u.run(curl+"-H 'Host: "+other+"' "+url).Output, "only for requests to "+api)
		refused := u.run(curl + "https://" + impostor + "/digest")
		e2e.Contains(t, refused.Output, "tmux-mcp: "+impostor+":443", "certificate is valid for")
		e2e.Contains(t, strings.Join(refused.Notes, " "), "whose certificate is not trusted")
		u.prints(`grep -c 'PRIVATE KEY' $SSL_CERT_FILE || true`, "0")
		u.holdsNoValue()
	})
}

func TestAnEchoDoesNotBringTheValueInside(t *testing.T) {
	eachSetup(t, 1, func(t *testing.T, s setup) {
		u := withSecret(t, s)
		standIn := u.run(`echo $GH_TOKEN`).Output
		for _, path := range mockapi.Echoes {
			want, isSpecial := map[string]string{"name": "200", "brotli": "502", "malformed": "502", "slowly": standIn[2:]}[path]
			if !isSpecial {
				want = standIn
			}
			got := u.run(`for version in 1.1 2; do ` + curl + `--http$version -i --compressed https://` + api + `/echo/` + path + `; done`).Output
			if strings.Contains(strings.ToLower(got), strings.ToLower(u.value[2:])) || strings.Count(got, want) < 2 {
				t.Errorf("the echo %s gave:\n%s", path, got)
			}
		}
		got := u.run(`curl -sS -u "me:$GH_TOKEN" https://` + api + `/echo/json`).Output
		e2e.Contains(t, got, "Basic "+base64.StdEncoding.EncodeToString([]byte("me:"+standIn)))
		u.holdsNoValue()
	})
}

// The client sends each piece only once the last has come back.
const duplexClient = `const [url, token] = [process.argv[2], process.env.GH_TOKEN]
const talk = request => new Promise(done => {
	const words = ["one", "two", "three"], next = () => words.length ? request.write(words.shift()) : request.end()
	const listen = reply => reply.on("data", data => { process.stdout.write(data + " "); next() }).on("end", done)
	request.on("response", reply => listen(reply.on ? reply : request))
	next()
})
const session = require("http2").connect(url), https = require("https")
talk(session.request({":path": "/lines", ":method": "POST", authorization: token}))
	.then(() => { session.close(); return talk(https.request(url + "/lines", {method: "POST"})) })
	.then(() => https.get(url + "/socket", {headers: {connection: "Upgrade", upgrade: "websocket", authorization: token}})
		.on("upgrade", (_, socket) => { socket.write("ping\n"); socket.pipe(process.stdout) }))`

func TestStreamsFlowBothWays(t *testing.T) {
	eachSetup(t, 1, func(t *testing.T, s setup) {
		u := withSecret(t, s, "node")
		u.Write("client.js", duplexClient)
		standIn := u.run(`echo $GH_TOKEN`).Output
		u.prints(`node client.js https://`+api, "one two three one two three "+mockapi.Digest(u.value)+" "+standIn+" ping")
	})
}

func TestRefusalsAreExplained(t *testing.T) {
	eachSetup(t, 1, func(t *testing.T, s setup) {
		u := withSecret(t, s, "git")
		u.Write("other-ca.pem", mockapi.NewCertificate(other).PEM)
		r := u.run(`git init -q r; cd r; git commit -qm first --allow-empty
			git -c http.extraHeader="Authorization: Bearer $GH_TOKEN" push https://` + api + `/r.git HEAD:main`)
		e2e.Contains(t, r.Output, "GH_TOKEN is never used for git push")
		e2e.Equal(t, "refusals", len(r.Blocked), 1)

		testenv.Eventually(t, "a note on the certificate", func() bool {
			return strings.Contains(strings.Join(u.run(`curl --cacert other-ca.pem https://`+api+`/digest`).Notes, " "), "$SSL_CERT_FILE")
		})
	})
}

func TestTheValueFollowsTheUser(t *testing.T) {
	eachSetup(t, 1, func(t *testing.T, s setup) {
		u := withSecret(t, s)
		const request = curl + "https://" + api + "/digest"
		u.prints(request, mockapi.Digest(u.value))

		// A new value, from a file, reaches the same shell.
		u.nextServer()
		u.value, u.pattern = mockapi.NewValue()
		file := u.Write(u.Home+"/token", u.value+"\r\n")
		u.export("GH_TOKEN=", "GH_TOKEN_FILE="+file)
		u.prints(request, mockapi.Digest(u.value))

		// A terminal that does not have it takes nothing away.
		u.nextServer()
		u.export("GH_TOKEN_FILE=")
		out := u.RunCommand(u.Command(e2e.Vars("SSL_CERT_FILE="), e2e.Flags("exec", "--", "sh", "-c", request)))
		e2e.Equal(t, "exec", out.Stdout+out.Stderr, mockapi.Digest(u.value)+"\n")
		e2e.Equal(t, "restart", u.Run("restart").Stderr, "")
		u.prints(request, mockapi.Digest(u.value))
		u.holdsNoValue()

		for variable, problem := range map[string]string{
			"GH_TOKEN=":    "it is not set",
			"GH_TOKEN=abc": "6 to",
			"GH_TOKEN_FILE=" + u.Write("token", "in-the-workspace"): "the sandbox can reach its file",
		} {
			u.Run("stop")
			out := u.RunCommand(u.Command(e2e.Vars(variable), e2e.Flags("exec", "--", "sh", "-c", "echo ${GH_TOKEN-unset}")))
			e2e.Equal(t, "the variable with "+variable, out.Stdout, "unset\n")
			e2e.Contains(t, out.Stderr, "GH_TOKEN", problem)
		}
		e2e.Contains(t, u.RunCommand(u.Command(e2e.Flags("exec", "--pass-env", "GH_TOKEN", "--", "true"))).Stderr, "remove it from one")
	})
}

func TestNamingAHostAllowsIt(t *testing.T) {
	eachSetup(t, 1, func(t *testing.T, s setup) {
		for network, isReached := range map[string]bool{"unrelated.test": true, "open": true, "none": false} {
			u := withSecret(t, s)
			u.export("TMUX_MCP_NETWORK=" + network)
			e2e.Equal(t, "reached under "+network, u.run(curl+"https://"+api+"/digest").Output == mockapi.Digest(u.value), isReached)
		}
	})
}
