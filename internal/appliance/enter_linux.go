package appliance

import (
	"fmt"
	"os"
)

// droppedVariable tells the program that it has just re-executed itself
// without privileges, so that it can never do so in a loop.
const droppedVariable = "_TMUX_MCP_DROPPED"

// Enter drops root and starts an init inside the image, and does nothing outside
// it. Call it before reading settings or starting anything, but after the
// sandbox's own re-execution hook: a sandbox has a pid 1 too.
//
// Started as root, the program starts again as the server's user. As pid 1 it
// starts once more as a child, and the parent never returns. When Enter does
// return, HOME and TMUX_MCP_STATE_DIR suit the user.
//
// The container's main process calls startInstaller while it is still root.
func Enter(startInstaller func(uid int) error) error {
	if !InImage() {
		return nil
	}
	_, dropped := os.LookupEnv(droppedVariable)
	_ = os.Unsetenv(droppedVariable)
	if os.Geteuid() == 0 && !dropped {
		// Under --init our parent is process 1; under "docker exec" it is outside the container.
		if os.Getpid() == 1 || os.Getppid() == 1 {
			if err := startInstaller(serverIdentity().uid); err != nil {
				fmt.Fprintln(os.Stderr, "tmux-mcp: packages cannot be installed:", err)
			}
		}
		if err := dropRoot(); err != nil {
			return err
		}
	}
	user := identity{os.Geteuid(), os.Getegid()}
	home, accountErr := ensureAccount(user)
	// Before the init starts, so that the init holds the state directory's lock.
	if err := setHomeAndState(user, home); err != nil {
		return err
	}
	if os.Getpid() == 1 {
		if accountErr != nil {
			// Only ssh and the like need a name, so this is not worth a failed start.
			fmt.Fprintf(os.Stderr, "tmux-mcp: uid %d has no name (%v), so ssh will run only in a namespaces sandbox; "+
				"to give it one, run as uid %d or mount an /etc/passwd that lists it\n", user.uid, accountErr, DefaultUID)
		}
		code, err := runInit()
		if err != nil {
			return err
		}
		os.Exit(code)
	}
	return nil
}

// setHomeAndState gives the user a home and a state directory.
func setHomeAndState(user identity, home string) error {
	// The runtime chose HOME for the uid that it started, or "/" for an unknown one.
	if current := os.Getenv("HOME"); current == "" || current == "/" || current == "/root" {
		if err := os.Setenv("HOME", home); err != nil {
			return err
		}
	}
	const stateVariable = "TMUX_MCP_STATE_DIR"
	if os.Getenv(stateVariable) != "" {
		return nil
	}
	return os.Setenv(stateVariable, stateDir(StateRoot, user.uid, containerIdentity()))
}
