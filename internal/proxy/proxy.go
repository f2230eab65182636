// Package proxy forwards HTTP requests to one upstream through a transport, so
// that services in any language get the instrumentation. It holds no key.
package proxy

import (
	"context"
	"encoding/json"
	"errors"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"

	"go.opentelemetry.io/otel/propagation"

	"github.com/ratelog/ratelog/instrument"
)

// labels are the request headers that describe a call. They are not forwarded.
var labels = map[string]func(context.Context, string) context.Context{
	"Ratelog-Conversation": instrument.WithConversation,
	"Ratelog-Service":      instrument.WithService,
	"Ratelog-Tenant":       instrument.WithTenant,
	"Ratelog-Route":        instrument.WithRoute,
}

// New returns a handler that sends every request to upstream, whatever host the
// request names. Failures to reach it are logged, without the request's URL.
func New(upstream *url.URL, transport http.RoundTripper, logger *log.Logger) http.Handler {
	forward := &httputil.ReverseProxy{
		Rewrite:    func(r *httputil.ProxyRequest) { rewrite(r, upstream) },
		Transport:  transport,
		BufferPool: &buffers{},
		ErrorLog:   logger,
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, err error) {
			if _, held := errors.AsType[*instrument.LimitError](err); held {
				w.Header().Set("X-Should-Retry", "false") // it has waited as long as it may
				writeError(w, http.StatusTooManyRequests, "ratelog_limiter", err.Error())
			} else if r.Context().Err() == nil {
				logger.Printf("no response from %s: %v", upstream.Host, err)
				writeError(w, http.StatusBadGateway, "ratelog_upstream", "ratelog: no response from the upstream; the proxy's log says why")
			}
		},
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodConnect {
			writeError(w, http.StatusMethodNotAllowed, "ratelog_misuse", "ratelog: set this address as the SDK's base URL, not as HTTPS_PROXY")
			return
		}
		forward.ServeHTTP(w, r)
	})
}

func rewrite(r *httputil.ProxyRequest, upstream *url.URL) {
	target := *upstream
	// With /v1 in both the upstream and the client's base URL, it is meant once.
	if prefix := strings.TrimSuffix(target.Path, "/"); strings.HasPrefix(r.In.URL.Path, prefix+"/") {
		target.Path, target.RawPath = "", ""
	}
	r.SetURL(&target)
	ctx := propagation.TraceContext{}.Extract(r.Out.Context(), propagation.HeaderCarrier(r.In.Header))
	for name, with := range labels {
		if value := r.In.Header.Get(name); value != "" {
			ctx = with(ctx, value)
		}
		r.Out.Header.Del(name)
	}
	r.Out = r.Out.WithContext(ctx)
}

// writeError answers in the envelope that OpenAI's and Anthropic's SDKs both read.
func writeError(w http.ResponseWriter, status int, kind, message string) {
	type detail struct {
		Type    string `json:"type"`
		Message string `json:"message"`
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(struct { // the client may have gone
		Type  string `json:"type"`
		Error detail `json:"error"`
	}{"error", detail{kind, message}})
}

// bufferSize is small because each open stream holds a buffer, and events are short.
const bufferSize = 8 << 10

type buffers struct{ pool sync.Pool }

func (b *buffers) Get() []byte {
	if buffer, ok := b.pool.Get().(*[bufferSize]byte); ok {
		return buffer[:]
	}
	return make([]byte, bufferSize)
}

func (b *buffers) Put(buffer []byte) { b.pool.Put((*[bufferSize]byte)(buffer)) }

// Base returns the transport with which to reach an upstream. It leaves compression
// to the client, and keeps enough connections for one busy host.
func Base() *http.Transport {
	base := http.DefaultTransport.(*http.Transport).Clone()
	base.DisableCompression = true
	base.MaxIdleConns, base.MaxIdleConnsPerHost = 1024, 1024
	return base
}
