//go:build linux

package credentials

import (
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

const sshSigning = `git config --global gpg.format ssh
	git config --global commit.gpgSign true
	git config --global gpg.ssh.allowedSignersFile ~/signers
	echo "developer@example.invalid $(cat ~/.ssh/key.pub)" >~/signers
`

func TestSigningWithSSH(t *testing.T) {
	each(t, testenv.Sample(t, 1, setups[:2]), func(t *testing.T, s setup) {
		s.transport = "ssh"
		w := newWorld(t, s, sshSigning+`git config --global gpg.ssh.program $(command -v ssh-keygen); git config user.signingKey '~/.ssh/key'`)
		e2e.Equal(t, "the signature, checked inside", w.works(commit+"path; git tag -sm one v1; git log -1 --format=%G?"), "G")
		w.outside("git verify-commit HEAD; git verify-tag v1")
		w.outside(`git config user.signingKey "key::$(cat ~/.ssh/key.pub)"`)
		w.works(commit + "literal")
		w.outside("git verify-commit HEAD")

		w.fails(`git config user.signingKey | sed s/key::// >/dev/shm/.git_signing_key_tmp$$; echo anything >text; trap 'rm /dev/shm/.git_signing_key_tmp$$' EXIT
			$GIT_EXEC_PATH/ssh-keygen -Y sign -n git -f /dev/shm/.git_signing_key_tmp$$ text`, "signs commits and tags, and nothing else")
		e2e.Absent(t, w.Workspace+"/text.sig")
		w.works("ssh-keygen -q -t ed25519 -N '' -f ~/own; git -c user.signingKey=~/own commit -q --allow-empty -m own; rm ~/own")
		e2e.Equal(t, "a commit signed with the agent's own key", w.outside("git log -1 --format=%G?"), "U")

		w.outside("git config --unset user.signingKey; git config --global gpg.ssh.defaultKeyCommand 'ssh-add -L'")
		w.stop()
		w.works(commit + "default")
		w.outside("git verify-commit HEAD")
		w.holdsNoCredential()

		w.outside("ssh-add -qD; ssh-keygen -qp -N locked -f ~/.ssh/key; git config user.signingKey ~/.ssh/key")
		e2e.Contains(t, strings.Join(w.fails(commit+"locked", "could not sign", "may not prompt").Notes, ""), "Ask them to unlock it")
	})
}

func TestSigningWithGPG(t *testing.T) {
	testenv.Need(t, "gpg")
	each(t, testenv.Sample(t, 1, setups[:2]), func(t *testing.T, s setup) {
		s.transport = "https"
		w := newWorld(t, s, "")
		t.Cleanup(func() { w.outside("gpgconf --kill all") })
		w.outside(`mkdir -m 700 ~/.gnupg; echo s2k-count 65536 >~/.gnupg/gpg-agent.conf
			generate() { gpg -q --batch --pinentry-mode loopback --passphrase "$2" --quick-generate-key "$1" ed25519 sign 2>/dev/null; }
			generate 'Developer <developer@example.invalid>' ''
			generate 'Locked <locked@example.invalid>' locked
			gpgconf --reload gpg-agent
			git config --global commit.gpgSign true; git config --global tag.gpgSign true; git config gpg.program $(command -v gpg)`)
		w.works(commit + "signed; git tag -m one v1")
		w.outside("git verify-commit HEAD; git verify-tag v1")
		w.fails("echo anything | $GIT_EXEC_PATH/gpg --status-fd=2 -bsau 'Developer <developer@example.invalid>'", "signs commits and tags, and nothing else")
		w.holdsNoCredential()

		w.outside("git config user.signingKey locked@example.invalid")
		e2e.Contains(t, strings.Join(w.fails(commit+"locked", "could not sign", "may not prompt").Notes, ""), "Ask them to unlock it")
	})
}
