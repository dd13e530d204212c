package stackit

import (
	"cmp"
	"container/list"
	"crypto/sha256"
	"fmt"
	"sync"
	"time"

	"github.com/stackit-machinery/machinery/internal/check"
	"github.com/stackit-machinery/machinery/internal/pasted"
)

// A ClientCache serves controllers that read credentials from a Secret on each
// reconcile. It keeps one [Client], and so one access token, for each project,
// region and key: a caller gets only the access of the key that it presents.
//
// Its Clients share their locks and their memory of creates, so neither a
// rotated key nor an eviction can cause a duplicate. They also share what they
// learn of the rate limit, since they share a source address. It is safe for concurrent
// use, and the zero value is ready.
type ClientCache struct {
	// Base configures each Client. Its project, region, keys and
	// DefaultCredentials are ignored. Do not change it after the first Get.
	Base Config
	// Size is the number of Clients kept; the least recently used is evicted first.
	// The default is 128. Base.Logger gets a warning, at most once a minute, if an evicted
	// Client is needed again, since each new one fetches a token.
	Size int

	shared  sharedState
	mu      sync.Mutex
	clients map[cacheKey]*list.Element
	byUse   list.List
	// evicted holds the keys of Clients that were evicted lately.
	evicted  map[cacheKey]bool
	warnedAt time.Time
}

type cacheKey struct {
	projectID, region string
	keyDigest         [sha256.Size]byte
}

type cacheEntry struct {
	key    cacheKey
	client *Client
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
	key := cacheKey{
		check.CleanID(projectID), check.CleanRegion(region),
		sha256.Sum256([]byte(pasted.Clean(string(serviceAccountKey)))),
	}
	client, tooSmall, err := cc.get(key, projectID, region, serviceAccountKey)
	if tooSmall && cc.Base.Logger != nil {
		cc.Base.Logger.Warn("stackit ClientCache is too small: an evicted client is needed again; raise Size", "size", cmp.Or(cc.Size, defaultCacheSize))
	}
	return client, err
}

func (cc *ClientCache) get(key cacheKey, projectID, region string, serviceAccountKey []byte) (_ *Client, tooSmall bool, _ error) {
	cc.mu.Lock()
	defer cc.mu.Unlock()
	if element, ok := cc.clients[key]; ok {
		cc.byUse.MoveToFront(element)
		return element.Value.(cacheEntry).client, false, nil
	}

	if len(serviceAccountKey) == 0 && !cc.Base.NoAuth {
		return nil, false, newError("ClientCache.Get", "", fmt.Errorf("%w: serviceAccountKey: is required", ErrInvalid))
	}
	config := cc.Base
	config.ProjectID, config.Region, config.ServiceAccountKey = projectID, region, serviceAccountKey
	config.PrivateKey, config.DefaultCredentials = nil, false
	client, err := newClient(config, &cc.shared)
	if err != nil {
		return nil, false, err
	}
	if cc.clients == nil {
		cc.clients = map[cacheKey]*list.Element{}
	}
	cc.clients[key] = cc.byUse.PushFront(cacheEntry{key, client})
	if tooSmall = cc.evicted[key] && time.Since(cc.warnedAt) >= time.Minute; tooSmall {
		cc.warnedAt = time.Now()
	}
	if cc.byUse.Len() > cmp.Or(cc.Size, defaultCacheSize) {
		if cc.evicted == nil || len(cc.evicted) >= maxEvictedKeys {
			cc.evicted = map[cacheKey]bool{}
		}
		oldest := cc.byUse.Remove(cc.byUse.Back()).(cacheEntry).key
		delete(cc.clients, oldest)
		cc.evicted[oldest] = true
	}
	return client, tooSmall, nil
}
