package stackit

import (
	"cmp"
	"container/list"
	"crypto/sha256"
	"fmt"
	"sync"

	"github.com/stackit-machinery/machinery/internal/check"
	"github.com/stackit-machinery/machinery/internal/pasted"
)

// A ClientCache serves controllers that read credentials from a Secret on each
// reconcile. It keeps one [Client], and so one access token, for each project,
// region and key: a caller gets only the access of the key that it presents.
//
// Its Clients share their locks and their memory of creates, so neither a
// rotated key nor an eviction can cause a duplicate. It is safe for concurrent
// use, and the zero value is ready.
type ClientCache struct {
	// Base configures each Client. Its project, region, keys and
	// DefaultCredentials are ignored. Do not change it after the first Get.
	Base Config
	// Size is the number of Clients kept; the least recently used is evicted first.
	// The default is 128.
	Size int

	shared  sharedState
	mu      sync.Mutex
	clients map[cacheKey]*list.Element
	byUse   list.List
}

type cacheKey struct {
	projectID, region string
	keyDigest         [sha256.Size]byte
}

type cacheEntry struct {
	key    cacheKey
	client *Client
}

const defaultCacheSize = 128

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
	cc.mu.Lock()
	defer cc.mu.Unlock()
	if element, ok := cc.clients[key]; ok {
		cc.byUse.MoveToFront(element)
		return element.Value.(cacheEntry).client, nil
	}

	if len(serviceAccountKey) == 0 && !cc.Base.NoAuth {
		return nil, newError("ClientCache.Get", "", fmt.Errorf("%w: serviceAccountKey: is required", ErrInvalid))
	}
	config := cc.Base
	config.ProjectID, config.Region, config.ServiceAccountKey = projectID, region, serviceAccountKey
	config.PrivateKey, config.DefaultCredentials = nil, false
	client, err := newClient(config, &cc.shared)
	if err != nil {
		return nil, err
	}
	if cc.clients == nil {
		cc.clients = map[cacheKey]*list.Element{}
	}
	cc.clients[key] = cc.byUse.PushFront(cacheEntry{key, client})
	if cc.byUse.Len() > cmp.Or(cc.Size, defaultCacheSize) {
		delete(cc.clients, cc.byUse.Remove(cc.byUse.Back()).(cacheEntry).key)
	}
	return client, nil
}
