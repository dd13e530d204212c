package sim

import (
	"cmp"
	"crypto/md5" //nolint:gosec // the API's fingerprints are MD5
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"
	"time"
)

// Specified: key pairs belong to the account, which here is the cloud. A taken name is 409. A missing name
// comes from the key's comment, or else its fingerprint.
//
// Relied on: a key pair that a server names can be deleted.

var (
	// publicKeyPattern captures the key's data and its comment.
	publicKeyPattern  = regexp.MustCompile(`^(?:ssh-rsa|ssh-ed25519|ecdsa-sha2-nistp(?:256|384|521))\s+([A-Za-z0-9+/]+)={0,3}(\s+.+)?\s*$`)
	notInKeyPairNames = regexp.MustCompile(`[^A-Za-z0-9@._-]`)
)

// KeyPair is an SSH key pair on the wire.
type KeyPair struct {
	Name        string    `json:"name"`
	PublicKey   string    `json:"publicKey"`
	Fingerprint string    `json:"fingerprint"`
	Labels      Labels    `json:"labels,omitempty"`
	CreatedAt   time.Time `json:"createdAt"`
	UpdatedAt   time.Time `json:"updatedAt"`
}

// KeyPairRequest is the body of a key pair's create or update. An update changes
// only the labels.
type KeyPairRequest struct {
	Name      string     `json:"name"`
	PublicKey string     `json:"publicKey"`
	Labels    LabelPatch `json:"labels"`
}

// keyPair belongs to the account, and so to the cloud. Its ID is its name.
type keyPair struct {
	resource
	publicKey, fingerprint string
}

// CreateKeyPair imports a public key. All projects of a cloud have the same key pairs.
func (p *Project) CreateKeyPair(req KeyPairRequest) (KeyPair, error) {
	return p.cloud.createKeyPair(req)
}

// KeyPairs lists the key pairs that were imported.
func (p *Project) KeyPairs() []KeyPair { return mapSlice(p.cloud.keyPairs.all(), p.cloud.viewKeyPair) }

func (c *Cloud) createKeyPair(req KeyPairRequest) (KeyPair, error) {
	parts := publicKeyPattern.FindStringSubmatch(req.PublicKey)
	if parts == nil {
		// The value is not quoted, since it may be a private key that was sent by mistake.
		return KeyPair{}, invalid("publicKey is not an OpenSSH public key")
	}
	fingerprint := fingerprintOf(parts[1])
	name := cmp.Or(req.Name, notInKeyPairNames.ReplaceAllString(parts[2], ""), notInKeyPairNames.ReplaceAllString(fingerprint, ""))
	if err := cmp.Or(checkKeyPairName(name), req.Labels.check()); err != nil {
		return KeyPair{}, err
	}
	if c.keyPairs.has(name) {
		return KeyPair{}, conflict("keypair %s already exists", name)
	}
	k := &keyPair{resource: c.newSharedResource(name, name, req.Labels.apply(nil)), publicKey: req.PublicKey, fingerprint: fingerprint}
	k.listedAt = c.now.Add(c.effectiveDuration(c.opts.ListLag))
	c.keyPairs.add(k)
	return c.viewKeyPair(k), nil
}

// fingerprintOf returns the MD5 fingerprint of a key's unpadded base64 data.
func fingerprintOf(data string) string {
	key, err := base64.RawStdEncoding.DecodeString(data)
	if err != nil {
		key = []byte(data) // A test's made-up key only has to match the API's pattern.
	}
	return strings.ReplaceAll(fmt.Sprintf("% x", md5.Sum(key)), " ", ":") //nolint:gosec // see the import
}

func checkKeyPairName(name string) error {
	if !keypairPattern.MatchString(name) {
		return invalid("name %q is not a valid keypair name", name)
	}
	return nil
}

func (c *Cloud) findKeyPair(name string) (*keyPair, error) {
	if k, ok := c.keyPairs.byID[name]; ok {
		return k, nil
	}
	return nil, cmp.Or(checkKeyPairName(name), notFound(c.keyPairs.kind))
}

// hasKeyPair reports whether a server may name this key pair.
func (c *Cloud) hasKeyPair(name string) bool {
	return accepts(c, &c.keyPairs, c.opts.Catalogue.KeyPairs, name)
}

func (c *Cloud) getKeyPair(name string) (KeyPair, error) {
	k, err := c.findKeyPair(name)
	if err != nil {
		return KeyPair{}, err
	}
	return c.viewKeyPair(k), nil
}

func (c *Cloud) updateKeyPair(name string, req KeyPairRequest) (KeyPair, error) {
	k, err := c.findKeyPair(name)
	if err := cmp.Or(err, req.Labels.check()); err != nil {
		return KeyPair{}, err
	}
	c.keyPairs.edit(k, nil, req.Labels, c.now)
	return c.viewKeyPair(k), nil
}

func (p *Project) deleteKeyPair(name string) error { return p.cloud.deleteKeyPair(name) }

// deleteKeyPair succeeds even if servers name the key pair, as they have their own copy of the key.
func (c *Cloud) deleteKeyPair(name string) error {
	k, err := c.findKeyPair(name)
	if err == nil {
		c.keyPairs.remove(k)
	}
	return err
}

func (c *Cloud) viewKeyPair(k *keyPair) KeyPair {
	return KeyPair{
		Name: k.name, PublicKey: k.publicKey, Fingerprint: k.fingerprint, Labels: k.labels,
		CreatedAt: c.timestamp(k.created), UpdatedAt: c.timestamp(k.updated),
	}
}

func (k *keyPair) describe(_ *Project, e *Entry) {
	addDetail(e, OnlyShown, "fingerprint", k.fingerprint)
}
