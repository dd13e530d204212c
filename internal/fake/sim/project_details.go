package sim

import "slices"

// ProjectDetails is a project on the wire.
type ProjectDetails struct {
	ID             string `json:"id"`
	AreaID         string `json:"areaId"`
	Status         string `json:"status"`
	InternetAccess bool   `json:"internetAccess"`
}

// getProjectDetails answers for a project that is enabled in any region. Its path has none.
func getProjectDetails(r *request) (any, error) {
	switch {
	case !isUUID(r.id):
		return nil, errInvalidUUID
	case !slices.ContainsFunc(r.cloud.projects, func(p *Project) bool { return p.ID == r.id }):
		return nil, notFound("project")
	}
	return ProjectDetails{ID: r.id, AreaID: "PUBLIC", Status: "CREATED", InternetAccess: true}, nil
}
