package intercept

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"html"
	"io"
	"net/url"
	"slices"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/secret"
)

// A mask overwrites one spelling of a value. Both have the same length, so a reply's size and framing hold.
type mask struct{ find, put []byte }

type maskSet []mask

func (m *maskSet) add(find, put string) {
	isKnown := slices.ContainsFunc(*m, func(other mask) bool { return string(other.find) == find })
	if len(find) >= secret.MinLength && !isKnown {
		*m = append(*m, mask{[]byte(find), []byte(resized(put, len(find)))})
	}
}

func resized(text string, length int) string {
	return (text + strings.Repeat("*", length))[:length]
}

func (m *maskSet) addCredential(c secret.Credential) {
	m.addValue(c.Value, c.StandIn)
	if !c.IsLogin {
		// A value may start with its scheme, as in "Bearer TOKEN".
		if _, token, ok := strings.Cut(c.Value, " "); ok {
			m.addValue(token, strings.TrimPrefix(c.StandIn, "Bearer "))
		}
		return
	}
	user, password, _ := strings.Cut(c.Value, ":")
	_, standIn, _ := strings.Cut(c.StandIn, ":")
	m.addValue(password, standIn)
	// Some servers take a token as the user name. A real name may be in a package's metadata.
	const shortestToken = 20
	mayBeToken := len(user) >= shortestToken && !strings.Contains(user, "@")
	if mayBeToken || password == "" {
		m.addValue(user, standIn)
	}
}

// addValue covers the ways in which a server may quote a value.
func (m *maskSet) addValue(value, standIn string) {
	if len(value) < secret.MinLength {
		return
	}
	quoted, _ := json.Marshal(value) // a string always encodes
	inJSON := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(value)
	for _, spelling := range []string{
		value, url.QueryEscape(value), url.PathEscape(value), html.EscapeString(value),
		string(quoted[1 : len(quoted)-1]), inJSON, strings.ReplaceAll(inJSON, "/", `\/`),
	} {
		m.add(spelling, standIn)
	}
	for offset := range 3 {
		for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
			m.add(base64At(encoding, offset, value), base64At(encoding, offset, resized(standIn, len(value))))
		}
	}
}

// base64At returns the characters that depend on text alone, when it follows offset other bytes.
func base64At(encoding *base64.Encoding, offset int, text string) string {
	encoded := encoding.EncodeToString(append(make([]byte, offset), text...))
	return encoded[(8*offset+5)/6 : 8*(offset+len(text))/6]
}

// apply masks data in place.
func (m maskSet) apply(data []byte) {
	for _, mask := range m {
		for rest := data; ; {
			i := bytes.Index(rest, mask.find)
			if i < 0 {
				break
			}
			rest = rest[i+copy(rest[i:], mask.put):]
		}
	}
}

func (m maskSet) text(text string) string {
	data := []byte(text)
	m.apply(data)
	return string(data)
}

// unfinished returns the length of the longest end of data that more bytes could make a match.
func (m maskSet) unfinished(data []byte) (length int) {
	for _, mask := range m {
		for n := min(len(data), len(mask.find)-1); n > length; n-- {
			if tail := data[len(data)-n:]; tail[0] == mask.find[0] && bytes.HasPrefix(mask.find, tail) {
				length = n
			}
		}
	}
	return length
}

// maxEarly is how many bytes of a possible match are passed on at once. Holding back one that
// matches by chance would stall a stream whose peer waits for an answer.
const maxEarly = 2

// maskingReader masks a stream, also where a value is split between reads.
type maskingReader struct {
	source io.Reader
	masks  maskSet
	// buffer[next:ready] is to be returned, and buffer[kept:] may be the start of a match.
	buffer            []byte
	next, ready, kept int
	err               error
}

func (r *maskingReader) Read(p []byte) (int, error) {
	for r.next == r.ready && r.err == nil {
		r.fill()
	}
	if r.next == r.ready {
		return 0, r.err
	}
	n := copy(p, r.buffer[r.next:r.ready])
	r.next += n
	return n, nil
}

func (r *maskingReader) fill() {
	const readSize = 32 << 10
	r.buffer = slices.Grow(append(r.buffer[:0], r.buffer[r.kept:]...), readSize)
	r.next -= r.kept
	var n int
	n, r.err = r.source.Read(r.buffer[len(r.buffer):cap(r.buffer)])
	r.buffer = r.buffer[:len(r.buffer)+n]
	r.masks.apply(r.buffer)
	unfinished := r.masks.unfinished(r.buffer)
	r.kept, r.ready = len(r.buffer)-unfinished, len(r.buffer)
	if unfinished > maxEarly && !errors.Is(r.err, io.EOF) {
		r.ready = max(r.kept, r.next)
	}
}
