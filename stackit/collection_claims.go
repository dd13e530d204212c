package stackit

import (
	"context"
	"fmt"

	"github.com/stackit-machinery/machinery/internal/client/check"
	"github.com/stackit-machinery/machinery/internal/client/ledger"
)

// requireUnclaimed returns ErrInUse if this process is creating something that uses the
// resource. The cloud need not show that use, nor refuse the delete, until it has finished.
func (c collection[R]) requireUnclaimed(ctx context.Context, id string) error {
	users, err := c.usersOf(ctx, id)
	if err != nil {
		return err
	}
	for _, user := range users {
		if user.ID == "" {
			return fmt.Errorf("%w: %w, and would use it", ErrInUse, errCreatePending)
		}
		if user.Creating {
			if err := c.requireFinished(ctx, user.ID); err != nil {
				return err
			}
		}
	}
	return nil
}

// usersOf returns the resources whose remembered creates use this one, by its ID or by its alias.
func (c collection[R]) usersOf(ctx context.Context, id string) ([]ledger.Summary, error) {
	users := c.book.Users(id)
	_, hasAlias := resource(*new(R)).(aliased)
	if !hasAlias || !c.book.IsUsed(func(name string) bool { return !check.IsUUID(name) }) {
		return users, nil
	}
	all, err := c.list(ctx, query{})
	for _, r := range all {
		if r.summary().ID == id {
			return append(users, c.book.Users(aliasOrName(r))...), nil
		}
	}
	if created, _, ok := c.book.Recent(id); ok {
		users = append(users, c.book.Users(created.Name)...)
	}
	return users, ignoreHidden(err)
}
