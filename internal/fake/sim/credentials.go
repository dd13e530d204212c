package sim

import (
	"cmp"
	"net/http"
	"regexp"
)

// Specified: no reply has the password. Beyond the quota, a create is 429.
//
// Relied on: credentials cannot be deleted while a balancer, even a terminating one, refers to them.
//
// Assumed: that refusal is 400. Display names may repeat, a PUT replaces every field, and deleting absent
// ones succeeds. Creating credentials enables the load balancer service, as a balancer does.

var credentialsNamePattern = regexp.MustCompile(`^[0-9a-z]([0-9a-z-]{0,251}[0-9a-z])?$`)

// Credentials are what a load balancer pushes its metrics or logs with, on the wire.
// No reply has the password.
type Credentials struct {
	Ref         string `json:"credentialsRef"`
	DisplayName string `json:"displayName,omitempty"`
	Username    string `json:"username,omitempty"`
	Region      string `json:"region"`
}

// CredentialsRequest is the body of a create or update of credentials. An update
// replaces every field.
type CredentialsRequest struct {
	DisplayName string `json:"displayName"`
	Username    string `json:"username"`
	Password    string `json:"password"`
}

func (r CredentialsRequest) check() error {
	if r.DisplayName != "" && !credentialsNamePattern.MatchString(r.DisplayName) {
		return invalid("displayName %q must be 1 to 253 lower-case letters, digits and inner hyphens", r.DisplayName)
	}
	return nil
}

type credentialsReply struct {
	Credential Credentials `json:"credential"`
}

// credentialsList is {} when empty, like the list of load balancers.
type credentialsList struct {
	Credentials []Credentials `json:"credentials,omitempty"`
}

func wrapCredentials(c Credentials, err error) (any, error) { return credentialsReply{c}, err }

// credentials have their reference as their ID.
type credentials struct {
	resource
	username, password string
}

// CreateCredentials stores credentials. Display names may repeat.
func (p *Project) CreateCredentials(req CredentialsRequest) (Credentials, error) {
	if err := req.check(); err != nil {
		return Credentials{}, err
	}
	if !p.cloud.direct && len(p.credentials.byID) >= p.limit(QuotaCredentials, noBalancerLimit) {
		return Credentials{}, newAPIError(http.StatusTooManyRequests, "maximum number of credentials reached")
	}
	c := &credentials{resource: p.newRequestedResource(req.DisplayName, nil), username: req.Username, password: req.Password}
	c.id = "credentials-" + c.id
	p.credentials.add(c)
	return p.viewCredentials(c), nil
}

// Credentials lists the credentials.
func (p *Project) Credentials() []Credentials {
	return mapSlice(p.credentials.all(), p.viewCredentials)
}

// CredentialsPassword returns the password that was last stored, which the API never does.
func (p *Project) CredentialsPassword(ref string) (string, error) {
	c, err := p.findCredentials(ref)
	if err != nil {
		return "", err
	}
	return c.password, nil
}

func (p *Project) findCredentials(ref string) (*credentials, error) {
	c, ok := p.credentials.byID[ref]
	if !ok {
		return nil, newAPIError(http.StatusNotFound, "credential reference not found")
	}
	return c, nil
}

func (p *Project) listCredentials() credentialsList {
	return credentialsList{mapSlice(p.credentials.list(nil, p.cloud.now), p.viewCredentials)}
}

func (p *Project) getCredentials(ref string) (Credentials, error) {
	c, err := p.findCredentials(ref)
	if err != nil {
		return Credentials{}, err
	}
	return p.viewCredentials(c), nil
}

func (p *Project) updateCredentials(ref string, req CredentialsRequest) (Credentials, error) {
	c, err := p.findCredentials(ref)
	if err := cmp.Or(err, req.check()); err != nil {
		return Credentials{}, err
	}
	c.name = req.DisplayName
	c.username = req.Username
	c.password = req.Password
	return p.viewCredentials(c), nil
}

// deleteCredentials succeeds if there are none, and refuses with 400, because the
// operation declares neither 404 nor 409.
func (p *Project) deleteCredentials(ref string) error {
	c, ok := p.credentials.byID[ref]
	if !ok {
		return nil
	}
	for _, b := range p.balancers.all() {
		if b.spec.Options.refersTo(ref) {
			return invalid("credentials %s are in use by load balancer %s", ref, b.name)
		}
	}
	p.credentials.remove(c)
	return nil
}

// refersTo reports whether the options name these credentials for metrics or logs.
func (o BalancerOptions) refersTo(ref string) bool {
	sent, _ := decodeExtra[optionSettings](o.extra) // The write has checked them.
	return sent.Observability.Metrics.CredentialsRef == ref || sent.Observability.Logs.CredentialsRef == ref
}

func (p *Project) viewCredentials(c *credentials) Credentials {
	return Credentials{Ref: c.id, DisplayName: c.name, Username: c.username, Region: p.Region}
}

func (c *credentials) describe(*Project, *Entry) {}

func (r credentialsReply) createdID() string { return r.Credential.Ref }
