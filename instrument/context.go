package instrument

import (
	"context"
	"strings"

	"github.com/ratelog/ratelog/instrument/record"
)

// A scope is what a context says about the calls made under it.
type scope struct {
	record.Labels
	conversation string
	call         *Call
}

type scopeKey struct{}

func scopeOf(ctx context.Context) scope {
	s, _ := ctx.Value(scopeKey{}).(scope)
	return s
}

func withScope(ctx context.Context, change func(*scope)) context.Context {
	s := scopeOf(ctx)
	change(&s)
	return context.WithValue(ctx, scopeKey{}, s)
}

// maxLabel is the longest label, in bytes. Exporters also require valid UTF-8.
const maxLabel = 256

func label(s string) string { return strings.ToValidUTF8(s[:min(len(s), maxLabel)], "") }

// WithConversation returns a context whose calls are turns of that conversation.
// The id is recorded as it is. Without one, a conversation is followed by a keyed
// hash of its opening messages, which fails once those are trimmed away.
func WithConversation(ctx context.Context, id string) context.Context {
	return withScope(ctx, func(s *scope) { s.conversation = label(id) })
}

// WithTenant returns a context whose calls are made for that customer or team.
func WithTenant(ctx context.Context, tenant string) context.Context {
	return withScope(ctx, func(s *scope) { s.Tenant = label(tenant) })
}

// WithRoute returns a context whose calls belong to that feature or job.
func WithRoute(ctx context.Context, route string) context.Context {
	return withScope(ctx, func(s *scope) { s.Route = label(route) })
}

// WithService returns a context whose calls are made on behalf of another
// service, as in a gateway. The name replaces the resource's service.name in reports.
func WithService(ctx context.Context, service string) context.Context {
	return withScope(ctx, func(s *scope) { s.Service = label(service) })
}
