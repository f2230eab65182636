package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ratelog/ratelog/instrument"
	"github.com/ratelog/ratelog/instrument/quota"
	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/pace"
	"github.com/ratelog/ratelog/internal/provider"
	"github.com/ratelog/ratelog/internal/proxy"
)

type proxyFlags struct {
	upstream, listen, spans, config string
	provider, account, service      string
	pace, retry                     bool
	limits                          quota.Limits
	window, maxWait, drain          time.Duration
	share                           float64
}

func proxyCommand(env Env) *cobra.Command {
	var p proxyFlags
	cmd := &cobra.Command{
		Use:   "proxy --upstream URL",
		Short: "Record, pace and retry the LLM calls of a service in any language",
		Long: "Proxy forwards every request to one provider and records a span for each LLM call. Give its\n" +
			"address to the SDK as the base URL. It holds no key: clients send their own.\n\n" +
			"Spans go to --spans, and to OTEL_EXPORTER_OTLP_ENDPOINT if that is set. Clients may label calls\n" +
			"with the headers Ratelog-Service, Ratelog-Conversation, Ratelog-Tenant and Ratelog-Route.",
		Example: "  ratelog proxy --upstream https://api.openai.com --spans spans/\n" +
			"  ratelog proxy --upstream https://api.anthropic.com --spans spans/ --pace --retry",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return p.run(cmd.Context(), env) },
	}
	f := cmd.Flags()
	f.SortFlags = false
	f.StringVar(&p.upstream, "upstream", "", "the provider's `URL`, such as https://api.openai.com")
	f.StringVar(&p.listen, "listen", "127.0.0.1:8429", "the `ADDR` to listen on")
	f.StringVar(&p.spans, "spans", "", "append spans to this `FILE`, or keep rotated files in a folder that exists or ends in /")
	f.BoolVar(&p.pace, "pace", false, "hold each call until the limits have room for it")
	f.Var(limitsFlag(&p.limits), "limit", "limits for --pace, such as tpm=450k,rpm=500 (default: those in the provider's headers)")
	f.Var(flagOf(&p.window, "SPAN", parseWindow), "window", "with --pace, how often the provider checks the request limit, such as 1s")
	f.Var(flagOf(&p.share, "SHARE", parseProxyShare), "share", "with --pace, the part of each limit to use, such as 25% (default all)")
	f.Var(flagOf(&p.maxWait, "SPAN", parseSpan), "max-wait", "the longest that --pace keeps a call waiting (default 60s)")
	f.BoolVar(&p.retry, "retry", false, "retry throttled and overloaded calls, up to 8 times in 60s")
	f.StringVar(&p.provider, "provider", "", "the `NAME` of the provider, if the upstream's host does not show it")
	f.StringVar(&p.account, "account", "", "a `LABEL` for the account (default: a fingerprint of the organisation)")
	f.StringVar(&p.service, "service", "", "the `NAME` for calls without a Ratelog-Service header (default OTEL_SERVICE_NAME, or ratelog-proxy)")
	f.Var(flagOf(&p.drain, "SPAN", parseSpan), "drain", "how long open calls may run after SIGTERM (default 25s)")
	f.StringVar(&p.config, "config", "", "settings `FILE` (default ratelog.toml, if there is one)")
	return cmd
}

func parseProxyShare(text string) (float64, error) {
	share, err := parseShare(text)
	if err == nil && (share <= 0 || share > 1) {
		err = errors.New("a share is above 0% and at most 100%")
	}
	return share, err
}

// parseUpstream never repeats the text, which may hold a key.
func parseUpstream(text string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(text))
	switch {
	case text == "":
		return nil, errors.New("no --upstream: give the provider's URL, such as https://api.openai.com")
	case err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "":
		return nil, errors.New("--upstream is not an http or https URL; write it like https://api.openai.com")
	case u.User != nil || u.RawQuery != "":
		return nil, errors.New("--upstream must have no user name or query: the proxy holds no key, and clients send their own")
	}
	return u, nil
}

func (p *proxyFlags) run(ctx context.Context, env Env) (err error) {
	upstream, err := parseUpstream(p.upstream)
	if err != nil {
		return misuse(err)
	}
	if !p.pace && (p.limits != nil || p.window > 0 || p.share > 0 || p.maxWait > 0) {
		return misuse(errors.New("--limit, --window, --share and --max-wait need --pace"))
	}
	c, err := loadConfig(p.config)
	if err != nil {
		return err
	}
	logger := log.New(env.Stderr, "ratelog: ", 0)
	tracing, err := p.tracing(ctx, env, logger)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, flush(ctx, tracing)) }()
	listener, err := net.Listen("tcp", p.listen)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	name := cmp.Or(p.provider, provider.Detect(upstream.Host, ""), c.Provider)
	opts := []instrument.Option{
		instrument.WithTracerProvider(tracing), instrument.WithProvider(name), instrument.WithAccount(p.account),
		instrument.WithConversationKey(env.Getenv("RATELOG_CONVERSATION_KEY")),
	}
	if p.retry {
		opts = append(opts, instrument.WithRetry(instrument.Retry{}))
	}
	if p.pace {
		opts = append(opts, instrument.WithLimiter(instrument.Limiter{Share: p.share, MaxWait: p.maxWait}))
		flags := quota.Override{Limits: p.limits, Meters: []quota.Meter{{Budget: record.RPM, Window: p.window}}}
		ctx = pace.WithOverrides(ctx, append(c.overrides(), flags))
	}
	base := proxy.Base()
	defer base.CloseIdleConnections()
	logger.Printf("listening on http://%s, forwarding to %s", listener.Addr(), upstream)
	// The default leaves time to flush within the 30 s that Kubernetes allows.
	return proxy.Serve(ctx, listener, proxy.New(upstream, instrument.NewTransport(base, opts...), logger), cmp.Or(p.drain, 25*time.Second), logger)
}
