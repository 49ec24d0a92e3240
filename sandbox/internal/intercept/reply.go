package intercept

import (
	"compress/gzip"
	"compress/zlib"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
)

// maskingTransport masks all that a server sends: header, body and trailer.
type maskingTransport struct {
	next  http.RoundTripper
	masks maskSet
}

// withoutValues hides the httptrace hook by which ReverseProxy would pass on a 1xx reply unmasked.
type withoutValues struct{ context.Context }

func (withoutValues) Value(any) any { return nil }

func (t maskingTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	reply, err := t.next.RoundTrip(r.WithContext(withoutValues{r.Context()}))
	if err != nil {
		return nil, err
	}
	raw := reply.Body
	decoded, err := decode(reply)
	if err != nil {
		return nil, errors.Join(err, raw.Close())
	}
	t.maskHeader(reply.Header)
	t.maskHeader(reply.Trailer) // the names that are announced
	if len(reply.Trailer) > 0 {
		reply.Header.Del("Content-Length") // with one, HTTP/1.1 has no place for a trailer
	}
	body := &maskedBody{&maskingReader{source: decoded, masks: t.masks}, raw, func() { t.maskHeader(reply.Trailer) }}
	reply.Body = body
	if conn, isUpgraded := raw.(io.Writer); isUpgraded {
		reply.Body = struct {
			io.ReadCloser
			io.Writer
		}{body, conn}
	}
	return reply, nil
}

func (t maskingTransport) maskHeader(header http.Header) {
	for name, values := range header {
		for i, value := range values {
			values[i] = t.masks.text(value)
		}
		for _, mask := range t.masks {
			if len(name) >= len(mask.find) && strings.Contains(strings.ToLower(name), strings.ToLower(string(mask.find))) {
				delete(header, name)
			}
		}
	}
}

// maskedBody calls maskTrailer once it is closed, which is when ReverseProxy goes on to the trailer.
type maskedBody struct {
	io.Reader
	raw         io.Closer
	maskTrailer func()
}

func (b *maskedBody) Close() error {
	defer b.maskTrailer()
	return b.raw.Close()
}

// decode returns a reply's body without its Content-Encoding, and corrects the header to match.
func decode(reply *http.Response) (io.Reader, error) {
	raw := reply.Body
	var open func() (io.Reader, error)
	switch encoding := strings.ToLower(strings.Join(reply.Header.Values("Content-Encoding"), ",")); encoding {
	case "", "identity":
		return raw, nil
	case "gzip", "x-gzip":
		open = func() (io.Reader, error) { return gzip.NewReader(raw) }
	case "deflate":
		open = func() (io.Reader, error) { return zlib.NewReader(raw) }
	default:
		return nil, fmt.Errorf("the reply has the Content-Encoding %q, which was not asked for and cannot be checked for secrets", reply.Header.Values("Content-Encoding"))
	}
	reply.Header.Del("Content-Encoding")
	reply.Header.Del("Content-Length")
	reply.ContentLength = -1
	if raw == http.NoBody {
		return raw, nil
	}
	return lazyReader(sync.OnceValues(open)), nil
}

// lazyReader opens a decoder at the first read, so that a reply's header does not wait for its body.
type lazyReader func() (io.Reader, error)

func (open lazyReader) Read(p []byte) (int, error) {
	reader, err := open()
	if err != nil {
		return 0, err
	}
	return reader.Read(p)
}
