package sim

import (
	"cmp"
	"regexp"
	"slices"
)

// Specified: a server has at most one service account.
//
// Assumed: adding another is 409, adding the same one succeeds, and removing one that it lacks is 404.

var mailPattern = regexp.MustCompile(`^[^@\s]+@[^@\s]+$`)

func checkMail(mail string) error {
	if !mailPattern.MatchString(mail) {
		return invalid("serviceAccountMail is not a mail address")
	}
	return nil
}

// serviceAccounts returns the server's service accounts. The result is never
// nil, so it encodes as a list.
func (s *server) serviceAccounts() []string { return append([]string{}, s.mails...) }

func (p *Project) listServiceAccounts(serverID string) ([]string, error) {
	s, err := p.liveServer(serverID)
	if err != nil {
		return nil, err
	}
	return s.serviceAccounts(), nil
}

// addServiceAccount attaches a service account. Accounts belong to another API,
// so every mail address names one.
func (p *Project) addServiceAccount(serverID, mail string) ([]string, error) {
	s, err := p.liveServer(serverID)
	if err := cmp.Or(checkMail(mail), err); err != nil {
		return nil, err
	}
	switch {
	case s.deleting:
		return nil, conflict("cannot attach a service account while server %s is %s", s.id, s.status)
	case len(s.mails) == 0:
		s.mails = []string{mail}
		s.updated = p.cloud.now
	case s.mails[0] != mail:
		return nil, conflict("server %s already has a service account", s.id)
	}
	return s.serviceAccounts(), nil
}

func (p *Project) removeServiceAccount(serverID, mail string) ([]string, error) {
	s, err := p.liveServer(serverID)
	if err := cmp.Or(checkMail(mail), err); err != nil {
		return nil, err
	}
	if !slices.Contains(s.mails, mail) {
		return nil, notFound("service account")
	}
	s.mails = without(s.mails, mail)
	s.updated = p.cloud.now
	return s.serviceAccounts(), nil
}
