// Package kind is the one table of the kinds of resource. A request names the
// resources in its URL by their Kind, so a kind that is missing here does not
// compile, and each has its own error for a 404.
package kind

import "github.com/stackit-machinery/machinery/internal/wire/sentinel"

// A Kind is a type of resource. Compare kinds by pointer.
type Kind struct {
	// Name is how errors and sweep plans call the kind.
	Name string
	// Path is the segment of a URL that comes before a resource's ID.
	Path string
	// NotFound is the sentinel for a resource of this kind that does not exist. It
	// also matches [sentinel.ErrNotFound].
	NotFound error
	// Nouns are the words by which a 404's message can name the kind, in lower case
	// and without spaces.
	Nouns []string
	// Parent is set for a kind that exists only as a part of another, and so is
	// never ensured, listed or swept by itself.
	Parent *Kind
	// IsSwept is whether a sweep deletes it. That needs labels, and a project that it belongs to.
	IsSwept bool
}

// The kinds.
var (
	Server        = define("server", "servers", nil, "server", "instance")
	NIC           = define("NIC", "nics", nil, "nic", "port", "networkinterface")
	Network       = define("network", "networks", nil, "network")
	Volume        = define("volume", "volumes", nil, "volume")
	SecurityGroup = define("security group", "security-groups", nil, "securitygroup")
	Rule          = define("rule", "rules", SecurityGroup)
	PublicIP      = define("public IP", "public-ips", nil, "publicip")
	LoadBalancer  = define("load balancer", "load-balancers", nil, "loadbalancer")
	TargetPool    = define("target pool", "target-pools", LoadBalancer, "targetpool", "pool")

	KeyPair                = unswept(define("key pair", "keypairs", nil, "keypair"))
	LoadBalancerCredential = unswept(define("load balancer credential", "credentials", nil,
		"credential", "credentials", "loadbalancercredential", "loadbalancercredentials"))
)

var all []*Kind

func define(name, path string, parent *Kind, nouns ...string) *Kind {
	k := &Kind{name, path, sentinel.Narrow(sentinel.ErrNotFound, name+" not found"), nouns, parent, parent == nil}
	all = append(all, k)
	return k
}

func unswept(k *Kind) *Kind {
	k.IsSwept = false
	return k
}

// All returns every kind. The result must not be changed.
func All() []*Kind { return all }
