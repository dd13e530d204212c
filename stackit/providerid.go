package stackit

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/stackit-machinery/machinery/internal/client/check"
)

// A ProviderID is how Kubernetes refers to a server. It has one of these forms:
//
//	stackit://<projectID>/<serverID>  Gardener's STACKIT driver
//	stackit://<serverID>              Cluster API and the cloud controller manager
//	stackit:///<serverID>             the first releases of the cloud controller manager
//	openstack:///<region>/<serverID>  Gardener's OpenStack driver
//	openstack:///<serverID>           OpenStack's cloud controller manager
//	openstack://<region>/<serverID>   the same, with regional IDs
//	<serverID>                        accepted by the cloud controller manager
//
// It keeps its spelling, since Gardener deletes a server whose ID is not byte
// for byte the stored one. Compare two with [ProviderID.SameServer], not ==.
type ProviderID struct {
	text, serverID, projectID, region string
}

const (
	stackitScheme   = "stackit://"
	openStackScheme = "openstack://"
)

const (
	uuidPattern    = `[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}`
	serverPattern  = `(?P<server>` + uuidPattern + `)`
	projectPattern = `(?P<project>` + uuidPattern + `)`
	regionPattern  = `(?P<region>[[:alnum:]][[:alnum:]-]{0,62})`
)

// providerIDForms has one pattern for each scheme.
var providerIDForms = []*regexp.Regexp{
	regexp.MustCompile(`^` + stackitScheme + `(?:` + projectPattern + `?/)?` + serverPattern + `$`),
	regexp.MustCompile(`^` + openStackScheme + `/?` + regionPattern + `?/` + serverPattern + `$`),
	regexp.MustCompile(`^` + serverPattern + `$`),
}

// ParseProviderID parses a provider ID of any form, or returns [ErrInvalid].
func ParseProviderID(text string) (ProviderID, error) {
	for _, form := range providerIDForms {
		match := form.FindStringSubmatch(text)
		if match == nil {
			continue
		}
		part := func(name string) string {
			i := form.SubexpIndex(name)
			if i < 0 {
				return ""
			}
			return strings.ToLower(match[i])
		}
		return ProviderID{text: text, serverID: part("server"), projectID: part("project"), region: check.CleanRegion(part("region"))}, nil
	}
	return ProviderID{}, newError("ParseProviderID", "", fmt.Errorf(
		"%w: %s is none of stackit://PROJECT/SERVER, stackit://SERVER, stackit:///SERVER, openstack:///REGION/SERVER, "+
			"openstack:///SERVER, openstack://REGION/SERVER and SERVER, with UUIDs for the project and the server",
		ErrInvalid, check.Quote(text)))
}

// GardenerProviderID returns stackit://<projectID>/<serverID>.
func GardenerProviderID(projectID, serverID string) string {
	return stackitScheme + check.CleanID(projectID) + "/" + check.CleanID(serverID)
}

// ClusterAPIProviderID returns stackit://<serverID>.
func ClusterAPIProviderID(serverID string) string { return stackitScheme + check.CleanID(serverID) }

// OpenStackProviderID returns openstack://<region>/<serverID>. The region is
// written as given, and may be empty.
func OpenStackProviderID(region, serverID string) string {
	return openStackScheme + region + "/" + check.CleanID(serverID)
}

// String returns exactly the text that was parsed.
func (p ProviderID) String() string { return p.text }

// MarshalText implements [encoding.TextMarshaler] with exactly the text that was
// parsed. The zero ProviderID is the empty text.
func (p ProviderID) MarshalText() ([]byte, error) { return []byte(p.text), nil }

// UnmarshalText implements [encoding.TextUnmarshaler] with [ParseProviderID],
// except that the empty text is the zero ProviderID.
func (p *ProviderID) UnmarshalText(text []byte) (err error) {
	var parsed ProviderID
	if len(text) > 0 {
		parsed, err = ParseProviderID(string(text))
	}
	if err == nil {
		*p = parsed
	}
	return err
}

// UnmarshalJSON implements [json.Unmarshaler]. Beside a string it accepts null and
// {}, which leave p as it is: stored JSON may hold {} for a ProviderID.
func (p *ProviderID) UnmarshalJSON(data []byte) error {
	var object map[string]json.RawMessage
	if json.Unmarshal(data, &object) == nil && len(object) == 0 {
		return nil
	}
	var text string
	if err := json.Unmarshal(data, &text); err != nil {
		return err
	}
	return p.UnmarshalText([]byte(text))
}

// ServerID returns the server's ID, in lower case.
func (p ProviderID) ServerID() string { return p.serverID }

// ProjectID returns the project in lower case, or "" if the form has none.
func (p ProviderID) ProjectID() string { return p.projectID }

// Region returns the region, or "" if the form has none. RegionOne is "eu01".
func (p ProviderID) Region() string { return p.region }

// SameServer reports whether both name one server, whatever their forms. Server
// IDs are unique across projects, so nothing else is compared. The zero
// ProviderID names no server.
func (p ProviderID) SameServer(other ProviderID) bool {
	return p.serverID != "" && p.serverID == other.serverID
}
