package stackit

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"

	"github.com/stackit-machinery/machinery/internal/base/trim"
	"github.com/stackit-machinery/machinery/internal/client/check"
)

// A ClientCache serves controllers that read credentials from a Secret on each
// reconcile. It keeps one [Client] for each project, region and key, and one access
// token for each key: a caller gets only the access of the key that it presents.
//
// Its Clients share their locks and their memory of creates, so neither a
// rotated key nor an eviction can cause a duplicate. They also share what
// protects the process and the APIs: MaxInFlight, the rate limit, the memory for replies,
// and the back-off in an outage. The trouble of one key or one project holds up no other.
//
// It is safe for concurrent use, and the zero value is ready.
type ClientCache struct {
	// Base configures each Client. Its project, region, keys and
	// DefaultCredentials are ignored. Do not change it after the first Get.
	Base Config
	// Size is the number of Clients kept; the least recently used is evicted first.
	// The default is 128. Base.Logger gets a warning, at most once a minute, if an evicted
	// Client is needed again, since each new one parses its key again.
	Size int

	initOnce sync.Once
	shared   sharedState
	clients  *lru.Cache[cacheKey, *Client]
	// evicted holds the keys of Clients that were evicted lately.
	evicted  *lru.Cache[cacheKey, struct{}]
	warnings rate.Sometimes
}

type cacheKey struct {
	projectID, region string
	keyDigest         [sha256.Size]byte
}

const (
	defaultCacheSize = 128
	maxEvictedKeys   = 10_000
)

// Get returns the Client for a project, a region and a service account key. It
// sends no request. Bad input is [ErrInvalid], as is an empty key unless Base has NoAuth.
func (cc *ClientCache) Get(projectID, region string, serviceAccountKey []byte) (*Client, error) {
	if cc.Size < 0 {
		return nil, newError("ClientCache.Get", "", fmt.Errorf("%w: Size: must not be negative", ErrInvalid))
	}
	if len(serviceAccountKey) == 0 && !cc.Base.NoAuth {
		return nil, newError("ClientCache.Get", "", fmt.Errorf("%w: serviceAccountKey: is required", ErrInvalid))
	}
	cc.initOnce.Do(cc.init)
	key := cacheKey{
		projectID: check.CleanID(projectID),
		region:    check.CleanRegion(region),
		keyDigest: sha256.Sum256([]byte(trim.Text(string(serviceAccountKey)))),
	}
	client, ok := cc.clients.Get(key)
	if ok {
		return client, nil
	}

	// No lock is held here, so a key that is slow to parse delays only its own caller.
	config := cc.Base
	config.ProjectID = projectID
	config.Region = region
	config.ServiceAccountKey = serviceAccountKey
	config.PrivateKey = nil
	config.DefaultCredentials = false
	client, err := newClient(config, &cc.shared)
	if err != nil {
		return nil, err
	}
	first, wasPresent, _ := cc.clients.PeekOrAdd(key, client)
	if wasPresent {
		return first, nil
	}
	if cc.evicted.Remove(key) && cc.Base.Logger != nil {
		cc.warnings.Do(func() {
			cc.Base.Logger.Warn("stackit ClientCache is too small: an evicted client is needed again; raise Size", "size", cc.size())
		})
	}
	return client, nil
}

func (cc *ClientCache) size() int { return cmp.Or(cc.Size, defaultCacheSize) }

func (cc *ClientCache) init() {
	// The constructors fail only for a size that is not positive.
	cc.evicted, _ = lru.New[cacheKey, struct{}](maxEvictedKeys)
	cc.clients, _ = lru.NewWithEvict(cc.size(), func(key cacheKey, _ *Client) { cc.evicted.Add(key, struct{}{}) })
	cc.warnings.Interval = time.Minute
}
