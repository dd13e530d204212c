package stackit

import (
	"context"
	"regexp"
	"strings"
	"time"

	"github.com/stackit-machinery/machinery/internal/base/trim"
	"github.com/stackit-machinery/machinery/internal/client/check"
	"github.com/stackit-machinery/machinery/internal/client/engine"
	"github.com/stackit-machinery/machinery/internal/client/labels"
	"github.com/stackit-machinery/machinery/internal/client/ledger"
	"github.com/stackit-machinery/machinery/internal/wire/iaas"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// A KeyPair is the public half of an SSH key, as it was when it was read. It belongs to the
// service account and not to a project, so a sweep never deletes one.
type KeyPair struct {
	// Name is also its ID.
	Name string
	// PublicKey is in the form of an authorized_keys line.
	PublicKey   string
	Fingerprint string
	Labels      Labels
	// CreatedAt is zero if the API's value cannot be read.
	CreatedAt time.Time
}

func (k *KeyPair) summary() ledger.Summary {
	return ledger.Summary{ID: k.Name, Name: k.Name, Labels: k.Labels, CreatedAt: k.CreatedAt}
}

func newKeyPair(w *iaas.KeyPair) *KeyPair {
	return &KeyPair{Name: w.Name, PublicKey: w.PublicKey, Fingerprint: w.Fingerprint, Labels: Labels(w.Labels), CreatedAt: time.Time(w.CreatedAt)}
}

// A KeyPairSpec describes a key pair. It needs a Name and a PublicKey.
type KeyPairSpec struct {
	// Name is unique for the service account, and is how the key pair is found.
	Name string
	// PublicKey is the content of a ".pub" file, for an RSA, Ed25519 or ECDSA key.
	PublicKey string
	// Labels only describe the key pair. They are also added to one that exists.
	Labels Labels
}

var publicKeyLine = regexp.MustCompile(`^(ssh-rsa|ssh-ed25519|ecdsa-sha2-nistp(256|384|521))[ \t]+[A-Za-z0-9+/]+={0,3}([ \t][^\n]*)?$`)

// Validate returns [ErrInvalid], naming each offending field, if [Client.EnsureKeyPair]
// would refuse the spec without asking the cloud.
func (s KeyPairSpec) Validate() error { return validate(s.checked()) }

func (s KeyPairSpec) checked() (KeyPairSpec, error) {
	var in check.Input
	checkKeyPairName(&in, "Name", s.Name)
	labels.CheckSpec(&in, true, nil, s.Labels)
	// The error quotes nothing, as this may be the private key.
	s.PublicKey = trim.Text(s.PublicKey)
	if !publicKeyLine.MatchString(s.PublicKey) {
		in.Fail("PublicKey", `must be one line that starts with "ssh-rsa", "ssh-ed25519" or "ecdsa-sha2-nistp…", as in a ".pub" file`)
	}
	return s, in.Err()
}

func checkKeyPairName(in *check.Input, field, name string) {
	in.Name(field, name, keypairName)
	if name == "." || name == ".." {
		in.Fail(field, "cannot be a part of a URL")
	}
}

func keyPairNamed(name string) idArgument {
	return nameOf(kind.KeyPair, "name", name, checkKeyPairName)
}

// withoutComment returns a public key's type and data.
func withoutComment(publicKey string) string {
	fields := strings.Fields(publicKey)
	return strings.Join(fields[:min(2, len(fields))], " ")
}

func (b *backend) keyPairSpec(spec KeyPairSpec) engine.Spec[*KeyPair] {
	return engine.Spec[*KeyPair]{
		Name:   spec.Name,
		Labels: spec.Labels,
		LookUp: func(ctx context.Context, _ engine.Query) ([]*KeyPair, error) {
			k, err := b.keyPairs.Get(ctx, spec.Name)
			if err != nil {
				return nil, b.keyPairs.IgnoreNotFound(err)
			}
			return []*KeyPair{k}, nil
		},
		Create: func(ctx context.Context, try *transport.Try, set labels.Set) (*KeyPair, error) {
			w, err := b.iaas.CreateKeyPair(ctx, try, iaas.NewKeyPair{Name: spec.Name, Labels: set, PublicKey: spec.PublicKey})
			return converted(w, err, newKeyPair)
		},
		Reconcile: reconcileWith(spec.fields, b.updateKeyPair),
	}
}

func (s KeyPairSpec) fields(k *KeyPair, update *iaas.Update) fieldTable {
	publicKey := comparison{
		differs: withoutComment(k.PublicKey) != withoutComment(s.PublicKey),
		have:    "the one with the fingerprint " + k.Fingerprint,
		want:    "the spec's",
	}
	return fieldTable{
		selects("Name"),
		mustMatch("PublicKey", publicKey),
		labelsField(true, &k.Labels, s.Labels, update),
	}
}

func (b *backend) updateKeyPair(ctx context.Context, k *KeyPair, update iaas.Update) error {
	return b.iaas.UpdateKeyPair(ctx, k.Name, update)
}

func (b *backend) keyPairStore() engine.Store[*KeyPair] {
	return engine.Store[*KeyPair]{
		Kind:      kind.KeyPair,
		Summarize: (*KeyPair).summary,
		Get:       getter(b.iaas.GetKeyPair, newKeyPair),
		List:      lister(b.iaas.ListKeyPairs, newKeyPair),
		Delete: func(ctx context.Context, try *transport.Try, name string, read func() (*KeyPair, error)) error {
			if _, err := read(); err != nil {
				return err
			}
			return b.iaas.DeleteKeyPair(ctx, try, name)
		},
	}
}

// EnsureKeyPair returns the key pair with the spec's Name, creating it if there is none. One with
// another public key is [ErrSpecMismatch]: delete it first to replace it. A key's comment is not
// compared. It can also return [ErrOutcomeUnknown].
func (c *Client) EnsureKeyPair(ctx context.Context, spec KeyPairSpec) (*KeyPair, Change, error) {
	return ensureOperation(ctx, c.observers, "EnsureKeyPair", spec.Name, c.keyPairs, spec.checked, c.keyPairSpec)
}

// GetKeyPair returns the key pair with the given name, or [ErrKeyPairNotFound] if it does not exist.
func (c *Client) GetKeyPair(ctx context.Context, name string) (*KeyPair, error) {
	return getOperation(ctx, c.observers, "GetKeyPair", keyPairNamed(name), c.keyPairs.Get)
}

// ListKeyPairs returns the service account's key pairs that match the filter, ordered by name.
func (c *Client) ListKeyPairs(ctx context.Context, filter Filter) ([]*KeyPair, error) {
	return listOperation(ctx, c.observers, "ListKeyPairs", filter, c.keyPairs.List)
}

// DeleteKeyPair deletes the named key pair, and succeeds if it does not exist. Servers that were
// made with it keep the key. It returns [ErrInUse] while this Client is creating a server with it, and
// [ErrOutcomeUnknown] while an earlier create of that name may still appear.
func (c *Client) DeleteKeyPair(ctx context.Context, name string) error {
	return deleteOperation(ctx, c.observers, "DeleteKeyPair", keyPairNamed(name), c.keyPairs.Delete)
}
