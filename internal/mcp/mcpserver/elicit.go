package mcpserver

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"slices"

	"github.com/mark3labs/mcp-go/mcp"
)

// A Question asks the client's user to pick one of some choices.
type Question struct {
	// Key ties a reply to this question, and to no other that the same call could ask.
	Key     string
	Message string
	Choices []Choice
}

// A Choice is one possible answer to a [Question].
type Choice struct{ Value, Label string }

// A Reply is the user's answer. It is zero if there was none.
type Reply struct {
	// Value is that of one of the question's choices.
	Value    string
	Declined bool
}

// errInputRequired ends a call that the client has to repeat with its user's reply.
var errInputRequired = errors.New("the client has to ask its user")

// choiceField is the form's only field. It is required and has no default, since
// some clients accept a form that asks for nothing without showing it.
const choiceField = "answer"

// showsForms reports whether a client does. One that names no mode does.
func showsForms(c *mcp.ElicitationCapability) bool {
	return c != nil && (c.Form != nil || c.URL == nil)
}

// elicitation is a call's part in asking the user.
type elicitation struct {
	// modern says that the call uses protocol 2026-07-28 or later, in which a server sends no
	// request. It returns the question, and the client repeats the call with the reply.
	modern     bool
	capability *mcp.ElicitationCapability
	replies    mcp.InputResponses
	// asks is the question that the call ends with.
	asks mcp.InputRequests
}

// CanElicit reports whether the current call's client has declared that it can ask its user.
func CanElicit(ctx context.Context) bool {
	req := requestOf(ctx)
	if req.elicitation.modern {
		return showsForms(req.elicitation.capability)
	}
	return req.client != nil && showsForms(req.client.elicitation.Load())
}

// Elicit asks the user of a client for which [CanElicit] holds. The handler must pass an error on.
//
// wait returns their reply. If its context ends first, it withdraws the question. On a stream
// it may be called after the handler has returned; over HTTP the question ends with the call.
func Elicit(ctx context.Context, q Question) (wait func(context.Context) Reply, _ error) {
	req, params := requestOf(ctx), q.params()
	e := &req.elicitation
	response, isRepeat := e.replies[q.Key]
	switch {
	case e.modern && isRepeat:
		_ = response.DecodeFor(mcp.MethodElicitationCreate) // what cannot be read is no reply
		return func(context.Context) Reply { return q.reply(response.Elicitation) }, nil
	case e.modern:
		e.asks = mcp.InputRequests{q.Key: mcp.NewElicitationInputRequest(params)}
		return nil, errInputRequired
	case req.client.stream != nil:
		await := req.client.stream.ask(params)
		return func(open context.Context) Reply { return q.reply(await(open)) }, nil
	}
	return func(open context.Context) Reply {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(open, cancel)()
		request := mcp.ElicitationRequest{Request: mcp.Request{Method: string(mcp.MethodElicitationCreate)}, Params: params}
		result, _ := req.client.server.protocol.RequestElicitation(ctx, request) // a client that fails gives no reply
		return q.reply(result)
	}, nil
}

func (q Question) params() mcp.ElicitationParams {
	// Of the two ways to label choices, only enumNames is in every version of the protocol.
	field := struct {
		Type   string   `json:"type"`
		Title  string   `json:"title"`
		Values []string `json:"enum"`
		Labels []string `json:"enumNames"`
	}{Type: "string", Title: "Answer"}
	for _, choice := range q.Choices {
		field.Values, field.Labels = append(field.Values, choice.Value), append(field.Labels, choice.Label)
	}
	schema := Meta{"type": "object", "properties": Meta{choiceField: field}, "required": []string{choiceField}}
	return mcp.ElicitationParams{Message: cleanText(q.Message), RequestedSchema: schema}
}

func (q Question) reply(result *mcp.ElicitationResult) Reply {
	if result == nil {
		return Reply{}
	}
	content, _ := result.Content.(map[string]any)
	value, _ := content[choiceField].(string)
	isOffered := slices.ContainsFunc(q.Choices, func(c Choice) bool { return c.Value == value })
	if result.Action == mcp.ElicitationResponseActionAccept && isOffered {
		return Reply{Value: value}
	}
	return Reply{Declined: result.Action == mcp.ElicitationResponseActionDecline}
}

// inputRequiredResponse encodes the end of a call that has a question.
func inputRequiredResponse(id json.RawMessage, asks mcp.InputRequests) ([]byte, error) {
	return json.Marshal(struct {
		JSONRPC string                   `json:"jsonrpc"`
		ID      json.RawMessage          `json:"id"`
		Result  *mcp.InputRequiredResult `json:"result"`
	}{mcp.JSONRPC_VERSION, id, mcp.NewInputRequiredResult(asks, "")})
}

// ask sends an elicitation request. await returns nil if the client fails or leaves, or if its context ends.
func (st *stream) ask(params mcp.ElicitationParams) (await func(context.Context) *mcp.ElicitationResult) {
	id, results := rand.Text(), make(chan *mcp.ElicitationResult, 1)
	st.questions.Store(id, results)
	line, _ := json.Marshal(mcp.JSONRPCRequest{ // it holds only strings
		JSONRPC: mcp.JSONRPC_VERSION, ID: mcp.NewRequestId(id), Params: params, Request: mcp.Request{Method: string(mcp.MethodElicitationCreate)},
	})
	st.writeLine(line)
	return func(ctx context.Context) *mcp.ElicitationResult {
		defer st.questions.Delete(id)
		select {
		case result := <-results:
			return result
		case <-st.ctx.Done():
		case <-ctx.Done():
			st.send(ctx, notification(string(mcp.MethodNotificationCancelled), Meta{"requestId": id}))
		}
		return nil
	}
}

// takeReply hands a client's response to the [stream.ask] that waits for it, if one does.
func (st *stream) takeReply(m *message) bool {
	id, _ := unquote(m.ID)
	results, isOurs := st.questions.LoadAndDelete(id)
	if isOurs {
		var response struct {
			Result *mcp.ElicitationResult `json:"result"`
		}
		if json.Unmarshal(m.line, &response) != nil {
			response.Result = nil
		}
		results.(chan *mcp.ElicitationResult) <- response.Result
	}
	return isOurs
}
