// Package kind is the one table of the kinds of resource. A request names the
// resources in its URL by their Kind, so a kind that is missing here does not
// compile, and each has its own error for a 404.
package kind

import (
	"context"
	"time"

	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
)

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
	// InBalancerAPI is set for a kind that the load balancer API serves, and not IaaS.
	InBalancerAPI bool
	// IsReadOnly is set for a kind that the client reads, and never makes or deletes.
	IsReadOnly bool
	// IsSwept is whether a sweep deletes it. That needs labels, and a project that it belongs to.
	IsSwept bool
	// BelongsToAccount is set for a kind that a service account has in all projects and regions.
	BelongsToAccount bool
	// NameIsID is set for a kind whose ID can pass to another resource.
	NameIsID bool
	// DeleteTime is how long STACKIT's SDK waits for a deletion. It is zero for a kind that goes at once.
	DeleteTime time.Duration
	// UsualCreate and UsualDelete are how long the cloud is reported to take.
	UsualCreate, UsualDelete Span
}

// A Span is a range of durations.
type Span struct{ From, To time.Duration }

func seconds(from, to int) Span {
	return Span{From: time.Duration(from) * time.Second, To: time.Duration(to) * time.Second}
}

// The kinds.
var (
	Server = define(Kind{
		Name: "server", Path: "servers", Nouns: []string{"server", "instance"}, IsSwept: true, DeleteTime: 20 * time.Minute,
		UsualCreate: seconds(75, 150), UsualDelete: seconds(10, 60),
	})
	NIC = define(Kind{
		Name: "NIC", Path: "nics", Nouns: []string{"nic", "port", "networkinterface"}, IsSwept: true,
	})
	Network = define(Kind{
		Name: "network", Path: "networks", Nouns: []string{"network"}, IsSwept: true, DeleteTime: 30 * time.Minute,
		UsualCreate: seconds(0, 60), UsualDelete: seconds(0, 60),
	})
	Volume = define(Kind{
		Name: "volume", Path: "volumes", Nouns: []string{"volume"}, IsSwept: true, DeleteTime: 30 * time.Minute,
		UsualCreate: seconds(0, 60), UsualDelete: seconds(0, 60),
	})
	SecurityGroup = define(Kind{
		Name: "security group", Path: "security-groups", Nouns: []string{"securitygroup"}, IsSwept: true,
	})
	Rule = define(Kind{
		Name: "rule", Path: "rules", Parent: SecurityGroup,
	})
	PublicIP = define(Kind{
		Name: "public IP", Path: "public-ips", Nouns: []string{"publicip"}, IsSwept: true,
	})
	Image = define(Kind{
		Name: "image", Path: "images", Nouns: []string{"image"}, IsReadOnly: true,
	})
	LoadBalancer = define(Kind{
		Name: "load balancer", Path: "load-balancers", Nouns: []string{"loadbalancer"}, IsSwept: true, NameIsID: true,
		InBalancerAPI: true, DeleteTime: 15 * time.Minute,
		UsualCreate: seconds(75, 180), UsualDelete: seconds(20, 60),
	})
	TargetPool = define(Kind{
		Name: "target pool", Path: "target-pools", Nouns: []string{"targetpool", "pool"}, Parent: LoadBalancer, InBalancerAPI: true,
	})
	KeyPair = define(Kind{
		Name: "key pair", Path: "keypairs", Nouns: []string{"keypair"}, BelongsToAccount: true, NameIsID: true,
	})
	LoadBalancerCredential = define(Kind{
		Name: "load balancer credential", Path: "credentials", InBalancerAPI: true,
		Nouns: []string{"credential", "credentials", "loadbalancercredential", "loadbalancercredentials"},
	})
)

var all []*Kind

func define(k Kind) *Kind {
	k.NotFound = sentinel.Narrow(sentinel.ErrNotFound, k.Name+" not found")
	all = append(all, &k)
	return &k
}

// All returns every kind. The result must not be changed.
func All() []*Kind { return all }

// A Rechecker decides when a 404 is believed. Every request whose URL names a resource goes through one.
type Rechecker interface {
	// Recheck calls send, and calls it again for as long as its "not found" may be false.
	Recheck(ctx context.Context, k *Kind, id string, send func() error) error
	// Doubts reports whether a "not found" for a request that is sent now may be false.
	Doubts(k *Kind, id string) bool
}
