package iaas

import (
	"net/netip"
	"time"
	"unique"

	"github.com/stackit-machinery/machinery/internal/base/netaddr"
)

// Meta holds the fields that resources share. Not every resource has them all.
type Meta struct {
	ID        string `json:"id"`
	Name      string `json:"name"`
	Labels    Labels `json:"labels"`
	Status    string `json:"status"`
	CreatedAt Time   `json:"createdAt"`
}

func (m *Meta) meta() *Meta   { return m }
func (m *Meta) deleted() bool { return m.Status == "DELETED" }

// Time is a timestamp that is zero if it cannot be read, so that one odd value
// does not make a whole list unusable.
type Time time.Time

// UnmarshalText implements encoding.TextUnmarshaler.
func (t *Time) UnmarshalText(text []byte) error {
	if (*time.Time)(t).UnmarshalText(text) != nil {
		*t = Time{}
	}
	return nil
}

// Addr is an address that is zero if it cannot be read.
type Addr netip.Addr

// UnmarshalText implements encoding.TextUnmarshaler.
func (a *Addr) UnmarshalText(text []byte) error {
	*a = Addr(netaddr.ParseAddr(string(text)))
	return nil
}

// Source names the image or volume that a volume is made from.
type Source struct {
	Type string `json:"type"`
	ID   string `json:"id"`
}

// SharedText is a string that most items of a list have in common, and so is stored once.
type SharedText string

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *SharedText) UnmarshalText(text []byte) error {
	*s = SharedText(unique.Make(string(text)).Value())
	return nil
}
