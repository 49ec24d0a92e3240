package intercept

import (
	"bytes"
	"encoding/base64"
	"errors"
	"io"
	"net/url"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/secret"
)

const value = "real/value+0123456789<abcdefghij>=="

var named = secret.Credential{Name: "TOKEN", Server: "api.test:443", StandIn: secret.StandIn("TOKEN", value), Value: value}

func masksOf(credentials ...secret.Credential) (masks maskSet) {
	for _, c := range credentials {
		masks.addCredential(c)
	}
	return masks
}

func TestEachSpellingIsMasked(t *testing.T) {
	masks := masksOf(named)
	for _, spelling := range []string{
		value, url.QueryEscape(value), strings.ReplaceAll(value, "/", `\/`), `real/value+0123456789\u003cabcdefghij\u003e==`,
		"real/value+0123456789&lt;abcdefghij&gt;==",
	} {
		if got := masks.text("[" + spelling + "]"); strings.TrimRight(got, "*]") != "["+named.StandIn || len(got) != len(spelling)+2 {
			t.Errorf("%s became %s", spelling, got)
		}
	}
	for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
		for _, user := range []string{"", "a:", "ab:", "abc:"} {
			decoded, err := encoding.DecodeString(masks.text(encoding.EncodeToString([]byte(user + value + "!"))))
			if err != nil || !bytes.Contains(decoded, []byte(named.StandIn[1:len(value)-1])) {
				t.Errorf("after %q, the base64 decodes to %q, %v", user, decoded, err)
			}
		}
	}
}

func TestALoginsPasswordIsMaskedAndItsNameIsNot(t *testing.T) {
	login := func(value string) secret.Credential {
		return secret.Credential{Value: value, StandIn: "standin:standinXXXXXXXXXXXXXXXXX", IsLogin: true}
	}
	masks := masksOf(login("company:password1"), login("a-token-as-the-user-name:x"))
	if got, want := masks.text("@company/x password1 a-token-as-the-user-name"), "@company/x standinXX standinXXXXXXXXXXXXXXXXX"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// pieces returns its texts one to a read, and then an error.
type pieces struct {
	texts []string
	end   error
}

func (p *pieces) Read(b []byte) (int, error) {
	if len(p.texts) == 0 {
		return 0, p.end
	}
	n := copy(b, p.texts[0])
	if p.texts[0] = p.texts[0][n:]; p.texts[0] == "" {
		p.texts = p.texts[1:]
	}
	return n, nil
}

func TestAStreamWaitsOnlyWithinAValue(t *testing.T) {
	broken := errors.New("broken")
	for _, c := range []struct {
		sent string
		end  error
		want string
	}{
		{"data: 1\n\n", broken, "data: 1\n\n"},
		{"by chance " + value[:maxEarly], broken, "by chance " + value[:maxEarly]},
		{"cut off " + value[:20], broken, "cut off "},
		{"ends in real", io.EOF, "ends in real"},
	} {
		if got, _ := io.ReadAll(&maskingReader{source: &pieces{[]string{c.sent}, c.end}, masks: masksOf(named)}); string(got) != c.want {
			t.Errorf("%q gave %q, want %q", c.sent, got, c.want)
		}
	}
}

// However a reply is split, it is masked as it would be whole, but for the first bytes of a value.
func FuzzMaskingReader(f *testing.F) {
	for size := range 40 {
		f.Add("before real", "re", uint8(size))
	}
	masks := masksOf(named)
	f.Fuzz(func(t *testing.T, before, between string, size uint8) {
		whole := before + value + between + base64.StdEncoding.EncodeToString([]byte(before+value)) + value
		source := &pieces{end: io.EOF}
		for rest := whole; rest != ""; rest = rest[min(len(rest), int(size)+1):] {
			source.texts = append(source.texts, rest[:min(len(rest), int(size)+1)])
		}
		got, err := io.ReadAll(iotest.HalfReader(&maskingReader{source: source, masks: masks}))
		want := masks.text(whole)
		if err != nil || len(got) != len(want) {
			t.Fatalf("got %q, %v, want %q", got, err, want)
		}
		early := 0
		for i := range got {
			if early++; got[i] == want[i] {
				early = 0
			}
			if early > maxEarly || early > 0 && got[i] != whole[i] {
				t.Fatalf("got %q, want %q", got, want)
			}
		}
	})
}

func BenchmarkMaskingReader(b *testing.B) {
	data := []byte(strings.Repeat(`{"name":"left-pad","version":"1.3.0","description":"pads a string"},`, 1<<14))
	masks := masksOf(named)
	b.SetBytes(int64(len(data)))
	for b.Loop() {
		_, _ = io.Copy(io.Discard, &maskingReader{source: bytes.NewReader(data), masks: masks})
	}
}
