package gitwire

// StubName takes a service's place in the command line of git's stubs, which do more than one call.
const StubName = "git"

// The keeper's services for git.
const (
	// SessionService takes an [Open] as JSON in its one argument, and prints a line of JSON with a
	// [Route] for each address. Until its input ends it then prints an [Update] for each proof
	// that it needs, and reads a JSON list of the commit objects between its Old and New.
	SessionService = "git-session"
	// SSHService takes a route's token, [UploadPack] or [ReceivePack], and GIT_PROTOCOL. Its streams are the server's.
	SSHService = "git-ssh"
	// SignService takes the working directory, a [Format] and the key that git named. It
	// reads an object and prints its signature, or exits with [NotUsersKey].
	SignService = "git-sign"
)

// The server's programs.
const (
	UploadPack  = "git-upload-pack"
	ReceivePack = "git-receive-pack"
)

// NotUsersKey is the exit code with which [SignService] leaves the signing to the sandbox.
const NotUsersKey = 90

// DefaultKey is what gpg.ssh.defaultKeyCommand gives inside, in place of the user's key.
const DefaultKey = "users-default-key"

// Format is a value of gpg.format.
type Format string

// The formats of signatures.
const (
	OpenPGP      Format = "openpgp"
	X509         Format = "x509"
	SSHSignature Format = "ssh"
)

// SigningPrograms has git's default program for each format.
var SigningPrograms = map[Format]string{OpenPGP: "gpg", X509: "gpgsm", SSHSignature: "ssh-keygen"}

// StubPrograms are the programs that git runs and that a stub stands in for.
var StubPrograms = []string{"git-remote-http", "git-remote-https", "git-lfs", "ssh", "gpg", "gpgsm", "ssh-keygen"}

// Open asks for the use of the user's credentials.
type Open struct {
	// Dir is the working directory, whose repository's settings come first.
	Dir       string    `json:"dir"`
	Addresses []Address `json:"addresses"`
	// Submodule says that an address may be a submodule's, which is slow to find out.
	Submodule bool `json:"submodule,omitempty"`
	// LFS says that git-lfs asks, which needs a URL for an ssh remote too.
	LFS bool `json:"lfs,omitempty"`
}

// Route is how to reach one remote for as long as a session lasts. It is zero if the sandbox must do without the user's credentials.
type Route struct {
	Token string `json:"token,omitempty"`
	// URL is on the keeper's gateway, and stands for the repository's.
	URL string `json:"url,omitempty"`
	// Key goes in the [KeyHeader] of each request. The URL is in command lines, which any user of the machine can read.
	Key string `json:"key,omitempty"`
}

// KeyHeader carries a [Route.Key].
const KeyHeader = "X-Sandbox-Key"
