package nlb

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/stackitcloud/stackit-sdk-go/services/loadbalancer/v2api"

	"github.com/stackit-machinery/machinery/internal/wire/jsonlimit"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// List returns every page of the project's balancers, and starts over if a page
// has expired.
func (c *Client) List(ctx context.Context) (all []Balancer, err error) {
	err = c.pipeline.Retry(ctx, func(try *transport.Try) error {
		all, err = c.listPages(ctx)
		failure, ok := errors.AsType[*transport.Error](err)
		if ok && failure.Status == http.StatusGone {
			try.Again()
		}
		return err
	})
	return all, err
}

const maxPages = 1000

// A listTotal holds all the pages of a list to the limits of one reply.
type listTotal struct {
	bytes int
	json  jsonlimit.Total
}

func (t *listTotal) add(page []byte) error {
	t.bytes += len(page)
	if t.bytes > maxReplyBytes {
		return errTooManyBytes
	}
	return t.json.Add(page)
}

func (c *Client) listPages(ctx context.Context) ([]Balancer, error) {
	var all []Balancer
	var total listTotal
	seen := map[string]bool{}
	for pageID := ""; !seen[pageID]; {
		seen[pageID] = true
		if len(seen) > maxPages {
			return nil, transport.PastLimit(fmt.Errorf("more than %d pages", maxPages))
		}
		page, err := c.listPage(ctx, pageID, &total)
		if errors.Is(err, transport.ErrNotEnabled) && pageID == "" {
			return nil, c.explainNotEnabled(ctx, err)
		}
		if err != nil {
			return nil, err
		}
		all = append(all, page.LoadBalancers...)
		pageID = page.GetNextPageId()
		if pageID == "" {
			return all, nil
		}
	}
	return nil, transport.Unusable(errors.New("the list's pages form a loop"))
}

func (c *Client) listPage(ctx context.Context, pageID string, total *listTotal) (page v2api.ListLoadBalancersResponse, err error) {
	req := c.request("ListLoadBalancers", http.MethodGet, kind.LoadBalancer.Path)
	if pageID != "" {
		req.URL += "?pageId=" + url.QueryEscape(pageID)
	}
	req.Decode = func(body []byte) error {
		withPage := *total
		if err := withPage.add(body); err != nil {
			return transport.PastLimit(err)
		}
		if err := decodeOptional(body, &page); err != nil {
			return err
		}
		// The API leaves out an empty list, but has no other fields beside it.
		if page.LoadBalancers == nil && len(page.AdditionalProperties) > 0 {
			return errors.New("it is not a list of load balancers")
		}
		for _, lb := range page.LoadBalancers {
			if lb.GetName() == "" {
				return errors.New("it describes a load balancer without a name")
			}
		}
		*total = withPage
		return nil
	}
	err = c.do(ctx, req)
	return page, err
}
