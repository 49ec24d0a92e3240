//go:build !amd64

package broker

func trapOldOpens(*traps, Config)    {}
func trapOldEntries(*traps)          {}
func trapOldMetadata(*traps, Config) {}
