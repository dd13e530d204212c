package nlb

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/stackitcloud/stackit-sdk-go/services/loadbalancer/v2api"

	"github.com/stackit-machinery/machinery/internal/transport"
)

// List returns every page of the project's balancers, and starts over if a page
// has expired.
func (c *Client) List(ctx context.Context) (all []Balancer, err error) {
	err = c.pipeline.Retry(ctx, func(try *transport.Try) error {
		all, err = c.listPages(ctx)
		if failure, ok := errors.AsType[*transport.Error](err); ok && failure.Status == http.StatusGone {
			try.Again()
		}
		return err
	})
	return all, err
}

const maxPages = 1000

func (c *Client) listPages(ctx context.Context) ([]Balancer, error) {
	var all []Balancer
	seen, bytesLeft := map[string]bool{}, maxReplyBytes
	for pageID := ""; !seen[pageID]; {
		if seen[pageID] = true; len(seen) > maxPages {
			return nil, transport.PastLimit(fmt.Errorf("more than %d pages", maxPages))
		}
		page, err := c.listPage(ctx, pageID, &bytesLeft)
		if errors.Is(err, transport.ErrNotEnabled) && pageID == "" {
			return nil, c.explainNotEnabled(ctx, err)
		}
		if err != nil {
			return nil, err
		}
		all = append(all, page.LoadBalancers...)
		if pageID = page.GetNextPageId(); pageID == "" {
			return all, nil
		}
	}
	return nil, transport.Unusable(errors.New("the list's pages form a loop"))
}

func (c *Client) listPage(ctx context.Context, pageID string, bytesLeft *int) (page v2api.ListLoadBalancersResponse, err error) {
	size := 0
	spec := transport.Request{Name: "ListLoadBalancers", Decode: func(body []byte) error {
		if size = len(body); size > *bytesLeft {
			return transport.PastLimit(errTooManyBytes)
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
		return nil
	}}
	err = c.call(ctx, c.pipeline.Do, spec, func(api v2api.DefaultAPI) error {
		req := api.ListLoadBalancers(ctx, c.projectID, c.region)
		if pageID != "" {
			req = req.PageId(pageID)
		}
		_, err := req.Execute()
		return err
	})
	*bytesLeft -= size
	return page, err
}
