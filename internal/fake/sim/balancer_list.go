package sim

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"time"
)

const (
	maxPageSize     = 1000
	defaultPageSize = 100
	pageLifetime    = 5 * time.Minute

	// A page ID holds the last balancer shown and the Unix time of its expiry.
	pageIDFormat = "page-%d-%d"
)

type balancerPage struct {
	LoadBalancers []Balancer `json:"loadBalancers,omitempty"`
	NextPageID    string     `json:"nextPageId,omitempty"`
}

func (p *Project) listBalancers(pageSize, pageID string) (balancerPage, error) {
	c := p.cloud
	size := defaultPageSize
	if pageSize != "" {
		var err error
		size, err = strconv.Atoi(pageSize)
		if err != nil || size < 1 || size > maxPageSize {
			return balancerPage{}, invalid("pageSize must be from 1 to %d", maxPageSize)
		}
	}
	size = min(size, cmp.Or(c.opts.PageSize, maxPageSize))

	var after uint64
	if pageID != "" {
		var expiry int64
		if _, err := fmt.Sscanf(pageID, pageIDFormat, &after, &expiry); err != nil {
			return balancerPage{}, invalid("pageId %q is not valid", pageID)
		}
		if c.now.Unix() >= expiry {
			return balancerPage{}, newAPIError(http.StatusGone, "pageId has expired")
		}
	}

	var page balancerPage
	rest := sorted(p.balancers.byID, func(r *resource) bool { return r.seq > after })
	if len(rest) > size {
		rest = rest[:size]
		page.NextPageID = fmt.Sprintf(pageIDFormat, rest[size-1].seq, c.now.Add(pageLifetime).Unix())
	}
	page.LoadBalancers = mapSlice(rest, p.viewBalancer)
	return page, nil
}
