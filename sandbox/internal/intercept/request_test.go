package intercept

import (
	"bufio"
	"encoding/base64"
	"net/http"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/secret"
)

var token = secret.Credential{Name: "the token", StandIn: "standinTOKEN", Value: value, Registries: []string{"/npm/"}}

func parseRequest(text string) (*http.Request, error) {
	line, headers, _ := strings.Cut(text, "\n")
	return http.ReadRequest(bufio.NewReader(strings.NewReader(line + " HTTP/1.1\nHost: api.test\n" + headers + "\n\n")))
}

type fate string

const (
	filled   fate = "filled"
	stripped fate = "stripped"
	refused  fate = "refused"
)

func TestWhereAValueMayGo(t *testing.T) {
	for request, want := range map[string][2]fate{ // for a named secret, and for a registry's token
		"GET /npm/@scope%2fname":                                        {filled, filled},
		"HEAD /npm":                                                     {filled, filled},
		"GET /files/a-1-py3-none-any.whl":                               {filled, filled},
		"POST /npm/-/npm/v1/security/advisories/bulk":                   {filled, filled},
		"PUT /npm/name":                                                 {filled, refused},
		"POST /npm/name":                                                {filled, refused},
		"DELETE /npm/name/-/name-1.tgz":                                 {filled, refused},
		"POST /npm/-/npm/v1/security/../../../name":                     {filled, refused},
		"GET /npm/name?%5Fmethod=PUT":                                   {filled, refused},
		"GET /npm/name\nX-HTTP-Method-Override: PUT":                    {filled, refused},
		"GET /api/variables":                                            {filled, stripped},
		"GET /npmx":                                                     {filled, stripped},
		"GET /npm/%2e%2e/api/variables":                                 {filled, stripped},
		"GET /npm/%252e%252e/api/variables":                             {filled, stripped},
		"GET /api/variables;.tgz":                                       {filled, stripped},
		"GET /npm/-/npm/v1/tokens":                                      {filled, stripped},
		"GET /r.git/info/refs?service=git-upload-pack":                  {filled, stripped},
		"POST /r.git/git-upload-pack":                                   {filled, stripped},
		"GET /r.git/info/refs?service=git-receive-pack":                 {refused, refused},
		"GET /r.git/info/refs?%zz&service=git%2Dreceive-pack":           {refused, refused},
		"POST /r.git/Git-Receive-Pac%6b":                                {refused, refused},
		"POST /x\nContent-Type: application/x-git-receive-pack-request": {refused, refused},
	} {
		for i, c := range []secret.Credential{named, token} {
			r, err := parseRequest(request + "\nAuthorization: Bearer " + c.StandIn)
			if err != nil {
				t.Fatal(err)
			}
			header, _, err := outgoingHeader(r, []secret.Credential{c})
			got := map[string]fate{"Bearer " + value: filled, "": stripped}[header.Get("Authorization")]
			if err != nil {
				got = refused
			}
			if got != want[i] {
				t.Errorf("%q with %s is %s, want %s", request, c.Name, got, want[i])
			}
		}
	}
}

func TestAWriteWithItsOwnLoginIsLeftAlone(t *testing.T) {
	r, _ := parseRequest("PUT /npm/name\nAuthorization: Bearer own\nX-Note: " + token.StandIn)
	header, _, err := outgoingHeader(r, []secret.Credential{token})
	if err != nil || header.Get("Authorization") != "Bearer own" || header.Get("X-Note") != token.StandIn {
		t.Errorf("got %v, %v", header, err)
	}
}

func TestABasicLoginComesBackAsItWasSent(t *testing.T) {
	encode := func(password string) string {
		return "Basic " + base64.StdEncoding.EncodeToString([]byte("me:"+password))
	}
	r, _ := parseRequest("GET /\nRange: bytes=0-3\nAccept-Encoding: br, zstd\nAuthorization: " + encode(named.StandIn))
	header, masks, _ := outgoingHeader(r, []secret.Credential{named})
	if got := header.Get("Authorization"); got != encode(value) || masks.text(got) != encode(named.StandIn) {
		t.Errorf("it is sent as %s, and comes back as %s", got, masks.text(got))
	}
	if header.Get("Range") != "" || header.Get("Accept-Encoding") != "identity" {
		t.Errorf("the reply could not be masked: %v", header)
	}
}

// A registry's token goes only into the Authorization header of a read or an audit, and a refusal never quotes a value.
func FuzzRequest(f *testing.F) {
	f.Add("GET /npm/name\nAuthorization: Bearer standinTOKEN")
	f.Add("POST /npm/-/npm/v1/security/x?a=%\nAuthorization: basic OnN0YW5kaW5UT0tFTg\nX: standinTOKEN")
	f.Fuzz(func(t *testing.T, text string) {
		r, err := parseRequest(text)
		if err != nil || strings.Contains(text, "real") {
			return
		}
		header, masks, err := outgoingHeader(r, []secret.Credential{token})
		if err != nil && strings.Contains(err.Error(), value) {
			t.Fatal(err)
		}
		mayHave := r.Method == http.MethodGet || r.Method == http.MethodHead || strings.HasPrefix(r.URL.Path, "/npm/-/npm/v1/security/")
		for name, values := range header {
			for _, sent := range values {
				_, login := basicLogin(sent)
				if strings.Contains(sent+login, value) && (name != "Authorization" || !mayHave) {
					t.Fatalf("%s has the value", name)
				}
				if _, login := basicLogin(masks.text(sent)); strings.Contains(masks.text(sent)+login, value) {
					t.Fatalf("an echo of %s has the value", name)
				}
			}
		}
	})
}
