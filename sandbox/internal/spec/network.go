package spec

import (
	"slices"
	"strconv"
	"strings"
)

// Public is the entry of [Network.Allow] that stands for the internet.
const Public = "public"

// Network is what the sandbox may connect to. The zero value is everything.
type Network struct {
	// Isolated limits it to its own servers, and to what Allow lists.
	Isolated bool `json:"isolated,omitempty"`
	// Allow lists domains, addresses and [Public]. Any entry implies Isolated.
	Allow []string `json:"allow,omitempty"`
	// Optional marks a default, which is dropped where the machine cannot
	// enforce it. Any other restriction holds or stops the start.
	Optional bool `json:"optional,omitempty"`
}

func (n Network) String() string {
	switch {
	case len(n.Allow) > 0:
		return strings.Join(n.Allow, ",")
	case n.Isolated:
		return "none"
	}
	return "open"
}

// IsNone reports whether the sandbox may connect to nothing but its own servers.
func (n Network) IsNone() bool { return n.Isolated && len(n.Allow) == 0 }

// IsRequired reports whether a restriction was asked for by name.
func (n Network) IsRequired() bool { return n.Isolated && !n.Optional }

// HasPublic reports whether the list has the whole internet.
func (n Network) HasPublic() bool { return slices.Contains(n.Allow, Public) }

// FiltersNames reports whether only listed names resolve.
func (n Network) FiltersNames() bool { return len(n.Allow) > 0 && !n.HasPublic() }

// Ports is a set of TCP ports. The zero value is empty.
type Ports struct {
	All  bool     `json:"all,omitempty"`
	List []uint16 `json:"list,omitempty"`
}

// Has reports whether a port is in the set.
func (p Ports) Has(port uint16) bool { return p.All || slices.Contains(p.List, port) }

// IsEmpty reports whether the set has no port.
func (p Ports) IsEmpty() bool { return !p.All && len(p.List) == 0 }

func (p Ports) String() string {
	switch {
	case p.All:
		return "auto"
	case p.IsEmpty():
		return "none"
	}
	var texts []string
	for _, port := range slices.Compact(slices.Sorted(slices.Values(p.List))) {
		texts = append(texts, strconv.Itoa(int(port)))
	}
	return strings.Join(texts, ",")
}

// Published returns the ports on which the sandbox's servers answer this machine.
func (s Spec) Published() Ports {
	if s.Publish != nil {
		return *s.Publish
	}
	return Ports{All: !s.Network.Isolated || s.Network.HasPublic()}
}

// IsOffline reports whether no connection may enter or leave, so that a network namespace can enforce the settings.
func (s Spec) IsOffline() bool {
	return s.Network.IsNone() && s.Published().IsEmpty()
}
