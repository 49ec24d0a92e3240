package tmuxsvc

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// Client is a person's terminal, attached to a session.
type Client struct {
	// Name is what the methods take; it is the TTY unless tmux could not tell that.
	Name, TTY     string
	PID           int
	Session       SessionID
	SessionName   string
	Width, Height int
	ReadOnly      bool
	Activity      time.Time

	control bool
}

func clientFormat() format[Client] {
	return newFormat(
		textField("client_name", func(c *Client) *string { return &c.Name }),
		textField("client_tty", func(c *Client) *string { return &c.TTY }),
		intField("client_pid", func(c *Client) *int { return &c.PID }),
		idField("session_id", func(c *Client) *SessionID { return &c.Session }),
		nameField("session_name", func(c *Client) *string { return &c.SessionName }),
		intField("client_width", func(c *Client) *int { return &c.Width }),
		intField("client_height", func(c *Client) *int { return &c.Height }),
		boolField("client_readonly", func(c *Client) *bool { return &c.ReadOnly }),
		timeField("client_activity", func(c *Client) *time.Time { return &c.Activity }),
		boolField("client_control_mode", func(c *Client) *bool { return &c.control }),
	)
}

func listClients() command { return command{"list-clients", "-F", clientFormat().text} }

// Clients lists the people attached. Control clients, ours among them, are left out.
func (s *Server) Clients(ctx context.Context) ([]Client, error) {
	clients, err := list(ctx, s, clientFormat(), "list-clients")
	return slices.DeleteFunc(clients, func(c Client) bool { return c.control }), err
}

// Detach ends a client's attachment.
func (s *Server) Detach(ctx context.Context, client Client) error {
	return s.run(ctx, command{"detach-client", "-t", client.Name})
}

// Switch shows a client another session.
func (s *Server) Switch(ctx context.Context, client Client, to SessionID) error {
	return s.run(ctx, command{"switch-client", "-E", "-c", client.Name, "-t", to.arg()})
}

// Announce shows text in a client's status line.
func (s *Server) Announce(ctx context.Context, client Client, text string) error {
	version, err := s.Version(ctx)
	if err == nil && version.major == 3 && version.minor == 2 {
		return fmt.Errorf("tmux %s cannot show a message to a client: that was repaired in 3.3", version)
	}
	var b batch
	return s.run(ctx, b.around(command{"display-message", "-c", client.Name, b.literal(text)})...)
}
