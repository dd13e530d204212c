package iaas

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"

	"github.com/stackit-machinery/machinery/internal/wire/kind"
)

type MachineType struct {
	Name        string         `json:"name"`
	Description string         `json:"description"`
	VCPUs       int            `json:"vcpus"`
	RAM         int            `json:"ram"`
	Disk        int            `json:"disk"`
	ExtraSpecs  map[string]any `json:"extraSpecs"`
}

var errNoName = errors.New("it describes a machine type without a name")

func (c *Client) ListMachineTypes(ctx context.Context) ([]MachineType, error) {
	var types []MachineType
	req := c.request("ListMachineTypes", http.MethodGet)
	req.URL += "/machine-types"
	req.Decode = func(body []byte) (err error) {
		types, err = decodeItems[MachineType](body)
		if slices.ContainsFunc(types, func(t MachineType) bool { return t.Name == "" }) {
			return errNoName
		}
		return err
	}
	if err := c.do(ctx, req); err != nil {
		return nil, err
	}
	return types, nil
}

type Image struct {
	Meta
	Scope       string `json:"scope"`
	Owner       string `json:"owner"`
	MinDiskSize int    `json:"minDiskSize"`
	MinRAM      int    `json:"minRam"`
	Config      struct {
		Architecture    string `json:"architecture"`
		OperatingSystem string `json:"operatingSystem"`
		Distro          string `json:"operatingSystemDistro"`
		Version         string `json:"operatingSystemVersion"`
	} `json:"config"`
}

func (c *Client) GetImage(ctx context.Context, id string) (*Image, error) {
	return get[Image](ctx, c, c.request("GetImage", http.MethodGet, one(kind.Image, id)), id)
}

// ListImages asks for all images, since the API does not say which ones it leaves out otherwise.
func (c *Client) ListImages(ctx context.Context, selector string) ([]Image, error) {
	query := url.Values{"all": {"true"}}
	if selector != "" {
		query.Set("label_selector", selector)
	}
	req := c.request("ListImages", http.MethodGet, all(kind.Image))
	req.URL += "?" + query.Encode()
	return list[Image](ctx, c, req)
}
