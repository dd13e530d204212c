package iaas

import (
	"net/netip"
)

// An Update is the body of a PATCH. The API keeps what it leaves out, and merges its maps, so a
// repeat is harmless. No kind takes all the fields.
type Update struct {
	Name        string         `json:"name,omitempty"`
	Description string         `json:"description,omitempty"`
	Labels      LabelPatch     `json:"labels,omitempty"`
	Metadata    map[string]any `json:"metadata,omitempty"`
	IPv4        *IPv4Update    `json:"ipv4,omitempty"`
}

// IsZero reports whether the update changes nothing.
func (u Update) IsZero() bool {
	return u.Name == "" && u.Description == "" && len(u.Labels) == 0 && len(u.Metadata) == 0 && u.IPv4 == nil
}

// A LabelPatch holds the labels to set, and nil for each one to remove.
type LabelPatch map[string]*string

// NewLabelPatch returns the patch that sets some labels and removes others.
func NewLabelPatch(set map[string]string, remove []string) LabelPatch {
	patch := LabelPatch{}
	for key, value := range set {
		patch[key] = &value
	}
	for _, key := range remove {
		patch[key] = nil
	}
	return patch
}

// An IPv4Update is the part of an Update for a network's IPv4 settings.
type IPv4Update struct {
	Nameservers []netip.Addr `json:"nameservers"`
}

// ReplaceNameservers returns the IPv4Update that leaves just the given nameservers.
func ReplaceNameservers(nameservers []netip.Addr) *IPv4Update {
	// To clear them, the list must be empty and not null.
	return &IPv4Update{Nameservers: append([]netip.Addr{}, nameservers...)}
}
