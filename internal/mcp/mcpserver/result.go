package mcpserver

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/tmux-mcp/tmux-mcp/internal/mcp/plaintext"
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
func (c Content) MarshalJSON() ([]byte, error) {
	var b bytes.Buffer
	w := bufio.NewWriter(&b)
	c.write(w)
	err := w.Flush()
	return b.Bytes(), err
}

func (c Content) write(w *bufio.Writer) {
	if c.Type == mcp.ContentTypeText {
		w.WriteString(`{"type":"text","text":`)
		writeString(w, c.Text)
	} else {
		w.WriteString(`{"type":"image","mimeType":`)
		writeString(w, c.MIME)
		w.WriteString(`,"data":`)
		writeString(w, c.Data)
	}
	w.WriteByte('}')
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

// A TextLayouter is a handler's value with a layout of its own for [Envelope.PlainText].
type TextLayouter interface {
	TextLayout() plaintext.Layout
}

// success makes the result of a handler's value.
func (e Envelope) success(value any, warnings []string) (Result, error) {
	result, err := e.encode(value, warnings)
	if err != nil {
		return Result{}, fmt.Errorf("cannot encode the result: %w", err)
	}
	if shaper, ok := value.(Shaper); ok {
		shaper.Shape(&result)
	}
	if e.TextOnly {
		result.Structured = nil
	}
	return result, nil
}

func (e Envelope) encode(value any, warnings []string) (Result, error) {
	v := reflect.Indirect(reflect.ValueOf(value))
	if !v.IsValid() {
		return Result{}, fmt.Errorf("the handler returned a nil %T", value)
	}
	if e.Stringify == nil && v.Kind() == reflect.String {
		return e.textResult(v.String(), warnings), nil
	}
	var layout plaintext.Layout
	if layouter, ok := value.(TextLayouter); ok {
		layout = layouter.TextLayout()
	}
	value, warnings = mergeWarnings(v, warnings)
	encoded, err := appendJSON(make([]byte, 0, 1024), value)
	switch {
	case err != nil:
		return Result{}, err
	case e.Stringify != nil:
		return e.textResult(e.Stringify(value, encoded), warnings), nil
	case isRecord(v.Type()):
		return e.recordResult(appendWarnings(encoded, warnings), layout)
	}
	result := e.wrap(encoded, warnings)
	if string(encoded) != "[]" {
		result.Content = []Content{Text(string(encoded))}
	}
	result.Content = append(result.Content, warningBlocks(warnings)...)
	return result, nil
}

func (e Envelope) recordResult(encoded []byte, layout plaintext.Layout) (Result, error) {
	if !e.PlainText {
		return Result{Content: []Content{Text(string(encoded))}, Structured: encoded}, nil
	}
	text, err := plaintext.Render(encoded, layout)
	return Result{Content: []Content{Text(text)}, Structured: encoded}, err
}

func (e Envelope) textResult(text string, warnings []string) Result {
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

// failure makes the result of an error. The warnings are added to its text, because a misspelt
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

// mergeWarnings moves warnings into a struct's own "warnings" field, if it has one.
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

// writeMembers writes the members of the result's JSON object, except _meta. A
// JSON library would validate and copy the structured content again.
func (r *Result) writeMembers(w *bufio.Writer) {
	w.WriteString(`"content":[`)
	for i, block := range r.Content {
		if i > 0 {
			w.WriteByte(',')
		}
		block.write(w)
	}
	w.WriteByte(']')
	if r.Structured != nil {
		w.WriteString(`,"structuredContent":`)
		w.Write(r.Structured)
	}
	if r.IsError {
		w.WriteString(`,"isError":true`)
	}
}
