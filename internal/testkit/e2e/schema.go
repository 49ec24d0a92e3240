package e2e

import (
	"cmp"

	"github.com/google/jsonschema-go/jsonschema"
)

// FitsSchema checks arguments against a tool's input schema, as some clients do before a call.
func (c *Client) FitsSchema(name string, args Args) {
	c.t.Helper()
	var schema jsonschema.Schema
	for tool, err := range c.Session.Tools(Context(c.t), nil) {
		if err == nil && tool.Name == name {
			err = convert(tool.InputSchema, &schema)
		}
		if err != nil {
			c.t.Fatalf("tools/list: %v", err)
		}
	}
	var plain any
	resolved, err := schema.Resolve(nil)
	if err := cmp.Or(err, convert(args, &plain)); err != nil || schema.Properties == nil {
		c.t.Fatalf("no usable input schema for %s: %v", name, err)
	}
	if err := resolved.Validate(plain); err != nil {
		c.t.Errorf("%s %v breaks its input schema: %v", name, args, err)
	}
}
