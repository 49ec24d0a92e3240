package keeper

import (
	"context"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/accept"
	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/plan"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spawner"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/tier"
)

// call is a request that waits for its answer.
type call struct {
	Request
	reply chan Reply
}

func (k *keeper) listen() (<-chan call, error) {
	listener, err := spawner.Listen(k.dir.KeeperSocket())
	if err != nil {
		return nil, err
	}
	calls := make(chan call)
	go func() {
		for conn := range accept.All(context.Background(), listener.Accept) {
			go func() {
				defer conn.Close()
				_ = conn.SetDeadline(time.Now().Add(requestLimit))
				c := call{reply: make(chan Reply)}
				if json.NewDecoder(io.LimitReader(conn, maxRequest)).Decode(&c.Request) == nil {
					calls <- c
					_ = json.NewEncoder(conn).Encode(<-c.reply)
				}
			}()
		}
	}()
	return calls, nil
}

func (k *keeper) answer(request Request) (reply Reply) {
	var err error
	switch {
	case subtle.ConstantTimeCompare([]byte(request.Key), []byte(k.record.KeeperKey)) != 1:
		err = errors.New("the key is wrong")
	case request.Protocol != Protocol:
		err = fmt.Errorf("it speaks version %d, not %d: run `tmux-mcp restart`", Protocol, request.Protocol)
	case request.Kind == AddAliases:
		err = k.addAliases(request.Aliases)
	case request.Kind == CheckMount:
		err = k.checkMount(request.Mounts)
	case request.Kind == SyncMounts:
		err = k.syncMounts()
	case request.Kind == ChangeSettings:
		err = k.changeSettings(request.Network, request.Mounts)
	case request.Kind == PlaceProcesses:
		k.placeProcesses(true)
	case request.Kind == PassedVariables:
		reply.Variables = k.record.Spec.UserEnv()
		maps.DeleteFunc(reply.Variables, func(name, _ string) bool { return !slices.Contains(k.record.Spec.PassEnv, name) })
		maps.Copy(reply.Variables, k.secrets.namedValues())
	case request.Kind == SetSSHAgent && k.gitAuth != nil:
		k.gitAuth.SetSSHAgent(request.SSHAgent)
	case request.Kind == SetCredentials:
		reply.Receipt, err = k.secrets.receive(request.Handover)
	default:
		err = fmt.Errorf("unknown request %q", request.Kind)
	}
	if err != nil {
		reply.Error = err.Error()
	}
	return reply
}

func (k *keeper) addAliases(aliases []string) error {
	s := &k.record.Spec
	s.Aliases = paths.Sorted(slices.Concat(s.Aliases, aliases))
	for _, link := range plan.AliasLinks(*s) {
		if k.plan.View.Links[link.Path] == link.Target {
			continue
		}
		k.plan.View.AddLinks([]paths.Link{link})
		if err := tier.NewSkeleton(k.plan, k.dir).Link(link.Path, link.Target); err != nil {
			return err
		}
	}
	return k.dir.Write(k.record)
}
