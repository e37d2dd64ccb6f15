package kubeconfig

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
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

// pluginFilter drops the output of a credential plugin, or the reply of an OIDC issuer, from the error that quotes it.
type pluginFilter struct{ next http.RoundTripper }

// issuerStatus matches OAuth's error code, or else the HTTP status. The rest of a reply may quote a token.
var issuerStatus = regexp.MustCompile(`oauth2: (?:"([a-z_]+)"|cannot fetch token: (\d+))`)

func (f pluginFilter) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := f.next.RoundTrip(request)
	if err == nil {
		return response, nil
	}
	if strings.Contains(err.Error(), "getting credentials: decoding stdout") {
		return nil, errors.New("getting credentials: the exec plugin did not print an ExecCredential")
	}
	if status := issuerStatus.FindStringSubmatch(err.Error()); status != nil {
		return nil, fmt.Errorf("the OIDC issuer refused to refresh the token (%s); log in again", status[1]+status[2])
	}
	return nil, err
}
