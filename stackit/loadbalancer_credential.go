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

// A LoadBalancerCredentialSpec describes a credential. It needs all its fields but ID. Printing or
// logging it shows no password.
type LoadBalancerCredentialSpec struct {
	// ID, if set, is that of the credential, which is then not looked for by its Name and is never
	// created. Use it where several have one name.
	ID string
	// Name has at most 253 lower-case letters, digits and inner hyphens. It is how the credential is found.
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
	in.OptionalName("ID", s.ID, credentialID)
	in.Name("Name", s.Name, credentialName)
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

var credentialName = check.NewNameRule(`^[a-z0-9]+(?:-+[a-z0-9]+)*$`, 253, "lower-case letters and digits, joined by hyphens")

// credentialID is the rule for the reference of a credential, whose form the API does not state.
var credentialID = check.NewNameRule(`^[A-Za-z0-9][A-Za-z0-9._-]*$`, 253, `letters, digits or any of "._-"`)

func credentialWithID(id string) idArgument {
	return nameOf(kind.LoadBalancerCredential, "id", id, func(in *check.Input, field, id string) { in.Name(field, id, credentialID) })
}

func (b *backend) credentialSpec(spec LoadBalancerCredentialSpec) engine.Spec[*LoadBalancerCredential] {
	return engine.Spec[*LoadBalancerCredential]{
		ID:   spec.ID,
		Name: spec.Name,
		Create: func(ctx context.Context, try *transport.Try, _ labels.Set) (*LoadBalancerCredential, error) {
			w, err := b.nlb.CreateCredential(ctx, try, spec.payload())
			return converted(w, err, newCredential)
		},
		Reconcile: func(ctx context.Context, credential *LoadBalancerCredential) (bool, error) {
			needsWrite, err := spec.fields(credential).apply(credential)
			if !needsWrite {
				return false, err
			}
			_, err = b.replaceCredential(ctx, credential.ID, spec)
			return true, err
		},
	}
}

// fields compares the spec with a credential, which can only be replaced whole.
func (s LoadBalancerCredentialSpec) fields(c *LoadBalancerCredential) fieldTable {
	return fieldTable{
		selects("ID"),
		applied("Name", compareValue(c.Name, s.Name), func() { c.Name = s.Name }),
		applied("Username", compareValue(c.Username, s.Username), func() { c.Username = s.Username }),
		unknown("Password"),
	}
}

func (b *backend) replaceCredential(ctx context.Context, id string, spec LoadBalancerCredentialSpec) (*LoadBalancerCredential, error) {
	var w *nlb.Credential
	err := b.credentials.Modify(ctx, id, nil, func(ctx context.Context, _ *transport.Try) (err error) {
		w, err = b.nlb.UpdateCredential(ctx, id, spec.payload())
		return err
	})
	return converted(w, err, newCredential)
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
// none. One with another user name gets the spec's, and its password. A password alone cannot be
// compared: see [Client.UpdateLoadBalancerCredential]. It can return [ErrAmbiguous], [ErrQuotaExceeded] and [ErrOutcomeUnknown].
func (c *Client) EnsureLoadBalancerCredential(ctx context.Context, spec LoadBalancerCredentialSpec) (*LoadBalancerCredential, Change, error) {
	return ensureOperation(ctx, c.observers, "EnsureLoadBalancerCredential", spec.Name, c.credentials, spec.checked, c.credentialSpec)
}

// UpdateLoadBalancerCredential gives the credential with the spec's ID, or else its Name, the spec's fields.
// A password cannot be compared, so unlike other calls it always writes: call it when yours has
// changed. It can return [ErrLoadBalancerCredentialNotFound] and [ErrAmbiguous].
func (c *Client) UpdateLoadBalancerCredential(ctx context.Context, spec LoadBalancerCredentialSpec) (_ *LoadBalancerCredential, _ Change, err error) {
	ctx, end := c.observers.begin(ctx, "UpdateLoadBalancerCredential", describe(kind.LoadBalancerCredential, spec.Name), ErrLoadBalancerCredentialNotFound)
	defer end(&err)
	if _, err := spec.checked(); err != nil {
		return nil, Unchanged, err
	}
	var found *LoadBalancerCredential
	if spec.ID != "" {
		// A write's own 404 is not checked again, as a read's is.
		found, err = c.credentials.Get(ctx, spec.ID)
	} else {
		found, err = c.credentials.FindOne(ctx, engine.Query{Name: spec.Name})
	}
	if err != nil {
		return nil, Unchanged, err
	}
	updated, err := c.replaceCredential(ctx, found.ID, spec)
	change, err := updatedIf(true, err)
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
