package tmuxsvc

import "context"

// Visit is [Server.Switch] to a session that the person did not choose. When that ends,
// they are shown another, and not detached.
func (s *Server) Visit(ctx context.Context, client Client, to SessionID) error {
	if err := s.run(ctx, command{"set-option", "-t", to.arg(), "detach-on-destroy", "off"}); err != nil {
		return err
	}
	return s.Switch(ctx, client, to)
}
