package stackit

import (
	"context"
	"fmt"

	"github.com/stackit-machinery/machinery/internal/client/check"
	"github.com/stackit-machinery/machinery/internal/client/engine"
	"github.com/stackit-machinery/machinery/internal/client/labels"
	"github.com/stackit-machinery/machinery/internal/client/ledger"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/nlb"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// A LoadBalancerCredential is a user name and a password with which balancers push their metrics
// or logs: see [Observability]. It has no labels, so a sweep never deletes one.
type LoadBalancerCredential struct {
	// ID is the reference that the cloud has chosen. It is not a UUID.
	ID string
	// Name need not be unique.
	Name string
	// Username is sent with the password, which cannot be read back.
	Username string
}

func (c *LoadBalancerCredential) summary() ledger.Summary {
	return ledger.Summary{ID: c.ID, Name: c.Name}
}

func newCredential(w *nlb.Credential) *LoadBalancerCredential {
	return &LoadBalancerCredential{ID: w.GetCredentialsRef(), Name: w.GetDisplayName(), Username: w.GetUsername()}
}

// A LoadBalancerCredentialSpec describes a credential, and needs all its fields. Printing or
// logging it shows no password.
type LoadBalancerCredentialSpec struct {
	// Name is how the credential is found. It is written like a balancer's.
	Name string
	// Username is for HTTP basic authentication.
	Username string
	// Password is for HTTP basic authentication.
	Password string `json:"-"`
}

// Format implements [fmt.Formatter], leaving out the password.
func (s LoadBalancerCredentialSpec) Format(f fmt.State, verb rune) {
	type spec LoadBalancerCredentialSpec // without this method
	s.Password = ""
	fmt.Fprintf(f, fmt.FormatString(f, verb), spec(s))
}

// Validate returns [ErrInvalid], naming each offending field, if [Client.EnsureLoadBalancerCredential]
// would refuse the spec without asking the cloud.
func (s LoadBalancerCredentialSpec) Validate() error { return validate(s.checked()) }

func (s LoadBalancerCredentialSpec) checked() (LoadBalancerCredentialSpec, error) {
	var in check.Input
	in.Name("Name", s.Name, balancerName)
	if s.Username == "" {
		in.Fail("Username", "is required")
	}
	if s.Password == "" {
		in.Fail("Password", "is required")
	}
	return s, in.Err()
}

func (s LoadBalancerCredentialSpec) payload() nlb.NewCredential {
	return nlb.NewCredential{DisplayName: &s.Name, Username: &s.Username, Password: &s.Password}
}

// credentialID is the rule for the reference of a credential, whose form the API does not state.
var credentialID = check.NewNameRule(`^[A-Za-z0-9][A-Za-z0-9._-]*$`, 253, `letters, digits or any of "._-"`)

func credentialWithID(id string) idArgument {
	return nameOf(kind.LoadBalancerCredential, "id", id, func(in *check.Input, field, id string) { in.Name(field, id, credentialID) })
}

func (b *backend) credentialSpec(spec LoadBalancerCredentialSpec) engine.Spec[*LoadBalancerCredential] {
	return engine.Spec[*LoadBalancerCredential]{
		Name: spec.Name,
		Create: func(ctx context.Context, try *transport.Try, _ labels.Set) (*LoadBalancerCredential, error) {
			w, err := b.nlb.CreateCredential(ctx, try, spec.payload())
			return converted(w, err, newCredential)
		},
	}
}

func (b *backend) credentialStore() engine.Store[*LoadBalancerCredential] {
	return engine.Store[*LoadBalancerCredential]{
		Kind:      kind.LoadBalancerCredential,
		Summarize: (*LoadBalancerCredential).summary,
		Get:       getter(b.nlb.GetCredential, newCredential),
		List: func(ctx context.Context, _ engine.Query) ([]*LoadBalancerCredential, error) {
			listed, err := b.nlb.ListCredentials(ctx)
			return convertAll(listed, newCredential), err
		},
		Delete: b.deleteCredential,
	}
}

// deleteCredential looks for a user first, so that no balancer's metrics depend on the API refusing the delete.
func (b *backend) deleteCredential(ctx context.Context, try *transport.Try, id string, read func() (*LoadBalancerCredential, error)) error {
	if _, err := read(); err != nil {
		return err
	}
	balancers, err := b.balancers.List(ctx, engine.Query{})
	if err != nil {
		return err
	}
	for _, lb := range balancers {
		if lb.Observability.Metrics.CredentialID == id || lb.Observability.Logs.CredentialID == id {
			return errAttached(kind.LoadBalancerCredential, id, describe(kind.LoadBalancer, lb.Name))
		}
	}
	return b.nlb.DeleteCredential(ctx, try, id)
}

// EnsureLoadBalancerCredential returns the credential with the spec's Name, creating it if there is
// none. It never writes to one that exists: see [Client.UpdateLoadBalancerCredential]. It can return
// [ErrAmbiguous], [ErrQuotaExceeded] and [ErrOutcomeUnknown].
func (c *Client) EnsureLoadBalancerCredential(ctx context.Context, spec LoadBalancerCredentialSpec) (*LoadBalancerCredential, Change, error) {
	return ensureOperation(ctx, c.observers, "EnsureLoadBalancerCredential", spec.Name, c.credentials, spec.checked, c.credentialSpec)
}

// UpdateLoadBalancerCredential gives the credential with the spec's Name its user name and password.
// A password cannot be compared, so unlike other calls it always writes: call it when yours has
// changed. It can return [ErrLoadBalancerCredentialNotFound] and [ErrAmbiguous].
func (c *Client) UpdateLoadBalancerCredential(ctx context.Context, spec LoadBalancerCredentialSpec) (_ *LoadBalancerCredential, _ Change, err error) {
	ctx, end := c.observers.begin(ctx, "UpdateLoadBalancerCredential", describe(kind.LoadBalancerCredential, spec.Name), ErrLoadBalancerCredentialNotFound)
	defer end(&err)
	if _, err := spec.checked(); err != nil {
		return nil, Unchanged, err
	}
	found, err := c.credentials.FindOne(ctx, engine.Query{Name: spec.Name})
	if err != nil {
		return nil, Unchanged, err
	}
	var w *nlb.Credential
	err = c.credentials.Modify(ctx, found.ID, nil, func(ctx context.Context, _ *transport.Try) (err error) {
		w, err = c.nlb.UpdateCredential(ctx, found.ID, spec.payload())
		return err
	})
	change, err := updatedIf(true, err)
	updated, err := converted(w, err, newCredential)
	return updated, change, err
}

// GetLoadBalancerCredential returns the credential with the given ID, or
// [ErrLoadBalancerCredentialNotFound] if it does not exist.
func (c *Client) GetLoadBalancerCredential(ctx context.Context, id string) (*LoadBalancerCredential, error) {
	return getOperation(ctx, c.observers, "GetLoadBalancerCredential", credentialWithID(id), c.credentials.Get)
}

// ListLoadBalancerCredentials returns the credentials that match the filter. None has labels.
func (c *Client) ListLoadBalancerCredentials(ctx context.Context, filter Filter) ([]*LoadBalancerCredential, error) {
	return listOperation(ctx, c.observers, "ListLoadBalancerCredentials", filter, c.credentials.List)
}

// DeleteLoadBalancerCredential deletes a credential. It succeeds if that does not exist, and returns
// [ErrInUse] while a balancer refers to it, even one that is being deleted.
func (c *Client) DeleteLoadBalancerCredential(ctx context.Context, id string) error {
	return deleteOperation(ctx, c.observers, "DeleteLoadBalancerCredential", credentialWithID(id), c.credentials.Delete)
}
