package mcpserver

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
)

// A Prompt produces one user message.
type Prompt struct {
	Name, Title, Description string

	// Handler takes arguments as a tool's does, and returns a string.
	Handler Handler
}

// A PromptArgument describes one argument of a prompt.
type PromptArgument struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Required    bool   `json:"required"`
}

func (p Prompt) arguments() (*argument, error) {
	if p.Handler.out != reflect.TypeFor[string]() {
		return nil, errors.New("the handler must return a string")
	}
	return newArguments(p.Handler.in, nil)
}

// Arguments lists the prompt's arguments.
func (p Prompt) Arguments() ([]PromptArgument, error) {
	args, err := p.arguments()
	if err != nil {
		return nil, err
	}
	list := make([]PromptArgument, len(args.members))
	for i, m := range args.members {
		list[i] = PromptArgument{m.name, m.description, m.required}
	}
	return list, nil
}

// Render returns the prompt's message for a JSON object of arguments.
func (p Prompt) Render(ctx context.Context, arguments json.RawMessage) (string, error) {
	args, err := p.arguments()
	if err != nil {
		return "", err
	}
	in, _, err := decodeArguments(args, p.Handler.in, arguments, ArgumentRules{Unknown: IgnoreUnknown})
	if err != nil {
		return "", err
	}
	text, err := p.Handler.call(ctx, in)
	if err != nil {
		return "", err
	}
	return cleanText(text.(string)), nil
}

func (s *Server) addPrompts() {
	for _, p := range s.dialect.Prompts {
		args, err := p.Arguments()
		if err != nil {
			s.log.Error("cannot list a prompt", "prompt", p.Name, "error", err)
			continue
		}
		listed := mcp.Prompt{Name: p.Name, Title: p.Title, Description: p.Description}
		for _, a := range args {
			listed.Arguments = append(listed.Arguments, mcp.PromptArgument{Name: a.Name, Description: a.Description, Required: a.Required})
		}
		s.protocol.AddPrompt(listed, func(ctx context.Context, get mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
			arguments, _ := json.Marshal(get.Params.Arguments) // strings always encode
			text, err := recoverPanic(s, p.Name, func() (string, error) { return p.Render(ctx, arguments) })
			if _, bad := errors.AsType[*ArgumentError](err); bad {
				return nil, server.NewHandlerError(&rpcError{mcp.INVALID_PARAMS, err.Error()})
			}
			if err != nil {
				return nil, err
			}
			return mcp.NewGetPromptResult(p.Description, []mcp.PromptMessage{mcp.NewPromptMessage(mcp.RoleUser, mcp.NewTextContent(text))}), nil
		})
	}
}
