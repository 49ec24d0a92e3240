package mcpserver

import (
	"bufio"
	"bytes"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// encodeOptions are those of encoding/json, except that nil slices and maps are
// empty, as the output schemas require, and that <, > and & are not escaped,
// since a model reads the JSON as text.
var encodeOptions = json.JoinOptions(
	jsonv1.DefaultOptionsV1(), json.FormatNilSliceAsNull(false), json.FormatNilMapAsNull(false), jsontext.EscapeForHTML(false),
)

// cleanText returns s as valid UTF-8 without NUL. A NUL in a result breaks the
// conversation in some clients.
func cleanText(s string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(s, "\uFFFD"), "\x00", "\uFFFD")
}

// appendJSON appends a value as compact JSON, with U+FFFD in place of NUL.
func appendJSON(b []byte, value any) ([]byte, error) {
	buf := bytes.NewBuffer(b)
	if err := json.MarshalWrite(buf, value, encodeOptions); err != nil {
		return b, err
	}
	replaceNUL(buf.Bytes()[len(b):])
	return buf.Bytes(), nil
}

func appendString(b []byte, s string) []byte {
	b, _ = appendJSON(b, s) // a string always encodes
	return b
}

// replaceNUL overwrites each NUL escape of a JSON text.
func replaceNUL(encoded []byte) {
	const nul = `\u0000`
	if !bytes.Contains(encoded, []byte(nul)) {
		return
	}
	for i := 0; i < len(encoded); i++ {
		if encoded[i] != '\\' {
			continue
		}
		if bytes.HasPrefix(encoded[i:], []byte(nul)) {
			copy(encoded[i:], `\ufffd`)
		}
		i++ // the escaped character, which may be a backslash
	}
}

// writeString writes clean text as a JSON string. It encodes in chunks, so that
// a large text is not copied whole.
func writeString(w *bufio.Writer, s string) {
	const chunk = 4 << 10
	w.WriteByte('"')
	for s != "" {
		n := min(len(s), chunk)
		for n < len(s) && !utf8.RuneStart(s[n]) {
			n++
		}
		quoted, _ := jsontext.AppendQuote(w.AvailableBuffer(), s[:n]) // clean text is valid UTF-8
		w.Write(quoted[1 : len(quoted)-1])
		s = s[n:]
	}
	w.WriteByte('"')
}
