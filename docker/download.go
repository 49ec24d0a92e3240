package docker

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

// retryDelays are the waits before each attempt to resume a download. They start
// over whenever data arrives.
var retryDelays = []time.Duration{0, 200 * time.Millisecond, time.Second, 3 * time.Second, 10 * time.Second}

var errInterrupted = errors.New("the download was interrupted, and the next attempt resumes it")

// A downloader is an HTTP transport that saves an image's layers as they are
// read, and resumes them with range requests, which go-containerregistry does not
// do. That library still sees each layer whole, and checks its digest.
type downloader struct {
	dir   string
	sizes map[string]int64 // of the layers, by digest

	progress    func(done, total int64)
	done, total int64
}

// saveTo starts saving these layers in dir, which may hold earlier parts of them.
func (d *downloader) saveTo(dir string, layers []v1.Descriptor, progress func(done, total int64)) error {
	*d = downloader{dir: dir, sizes: map[string]int64{}, progress: progress}
	for _, layer := range layers {
		d.sizes[layer.Digest.String()] = layer.Size
		d.total += layer.Size
	}
	if progress != nil {
		progress(0, d.total)
	}
	return os.MkdirAll(dir, 0o700)
}

// count reports progress at each hundredth of the first pass over the layers.
func (d *downloader) count(n int) {
	step, before := max(d.total/100, 1), d.done
	d.done = min(d.done+int64(n), d.total)
	finished := d.done == d.total && before < d.total
	due := finished || d.done/step > before/step
	if due && d.progress != nil {
		d.progress(d.done, d.total)
	}
}

// RoundTrip implements [http.RoundTripper].
func (d *downloader) RoundTrip(request *http.Request) (*http.Response, error) {
	original := request
	for original.Response != nil { // registries redirect to their storage
		original = original.Response.Request
	}
	digest := path.Base(original.URL.Path)
	size, isLayer := d.sizes[digest]
	if !isLayer || request.Method != http.MethodGet {
		return remote.DefaultTransport.RoundTrip(request)
	}
	file, err := os.OpenFile(filepath.Join(d.dir, digest), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	l := &layerDownload{downloader: d, request: request, file: file, size: size}
	l.saved, err = file.Seek(0, io.SeekEnd)
	var other *http.Response
	if err == nil && l.saved < size {
		other, err = l.connect()
	}
	if err != nil || other != nil {
		_ = l.Close()
		return other, err
	}
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, ContentLength: size, Body: l, Request: request}, nil
}

// A layerDownload reads a layer: first the saved part, and then the rest from the
// network, which it appends to the file.
type layerDownload struct {
	*downloader
	request *http.Request
	file    *os.File
	body    io.ReadCloser // nil while disconnected

	offset, saved, size int64
}

// connect requests what is not saved yet. If the registry answers with anything
// else, such as a redirect, it returns that response.
func (l *layerDownload) connect() (other *http.Response, _ error) {
	request := l.request.Clone(l.request.Context())
	if l.saved > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-%d", l.saved, l.size-1))
	}
	response, err := remote.DefaultTransport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	switch response.StatusCode {
	case http.StatusPartialContent:
	case http.StatusOK: // the server ignores ranges
		_, _ = io.CopyN(io.Discard, response.Body, l.saved) // the next read fails too
	default:
		return response, nil
	}
	l.body = response.Body
	return nil, nil
}

func (l *layerDownload) Read(p []byte) (n int, err error) {
	p = p[:min(int64(len(p)), l.size-l.offset)]
	switch {
	case l.offset == l.size:
		return 0, io.EOF
	case l.offset < l.saved:
		n, err = l.file.ReadAt(p[:min(int64(len(p)), l.saved-l.offset)], l.offset)
	case len(p) > 0:
		n, err = l.receive(p)
		if err == nil {
			n, err = l.file.Write(p[:n])
			l.saved += int64(n)
		}
	}
	l.offset += int64(n)
	l.count(n)
	return n, err
}

// receive reads at least one byte from the network, reconnecting if it must.
func (l *layerDownload) receive(p []byte) (int, error) {
	ctx := l.request.Context()
	var cause error
	for attempt := 0; ; attempt++ {
		if l.body != nil {
			n, err := io.ReadAtLeast(l.body, p, 1)
			if err == nil {
				return n, nil
			}
			_ = l.body.Close()
			l.body, cause = nil, err
		}
		if attempt == len(retryDelays) {
			break
		}
		select {
		case <-ctx.Done():
			return 0, ctx.Err()
		case <-time.After(retryDelays[attempt]):
		}
		refusal, err := l.connect()
		cause = cmp.Or(err, cause)
		if refusal != nil {
			cause = transport.CheckError(refusal)
			_ = refusal.Body.Close()
			if !isOutage(cause) {
				break
			}
		}
	}
	return 0, fmt.Errorf("%w: %w", errInterrupted, cmp.Or(cause, io.ErrUnexpectedEOF))
}

func (l *layerDownload) Close() error {
	if l.body != nil {
		_ = l.body.Close()
	}
	return l.file.Close()
}
