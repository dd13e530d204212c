package iaas

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
)

// Quota is one limit and its use.
type Quota struct {
	Limit int `json:"limit"`
	Used  int `json:"usage"`
}

// Quotas are a project's limits in one region.
type Quotas struct {
	VCPUs              Quota `json:"vcpu"`
	RAM                Quota `json:"ram"`
	Volumes            Quota `json:"volumes"`
	Gigabytes          Quota `json:"gigabytes"`
	Networks           Quota `json:"networks"`
	NICs               Quota `json:"nics"`
	PublicIPs          Quota `json:"publicIps"`
	SecurityGroups     Quota `json:"securityGroups"`
	SecurityGroupRules Quota `json:"securityGroupRules"`
}

func (c *Client) GetQuotas(ctx context.Context) (*Quotas, error) {
	var reply struct {
		Quotas *Quotas `json:"quotas"`
	}
	req := c.request("ListQuotas", http.MethodGet)
	req.URL += "/quotas"
	req.Decode = func(body []byte) error {
		if err := json.Unmarshal(body, &reply); err != nil {
			return err
		}
		if reply.Quotas != nil {
			return nil
		}
		return errors.New("it holds no quotas")
	}
	if err := c.do(ctx, req); err != nil {
		return nil, err
	}
	return reply.Quotas, nil
}

// ListZones lists the names of the region's availability zones.
func (c *Client) ListZones(ctx context.Context) ([]string, error) {
	var zones []string
	req := c.request("ListAvailabilityZones", http.MethodGet)
	req.URL = c.regionURL + "/availability-zones"
	req.Decode = func(body []byte) (err error) {
		zones, err = decodeItems[string](body)
		return err
	}
	if err := c.do(ctx, req); err != nil {
		return nil, err
	}
	return zones, nil
}

// ConfirmProject returns nil if the project exists in the region. It lists
// servers, which the narrowest roles allow, by a label that none is likely to have.
func (c *Client) ConfirmProject(ctx context.Context) error {
	_, err := c.ListServers(ctx, "machinery-project-check=none", false)
	return err
}
