package mcpserver

import (
	"fmt"
	"slices"
	"strings"
)

// Reference returns the dialect's tools and resources as Markdown.
func (d Dialect) Reference() (string, error) {
	var b strings.Builder
	b.WriteString("| Tool | Annotations |\n|---|---|\n")
	for _, t := range d.Tools {
		fmt.Fprintf(&b, "| [`%s`](#%[1]s) | %s |\n", t.Name, t.Hints)
	}
	for _, t := range d.Tools {
		input, output, err := d.schemas(t)
		if err != nil {
			return "", fmt.Errorf("tool %s: %w", t.Name, err)
		}
		fmt.Fprintf(&b, "\n### %s\n\n%s\n", t.Name, t.Description)
		if len(input.Properties) > 0 {
			b.WriteString("\n| Argument | Type | Default | Description |\n|---|---|---|---|\n")
		}
		for _, p := range input.Properties {
			defaultValue := code(string(p.Default))
			if slices.Contains(input.Required, p.name) {
				defaultValue = "required"
			}
			fmt.Fprintf(&b, "| `%s` | %s | %s | %s |\n", p.name, p.typeText(), defaultValue, cell(p.Description))
		}
		if output != nil && len(output.Properties) > 0 {
			fmt.Fprintf(&b, "\nResult: %s.\n", output.fieldsText())
		}
	}
	if len(d.Resources.Templates) > 0 {
		b.WriteString("\n### Resources\n\n| URI | Type | Description |\n|---|---|---|\n")
	}
	for _, r := range d.Resources.Templates {
		fmt.Fprintf(&b, "| `%s` | %s | %s |\n", r.URI, code(r.MIME), cell(r.Description))
	}
	return b.String(), nil
}

func (h Hints) String() string {
	var names []string
	for i, name := range []string{"read-only", "destructive", "idempotent", "open-world"} {
		if h&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, ", ")
}

func (s *schema) typeText() string {
	switch {
	case s.Enum != nil:
		return "`" + strings.Join(s.Enum, "`, `") + "`"
	case s.Items != nil:
		return "array of " + s.Items.typeText()
	case len(s.Properties) > 0:
		return "object (" + s.fieldsText() + ")"
	}
	return fmt.Sprint(s.Type)
}

func (s *schema) fieldsText() string {
	names := make([]string, len(s.Properties))
	for i, p := range s.Properties {
		names[i] = code(p.name)
		switch {
		case p.Items != nil && len(p.Items.Properties) > 0:
			names[i] += " (each with " + p.Items.fieldsText() + ")"
		case len(p.Properties) > 0:
			names[i] += " (with " + p.fieldsText() + ")"
		}
	}
	return strings.Join(names, ", ")
}

func code(text string) string {
	if text == "" {
		return ""
	}
	return "`" + cell(text) + "`"
}

func cell(text string) string {
	return strings.NewReplacer("|", `\|`, "\n", " ").Replace(text)
}
