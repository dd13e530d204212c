package iaas

import (
	"context"

	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// SendRaw sends a user's own request to a path within the project's region.
func (c *Client) SendRaw(ctx context.Context, raw transport.Raw) error {
	return c.pipeline.SendRaw(ctx, c.rechecker, transport.IaaS, c.projectURL, raw, nil)
}

// SendRawToProject sends a user's own request to a path within the project, outside its regions.
func (c *Client) SendRawToProject(ctx context.Context, raw transport.Raw) error {
	return c.pipeline.SendRaw(ctx, c.rechecker, transport.IaaS, c.wholeProjectURL, raw, nil)
}
