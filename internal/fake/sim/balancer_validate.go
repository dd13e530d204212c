package sim

import (
	"cmp"
	"net/netip"
	"regexp"
	"slices"
	"strings"
)

const maxBalancerLabels = 64

// supportedRoles are the roles that a balancer's network may have. The schema has two more.
var supportedRoles = []string{"", "ROLE_UNSPECIFIED", "ROLE_LISTENERS_AND_TARGETS"}

var (
	balancerNamePattern = regexp.MustCompile(`^[0-9a-z]([0-9a-z-]{0,61}[0-9a-z])?$`)
	secondsPattern      = regexp.MustCompile(`^-?(0|[1-9]\d{0,11})(\.\d{1,9})?s$`)
	// The API reserves the right to add plans, so this accepts values that a client
	// cannot know yet.
	planPattern = regexp.MustCompile(`^p\d+$`)
)

func checkBalancerName(field, name string) error {
	if !balancerNamePattern.MatchString(name) {
		return invalid("%s %q must be 1 to 63 lower-case letters, digits and inner hyphens", field, name)
	}
	return nil
}

// check validates a create or update request, without looking at the project's
// state.
func (b Balancer) check() error {
	external := b.ExternalAddress.IsValid()
	switch {
	case len(b.Labels) > maxBalancerLabels:
		return invalid("labels has more than %d entries", maxBalancerLabels)
	case len(b.Networks) != 1:
		return invalid("networks must have exactly one entry")
	case !slices.Contains(supportedRoles, b.Networks[0].Role):
		return invalid("networks[0].role %q is not supported", b.Networks[0].Role)
	case b.PlanID != "" && !planPattern.MatchString(b.PlanID):
		return invalid("planId %q is not valid", b.PlanID)
	case external && b.Options.EphemeralAddress:
		return invalid("externalAddress and options.ephemeralAddress exclude each other")
	case b.Options.PrivateNetworkOnly && (external || b.Options.EphemeralAddress):
		return invalid("options.privateNetworkOnly excludes a public address")
	case !external && !b.Options.EphemeralAddress && !b.Options.PrivateNetworkOnly:
		return invalid("one of externalAddress, options.ephemeralAddress and options.privateNetworkOnly is required")
	}
	return cmp.Or(checkBalancerName("name", b.Name), b.checkReadOnly(),
		checkLabels(b.Labels, labelPunctuation), b.Options.check(), b.checkPools(), b.checkListeners())
}

// optionSettings are the options that are checked, and stored as they were sent.
type optionSettings struct {
	Observability struct {
		Metrics pushSettings `json:"metrics"`
		Logs    pushSettings `json:"logs"`
	} `json:"observability"`
}

type pushSettings struct {
	CredentialsRef string `json:"credentialsRef"`
	PushURL        string `json:"pushUrl"`
}

func (o BalancerOptions) check() error {
	if o.AccessControl != nil && slices.Contains(o.AccessControl.AllowedSourceRanges, netip.Prefix{}) {
		return invalid("options.accessControl.allowedSourceRanges has an empty entry")
	}
	_, err := decodeExtra[optionSettings](o.extra)
	return err
}

func (b Balancer) checkReadOnly() error {
	var sent []string
	for field, present := range map[string]bool{
		"status":                    b.Status != "",
		"errors":                    len(b.Errors) > 0,
		"region":                    b.Region != "",
		"privateAddress":            b.PrivateAddress.IsValid(),
		"loadBalancerSecurityGroup": b.BalancerGroup != nil,
		"targetSecurityGroup":       b.TargetGroup != nil,
		"listeners.name":            slices.ContainsFunc(b.Listeners, func(l Listener) bool { return l.Name != "" }),
	} {
		if present {
			sent = append(sent, field)
		}
	}
	if len(sent) > 0 {
		slices.Sort(sent)
		return invalid("read-only fields must be left out: %s", strings.Join(sent, ", "))
	}
	return nil
}

// checkChange rejects an update that changes an immutable field. An ephemeral
// address is kept by sending either the flag or the address.
func (b Balancer) checkChange(to Balancer) error {
	keepsAddress := to.ExternalAddress == b.ExternalAddress
	if to.Options.EphemeralAddress {
		keepsAddress = b.Options.EphemeralAddress
	}
	var field string
	switch {
	case to.Name != b.Name:
		field = "name"
	case to.Networks[0].NetworkID != b.Networks[0].NetworkID:
		field = "networks"
	case to.Options.PrivateNetworkOnly != b.Options.PrivateNetworkOnly:
		field = "options.privateNetworkOnly"
	case to.DisableTargetGroups != b.DisableTargetGroups:
		field = "disableTargetSecurityGroupAssignment"
	case !keepsAddress:
		field = "externalAddress"
	default:
		return nil
	}
	return invalid("%s cannot be changed", field)
}
