// Package s3 lists and reads the objects under a prefix, on Amazon S3 or a store that speaks its protocol.
// Objects are fetched in ranges, ahead of their reader. No error holds a credential.
package s3

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

const scheme = "s3://"

// IsURL reports whether an input names a bucket.
func IsURL(input string) bool { return strings.HasPrefix(strings.ToLower(input), scheme) }

const (
	// tries is how often a request is made, and how often an answer that breaks off is asked for again.
	tries = 4
	// sideBySide is how many requests may be open at once.
	sideBySide = 32
)

// A Prefix is a part of a bucket.
type Prefix struct {
	bucket, key string
	client      minio.Core
	transport   *http.Transport
	// anonymous is set if no credentials were found.
	anonymous bool
	slots     chan struct{}
}

// Parse reads s3://BUCKET/PREFIX, and finds the endpoint, region and credentials as AWS's own tools do. The prefix is to be closed.
func Parse(input string, getenv func(string) string) (*Prefix, error) {
	bucket, key, _ := strings.Cut(input[len(scheme):], "/")
	// The input is not shown: it may hold a key.
	switch {
	case strings.Contains(bucket, ":") || strings.Contains(bucket, "@") || strings.Contains(strings.ToLower(key), "x-amz-"):
		return nil, errors.New("an s3:// input takes no credentials or port; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, AWS_PROFILE or AWS_ENDPOINT_URL")
	case bucket == "":
		return nil, errors.New("an s3:// input needs a bucket, as in s3://BUCKET/PREFIX")
	}
	endpoint, err := url.Parse(cmp.Or(getenv("AWS_ENDPOINT_URL_S3"), getenv("AWS_ENDPOINT_URL"), "https://s3.amazonaws.com"))
	isHTTP := err == nil && (endpoint.Scheme == "http" || endpoint.Scheme == "https")
	if !isHTTP || endpoint.Host == "" || strings.Trim(endpoint.Path, "/") != "" {
		return nil, errors.New("AWS_ENDPOINT_URL must be a scheme and a host, such as https://s3.example.com or http://localhost:9000")
	}
	opt := &minio.Options{Secure: endpoint.Scheme == "https", Region: cmp.Or(getenv("AWS_REGION"), getenv("AWS_DEFAULT_REGION")), MaxRetries: tries}
	onAWS := strings.Contains(endpoint.Hostname(), ".amazonaws.com")
	if !onAWS {
		opt.Region = cmp.Or(opt.Region, "us-east-1") // only AWS is sure to say where a bucket is
	}
	p := &Prefix{bucket: bucket, key: key, slots: make(chan struct{}, sideBySide)}
	opt.Creds, err = credentialsFrom(getenv, onAWS)
	if err != nil {
		return nil, err
	}
	p.transport, err = minio.DefaultTransport(opt.Secure)
	if err != nil {
		return nil, err
	}
	p.transport.MaxIdleConnsPerHost, opt.Transport, p.anonymous = sideBySide, p.transport, opt.Creds == nil
	p.client.Client, err = minio.New(endpoint.Host, opt)
	return p, err
}

// credentialsFrom returns the first that there are of the environment's, a profile's and the machine's role's, or nil.
func credentialsFrom(getenv func(string) string, onAWS bool) (*credentials.Credentials, error) {
	id, secret, profile := getenv("AWS_ACCESS_KEY_ID"), getenv("AWS_SECRET_ACCESS_KEY"), getenv("AWS_PROFILE")
	if id != "" && secret != "" {
		return credentials.NewStaticV4(id, secret, getenv("AWS_SESSION_TOKEN")), nil
	}
	// A provider's own error may quote a file of keys, so none is passed on.
	exist := func(c *credentials.Credentials) bool {
		value, err := c.GetWithContext(nil)
		return err == nil && value.AccessKeyID != ""
	}
	if c := credentials.NewFileAWSCredentials("", profile); exist(c) {
		return c, nil
	}
	if profile != "" {
		return nil, fmt.Errorf("AWS_PROFILE %q gives no credentials; sign in again or, for a profile that assumes a role, "+
			"set the variables that aws configure export-credentials --format env prints", profile)
	}
	// An instance's role is for AWS alone, and elsewhere asking for it only takes time.
	hasRole := getenv("AWS_WEB_IDENTITY_TOKEN_FILE")+getenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI")+getenv("AWS_CONTAINER_CREDENTIALS_FULL_URI") != ""
	if hasRole || onAWS && !strings.EqualFold(getenv("AWS_EC2_METADATA_DISABLED"), "true") {
		const patience = 5 * time.Second
		if c := credentials.New(&credentials.IAM{Client: &http.Client{Timeout: patience}}); exist(c) {
			return c, nil
		}
	}
	return nil, nil
}

// Close drops the prefix's connections.
func (p *Prefix) Close() error {
	p.transport.CloseIdleConnections()
	return nil
}

func (p *Prefix) url(key string) string { return scheme + p.bucket + "/" + key }

// explain says what to do about a failed request. It gives the store's code and not its message, which may quote the request.
func (p *Prefix) explain(err error) error {
	refusal := minio.ToErrorResponse(err)
	var advice string
	switch code := refusal.Code; {
	case refusal.StatusCode == 0:
		if request, isRequest := errors.AsType[*url.Error](err); isRequest {
			err = request.Err
		}
		return fmt.Errorf("the request to %s failed: %v; check the network and AWS_ENDPOINT_URL, and run again", p.client.EndpointURL().Host, err) //nolint:errorlint // a reader must not take it for the end of a file
	case code == minio.NoSuchBucket:
		advice = "check the bucket's name, and AWS_ENDPOINT_URL"
	case code == minio.NoSuchKey || slices.Contains(statusesOfChange, refusal.StatusCode):
		advice = "the object was changed or deleted after it was listed; run again"
	case code == "InvalidObjectState":
		advice = "the object is archived; restore it, or narrow the prefix or the period"
	case code == minio.AuthorizationHeaderMalformed || refusal.StatusCode == http.StatusMovedPermanently:
		advice = "set AWS_REGION to the bucket's region"
	case refusal.StatusCode >= http.StatusInternalServerError:
		advice = "run again later"
	case p.anonymous:
		advice = "no credentials were found; set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
	default:
		advice = "check that the credentials are current, and allow s3:ListBucket and s3:GetObject"
	}
	return fmt.Errorf("the store answered %d %.40q: %s", refusal.StatusCode, refusal.Code, advice)
}

// statusesOfChange are the answers for an object that is no longer the one that was listed.
var statusesOfChange = []int{http.StatusPreconditionFailed, http.StatusRequestedRangeNotSatisfiable}
