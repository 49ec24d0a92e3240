package mcpserver

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"
)

// A Result is a tool's answer, as the client gets it.
type Result struct {
	Content    []Content
	Structured json.RawMessage // compact JSON, or nil
	Meta       Meta
	IsError    bool
}

// Content is one block of a result, made by [Text] or [Image].
type Content struct {
	Type       string
	Text       string
	Data, MIME string // of an image, in base64
}

// MarshalJSON gives the block's form in the protocol.
func (c Content) MarshalJSON() ([]byte, error) { return c.appendJSON(nil), nil }

func (c Content) appendJSON(b []byte) []byte {
	if c.Type == mcp.ContentTypeText {
		return append(appendString(append(b, `{"type":"text","text":`...), c.Text), '}')
	}
	b = appendString(append(b, `{"type":"image","mimeType":`...), c.MIME)
	return append(appendString(append(b, `,"data":`...), c.Data), '}')
}

// Text returns a text block.
func Text(text string) Content {
	return Content{Type: mcp.ContentTypeText, Text: cleanText(text)}
}

// Image returns an image block.
func Image(mime string, data []byte) Content {
	return Content{Type: mcp.ContentTypeImage, MIME: mime, Data: base64.StdEncoding.EncodeToString(data)}
}

// A Shaper is a handler's value that adjusts the result made from it: it adds
// an image, sets IsError and keeps the structured content, or replaces the text.
type Shaper interface {
	Shape(*Result)
}

// success packs a handler's value.
func (e Envelope) success(value any, warnings []string) (Result, error) {
	result, err := e.pack(value, warnings)
	if err != nil {
		return Result{}, fmt.Errorf("cannot encode the result: %w", err)
	}
	if shaper, ok := value.(Shaper); ok {
		shaper.Shape(&result)
	}
	return result, nil
}

func (e Envelope) pack(value any, warnings []string) (Result, error) {
	v := reflect.Indirect(reflect.ValueOf(value))
	if !v.IsValid() {
		return Result{}, fmt.Errorf("the handler returned a nil %T", value)
	}
	if e.Stringify == nil && v.Kind() == reflect.String {
		return e.packText(v.String(), warnings), nil
	}
	value, warnings = mergeWarnings(v, warnings)
	encoded, err := encodeResult(value)
	switch {
	case err != nil:
		return Result{}, err
	case e.Stringify != nil:
		return e.packText(e.Stringify(value, encoded), warnings), nil
	case isRecord(v.Type()):
		encoded = appendWarnings(encoded, warnings)
		return Result{Content: []Content{Text(string(encoded))}, Structured: encoded}, nil
	}
	result := e.wrap(encoded, warnings)
	if string(encoded) != "[]" {
		result.Content = []Content{Text(string(encoded))}
	}
	result.Content = append(result.Content, warningBlocks(warnings)...)
	return result, nil
}

func (e Envelope) packText(text string, warnings []string) Result {
	block := Text(text)
	var result Result
	if e.Wrap {
		result = e.wrap(appendString(nil, block.Text), warnings)
	}
	result.Content = append([]Content{block}, warningBlocks(warnings)...)
	return result
}

func (e Envelope) wrap(encoded []byte, warnings []string) Result {
	wrapped := append(append([]byte(`{"result":`), encoded...), '}')
	return Result{Structured: appendWarnings(wrapped, warnings), Meta: e.WrapMeta}
}

// failure packs an error. The warnings join its text, because a misspelt
// argument is often the cause.
func (e Envelope) failure(tool string, err error, warnings []string) Result {
	text, meta := err.Error(), Meta(nil)
	if e.Error != nil {
		text, meta = e.Error(tool, err)
	}
	if len(warnings) > 0 {
		text += "\n" + warningText(warnings)
	}
	return Result{Content: []Content{Text(text)}, Meta: meta, IsError: true}
}

// mergeWarnings moves warnings into a record that has a list of that name.
func mergeWarnings(v reflect.Value, warnings []string) (value any, left []string) {
	if len(warnings) == 0 || v.Kind() != reflect.Struct {
		return v.Interface(), warnings
	}
	for _, f := range fieldsOf(v.Type()) {
		if f.name != "warnings" || f.Type != reflect.TypeFor[[]string]() {
			continue
		}
		merged := reflect.New(v.Type()).Elem()
		merged.Set(v)
		if list, err := merged.FieldByIndexErr(f.Index); err == nil {
			list.Set(reflect.AppendSlice(reflect.ValueOf(warnings), list))
			return merged.Interface(), nil
		}
	}
	return v.Interface(), warnings
}

// appendWarnings adds the member "warnings" to an encoded object.
func appendWarnings(object []byte, warnings []string) []byte {
	if len(warnings) == 0 {
		return object
	}
	b := object[:len(object)-len("}")]
	if len(b) > len("{") {
		b = append(b, ',')
	}
	b, _ = appendJSON(append(b, `"warnings":`...), warnings) // strings always encode
	return append(b, '}')
}

func warningBlocks(warnings []string) []Content {
	if len(warnings) == 0 {
		return nil
	}
	return []Content{Text(warningText(warnings))}
}

func warningText(warnings []string) string {
	return "warning: " + strings.Join(warnings, "\nwarning: ")
}

// appendMembers appends the members of the result's JSON object. Writing them
// by hand saves encoding/json from scanning the structured content again.
func (r Result) appendMembers(b []byte) ([]byte, error) {
	b = append(b, `"content":[`...)
	for i, block := range r.Content {
		if i > 0 {
			b = append(b, ',')
		}
		b = block.appendJSON(b)
	}
	b = append(b, ']')
	if r.Structured != nil {
		b = append(append(b, `,"structuredContent":`...), r.Structured...)
	}
	if r.IsError {
		b = append(b, `,"isError":true`...)
	}
	if len(r.Meta) == 0 {
		return b, nil
	}
	return appendJSON(append(b, `,"_meta":`...), r.Meta)
}
