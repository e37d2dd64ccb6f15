package kubeconfig

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strings"
)

const (
	hidden = "[hidden]"
	// maxErrorBody is far above any API server's error.
	maxErrorBody = 4 << 20
)

// echoFilter masks a request's credential in the parts of a reply that client-go
// puts into errors and logs. Some proxies answer with the headers that they got.
type echoFilter struct{ next http.RoundTripper }

func (f echoFilter) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := f.next.RoundTrip(request)
	_, credential, _ := strings.Cut(request.Header.Get("Authorization"), " ")
	if err != nil || credential == "" {
		return response, err
	}
	mask := strings.Repeat("*", len(credential)) // of the same length, so that protobuf still decodes
	for i, warning := range response.Header["Warning"] {
		response.Header["Warning"][i] = strings.ReplaceAll(warning, credential, mask)
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return response, nil
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxErrorBody))
	if err := errors.Join(err, response.Body.Close()); err != nil {
		return nil, err
	}
	response.Body = io.NopCloser(bytes.NewReader(bytes.ReplaceAll(body, []byte(credential), []byte(mask))))
	return response, nil
}

// pluginFilter drops the output of a credential plugin from the error that quotes it.
type pluginFilter struct{ next http.RoundTripper }

func (f pluginFilter) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := f.next.RoundTrip(request)
	if err != nil && strings.Contains(err.Error(), "getting credentials: decoding stdout") {
		return nil, errors.New("getting credentials: the exec plugin did not print an ExecCredential")
	}
	return response, err
}
