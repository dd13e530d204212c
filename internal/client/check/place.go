package check

import (
	"regexp"
	"strings"

	"github.com/stackit-machinery/machinery/internal/base/trim"
)

var (
	// regionName accepts any name that is safe in a URL, because the API states no rule for regions.
	regionName = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,62}$`)
	// usualRegionName and usualZoneName match eu01, and eu01-1 or eu01-m. They serve
	// to notice one given for the other.
	usualRegionName = regexp.MustCompile(`^[a-z]{2,4}[0-9]{2}$`)
	usualZoneName   = regexp.MustCompile(`^([a-z]+[0-9]+)-(?:[0-9]+|m)$`)
)

// ProjectID checks a project's UUID. Its errors do not quote the value, which comes
// from a Secret and may be the key in the wrong field.
func (in *Input) ProjectID(field, id string) string {
	id = CleanID(id)
	if id == "" {
		in.Fail(field, "is required")
	} else if !IsUUID(id) {
		in.Fail(field, "is not a UUID")
	}
	return id
}

// CleanRegion returns a region as the API spells it. It also translates the name
// that eu01 had under OpenStack.
func CleanRegion(region string) string {
	region = strings.ToLower(trim.Text(region))
	if region == "regionone" {
		return "eu01"
	}
	return region
}

// IsRegion reports whether name, which must be in lower case, can be a region's.
func IsRegion(name string) bool { return regionName.MatchString(name) }

// Region checks a required region. Its errors quote only a zone given in its place.
func (in *Input) Region(field, region string) string {
	region = CleanRegion(region)
	zone := usualZoneName.FindStringSubmatch(region)
	switch {
	case zone != nil:
		in.Fail(field, "%q is an availability zone; its region is %q", region, zone[1])
	case region == "":
		in.Fail(field, "is required")
	case !IsRegion(region):
		in.Fail(field, `is not a region name such as "eu01"`)
	}
	return region
}

// OptionalZone checks an availability zone that may be empty.
func (in *Input) OptionalZone(field, zone string) string {
	zone = strings.ToLower(trim.Text(zone))
	if usualRegionName.MatchString(zone) {
		in.Fail(field, "%q is a region; a zone is such as %q", zone, zone+"-1")
	}
	in.OptionalName(field, zone, GenericName)
	return zone
}
