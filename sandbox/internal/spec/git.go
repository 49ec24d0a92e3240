package spec

// GitAccess is what a sandbox may do with the user's credentials, on the remotes that the user has set.
type GitAccess string

// The levels of [GitAccess]. With any but GitOff, the user's key also signs commits and tags.
const (
	// GitAsk fetches, and pushes once the user has allowed it.
	GitAsk GitAccess = "ask"
	// GitPush pushes without asking, unless that deletes or rewrites a ref.
	GitPush  GitAccess = "push"
	GitFetch GitAccess = "fetch"
	GitOff   GitAccess = "off"
)

// IsOn reports whether the user's credentials are used at all. The zero value is [GitOff].
func (a GitAccess) IsOn() bool { return a != GitOff && a != "" }
